"""Fixed-size records for each key, in flat arrays that kernels update in place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddflow.core.arrays import Ints
from oddflow.state.stateful import State, Stateful, by_name

type Records = NDArray[Any]
type Record = Any


def layout(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


class PerKey(Stateful):
    """(planes, slots * width) records, of which a key has `width` in each plane. Zeros stand for "never seen".

    A plane that is never written to, such as an hour that has not come yet, takes no memory.
    """

    def __init__(self, dtype: np.dtype[Any], width: int = 1, planes: int = 1, most_keys: int | None = None) -> None:
        self.planes: Records = np.zeros((planes, 0), dtype)
        self.bytes_per_key = 0 if most_keys else dtype.itemsize * width * planes
        self._width, self._most_keys = width, most_keys or 2**62

    @property
    def records(self) -> Records:
        first: Records = self.planes[0]
        return first

    def reserve(self, keys: int) -> None:
        """Make room for this many keys, which leaves any earlier `planes` and `records` unusable."""
        if min(keys, self._most_keys) * self._width <= self.planes.shape[1]:
            return
        size = min(keys + keys // (16 if len(self.planes) == 1 else 2), self._most_keys) * self._width
        if len(self.planes) == 1:
            self.planes.resize((1, size), refcheck=False)  # In place, so the memory is never held twice.
            return
        old, self.planes = self.planes.view(np.uint8), np.zeros((len(self.planes), size), self.planes.dtype)
        for plane, content in zip(self.planes.view(np.uint8), old, strict=True):
            if content.any():
                plane[: len(content)] = content

    def forget(self, slots: Ints) -> None:
        places = (slots[:, None] * self._width + np.arange(self._width)).ravel()
        self.planes[:, places[places < self.planes.shape[1]]] = 0

    def state(self) -> State:
        written = np.flatnonzero(self.planes.view(np.uint8).any(axis=1))
        return {"planes": written, "records": self.planes[written]}

    def restore(self, state: State) -> None:
        stored, dtype = state["records"], self.planes.dtype
        self.planes = np.zeros((len(self.planes), stored.shape[1]), dtype)
        self.planes[state["planes"]] = by_name(stored, dtype) if dtype.names else stored
