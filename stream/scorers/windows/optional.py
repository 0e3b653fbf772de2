"""Keys of different kinds have different columns. A key lacks nothing until it has had the column once."""

import numpy as np

from oddflow.core.arrays import Bools, Hashes
from oddflow.core.jit import kernel
from oddflow.scorers.windows.repeats import Repeats
from oddflow.state.stateful import Stateful

_SLOTS = 2039  # A key that finds its slot taken has empty cells from the start, which is as usual for it.


class OptionalColumns(Stateful):
    saved = ("keys", "lacking")

    def __init__(self) -> None:
        self.keys = Repeats()
        self.lacking: dict[str, Hashes] = {}
        """For some columns, the keys that have never had them."""

    def excuse(self, empty: dict[str, Bools], keys: Hashes) -> None:
        """Take the cells of such keys out of `empty`, which need not list a column that has none."""
        is_first, keys = ~self.keys.observe(keys), np.require(keys, requirements=["C", "W"])
        for name, rows in empty.items():
            if name not in self.lacking and (rows & is_first).any():
                self.lacking[name] = np.zeros(_SLOTS, np.uint64)
        for name, lacking in self.lacking.items():
            _excuse(keys, is_first, lacking, empty[name] if name in empty else np.zeros(len(keys), bool))


@kernel
def _excuse(keys: Hashes, is_first: Bools, lacking: Hashes, empty: Bools) -> None:
    for row in range(len(keys)):
        slot = keys[row] % np.uint64(_SLOTS)
        if keys[row] and (lacking[slot] == keys[row] or (is_first[row] and not lacking[slot])):
            lacking[slot], empty[row] = keys[row] if empty[row] else np.uint64(0), False
