"""Hash tables of fixed size that kernels use. A new key takes the place of a neighbour that was long unused."""

from typing import Any

import numpy as np

from oddflow.core.jit import inlined
from oddflow.core.memory import untouched_zeros
from oddflow.scorers.logs.vocabulary import Records
from oddflow.state.stateful import State, Stateful, by_name

_PROBES = 8
_SPREAD = -7046029254386353131


def entry_type(*fields: tuple[Any, ...]) -> np.dtype[np.void]:
    """A `key` of 0 marks an unused entry, and `used` tells when it was last looked up."""
    return np.dtype([("key", "i8"), ("used", "i8"), *fields], align=True)


@inlined
def locate(table: Records, key: int) -> int:
    """Return the place of a key, or else the place that it would take."""
    first = key * _SPREAD >> 40
    oldest = first & (len(table) - 2)
    for probe in range(_PROBES):
        place = (first + probe) & (len(table) - 2)
        if table[place].key == key or table[place].key == 0:
            return place
        if table[place].used < table[oldest].used:
            oldest = place
    return oldest


@inlined
def entry(table: Records, key: int, now: int) -> Records:
    """Return the entry of a key. That of a new key is all zeros."""
    place = locate(table, key)
    if table[place].key != key:
        table[place] = table[len(table) - 1]
    found = table[place]
    found.key, found.used = key, now
    return found


class Keyed(Stateful):
    """Only the entries in use are stored."""

    def __init__(self, dtype: np.dtype[np.void], capacity: int) -> None:
        self.entries: Records = untouched_zeros((1 << (capacity - 1).bit_length()) + 1, dtype)
        """A power of two of them, and one that stays blank."""

    def in_use(self) -> Records:
        return self.entries[self.entries["key"] != 0]

    def state(self) -> State:
        places = np.flatnonzero(self.entries["key"])
        return {"places": places, "entries": self.entries[places]}

    def restore(self, state: State) -> None:
        """Entries that come without places are given them."""
        self.entries = untouched_zeros(self.entries.shape, self.entries.dtype)
        stored = by_name(state["entries"], self.entries.dtype)
        if state["places"] is not None:
            self.entries[state["places"]] = stored
            return
        table, plain_locate = self.entries.view(np.recarray), getattr(locate, "py_func", locate)
        for one in stored:
            self.entries[plain_locate(table, int(one["key"]))] = one
