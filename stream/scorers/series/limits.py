"""Set the limit of each kind of miss from that series' own past misses of that kind.

The past is cut into stretches, of which only the largest miss is kept, so an episode counts once however long it is.
A miss is flagged if it is new (beyond the record) or large (a multiple of what most stretches hold), and in either
case a multiple of the mean miss. So the fifth large drop is flagged, and neither a small record nor a common spike is.
"""

import math
from typing import Any

import numpy as np

from oddflow.core.jit import helper
from oddflow.scorers.series import tuning
from oddflow.scorers.series.layouts import STRETCHES
from oddflow.state.records import Record, Records

TINY = 1e-30  # Added to what decays, because denormal numbers are a hundred times slower.
_LEAST_RECORDS = 12


@helper
def excess(misses: Record) -> float:
    """Return the present miss over its limit, or NaN if there is none."""
    return float(abs(misses.now) * misses.inverse[np.int64(misses.now < 0)])


@helper
def learn(misses: Record, weight: int) -> None:
    """Learn from the present miss, which stands for `weight` of them in the mean."""
    if misses.now > misses.peak[0]:
        misses.peak[0] = misses.now
    if -misses.now > misses.peak[1]:
        misses.peak[1] = -misses.now
    if weight and not math.isnan(misses.now):
        misses.count += weight
        size = abs(misses.now) / max(1.0, 2 * excess(misses))  # No more than half the limit.
        misses.mean += (size + TINY - misses.mean) * weight / min(misses.count + 0, tuning.MEMORY)


@helper
def set_limits(misses: Record, kind: int, floor: float, allowance: float, is_flat: bool) -> None:
    """`floor` is the least mean miss, and `allowance` a factor on the limits."""
    if misses.count < _LEAST_RECORDS:
        return
    ends, youth = misses.count >= misses.stretch_end, 1 + tuning.YOUTH[kind] / misses.count
    stretch, mean = min(misses.count // 4, tuning.STRETCH), misses.mean + 0.0
    for side in range(2):
        peak = misses.peak[side] + 0.0
        raised = peak if misses.over >= tuning.OVER else tuning.RAISED * misses.raised[side]
        misses.raised[side] = raised * (raised > TINY)
        if not is_flat and peak > misses.record[side]:
            peak = misses.peak[side] = min(peak, tuning.CLIP / misses.inverse[side])
        misses.record[side] = max(misses.record[side] + 0.0, peak)
        if ends:
            misses.peaks[side, misses.place], misses.peak[side] = pack(peak), 0.0
            misses.usual[side] = unpack(ranked(misses.peaks[side], STRETCHES // 2 - 1) + 0)
            misses.record[side] *= 1 - tuning.RECORD_FADE * stretch / tuning.STRETCH
        new = max(tuning.NEW_SIZE[kind] * max(mean * youth, floor), tuning.NEW_MARGIN[kind] * misses.record[side])
        large = youth * max(tuning.LARGE_SIZE[kind] * max(mean, floor), tuning.LARGE_MARGIN[kind] * misses.usual[side])
        misses.inverse[side] = 1 / max(allowance * (new if is_flat else min(new, large)), 1.2 * raised)
    misses.over = 0
    if ends:
        misses.place = (misses.place + 1) % STRETCHES
        misses.count = min(misses.count + 0, 2**24)
        misses.stretch_end = misses.count + stretch


@helper
def forget(misses: Record) -> None:
    """Measure the mean miss afresh, and flag nothing until then."""
    misses.count = misses.stretch_end = 0
    misses.inverse[0] = misses.inverse[1] = 0.0


@helper
def usual_range(misses: Record, mean: float) -> tuple[float, float]:
    """Return how far up and down most misses go: a typical peak, but clear of the limit, and at least two sigma."""
    above = min(misses.usual[0] + 0.0, tuning.FAR / misses.inverse[0])
    below = min(misses.usual[1] + 0.0, tuning.FAR / misses.inverse[1])
    return max(above, 2.5 * mean), max(below, 2.5 * mean)


@helper
def clipped(value: float, most: float) -> float:
    return min(max(value, -most), most)


@helper
def is_sampled(count: int) -> bool:
    """Choose a quarter of all counts, in step with no cycle."""
    return (count * 0x9E37) & 0xFFFF < 0x4000


@helper
def ranked(values: Records, rank: int) -> Any:
    """Return what sorting a few values would put at `rank`. Numba's own sort takes seconds to compile."""
    found = values[0]
    for candidate in range(len(values)):
        below = equal = 0
        for other in range(len(values)):
            below += values[other] < values[candidate]
            equal += values[other] == values[candidate]
        if below <= rank < below + equal:
            found = values[candidate]
    return found


@helper
def pack(value: float) -> int:
    """Return the upper half of a float32, rounded: its whole range, to three digits. Zero is kept for "unknown"."""
    return max(int((np.float32(value).view(np.uint32) + 0x8000) >> 16), 1)


@helper
def unpack(half: int) -> float:
    return np.float64(np.uint32(half << 16).view(np.float32)) if half > 1 else 0.0
