"""Flag a flawed cell that follows a long run of sound ones. Flaws that come often are left to the windows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddflow.core.arrays import Bools
from oddflow.scorers.windows.cells import Flaw, Flawed
from oddflow.state.stateful import Stateful

_LEAST_SOUND = 1000
_ESTABLISHED = 16
_PRIOR = 0.05  # Flaws expected in a run of sound cells, while there has been none.


class Single(NamedTuple):
    row: int
    flawed: Flawed
    sound: int
    """The records since the last one."""
    rarity: float


class SingleCells(Stateful):
    saved = ("latest", "counts", "surprises")

    def __init__(self) -> None:
        self.latest: dict[str, int] = {}
        self.counts: dict[str, int] = {}
        self.surprises: dict[str, int] = {}
        """Of each kind of flaw, in all columns together: the more there have been, the less another says."""

    def observe(self, found: list[Flawed], first_record: int, learns: Callable[[str | None], Bools]) -> list[Single]:
        candidates = []
        for flawed in found:
            name, most = flawed.name, {Flaw.EMPTY: 1, Flaw.REPEAT: 0}.get(flawed.flaw, _ESTABLISHED)
            if (room := most - self.counts.get(name, 0)) > 0:
                for row in np.flatnonzero(flawed.rows & learns(flawed.column))[:room].tolist():
                    sound = first_record + row - self.latest.get(name, -1) - 1
                    self.latest[name], self.counts[name] = first_record + row, self.counts.get(name, 0) + 1
                    candidates += [(row, flawed, sound)] * (sound >= _LEAST_SOUND)
        singles = []
        for row, flawed, sound in sorted(candidates, key=lambda candidate: candidate[0]):
            earlier = self.surprises.get(flawed.flaw.value, 0)
            self.surprises[flawed.flaw.value] = earlier + 1
            singles.append(Single(row, flawed, sound, math.log10(sound / (_PRIOR + earlier**2 / (earlier + 20)))))
        return singles
