"""What the model expected of each column. It is worked out only for the few records that a page draws."""

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from oddflow.core.arrays import Doubles, Ints

type Bands = Callable[[str, Ints], Doubles]
"""Return the (2, rows) low and high ends for a column in the given rows, with NaN where nothing was expected."""


def no_bands(_: str, rows: Ints) -> Doubles:
    return np.full((2, len(rows)), np.nan)


def bands_of(expected: Callable[[str], tuple[Doubles, Doubles] | None] | None) -> Bands:
    if expected is None:
        return no_bands
    ends_of = functools.cache(expected)
    return lambda name, rows: np.stack([end[rows] for end in ends]) if (ends := ends_of(name)) else no_bands(name, rows)


def shifted(bands: Bands, start: int) -> Bands:
    return bands if bands is no_bands or not start else lambda name, rows: bands(name, rows + start)


def chained(parts: Sequence[Bands], lengths: Sequence[int]) -> Bands:
    if all(part is no_bands for part in parts):
        return no_bands
    starts = np.cumsum([0, *lengths[:-1]])

    def bands(name: str, rows: Ints) -> Doubles:
        ends, owners = no_bands(name, rows), starts.searchsorted(rows, "right") - 1
        for owner in np.unique(owners).tolist():
            ends[:, owners == owner] = parts[owner](name, rows[owners == owner] - starts[owner])
        return ends

    return bands


def settled(bands: Bands, names: Sequence[str], count: int) -> Bands:
    """Work out some columns now, and let go of all that the scorer kept for that."""
    if bands is no_bands:
        return bands
    found = {name: bands(name, np.arange(count)) for name in names}
    known: Mapping[str, tuple[Doubles, Doubles]] = {
        name: (ends[0], ends[1]) for name, ends in found.items() if not np.isnan(ends).all()
    }
    return bands_of(known.get)
