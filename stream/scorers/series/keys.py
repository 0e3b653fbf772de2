"""Give each key a slot in the arrays of baselines, evicting the idlest keys when there are too many."""

from collections.abc import Callable

import numpy as np

from oddflow.core.arrays import Hashes, Ints
from oddflow.scorers.series.arrivals import KEY
from oddflow.state.records import PerKey
from oddflow.state.stateful import State, Stateful

_EVICTED_SHARE = 8


class Keys(Stateful):
    saved = ("states", "names", "free", "capacity", "evicted")

    def __init__(self, capacity: int) -> None:
        self.states = PerKey(KEY)
        self.names: list[str | None] = []
        """By slot; None for one that is free."""
        self.free: list[int] = []
        self.capacity = capacity
        self.evicted = 0
        self._hashes: Hashes = np.empty(0, np.uint64)
        self._slots: Ints = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self._hashes)

    def place(self, hashes: Hashes, name: Callable[[Ints], list[str]]) -> Ints:
        """Return the slots of the leading rows, stopping short of a new key for which there is no room."""
        hashes = hashes[: max(64, 8 * self.capacity)]  # Rows past an eviction are looked up again.
        places, known = self._find(hashes)
        if not known.all():
            unknown = np.flatnonzero(~known)
            firsts = np.sort(unknown[np.unique(hashes[unknown], return_index=True)[1]])
            room = self.capacity - len(self)
            if len(firsts) > room:
                hashes, firsts = hashes[: firsts[room]], firsts[:room]
            self._admit(hashes[firsts], name(firsts))
            places, _ = self._find(hashes)
        slots: Ints = self._slots[places]
        return slots

    def evict(self) -> Ints:
        """Free the slots of the keys that have been idle longest, and return them."""
        states = self.states.records
        candidates = self._slots[~states["frozen"][self._slots]]
        idlest: Ints = candidates[np.argsort(states["record"][candidates])[: max(1, len(candidates) // _EVICTED_SHARE)]]
        for slot in idlest.tolist():
            self.names[slot] = None
            self.free.append(slot)
        self.states.forget(idlest)
        self.evicted += len(idlest)
        self._index()
        return idlest

    def freeze(self) -> None:
        """Keep the present keys for good, and leave room for others."""
        states = self.states.records
        self.capacity += int(np.count_nonzero(~states["frozen"][self._slots]))
        states["frozen"][self._slots] = True
        self.await_none()

    def await_none(self) -> None:
        """Expect no key until it reports again."""
        states = self.states.records
        states["record"] = states["deadline"] = states["late"] = 0

    def restore(self, state: State) -> None:
        super().restore(state)
        self._index()

    def _find(self, hashes: Hashes) -> tuple[Ints, np.ndarray]:
        if not len(self):
            return np.zeros(len(hashes), np.int64), np.zeros(len(hashes), bool)
        places = np.minimum(self._hashes.searchsorted(hashes), len(self) - 1)
        return places, self._hashes[places] == hashes

    def _admit(self, hashes: Hashes, names: list[str]) -> None:
        slots = np.empty(len(names), np.int64)
        for place, name in enumerate(names):
            if not self.free:
                self.free.append(len(self.names))
                self.names.append(None)
            slots[place] = slot = self.free.pop()
            self.names[slot] = name
        self.states.reserve(len(self.names))
        self.states.records["hash"][slots] = hashes
        order = np.argsort(hashes)
        places = self._hashes.searchsorted(hashes[order])
        self._hashes = np.insert(self._hashes, places, hashes[order])
        self._slots = np.insert(self._slots, places, slots[order])

    def _index(self) -> None:
        slots = np.delete(np.arange(len(self.names)), self.free)
        hashes = self.states.records["hash"][slots]
        order = np.argsort(hashes)
        self._hashes, self._slots = hashes[order], slots[order]
