"""From evidence to verdicts: the threshold, then rules and dismissals, then incidents."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Doubles, Ints
from oddflow.core.errors import OddflowError
from oddflow.core.events import Event
from oddflow.core.evidence import FINDING, Findings, History, Observation, Onset, Recovery, Silence, findings, to_scores
from oddflow.core.settings import Settings
from oddflow.core.settings.series import span_seconds
from oddflow.model.budget import AlertBudget
from oddflow.model.dismissals import Dismissals
from oddflow.model.incidents import MOST_RECENT, Flags, Incidents, Sight
from oddflow.model.rules import Circumstances, Rules
from oddflow.model.thresholds import FixedShare, Threshold
from oddflow.state.requests import Request
from oddflow.state.stateful import State, Stateful

VERDICT_SCHEMA = pa.schema(
    {
        "anomaly_score": pa.float64(),
        "is_anomaly": pa.bool_(),
        "anomaly_reason": pa.string(),
        "anomaly_incident": pa.int64(),
    }
)


class Judgement(NamedTuple):
    verdicts: pa.Table
    """The columns that the records gain."""
    events: Sequence[Event] = ()
    findings: Findings | None = None
    """One for each flagged record."""
    histories: Mapping[int, History] = {}
    """The latest of each lasting condition that these records tell of, by the number of its incident."""
    observation: Observation | None = None
    """For its times, keys and `expected`. Its evidence is spent."""


class Judge(Stateful):
    saved = ("incidents", "rules", "dismissals")
    extras = ("threshold",)

    def __init__(self, settings: Settings) -> None:
        span = settings.series.close_after
        self.incidents = Incidents(span) if isinstance(span, int) else Incidents(1, span_seconds(span))
        self.rules, self.dismissals = Rules(settings.mute, settings.always), Dismissals()
        self.policy = Threshold(settings.least_score)
        if settings.alerts:
            self.policy = AlertBudget(settings.least_score, settings.alerts, span)
        elif settings.contamination:
            self.policy = FixedShare(settings.least_score, settings.contamination)

    def decide(self, everything: Circumstances, sight: Sight | None, *, has_model: bool = True) -> Judgement:
        """Without a model the evidence is certain, and the other records get no score."""
        observation, count = everything.observation, len(everything.rows)
        observation.evidence += self.rules.insisted(everything)
        own_scores = scores = to_scores(observation.highest_rarity(count))
        if observation.changes:
            observation.changes, scores = (
                sorted(map(_scored, observation.changes), key=lambda each: each.row),
                scores.copy(),
            )
            for onset in (each for each in observation.changes if isinstance(each, Onset) and not each.is_repeat):
                scores[onset.row] = max(scores[onset.row], onset.rarity)
        thresholds = np.broadcast_to(self.policy.follow(scores, observation) if has_model else np.inf, count)
        flags = self._flags(everything, own_scores, thresholds)
        observation.silences = [each for each in observation.silences if not self._is_quiet(everything, each)]
        observation.changes = self._changes(everything, thresholds)
        numbers, of_changes = self.incidents.observe(observation, count, flags, sight)

        rows, found = flags.rows, flags.findings
        changes = list(zip(of_changes, observation.changes, strict=True))
        if opened := [(number, each) for number, each in changes if isinstance(each, Onset) and not each.is_repeat]:
            # A record that is odd in itself keeps its own reason; otherwise the strongest condition gives it.
            opened.sort(key=lambda pair: -pair[1].rarity)
            rows, firsts = np.unique([*rows, *(onset.row for _, onset in opened)], return_index=True)
            numbers = np.append(numbers, [number for number, _ in opened])[firsts]
            found = np.concatenate([found, *(onset.finding for _, onset in opened)])[firsts]
            np.maximum.at(scores, [onset.row for _, onset in opened], [onset.rarity for _, onset in opened])
        verdicts = _verdicts(scores, rows, found["reason"], numbers, observation.columns, has_model)
        observation.evidence = []
        histories = {number: each.history for number, each in changes if number and each.history}
        return Judgement(verdicts, self.incidents.events(), found, histories, observation)

    def dismiss(self, number: int, *, undo: bool = False) -> None:
        if undo:
            self.dismissals.remove(number)
        elif incident := self.incidents.find(number):
            self.dismissals.add(incident)
        elif number not in self.dismissals.incidents:
            is_old = 0 < number <= self.incidents.opened
            cause = f"only the last {MOST_RECENT:,} are kept" if is_old else f"the latest is {self.incidents.opened}"
            raise OddflowError(f"there is no incident {number}; {cause}")

    def describe(self) -> list[str]:
        return self.rules.describe() + self.dismissals.describe()

    def state(self) -> State:
        return super().state() | {"threshold": {self.policy.name: self.policy.state()}}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.policy.restore(state["threshold"].get(self.policy.name, {}))  # Another policy may be in force now.

    def _flags(self, everything: Circumstances, scores: Doubles, thresholds: Doubles) -> Flags:
        """Each record is explained by its strongest evidence that no rule or dismissal keeps quiet."""
        evidence = everything.observation.evidence
        is_flagged = scores >= thresholds
        for each in evidence:
            if each.certain:
                is_flagged |= each.rarity > 0
        rows = np.flatnonzero(is_flagged) if evidence else np.empty(0, np.int64)
        found, is_kept, waiting = np.empty(len(rows), FINDING), np.zeros(len(rows), bool), np.arange(len(rows))
        rarities = np.nan_to_num([each.rarity[rows] for each in evidence]) if len(rows) else np.empty((0, 0))
        is_certain = np.array([each.certain for each in evidence])
        while len(waiting):
            strongest = rarities[:, waiting].argmax(axis=0)
            for index in np.unique(strongest):
                chosen = waiting[strongest == index]
                found[chosen] = evidence[index].explain(rows[chosen])
            around = dataclasses.replace(everything, rows=rows[waiting])
            is_quiet = self._quiet(around, found[waiting], to_scores(rarities[strongest, waiting]))
            is_kept[waiting[~is_quiet]] = True
            waiting = waiting[is_quiet]
            rarities[strongest[is_quiet], waiting] = 0
            left = rarities[:, waiting]
            waiting = waiting[(to_scores(left.max(axis=0)) >= thresholds[rows[waiting]]) | left[is_certain].any(axis=0)]
        return Flags(rows[is_kept], scores[rows[is_kept]], found[is_kept])

    def _changes(self, everything: Circumstances, thresholds: Doubles) -> list[Onset | Recovery]:
        """Return the changes that count. Of these onsets, all but the repeats flag their records."""
        changes: list[Onset | Recovery] = []
        is_open: dict[int, bool] = {}
        for change in everything.observation.changes:
            was_open = is_open.get(change.subject, change.subject in self.incidents.lasting)
            if isinstance(change, Onset):
                if change.rarity < thresholds[change.row]:
                    continue
                if not self._is_quiet(everything, change):
                    change = dataclasses.replace(change, is_repeat=change.is_repeat and was_open)
                elif change.is_repeat:  # It has been muted or dismissed since it began.
                    change = Recovery(change.row, change.subject)
                else:
                    continue
            is_open[change.subject] = isinstance(change, Onset)
            changes.append(change)
        return changes

    def _is_quiet(self, everything: Circumstances, news: Onset | Silence) -> bool:
        if not (self.rules or self.dismissals):
            return False
        no_texts: Callable[[], list[pa.ChunkedArray]] = list  # The record at which it showed has nothing to do with it.
        around = Circumstances(np.array([news.row]), everything.observation, no_texts, [news.key_name])
        found = news.finding if isinstance(news, Onset) else findings("silent", [news.reason])
        return bool(self._quiet(around, found, np.array([news.rarity]))[0])

    def _quiet(self, around: Circumstances, found: Findings, scores: Doubles) -> Bools:
        if not (self.rules or self.dismissals):
            return np.zeros(len(found), bool)
        protected = self.rules.protect(around, found)
        is_quiet = self.rules.mute(around, found, protected)
        if self.dismissals and len(left := np.flatnonzero(~is_quiet & ~protected)):
            is_quiet[left] = self.dismissals.cover(found[left], scores[left], [around.key_names[at] for at in left])
        return is_quiet


def apply_request(judges: Sequence[Judge], request: Request) -> None:
    """Hand each incident to the judge that knows it. One that none knows is an error, raised after all others."""
    errors = []
    for number in request.incidents:
        knowing = (each for each in judges if number in each.dismissals.incidents or each.incidents.find(number))
        try:
            next(knowing, max(judges, key=lambda each: each.incidents.opened)).dismiss(number, undo=request.undo)
        except OddflowError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def unscored(count: int) -> pa.Table:
    """Return the verdicts of records that no model has seen."""
    return _verdicts(np.zeros(count), np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64), {}, has_model=False)


def _scored(change: Onset | Recovery) -> Onset | Recovery:
    if isinstance(change, Recovery):
        return change
    return dataclasses.replace(change, rarity=to_scores(np.array([change.rarity])).item())


def _verdicts(
    scores: Doubles, flagged: Ints, reasons: np.ndarray, incidents: Ints, further: dict[str, pa.Array], has_model: bool
) -> pa.Table:
    is_anomaly, places = np.zeros(len(scores), bool), np.zeros(len(scores), np.int32)
    is_anomaly[flagged], places[flagged] = True, np.arange(len(flagged))
    spread = pa.array(places, mask=~is_anomaly)
    columns = [
        scores if has_model else pa.array(scores, mask=~is_anomaly),
        is_anomaly,
        pa.array(reasons.tolist(), pa.string()).take(spread),
        pa.array(incidents).take(spread),
    ]
    return pa.table(dict(zip(VERDICT_SCHEMA.names, columns, strict=True)) | further)
