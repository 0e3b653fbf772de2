"""An ensemble on a stream: when it is replaced, and what the next one learns from."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from oddflow.core.arrays import Bools, Doubles, Floats
from oddflow.core.errors import OddflowError
from oddflow.core.settings import Settings
from oddflow.features.levels import CELL_ROWS, Levels
from oddflow.features.warm_up import LEAST_ROWS
from oddflow.scorers.tables.ensemble import Ensemble, Scores
from oddflow.scorers.tables.refit import Refit, cause_of
from oddflow.scorers.tables.reservoir import Reservoir
from oddflow.scorers.tables.scored import Scored, Span
from oddflow.state.stateful import State, Stateful

# Scoring this many values at a time keeps the arrays between the detectors in the processor's cache.
_SPAN_VALUES = 160_000
# A cell with this share of rare rows is part of an episode, which is kept out of the sample unless it lasts.
_EPISODE_SHARE = 0.3
# A tenth of normal rows score above 1. Drift is declared when the share above _DRIFT_SHARE, summed over cells,
# reaches _ENOUGH_DRIFT_EVIDENCE: after five wholly strange cells, which gives the levels time to move first.
_DRIFT_SHARE = 0.27
_ENOUGH_DRIFT_EVIDENCE = 3.4
# Beyond this many columns the sample has fewer rows, down to a quarter, which keeps refits and memory in bounds.
_WIDE = 64
_RECENT_ROWS = 4 * CELL_ROWS
# Commoner rows are not looked at again for the rules on single columns.
_EXCUSABLE_RARITY = 2.0


class RunningEnsemble(Stateful):
    """Scores (columns, rows) of float64, with NaN for a missing value, and learns from them.

    Everything changes at the ends of fixed cells of 256 rows, so no score depends on how the stream is cut. A refit
    runs on another thread and takes over at a row count that is settled when it starts.
    """

    extras = ("refit",)
    saved = (
        *("levels", "shown", "reservoir", "current", "frozen", "seen", "recent", "recent_rarity"),
        *("drift_evidence", "since_drift", "refit_at", "takeover_at", "refits", "drifts", "failed_refits"),
    )

    def __init__(self, settings: Settings, ensemble: Ensemble, columns: int) -> None:
        self.current, self.levels, self.frozen = ensemble, Levels(columns), False
        self.shown = np.full((columns, 2), np.nan)
        """The least and the greatest value of each column so far."""
        self._refit_rows = settings.refit_rows
        self._excusable = min(_EXCUSABLE_RARITY, settings.least_score)
        self._span_rows = max(4, _SPAN_VALUES // columns // CELL_ROWS) * CELL_ROWS
        self._refit: Refit | None = None
        memory_rows = settings.refit_rows if settings.sampling == "recent" else np.inf
        capacity = int(settings.sample_rows * np.clip(_WIDE / columns, 0.25, 1))
        self.reservoir = Reservoir(columns, capacity, settings.seed, max(memory_rows, capacity))
        self.seen = self.since_drift = self.refits = self.drifts = self.failed_refits = 0
        self.recent = np.empty((columns, 0), np.float32)
        self.recent_rarity = np.empty(0, np.float32)
        """Of the rows of the unfinished cell."""
        self.drift_evidence = 0.0
        self.refit_at = 2 * CELL_ROWS
        self.takeover_at = -1

    @classmethod
    def fitted(cls, settings: Settings, values: Doubles) -> Self:
        """Fit the first ensemble on at least `LEAST_ROWS` rows, which may then be observed like any others."""
        running = cls(settings, ensemble := Ensemble.chosen(settings, len(values)), len(values))
        running.levels.start(values, scaling=not ensemble.wants_raw_values)
        running._show(values)
        try:
            ensemble.learn(running.levels.held_still().follow(values)[0], np.arange(values.shape[1]))
        except OddflowError:
            raise
        except Exception as error:  # A user's own detector can fail in any way.
            raise OddflowError(f"cannot fit {', '.join(ensemble.names)}: {cause_of(error)}") from error
        return running

    @classmethod
    def stored(cls, settings: Settings, state: State) -> Self:
        """Return one with the structure of a `state()`, ready to `restore` it."""
        return cls(settings, Ensemble.stored(settings, state["current"]), len(state["shown"]))

    def observe(self, values: Doubles, learned: Bools | None = None, least_changes: Doubles | None = None) -> Scored:
        """Only the `learned` rows teach. A value that misses by less than its (down, up) `least_changes` is not odd."""
        exempt = None if self.frozen or learned is None or learned.all() else ~learned
        taught = np.ascontiguousarray(values if exempt is None else np.where(exempt, np.nan, values))
        spans, shown, units, start = list[Span](), self.shown, self.levels.units, 0
        while start < values.shape[1]:
            part = slice(start, start := start + self._span_rows - len(self.recent_rarity))
            deviations, levels = self.levels.follow(taught, part)
            if not self.frozen:
                self._show(taught[:, part])
            if exempt is not None:
                deviations = np.where(exempt[part], self.levels.deviations(values[:, part], levels), deviations)
            spans += self._spans(deviations, levels, None if exempt is None else exempt[part])
        if least_changes is not None:
            spans = [span.excused(least_changes / units[:, None], self._excusable) for span in spans]
        return Scored(spans, units, shown, None if self.frozen else taught)

    def usual_ranges(self) -> Doubles:
        """Return the (columns, 2) ends of the usual range, as it is now."""
        ends = self.levels.now[:, None] + self.current.usual_ranges() * self.levels.units[:, None]
        return np.asarray(ends.clip(self.shown[:, :1], self.shown[:, 1:]))

    def peek(self, values: Doubles) -> Floats:
        """Return the rarity of rows without learning from them."""
        levels, starts = self.levels.held_still(), range(0, values.shape[1], self._span_rows)
        spans = (levels.follow(values[:, start : start + self._span_rows])[0] for start in starts)
        return np.concatenate([np.empty(0, np.float32), *(self.current.score(span).rarity for span in spans)])

    def count_as_seen(self, sample: Doubles) -> None:
        """Keep the rows of the first fit for later refits, in place of observing them."""
        deviations = self.levels.held_still().follow(sample)[0]
        self.reservoir.offer(deviations, 0, _has_a_value(deviations))
        self.seen = -(-sample.shape[1] // CELL_ROWS) * CELL_ROWS
        self.refit_at = 2 * self.seen

    def freeze(self) -> None:
        """Stop learning, and let go of the rows that were kept for it."""
        self.frozen = True
        self.levels = self.levels.held_still()
        self._refit, self.drifts = None, 0
        self.reservoir.make_room(0, 0)
        self.recent = self.recent[:, :0]

    def state(self) -> State:
        """A running refit is saved as its sample, and run again after a restart."""
        return super().state() | {"refit": self._refit and [self._refit.sample, self._refit.positions]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._refit = state["refit"] and Refit(self.current, *state["refit"])

    def _spans(self, deviations: Floats, levels: Doubles, exempt: Bools | None) -> Iterator[Span]:
        start, levels = 0, np.broadcast_to(levels, deviations.shape)
        while start < deviations.shape[1]:
            ensemble, rows, rest = self.current, deviations[:, start:], None if exempt is None else exempt[start:]
            scores = ensemble.score(rows) if self.frozen else self._advance(rows, rest)
            part = slice(start, start := start + len(scores.rarity))
            yield Span(ensemble, deviations[:, part], levels[:, part], *scores)

    def _show(self, values: Doubles) -> None:
        least, most = (extreme.reduce(values, axis=1, initial=np.nan) for extreme in (np.fmin, np.fmax))
        self.shown = np.column_stack([np.fmin(self.shown[:, 0], least), np.fmax(self.shown[:, 1], most)])

    def _advance(self, deviations: Floats, exempt: Bools | None) -> Scores:
        """Score and take in rows up to the next change of plan, and make that change."""
        change_at = self.takeover_at if self._refit else self.refit_at
        # Rows past a drift are scored again, so look less far ahead when one is near.
        reach = 2 * _RECENT_ROWS if self.drift_evidence > 1 else self._span_rows
        rows = deviations[:, : min(change_at - self.seen, reach)]
        rarity, raw_scores = self.current.score(rows)
        if exempt is None:
            count = self._take_in(rows, rarity)
        else:
            exempt = exempt[: len(rarity)]
            count = self._take_in(np.where(exempt, np.float32("nan"), rows), rarity * ~exempt)
        if self.drift_evidence >= _ENOUGH_DRIFT_EVIDENCE:
            self._accept_drift()
        elif self.seen == self.refit_at:
            self._start_refit()
        if self._refit and self.seen == self.takeover_at:
            successor, self._refit = self._refit.result(), None
            self.current = successor or self.current
            self.refits += 1
            self.failed_refits += successor is None
        return Scores(rarity[:count], raw_scores[:, :count])

    def _take_in(self, deviations: Floats, rarity: Floats) -> int:
        """Offer finished cells to the sample, stopping after one that shows drift. Return the rows taken."""
        carried, count = len(self.recent_rarity), len(rarity)
        rarity = np.append(self.recent_rarity, rarity)
        cells = rarity[: len(rarity) - len(rarity) % CELL_ROWS].reshape(-1, CELL_ROWS)
        for index, uncommon in enumerate(np.count_nonzero(cells > 1, axis=1).tolist()):
            self.drift_evidence = max(0.0, self.drift_evidence + uncommon / CELL_ROWS - _DRIFT_SHARE)
            if self.drift_evidence >= _ENOUGH_DRIFT_EVIDENCE:
                cells = cells[: index + 1]
                count = cells.size - carried
                break
        rows, kept = deviations[:, :count], max(carried, _RECENT_ROWS - count)
        if kept:
            rows = np.hstack([self.recent[:, -kept:], rows])
        if len(cells):
            ordinary = np.count_nonzero(cells > 2, axis=1) < _EPISODE_SHARE * CELL_ROWS
            ordinary[0] |= self.seen < CELL_ROWS
            finished = rows[:, -count - carried :][:, : cells.size]
            eligible = np.repeat(ordinary, CELL_ROWS) & _has_a_value(finished)
            self.reservoir.offer(finished, self.seen - carried, eligible)
        self.recent, self.recent_rarity = rows[:, -_RECENT_ROWS:], rarity[cells.size : carried + count]
        self.seen += count
        return count

    def _accept_drift(self) -> None:
        """Make the latest rows half of the sample. The other half stays, so that a return to the old ways is normal."""
        first_recent = self.seen - self.recent.shape[1]
        self.reservoir.make_room(_RECENT_ROWS, first_recent)
        self.reservoir.offer(self.recent, first_recent, _has_a_value(self.recent))
        self.drift_evidence, self.since_drift = 0.0, max(0, self.seen - 2 * _RECENT_ROWS)
        self.drifts += 1
        self._start_refit()

    def _start_refit(self) -> None:
        history = self.seen - self.since_drift
        # Once the sample is full, a refit only refreshes the model.
        growth = 3 if history >= self.reservoir.capacity else 1
        cells = max(1, min(int(growth * history), self._refit_rows) // CELL_ROWS)
        self.refit_at = self.seen + cells * CELL_ROWS
        # Early on, a fresher model matters more than the wait for it.
        self.takeover_at = self.seen + (min(cells, history // CELL_ROWS) // 4 if history > 4096 else 0) * CELL_ROWS
        if len(self.reservoir.positions) >= LEAST_ROWS:
            self._refit = Refit(self.current, *self.reservoir.sample())


def _has_a_value(rows: Floats) -> Bools:
    first_present: Bools = ~np.isnan(rows[0])
    return first_present if first_present.all() else ~np.asarray(np.isnan(rows).all(0))
