"""Count the lines of logs by their wording, and group the wordings by template.

A wording is a line without its numbers, paths and ids. It keeps the template that it got when it was first seen, so
that the order of the lines cannot make it look new.
"""

import copy
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.block import Block
from oddflow.core.arrays import Doubles, Hashes, Ints
from oddflow.core.settings import Settings
from oddflow.features.sample import mixed
from oddflow.features.warm_up import WarmUp
from oddflow.jobs.diff.gravity import BAD_OUTCOME, Gravity, gravity_of
from oddflow.model.model import Model
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.fields import Layout
from oddflow.scorers.logs.scorer import LogScorer
from oddflow.scorers.logs.templates import Templates
from oddflow.scorers.logs.vocabulary import ERROR, INFO

_MOST_TEMPLATES = 16_384
_MOST_WORDINGS = 25_000
"""As many again are kept for failures, and twice as many for the new log."""
_MOST_OF_A_TEMPLATE = 64
_LONGEST_EXAMPLE = 2000


@dataclass(slots=True)
class Tally:
    """The lines of one wording in the old runs, or in the new."""

    example: str
    line: int
    count: int = 0
    lowest: float = math.inf
    highest: float = -math.inf
    """Of a checksum of each line's numbers, so the two are equal if those never vary."""
    durations: Doubles = field(default_factory=lambda: np.zeros(3))
    """How many lines tell a time taken, the sum of its logarithms and the sum of their squares."""


@dataclass(slots=True)
class Wording:
    is_mixed: bool = False
    """It stands for all further wordings of a template that has too many."""
    old: Tally | None = None
    new: Tally | None = None


@dataclass(slots=True)
class Group:
    """The wordings of one template and gravity."""

    template: int
    gravity: Gravity
    wordings: list[Wording] = field(default_factory=list)
    runs: int = 0
    """The old runs that have it."""
    least: float = math.inf
    most: float = 0
    """Its count in those."""
    old: int = 0
    new: int = 0


class Lines:
    """Read every old run, and then the new one."""

    def __init__(self, settings: Settings, model: Model | None = None) -> None:
        self._settings, self._model = settings, model
        self.groups: dict[tuple[int, Gravity], Group] = {}
        self.runs = self.last_line = self.uncompared = 0
        self._known: dict[int, tuple[Wording, Group]] = {}
        self._sizes = Counter[int]()
        self._full: list[int] = []
        self._templates = Templates(_MOST_TEMPLATES)
        self._learned: dict[int, tuple[int, str]] = {}
        if model:
            assert isinstance(model.scorer, LogScorer)
            self._templates, self.runs = copy.deepcopy(model.scorer.templates), 1  # Matching adds to them.
            self._learned = {template: (count, text) for count, template, text in self._templates.by_count() if count}

    def read(self, blocks: Iterable[Block], *, is_new: bool) -> None:
        before = {key: group.old for key, group in self.groups.items()}
        blocks, layout = (warm_up := WarmUp()).fill(blocks), None
        for block in filter(len, blocks):
            layout = layout or Layout(self._settings, warm_up.table())
            self._count(block, layout, is_new)
        if self._model:
            self._add_learned()
        elif not is_new:
            self.runs += 1
            for key, group in self.groups.items():
                if count := group.old - before.get(key, 0):
                    group.runs, group.least, group.most = (
                        group.runs + 1,
                        min(group.least, count),
                        max(group.most, count),
                    )

    def _count(self, block: Block, layout: Layout, is_new: bool) -> None:
        batch, written, places = _single_lines(block, layout)
        self.last_line = int(places[-1])
        matched = self._templates.match(batch, not self._model)
        wordings, checksums = _hashes(batch)
        has_failed = pc.match_substring_regex(batch.strings, BAD_OUTCOME).to_numpy(zero_copy_only=False)
        manners = (batch.lines["severity"] * 4 + batch.lines["alarming"] * 2 + has_failed).astype(np.uint64)
        keys = (wordings + manners).view(np.int64)
        templates = np.where(matched.matches["slot"] > 0, matched.ids, wordings.view(np.int64))
        mixed_keys = (mixed(templates.view(np.uint64)) + manners).view(np.int64)
        if len(crowded := np.flatnonzero(np.isin(templates, self._full))):
            unknown = crowded[~np.isin(keys[crowded], np.fromiter(self._known, np.int64, len(self._known)))]
            keys[unknown] = mixed_keys[unknown]
        is_altered = matched.matches["reworded"] & ~matched.matches["founded"]
        for row, count, lowest, highest, durations in _summaries(keys, checksums, batch.lines["duration"]):
            key, template = int(keys[row]), int(templates[row])
            if key not in self._known and self._sizes[template] >= _MOST_OF_A_TEMPLATE:
                key = int(mixed_keys[row])
            if key not in self._known and not self._found(key, template, batch, row, is_new, key == mixed_keys[row]):
                self.uncompared += count
                continue
            wording, group = self._known[key]
            tally = wording.new if is_new else wording.old
            if tally is None:
                tally = Tally(written[row].as_py()[:_LONGEST_EXAMPLE], int(places[row]))
                wording.old, wording.new = (wording.old, tally) if is_new else (tally, None)
                if template in self._learned and not is_altered[row]:
                    wording.old = Tally(tally.example, 0)
            tally.count += count
            tally.lowest, tally.highest = min(tally.lowest, lowest), max(tally.highest, highest)
            tally.durations += durations
            group.old, group.new = (group.old, group.new + count) if is_new else (group.old + count, 0)

    def _found(self, key: int, template: int, batch: Batch, row: int, is_new: bool, is_mixed: bool) -> bool:
        """Keep a further wording, if there is room for it."""
        severity, is_alarming = batch.lines[["severity", "alarming"]][row].item()
        if len(self._known) >= _MOST_WORDINGS * (1 + (is_alarming or severity >= ERROR) + 2 * is_new):
            return False
        gravity = gravity_of(batch.strings[row].as_py(), severity, is_alarming)
        group = self.groups.setdefault((template, gravity), Group(template, gravity))
        group.wordings.append(wording := Wording(is_mixed))
        self._known[key] = wording, group
        self._sizes[template] += 1
        if self._sizes[template] == _MOST_OF_A_TEMPLATE:
            self._full.append(template)
        return True

    def _add_learned(self) -> None:
        """A model knows only templates and their counts. A line of the new log that fits one stands for its lines."""
        fitting: dict[int, list[Group]] = {}
        for group in self.groups.values():
            if any(wording.old for wording in group.wordings):
                fitting.setdefault(group.template, []).append(group)
        for template, (count, text) in self._learned.items():
            if template not in fitting:
                gravity = gravity_of(text, INFO, False)
                fitting[template] = [self.groups.setdefault((template, gravity), Group(template, gravity))]
                fitting[template][0].wordings.append(Wording(old=Tally(text, 0, count)))
            total = sum(group.new for group in fitting[template])
            for group in fitting[template]:
                group.old = max(round(count * group.new / total), 1) if total else count
                group.runs, group.least, group.most = 1, group.old, group.old


def _single_lines(block: Block, layout: Layout) -> tuple[Batch, pa.Array, Ints]:
    """Return the lines of some records as parsed and as written, and their numbers. An error may be on any of them."""
    _, text, stated, *_ = layout.read(block.fields)
    parts = pc.split_pattern(text.fill_null(""), "\n")
    lines, records = parts.flatten(), pc.list_parent_indices(parts).to_numpy()
    places, written = block.places[records], lines
    if stated is None:
        places = places + np.arange(len(lines)) - parts.offsets.to_numpy()[records]
    elif block.raw is not None or block.format == "log":
        written = (block.fields[0] if block.raw is None else block.raw).take(records)
    if pc.match_substring(lines, "\r").true_count:  # A terminal shows only what was written last.
        lines = pc.replace_substring_regex(lines, r"^.*\r([^\r])", r"\1")
    return Batch(lines, None if stated is None else stated[records]), written, places


def _hashes(batch: Batch) -> tuple[Hashes, Doubles]:
    """Return a hash of each line's words, and a checksum of its numbers that have no unit."""
    firsts, lasts = batch.lines["first_token"], batch.lines["last_token"]
    tokens = batch.tokens[: lasts[-1]]
    words = mixed(tokens["hash"].view(np.uint64) + tokens["position"]) * (tokens["hash"] != 0)
    numbers = mixed(tokens["number"].view(np.uint32).astype(np.uint64))
    numbers *= (tokens["scale"] == 0) & ~np.isnan(tokens["number"])
    sums = [np.cumulative_sum(each, include_initial=True) for each in (words, numbers)]
    return sums[0][lasts] - sums[0][firsts], (sums[1][lasts] - sums[1][firsts]).astype(float)


def _summaries(keys: Ints, checksums: Doubles, durations: Doubles) -> Iterable[tuple[int, int, float, float, Doubles]]:
    """For each key in order of appearance: its first row, its count, and what a `Tally` adds up."""
    order = np.argsort(keys, stable=True)
    starts = np.flatnonzero(np.append(True, np.diff(keys[order]) != 0))
    is_timed = durations[order] > 0
    logs = np.log(np.where(is_timed, durations[order], 1).astype(float))
    sums = np.add.reduceat(np.column_stack([is_timed, logs, logs**2]), starts)
    extremes = (extreme.reduceat(checksums[order], starts) for extreme in (np.minimum, np.maximum))
    ranks = np.argsort(order[starts])
    columns = (column[ranks].tolist() for column in (order[starts], np.diff(starts, append=len(keys)), *extremes))
    return zip(*columns, sums[ranks], strict=True)
