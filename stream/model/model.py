"""Records in, verdicts out. The model does no I/O, so files, feeds and frames in memory all drive the same one."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.core.arrays import Ints
from oddflow.core.evidence import Observation, to_scores
from oddflow.core.settings import Settings
from oddflow.detectors.registry import chosen_detectors
from oddflow.features.feed import Clock, find_feed, key_hashes, key_names
from oddflow.features.roles import Role, Roles, infer_roles
from oddflow.features.warm_up import LEAST_ROWS, WARM_UP_ROWS, WarmUp, joined
from oddflow.model.admission import Admission
from oddflow.model.choice import chosen_scorer, scorer_named
from oddflow.model.incidents import Incidents, Sight
from oddflow.model.judge import Judge, Judgement
from oddflow.model.late_columns import LateColumns
from oddflow.model.limits import limit_evidence
from oddflow.model.rules import Circumstances
from oddflow.model.sightings import sighting
from oddflow.model.thresholds import FixedShare, histogram
from oddflow.scorers.base import Scorer
from oddflow.scorers.logs.fatal import fatal_evidence
from oddflow.scorers.logs.fields import is_log
from oddflow.scorers.tables.scorer import TableScorer
from oddflow.scorers.windows.quality import Quality
from oddflow.state.stateful import State, Stateful

TEMPLATE_COLUMNS = pa.schema({"log_template": pa.string(), "log_template_id": pa.int64()})


class Model(Stateful):
    """Fill `warm_up`, call `start`, then `score` every record in order, those of the warm-up included."""

    saved = ("started", "late_columns", "judge", "fitted_scores", "quartiles", "profile", "flagged_early")
    extras = ("warm_up", "roles", "kind", "scorer", "clock", "quality")

    def __init__(self, settings: Settings) -> None:
        chosen_detectors(settings)  # A wrong name fails now, not after the warm-up.
        self.settings = settings
        self.warm_up = WarmUp()
        self.started = self.flagged_early = False
        self.roles: Roles | None = None
        """None for a log."""
        self.scorer: Scorer | None = None
        self.late_columns: LateColumns | None = None
        self.clock: Clock | None = None
        """For timed rules on records whose scorer has no use for their time."""
        self.quality: Quality | None = None
        """None for a log, whose scorer has its own windows, and for a fitted table, whose records have no order."""
        self.judge = Judge(settings)
        self.fitted_scores: Ints | None = None
        """A histogram of the scores of the records that a frozen model was fitted on."""
        self.quartiles: dict[str, list[float]] = {}
        """Of each column of numbers, in the data that a frozen model was fitted on."""
        self.profile: State | None = None
        """What the table that a frozen model was fitted on is like, for `diff`."""
        self.judges_stream = True
        """False leaves out the conditions of the stream, such as its volume, for which no record is to blame."""
        self.notes: list[str] = []
        """For the summary, from whoever drives the model."""
        self._admission = Admission()

    @property
    def frozen(self) -> bool:
        return self.fitted_scores is not None

    @property
    def threshold(self) -> float:
        return self.judge.policy.threshold

    @property
    def incidents(self) -> Incidents:
        return self.judge.incidents

    def start(self, table_roles: Roles | None = None) -> None:
        """Work out what the data is, unless it is known to be a table, and fit the first model.

        With very few records there is none.
        """
        self.started = True
        warm_up = self.warm_up.table()
        if self.warm_up.rows >= LEAST_ROWS or (len(warm_up) and is_log(warm_up)):
            scorer, self.roles = chosen_scorer(self.settings, warm_up, table_roles)
            self._adopt(scorer)
            self.clock = find_feed(self.settings, warm_up, self.roles).clock if self.roles else None
            if self.roles and table_roles is None:
                self.quality = Quality(self.settings, warm_up, self.roles)
            if isinstance(share := self.judge.policy, FixedShare):
                rehearsal = chosen_scorer(self.settings, warm_up, table_roles)[0].observe(warm_up)
                share.aim(histogram(to_scores(rehearsal.highest_rarity(len(warm_up)))))

    def score(self, fields: pa.Table) -> pa.Table:
        """Return the columns that the next records gain, and learn from those records."""
        return self.assess(fields).verdicts

    def assess(self, fields: pa.Table, origin: Block | None = None) -> Judgement:
        """Score the next records. Given their block, events tell of their records and incidents can be dismissed.

        Without a scorer only what is certain is flagged: a hard limit, a rule, a fatal line.
        """
        circumstances = functools.partial(self._circumstances, fields)
        if self.scorer:
            exempt = self.judge.rules.exemption(circumstances, is_log=self.roles is None)
            observation = self.scorer.observe(fields, exempt)
            if self.quality:
                self.quality.observe(fields, observation, exempt)
            if self.late_columns:
                self.late_columns.extend(observation, fields, exempt)
        else:
            observation = self._without_scorer(fields)
        if not self.judges_stream:
            observation.changes = []
        observation.evidence += limit_evidence(self.settings, fields, observation)
        sight: Sight | None = (
            None if origin is None else functools.partial(sighting, origin, observation, self.settings)
        )
        return self.judge.decide(circumstances(observation), sight, has_model=self.scorer is not None)

    def assess_early(self, block: Block) -> Judgement:
        """Judge records that fit into the warm-up at once, as well as can be done without a model, and keep them."""
        self.incidents.records = self.warm_up.rows
        judgement = self.assess(block.fields, block)
        if block.format == "log":  # A table's header is written now, and needs these later.
            verdicts = judgement.verdicts
            for field in TEMPLATE_COLUMNS:
                verdicts = verdicts.append_column(field, pa.nulls(len(block), field.type))
            judgement = judgement._replace(verdicts=verdicts)
        self.flagged_early |= bool(judgement.events)
        self.warm_up.add(block.fields)
        return judgement

    def catch_up(self) -> Judgement:
        """Start, and learn from the warm-up records, which have been passed on. Only the events are still news."""
        records = self.warm_up.table()
        self.start()
        early = self.incidents
        self.judge.incidents = Judge(self.settings).incidents
        self.incidents.opened, counted = early.opened, dict(self.judge.rules.matched)
        judgement = self.assess(records)
        if not self.flagged_early:
            return judgement
        # What was reported stands, and is not reported again.
        assert judgement.observation
        self.judge.incidents, self.judge.rules.matched, keys = early, counted, judgement.observation.keys
        early.assign_keys([0] * len(records) if keys is None else keys.tolist())
        return judgement._replace(events=early.events())

    def freeze(self, fitted_scores: Ints) -> None:
        """Stop learning. The records that follow are another stream."""
        assert self.scorer
        self.fitted_scores = fitted_scores
        dismissals, self.judge = self.judge.dismissals, Judge(self.settings)
        self.judge.dismissals = dismissals
        self.judge.policy.freeze(fitted_scores)
        self.scorer.freeze()
        if self.late_columns:
            self.late_columns.freeze()
        if isinstance(self.scorer, TableScorer):
            self.quality = None
        elif self.quality:
            self.quality.freeze()

    def forget_pace(self) -> None:
        """Expect other keys and another volume, as when Kafka has divided its partitions anew."""
        for part in (self.scorer, self.late_columns, self.quality):
            if part:
                part.forget_pace()

    def admit(self, block: Block) -> Block:
        self._admission.check(block, self.roles, is_fitted=self.frozen)
        return block

    def inspect(self, key: str | None) -> dict[str, Any]:
        if self.scorer is None:
            return {"warm-up": f"{self.warm_up.rows} of {WARM_UP_ROWS} records"}
        found: dict[str, Any] = {"kind": self.scorer.name, "learning": not self.frozen}
        if self.roles:
            found["roles"] = [{"column": name, "taken for": role.value} for name, role in self.roles.by_column.items()]
        for part in (self.scorer, self.late_columns, self.quality):
            found |= part.inspect(key) if part else {}
        return found

    def gauges(self) -> dict[str, int]:
        return self.scorer.gauges() if self.scorer else {}

    def describe(self) -> list[str]:
        if self.scorer is None:
            return [f"no scores: it takes at least {LEAST_ROWS} records to tell what is normal", *self.judge.describe()]
        parts = self.roles, self.scorer, self.late_columns, self.quality, self.judge, self._admission
        return [line for part in parts if part for line in part.describe()] + self.notes

    def state(self) -> State:
        return super().state() | {
            "warm_up": None if self.scorer else self.warm_up.state(),
            "roles": self.roles and list(self.roles.by_column.items()),
            "clock": self.clock and self.clock.state(),
            "kind": self.scorer and self.scorer.name,
            "scorer": self.scorer and self.scorer.state(),
            "quality": self.quality and self.quality.state(),
        }

    def restore(self, state: State) -> None:
        if state["scorer"] is None:
            self.warm_up.restore(state["warm_up"])
        else:
            self.roles = state["roles"] and Roles.from_names(dict(state["roles"]))
            kind = scorer_named(state["kind"])
            self._adopt(kind.restored(self.settings, self.roles, state["scorer"]))
            if self.roles and (state["fitted_scores"] is None or kind is not TableScorer):
                self.quality = Quality.restored(self.settings, self.roles, state.get("quality"))
        self.clock = Clock.from_state(state["clock"]) if state.get("clock") else None
        super().restore(state)
        if self.fitted_scores is not None:
            self.judge.policy.freeze(self.fitted_scores)

    def _adopt(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.late_columns = LateColumns(self.settings, self.roles, scorer.feed) if self.roles else None

    def _without_scorer(self, fields: pa.Table) -> Observation:
        observation = Observation([fatal] if (fatal := fatal_evidence(self.settings, fields)) else [])
        if keys := [name for name in self.settings.key if name in fields.column_names]:
            observation.keys, observation.name_keys = (
                key_hashes(fields, keys),
                functools.partial(key_names, fields, keys),
            )
        return observation

    def _clock_for(self, fields: pa.Table) -> Clock | None:
        """During the warm-up, the records so far must do."""
        if self.scorer:
            return self.clock
        records = joined([self.warm_up.table(), fields])
        return find_feed(self.settings, records, infer_roles(records, self.settings, complete=False)).clock

    def _circumstances(self, fields: pa.Table, observation: Observation) -> Circumstances:
        def texts() -> list[pa.ChunkedArray]:
            unworded = self.roles.named(Role.NUMBER, Role.COUNTER, Role.TIMESTAMP) if self.roles else []
            kept = fields.drop_columns([name for name in unworded if name in fields.column_names])
            return [column for column in kept.columns if column.type in (pa.string(), pa.large_string())]

        if observation.times is None and self.judge.rules.needs_times and (clock := self._clock_for(fields)):
            times, offsets = clock.read_with_offsets(fields)
            observation.times, observation.local_times = times, times + offsets
        return Circumstances(np.arange(len(fields)), observation, texts)
