"""An ensemble on a stream: when its committee is replaced, and what the next one learns from."""

import itertools
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Doubles, Floats, Ints
from oddflow.core.errors import OddflowError
from oddflow.core.settings import Settings
from oddflow.core.tape import Tape
from oddflow.features.levels import CELL_ROWS, Levels
from oddflow.scorers.tables.committee import Committee, Judgement
from oddflow.scorers.tables.reasons import Findings, find_causes
from oddflow.scorers.tables.refit import Refit, cause_of
from oddflow.scorers.tables.reservoir import Reservoir
from oddflow.state.stateful import State, Stateful

LEAST_ROWS = 16
"""Fewer rows than this say too little about what is normal."""

# Scoring this many values at a time keeps the arrays between the detectors in the processor's cache.
_SPAN_VALUES = 160_000
# A cell with this share of rare rows is part of an episode, which is kept out of the sample unless it lasts.
_EPISODE_SHARE = 0.3
# A tenth of normal rows score above 1. Drift is declared when the share above _DRIFT_SHARE, summed over cells,
# reaches _DRIFT_PRESSURE: after five wholly strange cells, which gives the levels time to move first.
_DRIFT_SHARE = 0.27
_DRIFT_PRESSURE = 3.4
# Beyond this many columns the sample has fewer rows, down to a quarter, which keeps refits and memory in bounds.
_WIDE = 64
_RECENT_ROWS = 4 * CELL_ROWS


@dataclass(frozen=True)
class _Span:
    first: int
    committee: Committee
    judgement: Judgement
    deviations: Floats
    levels: Doubles


class Scored:
    """The rarity of a run of rows, and on request the reasons and each detector's own view."""

    def __init__(self, spans: list[_Span], units: Doubles) -> None:
        self._spans, self._units = spans, units
        self.rarity: Floats = np.concatenate([np.empty(0, np.float32), *(span.judgement.rarity for span in spans)])

    def findings(self, rows: Ints) -> Findings:
        """Return what is odd about each of the rows, which are in rising order."""
        found = []
        groups = np.split(rows, rows.searchsorted([span.first for span in self._spans[1:]]))
        pairs = [(span, group - span.first) for span, group in zip(self._spans, groups, strict=True) if len(group)]
        for committee, run in itertools.groupby(pairs, lambda pair: pair[0].committee):
            deviations, levels = zip(*((span.deviations[:, at], span.levels[:, at]) for span, at in run), strict=True)
            found.append(find_causes(committee, np.hstack(deviations), np.hstack(levels), self._units))
        return Findings(*map(np.concatenate, zip(*found, strict=True)))

    def own_rarity(self, name: str) -> Floats:
        parts = [span.committee.own_rarity(name, span.judgement.raw_scores[name]) for span in self._spans]
        return np.concatenate([self.rarity[:0], *parts])

    def raw_scores(self, name: str) -> Floats:
        return np.concatenate([self.rarity[:0], *(span.judgement.raw_scores[name] for span in self._spans)])

    def labels(self, name: str) -> pa.Array:
        parts = [span.committee.labels(name, span.deviations) for span in self._spans]
        return pa.chunked_array(parts, pa.string()).combine_chunks()


class Ensemble(Stateful):
    """Scores (columns, rows) of float64, with NaN for a missing value, and learns from them.

    Everything changes at the ends of fixed cells of 256 rows, so no score depends on how the stream is cut. A refit
    runs on another thread and takes over at a row count that is settled when it starts.
    """

    extras = ("refit",)
    saved = (
        *("levels", "reservoir", "committee", "seen", "recent", "recent_rarity"),
        *("pressure", "since_drift", "refit_at", "takeover_at", "refits", "drifts", "failed_refits"),
    )

    def __init__(self, settings: Settings, warm_up: Doubles) -> None:
        """Fit the first committee on at least `LEAST_ROWS` rows, which may then be observed like any others."""
        columns = len(warm_up)
        self._settings, self._frozen = settings, False
        self._refit_rows = settings.refit_rows
        self._span_rows = max(4, _SPAN_VALUES // columns // CELL_ROWS) * CELL_ROWS
        self._refit: Refit | None = None
        memory_rows = settings.refit_rows if settings.sampling == "recent" else np.inf
        capacity = int(settings.sample_rows * np.clip(_WIDE / columns, 0.25, 1))
        self.reservoir = Reservoir(columns, capacity, settings.seed, max(memory_rows, capacity))
        self.committee = self._first_committee(warm_up)
        self.seen = self.since_drift = self.refits = self.drifts = self.failed_refits = 0
        self.recent = np.empty((columns, 0), np.float32)
        self.recent_rarity = np.empty(0, np.float32)
        """Of the rows of the unfinished cell."""
        self.pressure = 0.0
        self.refit_at = 2 * CELL_ROWS
        self.takeover_at = -1

    def observe(self, values: Doubles) -> Scored:
        spans: list[_Span] = []
        offset = 0
        for start in range(0, values.shape[1], self._span_rows):
            deviations, levels = self.levels.follow(values[:, start : start + self._span_rows])
            while deviations.size:
                committee = self.committee
                judgement = committee.judge(deviations) if self._frozen else self._advance(deviations)
                count = len(judgement.rarity)
                spans.append(_Span(offset, committee, judgement, deviations[:, :count], levels[:, :count]))
                deviations, levels, offset = deviations[:, count:], levels[:, count:], offset + count
        return Scored(spans, self.levels.units)

    def peek(self, values: Doubles) -> Floats:
        """Return the rarity of rows without learning from them."""
        levels, starts = self.levels.held_still(), range(0, values.shape[1], self._span_rows)
        spans = (levels.follow(values[:, start : start + self._span_rows])[0] for start in starts)
        return np.concatenate([np.empty(0, np.float32), *(self.committee.judge(span).rarity for span in spans)])

    def tape(self, row: Doubles) -> Tape[Floats]:
        """Return a `peek` at whatever a (columns, 1) array will hold, as long as no value of it is missing."""
        levels = self.levels.held_still()
        row[:] = np.nan_to_num(row)
        return Tape(lambda: self.committee.judge(levels.follow(row)[0]).rarity)

    def fit(self, sample: Doubles) -> None:
        """Replace the levels and the committee by those of a sample."""
        self.committee = self._first_committee(sample)

    def count_as_seen(self, sample: Doubles) -> None:
        """Keep the rows of the first fit for later refits, in place of observing them."""
        deviations = self.levels.held_still().follow(sample)[0]
        self.reservoir.offer(deviations, 0, _has_a_value(deviations))
        self.seen = -(-sample.shape[1] // CELL_ROWS) * CELL_ROWS
        self.refit_at = 2 * self.seen

    def standing(self) -> tuple[Committee, bytes]:
        """Return a value that changes whenever `peek` may."""
        return self.committee, self.levels.levels.tobytes()

    def freeze(self) -> None:
        """Stop learning, and let go of the rows that were kept for it."""
        self._frozen = True
        self.levels: Levels = self.levels.held_still()
        self._refit, self.drifts = None, 0
        self.reservoir.make_room(0, 0)
        self.recent = self.recent[:, :0]

    def state(self) -> State:
        """A running refit is saved as its sample, and run again after a restart."""
        return super().state() | {"refit": self._refit and [self._refit.sample, self._refit.positions]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._refit = state["refit"] and Refit(self.committee, *state["refit"])

    def _first_committee(self, values: Doubles) -> Committee:
        """Start the levels from these values, and return a committee fitted on them."""
        committee = Committee(self._settings, len(values))
        self.levels = Levels(values, scaling=not committee.wants_raw_values)
        try:
            committee.learn(self.levels.held_still().follow(values)[0], np.arange(values.shape[1]))
        except OddflowError:
            raise
        except Exception as error:  # A user's own detector can fail in any way.
            raise OddflowError(f"cannot fit {', '.join(committee.weights)}: {cause_of(error)}") from error
        return committee

    def _advance(self, deviations: Floats) -> Judgement:
        """Score and take in rows up to the next change of plan, and make that change."""
        change_at = self.takeover_at if self._refit else self.refit_at
        # Rows past a drift are scored again, so look less far ahead when one is near.
        reach = 2 * _RECENT_ROWS if self.pressure > 1 else self._span_rows
        judgement = self.committee.judge(deviations[:, : min(change_at - self.seen, reach)])
        count = self._take_in(deviations, judgement.rarity)
        if self.pressure >= _DRIFT_PRESSURE:
            self._accept_drift()
        elif self.seen == self.refit_at:
            self._start_refit()
        if self._refit and self.seen == self.takeover_at:
            successor, self._refit = self._refit.result(), None
            self.committee = successor or self.committee
            self.refits += 1
            self.failed_refits += successor is None
        return Judgement(judgement.rarity[:count], {name: raw[:count] for name, raw in judgement.raw_scores.items()})

    def _take_in(self, deviations: Floats, rarity: Floats) -> int:
        """Offer finished cells to the sample, stopping after one that shows drift. Return the rows taken."""
        carried, count = len(self.recent_rarity), len(rarity)
        rarity = np.append(self.recent_rarity, rarity)
        cells = rarity[: len(rarity) - len(rarity) % CELL_ROWS].reshape(-1, CELL_ROWS)
        for index, uncommon in enumerate(np.count_nonzero(cells > 1, axis=1).tolist()):
            self.pressure = max(0.0, self.pressure + uncommon / CELL_ROWS - _DRIFT_SHARE)
            if self.pressure >= _DRIFT_PRESSURE:
                cells = cells[: index + 1]
                count = cells.size - carried
                break
        rows = np.hstack([self.recent, deviations[:, :count]])
        if len(cells):
            ordinary = np.count_nonzero(cells > 2, axis=1) < _EPISODE_SHARE * CELL_ROWS
            ordinary[0] |= self.seen < CELL_ROWS
            finished = rows[:, self.recent.shape[1] - carried :][:, : cells.size]
            eligible = np.repeat(ordinary, CELL_ROWS) & _has_a_value(finished)
            self.reservoir.offer(finished, self.seen - carried, eligible)
        self.recent, self.recent_rarity = rows[:, -_RECENT_ROWS:].copy(), rarity[cells.size : carried + count]
        self.seen += count
        return count

    def _accept_drift(self) -> None:
        """Make the latest rows half of the sample. The other half stays, so that a return to the old ways is normal."""
        first_recent = self.seen - self.recent.shape[1]
        self.reservoir.make_room(_RECENT_ROWS, first_recent)
        self.reservoir.offer(self.recent, first_recent, _has_a_value(self.recent))
        self.pressure, self.since_drift = 0.0, max(0, self.seen - 2 * _RECENT_ROWS)
        self.drifts += 1
        self._start_refit()

    def _start_refit(self) -> None:
        history = self.seen - self.since_drift
        # Once the sample is full, a refit only refreshes the model.
        growth = 3 if history >= self.reservoir.capacity else 1 if history >= self.reservoir.capacity // 2 else 0.5
        cells = max(1, min(int(growth * history), self._refit_rows) // CELL_ROWS)
        self.refit_at = self.seen + cells * CELL_ROWS
        # Early on, a fresher model matters more than the wait for it.
        self.takeover_at = self.seen + (min(cells, history // CELL_ROWS) // 4 if history > 4096 else 0) * CELL_ROWS
        self._refit = Refit(self.committee, *self.reservoir.sample())


def _has_a_value(rows: Floats) -> Bools:
    first_present: Bools = ~np.isnan(rows[0])
    return first_present if first_present.all() else ~np.asarray(np.isnan(rows).all(0))
