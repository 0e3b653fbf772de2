"""Find the short cycle of each series in the latest readings, which version 1 kept in place of its length."""

from typing import NamedTuple

import numpy as np

from oddflow.core.arrays import Doubles, Ints
from oddflow.state.records import Records

_OLD_HISTORY, _HISTORY, _SHORTEST = 328, 324, 5
_LONGEST = 288  # A longer period leaves too few pairs of readings to tell.


class Cycles(NamedTuple):
    periods: Ints
    errors: Doubles
    """The mean distance of a reading from the one a period before; infinite if too few are known."""
    distances: Doubles
    """The same for each period, the longest first."""
    history: Doubles
    """The oldest first."""


def cycles_of(shapes: Records) -> Cycles:
    """A fitted model forgot where its history begins, so one seam may run through it."""
    places = (shapes["count"][:, None] + np.arange(_OLD_HISTORY)) % _OLD_HISTORY
    history = np.take_along_axis(shapes["history"], places, axis=1).astype(np.float64)
    periods = np.arange(_HISTORY, _SHORTEST - 1, -1)
    # The mean of Gaussian misses is 1.2 times their median, which a seam does not move.
    distances = 1.2 * np.transpose([np.median(np.abs(history[:, p:] - history[:, :-p]), axis=1) for p in periods])
    distances[:, periods > _LONGEST] = distances.max(axis=1, keepdims=True)
    is_whole = (shapes["count"] >= _OLD_HISTORY) | ((shapes["count"] == 0) & history.any(axis=1))
    # Each multiple of a period fits as well, and one of them by chance a little better.
    is_near = distances <= 1.6 * distances.min(axis=1, keepdims=True)
    chosen = len(periods) - 1 - is_near[:, ::-1].argmax(axis=1)
    errors = distances[np.arange(len(shapes)), chosen]
    return Cycles(periods[chosen], np.where(is_whole, errors, np.inf), distances, history[:, -_HISTORY:])
