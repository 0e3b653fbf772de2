"""Pick rows without a stride, which would take only one kind of record from a file in which several take turns."""

import numpy as np

from oddflow.core.arrays import Bools, Hashes, Ints

_MIXER = np.uint64(0x9E37_79B9_7F4A_7C15)


def one_half(positions: Ints) -> Bools:
    """Return one of each pair of positions 2n and 2n + 1, by a toss that depends on the pair alone."""
    return np.asarray((_scrambled(positions // 2) >> 63).astype(np.int64) == positions % 2)


def thinned(count: int, most: int) -> Ints:
    """Return at most `most` of `count` places, in order: one from each of equally long stretches."""
    bounds = np.arange(min(count, most) + 1) * count // min(count, most)
    return np.asarray(bounds[:-1] + (_scrambled(bounds[:-1]) >> 32).astype(np.int64) % np.diff(bounds))


def _scrambled(numbers: Ints) -> Hashes:
    mixed = (numbers.astype(np.uint64) + 1) * _MIXER
    return np.asarray((mixed ^ (mixed >> 32)) * _MIXER)
