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
        size = abs(misses.now) / max(1.0, excess(misses) / tuning.MEAN_CLIP)
        misses.mean += (size + 1e-30 - misses.mean) * weight / min(misses.count, tuning.MEMORY)


@helper
def set_limits(misses: Record, kind: int, floor: float, allowance: float, is_flat: bool) -> None:
    """`floor` is the least mean miss. In a flat series any movement is large beside the rest, so only records count."""
    if misses.count < tuning.LEAST_RECORDS:
        return
    ends, youth = misses.count >= misses.stretch_end, 1 + tuning.YOUTH[kind] / misses.count
    stretch = min(misses.count // 4, tuning.STRETCH)
    for side in range(2):
        peak, peaks = np.float64(misses.peak[side]), misses.peaks[side]
        raised = peak if misses.over >= tuning.OVER else tuning.RAISED * misses.raised[side]
        misses.raised[side] = raised * (raised > 1e-30)
        if not is_flat and peak > misses.record[side]:  # A glitch must not hide what comes after it.
            peak = misses.peak[side] = min(peak, tuning.MOST_LEARNED / misses.inverse[side])
        misses.record[side] = max(np.float64(misses.record[side]), peak)
        if ends:
            peaks[misses.place], misses.peak[side] = pack(peak), 0.0
            misses.usual[side] = unpack(ranked(peaks, len(peaks) // 2 - 1))
            least = unpack(ranked(peaks, len(peaks) // 8))
            misses.large[side] = max(tuning.LARGE_MARGIN[kind] * misses.usual[side], tuning.LOW_MARGIN * least) * max(misses.usual[side] / (4 * max(misses.mean + 0.0, floor)), 1.0) ** tuning.HEAVY
            misses.record[side] *= 1 - tuning.RECORD_FADE * stretch / tuning.STRETCH
        new = max(tuning.NEW_SIZE[kind] * max(misses.mean * youth, floor), tuning.NEW_MARGIN[kind] * misses.record[side] * min(max(misses.usual[side] / (4 * max(misses.mean + 0.0, floor)), 1.0), 4.0) ** tuning.NEW_HEAVY)
        large = (
            max(tuning.LARGE_SIZE[kind] * max(np.float64(misses.mean), floor), np.float64(misses.large[side])) * youth
        )
        misses.inverse[side] = 1 / max(allowance * (new if is_flat else min(new, large)), 1.2 * raised)
    misses.over = 0
    if ends:
        misses.place = (misses.place + 1) % STRETCHES
        misses.count = min(misses.count, 2**24)
        misses.stretch_end = misses.count + stretch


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
