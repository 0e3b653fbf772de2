"""The arrays that hold every series, and the names that go with them."""

import numpy as np

from oddflow.core.arrays import Bools
from oddflow.core.memory import untouched_zeros
from oddflow.scorers.windows import layouts
from oddflow.scorers.windows.layouts import INDEX_SLOTS, MOST_SERIES, Memory
from oddflow.state.records import Record, Records
from oddflow.state.stateful import State, Stateful, by_name

_GROWING = ("series", "hours", "windows")


class Store(Stateful):
    """The arrays have their full size from the start. What has not been written to takes no memory."""

    saved = ("names", "evicted")
    extras = ("stream", *_GROWING)

    def __init__(self) -> None:
        self.memory = Memory(
            np.zeros(1, layouts.STREAM),
            untouched_zeros((MOST_SERIES,), layouts.SERIES),
            untouched_zeros((MOST_SERIES, layouts.KEPT_HOURS), layouts.HOUR),
            untouched_zeros((MOST_SERIES, layouts.KEPT_WINDOWS), layouts.WINDOW),
            np.zeros(INDEX_SLOTS, np.int32),
        )
        self.names: list[str | None] = []
        """Of each volume's group, and of each share's label."""
        self.evicted = 0

    @property
    def stream(self) -> Record:
        return self.memory.stream[0]

    @property
    def series(self) -> Records:
        return self.memory.series[: self.stream["used"]]

    def keep(self, kept: Bools) -> None:
        """Drop the other series, which must be whole groups."""
        count, places = int(kept.sum()), np.cumsum(kept) - 1
        self.evicted += int(np.count_nonzero(self.series["kind"][~kept] == layouts.VOLUME))
        for name in _GROWING:
            array = getattr(self.memory, name)[: len(kept)]
            array[:count], array[count:] = array[kept], 0
        self.stream["used"], self.stream["cursor"] = count, 0
        series = self.series
        series["home"], series["next"] = places[series["home"]], np.where(series["next"], places[series["next"]], 0)
        self.names = [name for name, stays in zip(self.names, kept.tolist(), strict=True) if stays]
        self._index()

    def state(self) -> State:
        arrays = {name: getattr(self.memory, name)[: len(self.names)].copy() for name in _GROWING}
        return super().state() | arrays | {"stream": self.memory.stream.copy()}

    def restore(self, state: State) -> None:
        super().restore(state)
        for name in self.extras:
            array, stored = getattr(self.memory, name), state[name]
            array[: len(stored)] = by_name(stored, array.dtype)
        self._index()

    def _index(self) -> None:
        slots = [0] * INDEX_SLOTS
        for place, identity in enumerate(self.series["identity"].tolist(), 1):
            slot = identity % INDEX_SLOTS
            while slots[slot]:
                slot = (slot + 1) % INDEX_SLOTS
            slots[slot] = place
        self.memory.slots[:] = slots
