"""Carry over the rates that version 1 learned, so that an upgrade brings no second warm-up.

It kept one figure for each line, where windows keep a history. So they are shown a past that has that figure.
"""

import numpy as np

from oddflow.core.arrays import Ints
from oddflow.features.time_text import SECOND

type Pace = tuple[int, int, float, bool]
"""A template's id, its count, the usual seconds between its lines, and whether they come like clockwork."""

_ENOUGH_LINES, _ENOUGH_SECONDS, _MOST_LINES = 1280, 400, 20_000  # Some forty windows.


def past_of(paces: list[Pace], now: int) -> tuple[Ints, Ints]:
    """Return the times and the templates of lines that come at these paces until `now`."""
    random, ages = np.random.default_rng(0), []
    for _, count, gap, is_regular in paces:
        lines = min(count, max(_ENOUGH_LINES, int(_ENOUGH_SECONDS / gap)), _MOST_LINES)
        gaps = np.full(lines - 1, gap) if is_regular else random.exponential(gap, lines - 1)
        ages.append(np.append(0, gaps.cumsum()))
    times = now - (np.concatenate(ages) * SECOND).astype(np.int64)
    order = times.argsort(stable=True)
    return times[order], np.repeat([pace[0] for pace in paces], [len(each) for each in ages])[order]
