"""Records in, verdicts out. The model does no I/O, so files, feeds and frames in memory all drive the same one."""

import pkgutil

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Doubles, Ints
from oddflow.core.errors import OddflowError
from oddflow.core.evidence import FINDING, Observation, to_scores
from oddflow.core.settings import Settings
from oddflow.core.settings.series import span_seconds
from oddflow.detectors.registry import chosen_detectors
from oddflow.features.roles import Roles, infer_roles, listed
from oddflow.features.warm_up import WarmUp
from oddflow.model.budget import AlertBudget
from oddflow.model.fixed_share import FixedShare, histogram
from oddflow.model.incidents import QUIET_RECORDS, Incidents
from oddflow.model.late_columns import LateColumns
from oddflow.scorers.base import Scorer
from oddflow.scorers.logs.choice import log_scorer
from oddflow.scorers.logs.fields import is_log
from oddflow.scorers.series.choice import series_scorer
from oddflow.scorers.tables.running import LEAST_ROWS
from oddflow.scorers.tables.scorer import TableScorer
from oddflow.state.stateful import State, Stateful

_SCORERS = {
    "table": "oddflow.scorers.tables.scorer:TableScorer",
    "series": "oddflow.scorers.series.scorer:SeriesScorer",
    "log": "oddflow.scorers.logs.scorer:LogScorer",
}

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

    saved = ("started", "late_columns", "incidents", "fitted_scores", "quartiles")
    extras = ("warm_up", "roles", "kind", "scorer", "share", "budget")

    def __init__(self, settings: Settings) -> None:
        chosen_detectors(settings)  # A wrong name fails now, not after the warm-up.
        self.settings = settings
        self.warm_up = WarmUp()
        self.started = False
        self.roles: Roles | None = None
        """None for a log."""
        self.scorer: Scorer | None = None
        self.late_columns: LateColumns | None = None
        self._start_counting()
        self.fitted_scores: Ints | None = None
        """A histogram of the scores of the records that a frozen model was fitted on."""
        self.quartiles: dict[str, list[float]] = {}
        """Of each column of numbers, in the data that a frozen model was fitted on."""
        self._share = FixedShare(settings.contamination) if settings.contamination else None
        self._unseen: list[str] | None = None

    @property
    def frozen(self) -> bool:
        return self.fitted_scores is not None

    @property
    def threshold(self) -> float:
        return policy.threshold if (policy := self.budget or self._share) else self.settings.least_score

    def start(self, table_roles: Roles | None = None) -> None:
        """Work out what the data is, unless it is known to be a table, and fit the first model.

        With very few records there is none.
        """
        self.started = True
        warm_up = self.warm_up.table()
        if len(warm_up) >= LEAST_ROWS or (len(warm_up) and is_log(warm_up)):
            self.roles = table_roles
            self._build(warm_up, is_table=table_roles is not None)
            if self._share:
                rehearsal = self._new_scorer(warm_up, is_table=table_roles is not None)
                self._share.aim(histogram(highest_rarity(rehearsal.observe(warm_up), len(warm_up))))

    def score(self, fields: pa.Table) -> pa.Table:
        """Return the columns that the next records gain, and learn from those records."""
        if self.scorer is None:
            return unscored(len(fields))
        observation = self.scorer.observe(fields)
        if self.late_columns:
            observation.evidence += self.late_columns.observe(fields)
        scores = highest_rarity(observation, len(fields))
        flagged = self._flagged(observation, scores)
        kinds, reasons = _explain(observation, flagged)
        incidents = self.incidents.observe(observation, scores, flagged, kinds, reasons)
        return _verdicts(scores, flagged, reasons, incidents, observation.columns)

    def freeze(self, fitted_scores: Ints) -> None:
        """Stop learning. The records that follow are another stream."""
        assert self.scorer
        self.fitted_scores = fitted_scores
        self._start_counting()
        self.scorer.freeze()
        if self.late_columns:
            self.late_columns.freeze()
        if self._share:
            self._share.aim(fitted_scores)

    def require_columns(self, fields: pa.Table, *, sparse: bool) -> None:
        """Refuse records that lack columns of a frozen model. `sparse` records, as JSON has, need only one of them."""
        if self.frozen and self.roles:
            wanted, present = self.roles.modelled, set(fields.column_names)
            open_names = self._unseen if sparse and self._unseen is not None else wanted
            self._unseen = [name for name in open_names if name not in present]
            if self._unseen and (not sparse or (self._unseen == wanted and len(fields) >= LEAST_ROWS)):
                raise OddflowError(f"the input lacks columns that the model was fitted on: {listed(self._unseen)}")

    def gauges(self) -> dict[str, int]:
        return self.scorer.gauges() if self.scorer else {}

    def describe(self) -> list[str]:
        if self.scorer is None:
            return [f"no scores: it takes at least {LEAST_ROWS} records to tell what is normal"]
        lines = [line for part in (self.roles, self.scorer, self.late_columns) if part for line in part.describe()]
        return [*lines, f"in the model, but missing from the input: {listed(self._unseen)}"] if self._unseen else lines

    def state(self) -> State:
        return super().state() | {
            "warm_up": None if self.scorer else self.warm_up.state(),
            "roles": self.roles and list(self.roles.by_column.items()),
            "kind": self.scorer and self.scorer.name,
            "scorer": self.scorer and self.scorer.state(),
            "share": self._share.state() if self._share and not self.frozen else None,
            "budget": self.budget and self.budget.state(),
        }

    def restore(self, state: State) -> None:
        if state["scorer"] is None:
            self.warm_up.restore(state["warm_up"])
        else:
            self.roles = state["roles"] and Roles.from_names(dict(state["roles"]))
            self.scorer = pkgutil.resolve_name(_SCORERS[state["kind"]]).restored(
                self.settings, self.roles, state["scorer"]
            )
            self.late_columns = LateColumns(self.settings, list(self.roles.by_column)) if self.roles else None
            if self._share and state["fitted_scores"] is not None:
                self._share.aim(state["fitted_scores"])
        if self._share and state["share"]:
            self._share.restore(state["share"])
        if self.budget and state["budget"]:
            self.budget.restore(state["budget"])
        super().restore(state)

    def _start_counting(self) -> None:
        settings, span = self.settings, self.settings.series.close_after
        self.incidents = Incidents(span) if isinstance(span, int) else Incidents(1, span_seconds(span))
        self.budget = AlertBudget(settings.alerts, QUIET_RECORDS, settings.least_score) if settings.alerts else None

    def _flagged(self, observation: Observation, scores: Doubles) -> Ints:
        if self.budget:
            is_flagged = scores >= self.budget.follow(scores, observation)
        elif self._share and not self.frozen:
            is_flagged = scores >= self._share.follow(scores)
        else:
            is_flagged = scores >= self.threshold
        for evidence in observation.evidence:
            if evidence.certain:
                is_flagged |= evidence.rarity > 0
        return np.flatnonzero(is_flagged)

    def _build(self, warm_up: pa.Table, *, is_table: bool) -> Scorer:
        self.scorer = self._new_scorer(warm_up, is_table=is_table)
        self.late_columns = LateColumns(self.settings, list(self.roles.by_column)) if self.roles else None
        return self.scorer

    def _new_scorer(self, warm_up: pa.Table, *, is_table: bool) -> Scorer:
        if self.roles is None:
            if scorer := log_scorer(self.settings, warm_up):
                return scorer
            self.roles = infer_roles(warm_up, self.settings)
        if not is_table and (series := series_scorer(self.settings, warm_up, self.roles)):
            return series
        if not self.roles.modelled:
            found = next(iter(self.roles.describe()), "every column is empty")
            raise OddflowError(f"nothing to model: no numbers, categories or booleans ({found}); try --columns")
        return TableScorer(self.settings, warm_up, self.roles)


def highest_rarity(observation: Observation, count: int) -> Doubles:
    """Return the score of each of `count` records."""
    scores = np.zeros(count)
    for evidence in observation.evidence:
        np.fmax(scores, evidence.rarity, out=scores)
    return to_scores(scores)


def unscored(count: int) -> pa.Table:
    """Return the verdicts of records that no model has seen."""
    nulls = pa.nulls(count)
    return pa.table([nulls, np.zeros(count, bool), nulls, nulls], VERDICT_SCHEMA.names).cast(VERDICT_SCHEMA)


def _explain(observation: Observation, flagged: Ints) -> tuple[list[str], list[str]]:
    """Return the kind and the reason of each flagged row, from its strongest evidence."""
    if not len(flagged):
        return [], []
    strongest = np.nanargmax([evidence.rarity[flagged] for evidence in observation.evidence], axis=0)
    found = np.empty(len(flagged), FINDING)
    for index in np.unique(strongest):
        evidence, chosen = observation.evidence[index], strongest == index
        found[chosen] = evidence.explain(flagged[chosen])
    return found["kind"].tolist(), found["reason"].tolist()


def _verdicts(
    scores: Doubles, flagged: Ints, reasons: list[str], incidents: Ints, further: dict[str, pa.Array]
) -> pa.Table:
    is_anomaly, places = np.zeros(len(scores), bool), np.zeros(len(scores), np.int32)
    is_anomaly[flagged], places[flagged] = True, np.arange(len(flagged))
    spread = pa.array(places, mask=~is_anomaly)
    columns = [scores, is_anomaly, pa.array(reasons, pa.string()).take(spread), pa.array(incidents).take(spread)]
    return pa.table(dict(zip(VERDICT_SCHEMA.names, columns, strict=True)) | further)
