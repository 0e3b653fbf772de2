"""A bounded random sample of an endless stream."""

import numpy as np

from oddflow.core.arrays import Bools, Floats, Ints
from oddflow.state.stateful import State, Stateful

# Data that was itself made with numpy and the same seed must not decide which of its rows are drawn.
_OWN_STREAM = 0x0DDF10


class Reservoir(Stateful):
    """Keeps the rows with the highest random keys (Efraimidis and Spirakis, 2006).

    A key depends on the seed and the row's position alone, so the sample does not depend on how the stream is cut.
    """

    saved = ("rows", "positions", "keys")

    def __init__(self, columns: int, capacity: int, seed: int, memory_rows: float = np.inf) -> None:
        """A row is e times as likely to be kept as one `memory_rows` before it; infinity gives a uniform sample."""
        self.capacity, self.seed, self.memory_rows = capacity, seed, memory_rows
        self.rows = np.empty((columns, 0), np.float32)
        self.positions = np.empty(0, np.int64)
        self.keys = np.empty(0)
        self._least_key = -np.inf
        self._newer_rows: list[Floats] = []
        """Joined to `rows` only when needed, since that copies the whole sample."""

    def offer(self, rows: Floats, first_position: int, eligible: Bools) -> None:
        """Consider the eligible ones of (columns, rows), which follow each other in the stream."""
        count = rows.shape[1]
        draws = np.empty(count)
        np.random.Generator(np.random.PCG64([self.seed, _OWN_STREAM]).advance(first_position)).random(out=draws)
        # Most rows lose even with the newest row's bonus, which spares computing their keys.
        least_draw = np.exp(-np.exp(min((first_position + count) / self.memory_rows - self._least_key, 50)))
        chosen = np.flatnonzero((draws > least_draw * (1 - 1e-9)) & eligible)
        if len(chosen):
            positions = first_position + chosen
            self._newer_rows.append(np.ascontiguousarray(rows[:, chosen]))
            self.positions = np.append(self.positions, positions)
            self.keys = np.append(self.keys, positions / self.memory_rows - np.log(-np.log(draws[chosen])))
            if len(self.keys) > 1.25 * self.capacity:
                self._trim()

    def sample(self) -> tuple[Floats, Ints]:
        """Return the (columns, rows) sample in order of arrival, and the position of each row."""
        self._trim()
        return self.rows, self.positions

    def make_room(self, kept_rows: int, before_position: int) -> None:
        """Forget all but `kept_rows` rows from before a position, so that the rows to come soon outnumber them."""
        self._trim()
        self._keep_best(np.flatnonzero(self.positions < before_position), kept_rows)
        self._least_key = -np.inf

    def state(self) -> State:
        return super().state() | {"rows": np.hstack([self.rows, *self._newer_rows])}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._newer_rows = []

    def _trim(self) -> None:
        self.rows, self._newer_rows = np.hstack([self.rows, *self._newer_rows]), []
        if len(self.keys) > self.capacity:
            self._keep_best(np.arange(len(self.keys)), self.capacity)
            self._least_key = self.keys.min()

    def _keep_best(self, candidates: Ints, count: int) -> None:
        if len(candidates) > count:
            candidates = candidates[np.sort(np.argpartition(self.keys[candidates], -count)[len(candidates) - count :])]
        self.rows = self.rows.take(candidates, axis=1)
        self.positions, self.keys = self.positions[candidates], self.keys[candidates]
