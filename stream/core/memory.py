"""Large tables that are mostly never used."""

import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray


def untouched_zeros(shape: int | tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return zeros that take no memory until they are written to. `np.zeros` may clear a block that malloc reuses."""
    size = math.prod(np.atleast_1d(shape).tolist()) * dtype.itemsize
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), dtype).reshape(shape)
