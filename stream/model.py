"""Records in, verdicts out. The model does no I/O, so files, feeds and frames in memory all drive the same one."""

import numpy as np
import pyarrow as pa

from oddflow.arrays import Doubles, Ints
from oddflow.detectors.registry import chosen_detectors
from oddflow.ensemble.running import LEAST_ROWS
from oddflow.errors import OddflowError
from oddflow.evidence import Observation, Scorer
from oddflow.features.roles import infer_roles
from oddflow.incidents import Incidents
from oddflow.late_columns import LateColumns
from oddflow.logs.choice import log_scorer
from oddflow.series.choice import series_scorer
from oddflow.settings import Settings
from oddflow.state import State, Stateful
from oddflow.tables import TableScorer
from oddflow.warm_up import WarmUp

VERDICT_SCHEMA = pa.schema(
    {
        "anomaly_score": pa.float64(),
        "is_anomaly": pa.bool_(),
        "anomaly_reason": pa.string(),
        "anomaly_incident": pa.int64(),
    }
)


class Model(Stateful):
    """Fill `warm_up`, call `start`, then `score` every record in order, those of the warm-up included."""

    saved = ("scorer", "late_columns", "incidents")

    def __init__(self, settings: Settings) -> None:
        chosen_detectors(settings)  # A wrong name fails now, not after the warm-up.
        self.settings = settings
        self.warm_up = WarmUp()
        self.started = False
        self.scorer: Scorer | None = None
        self.late_columns: LateColumns | None = None
        self.incidents = Incidents()
        self._inferred: list[str] = []

    def start(self) -> None:
        """Work out what the data is, and fit the first model. With very few records there is none."""
        self.started = True
        warm_up = self.warm_up.table()
        if len(warm_up) < LEAST_ROWS:
            self._inferred = [f"no scores: it takes at least {LEAST_ROWS} records to tell what is normal"]
            return
        if scorer := log_scorer(self.settings, warm_up):
            self.scorer = scorer
            return
        roles = infer_roles(warm_up, self.settings)
        self._inferred = roles.describe()
        if not roles.modelled:
            found = self._inferred[0] if self._inferred else "every column is empty"
            raise OddflowError(f"nothing to model: no numbers, categories or booleans ({found}); try --columns")
        self.scorer = series_scorer(self.settings, warm_up, roles) or TableScorer(self.settings, warm_up, roles)
        self.late_columns = LateColumns(self.settings, list(roles.by_column))

    def score(self, fields: pa.Table) -> pa.Table:
        """Return the columns that the next records gain, and learn from those records."""
        if self.scorer is None:
            return unscored(len(fields))
        observation = self.scorer.observe(fields)
        if self.late_columns:
            observation.evidence += self.late_columns.observe(fields)
        scores = np.zeros(len(fields))
        for evidence in observation.evidence:
            np.fmax(scores, evidence.rarity, out=scores)
        scores = scores.round(3)
        is_anomaly = scores >= self.settings.threshold
        flagged = np.flatnonzero(is_anomaly)
        kinds, reasons = _explain(observation, flagged)
        incidents = self.incidents.observe(observation, scores, flagged, kinds, reasons)
        return _verdicts(scores, flagged, reasons, incidents, observation.columns)

    def describe(self) -> list[str]:
        return self._inferred + [line for part in (self.scorer, self.late_columns) if part for line in part.describe()]

    def state(self) -> State:
        return super().state() | {"warm_up": self.warm_up.state(), "started": self.started}

    def restore(self, state: State) -> None:
        self.warm_up.restore(state["warm_up"])
        if state["started"]:
            self.start()
        super().restore(state)


def unscored(count: int) -> pa.Table:
    """Return the verdicts of records that no model has seen."""
    nulls = pa.nulls(count)
    return pa.table([nulls, np.zeros(count, bool), nulls, nulls], VERDICT_SCHEMA.names).cast(VERDICT_SCHEMA)


def _explain(observation: Observation, flagged: Ints) -> tuple[list[str], list[str]]:
    """Return the kind and the reason of each flagged row, from its strongest evidence."""
    if not len(flagged):
        return [], []
    strongest = np.nanargmax([evidence.rarity[flagged] for evidence in observation.evidence], axis=0)
    reasons = np.empty(len(flagged), object)
    for index in np.unique(strongest):
        reasons[strongest == index] = observation.evidence[index].explain(flagged[strongest == index])
    return [observation.evidence[index].kind for index in strongest.tolist()], reasons.tolist()


def _verdicts(
    scores: Doubles, flagged: Ints, reasons: list[str], incidents: Ints, further: dict[str, pa.Array]
) -> pa.Table:
    is_anomaly, places = np.zeros(len(scores), bool), np.zeros(len(scores), np.int32)
    is_anomaly[flagged], places[flagged] = True, np.arange(len(flagged))
    spread = pa.array(places, mask=~is_anomaly)
    columns = [scores, is_anomaly, pa.array(reasons, pa.string()).take(spread), pa.array(incidents).take(spread)]
    return pa.table(dict(zip(VERDICT_SCHEMA.names, columns, strict=True)) | further)
