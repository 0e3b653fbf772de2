"""Apply the `[[mute]]` and `[[always]]` rules to a run of records, and count what each one matches."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Ints
from oddflow.core.evidence import LITERAL_SCORE, NO_TIME, Evidence, Exempt, Findings, Observation, findings
from oddflow.core.settings.rules import Rule
from oddflow.model.conditions import Patterns, named_like, within_times
from oddflow.state.stateful import Stateful


@dataclass
class Circumstances:
    """What rules ask of some records. Each part is worked out only if a rule needs it."""

    rows: Ints
    observation: Observation
    read_texts: Callable[[], list[pa.ChunkedArray]]
    """Return the columns that `match` is sought in, for all records."""
    given_names: list[str | None] | None = None

    @functools.cached_property
    def key_names(self) -> list[str | None]:
        observation = self.observation
        if self.given_names is not None or not observation.name_keys:
            return self.given_names or [None] * len(self.rows)
        if observation.keys is None:
            return list(observation.name_keys(self.rows))
        _, firsts, places = np.unique(observation.keys[self.rows], return_index=True, return_inverse=True)
        return list(np.array(observation.name_keys(self.rows[firsts]), object)[places])

    @functools.cached_property
    def texts(self) -> list[pa.ChunkedArray]:
        return [column.take(self.rows) for column in self.read_texts()]

    @functools.cached_property
    def clocks(self) -> tuple[Ints, Ints]:
        times, local_times = self.observation.times, self.observation.local_times
        times = np.full(len(self.rows), NO_TIME) if times is None else times[self.rows]
        return times, times if local_times is None else local_times[self.rows]

    def meet(self, rule: Rule) -> Bools:
        """Return which records meet the rule's conditions on key and time."""
        met = within_times(rule, *self.clocks) if rule.is_timed else np.ones(len(self.rows), bool)
        return met & named_like(self.key_names, rule.key) if rule.key and met.any() else met


class _Kind:
    """The rules of one table, `mute` or `always`."""

    def __init__(self, name: str, rules: Sequence[Rule]) -> None:
        self.rules, self.patterns = list(rules), Patterns(rules)
        self.labels = [f"{name} {rule}" for rule in rules]

    def meeting(self, around: Circumstances, found: Findings) -> Iterator[tuple[str, Rule, Bools]]:
        """Yield the rules whose conditions some findings meet, apart from that on the column."""
        has_patterns = any(rule.match for rule in self.rules)
        hits = self.patterns.found_in([*around.texts, pa.array(found["reason"], pa.string())]) if has_patterns else {}
        for number, rule in enumerate(self.rules):
            if not rule.match or number in hits:
                met = around.meet(rule) & (named_like(found["kind"], rule.kind) if rule.kind else True)
                if rule.match:
                    met &= np.bincount(hits[number], minlength=len(found)) > 0
                if met.any():
                    yield self.labels[number], rule, met


class Rules(Stateful):
    saved = ("matched",)

    def __init__(self, mute: Sequence[Rule], always: Sequence[Rule]) -> None:
        self._mute, self._always = _Kind("mute", mute), _Kind("always", always)
        self._timed = _Kind("mute", [rule for rule in mute if rule.is_timed])
        # The others speak of a finding, so they can only keep one from being muted.
        self._insisting = _Kind("always", [rule for rule in always if rule.match and not (rule.column or rule.kind)])
        self.matched: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self._mute.rules or self._always.rules)

    @property
    def needs_times(self) -> bool:
        return any(rule.is_timed for rule in (*self._mute.rules, *self._always.rules))

    def insisted(self, around: Circumstances) -> list[Evidence]:
        """Return certain evidence on the records that an `always` rule names, of which `around` has all."""
        if not self._insisting.rules:
            return []
        reasons = np.full(len(around.rows), None, object)
        for number, rows in sorted(self._insisting.patterns.found_in(around.read_texts()).items(), reverse=True):
            rule = self._insisting.rules[number]
            reasons[rows[around.meet(rule)[rows]]] = f"matches the rule always {rule}"
        rarity = reasons.astype(bool) * np.float32(LITERAL_SCORE)
        return [Evidence(rarity, lambda rows: findings("rule", reasons[rows].tolist()), certain=True)]

    def protect(self, around: Circumstances, found: Findings) -> Bools:
        """Return which findings an `always` rule keeps from being muted or dismissed."""
        protected, (places, columns) = np.zeros(len(found), bool), _blamed(found)
        for label, rule, met in self._always.meeting(around, found):
            if rule.column:
                met &= np.bincount(places, named_like(columns, rule.column), len(found)) > 0
            self._count(label, met)
            protected |= met
        return protected

    def mute(self, around: Circumstances, found: Findings, protected: Bools) -> Bools:
        """Return which findings are muted. One that blames several columns needs a rule for each."""
        places, columns = _blamed(found)
        is_muted, by_rule = np.zeros(len(places), bool), {}
        for label, rule, met in self._mute.meeting(around, found):
            met = met[places]
            if rule.column:
                met &= named_like(columns, rule.column) | named_like(found["partner"][places], rule.column)
            is_muted |= met
            by_rule[label] = np.unique(places[met])
        muted: Bools = (np.bincount(places, ~is_muted, len(found)) == 0) & ~protected
        for label, rows in by_rule.items():
            self._count(label, muted[rows])
        return muted

    def exemption(self, circumstances: Callable[[Observation], Circumstances], *, is_log: bool) -> Exempt | None:
        """Return what the timed mutes keep from being learned in one run of records.

        A kind or a reason is not known before a record is learned, so those conditions count as met.
        """
        if not self._timed.rules:
            return None
        spans: list[tuple[Rule, Bools]] = []
        around: Circumstances | None = None

        def exempt(observation: Observation, column: str | None) -> Bools:
            nonlocal around
            if around is None:
                around = circumstances(observation)
                hits = self._timed.patterns.found_in(around.read_texts()) if is_log else {}
                for number, rule in enumerate(self._timed.rules):
                    met = around.meet(rule)
                    if is_log and rule.match:
                        met &= np.isin(around.rows, hits.get(number, ()))
                    spans.extend([(rule, met)] * bool(met.any()))
            fitting = [met for rule, met in spans if not rule.column or named_like([column], rule.column)[0]]
            return functools.reduce(np.logical_or, fitting, np.zeros(len(around.rows), bool))

        return exempt

    def add_counts(self, matched: dict[str, int]) -> None:
        self.matched = dict(Counter(self.matched) + Counter(matched))

    def counts(self) -> dict[str, int]:
        return {label: self.matched.get(label, 0) for label in (*self._mute.labels, *self._always.labels)}

    def describe(self) -> list[str]:
        return [f"rule {label}: {count:,} records" for label, count in self.counts().items()]

    def _count(self, label: str, met: Bools) -> None:
        self.matched[label] = self.matched.get(label, 0) + int(np.count_nonzero(met))


def _blamed(found: Findings) -> tuple[Ints, list[str | None]]:
    """Return each column that is at fault, and the place of its finding."""
    further = [(place, name) for place, names in enumerate(found["others"].tolist()) for name in names or ()]
    places = np.array([*range(len(found)), *(place for place, _ in further)], np.int64)
    return places, [*found["column"], *(name for _, name in further)]
