"""Find floods: one kind of line that repeats far more densely than it ever did.

The windows need a usual rate to compare with. This needs none, so it holds in a young log, in an erratic one, and for
a line that has been too rare to fill windows.
"""

import math

from oddflow.core.jit import helper
from oddflow.core.settings import DEFAULT_THRESHOLD
from oddflow.scorers.logs.vocabulary import ERROR, Records

_LONGEST_GAP = 100.0
_DENSER = 10.0
# A dump of registers has the level of an error too, but no word of failure.
_FAILURES_NEEDED, _ERRORS_NEEDED, _OTHERS_NEEDED = 3, 200, 100
_CHANCE, _SURPRISE_NEEDED = 0.7, 6.0  # In powers of ten: what any close pair is allowed, and what makes a flood.
_LEAST_BEFORE, _ENOUGH_FOR_WINDOWS = 10, 200


@helper
def judge_flood(seen: Records, arrivals: Records, line: Records, count: float, longest: int, found: Records) -> None:
    """Count a line, with `count` of its kind before it. Each error of a flood gets a rarity; of other lines, one."""
    is_error = line.severity >= ERROR
    if not is_error and (seen.by_severity[ERROR] or count - seen.run > _ENOUGH_FOR_WINDOWS):
        return
    needed = (_FAILURES_NEEDED if line.alarming else _ERRORS_NEEDED) if is_error else _OTHERS_NEEDED
    gap = arrivals.passed - seen.last_line
    is_flood = seen.surprise >= _SURPRISE_NEEDED and (seen.run >= needed or not is_error)
    if gap > min(seen.usual_gap / (2.0 if is_flood else _DENSER), _LONGEST_GAP):
        seen.run, seen.surprise, seen.usual_gap = 0, 0.0, arrivals.lines / (count + 1)
        seen.first_line, seen.before, seen.began = arrivals.passed, count, line.time
        seen.born = seen.born or line.time
    elif not is_flood:
        seen.surprise += math.log10(seen.usual_gap / gap) - _CHANCE
    seen.run, seen.last_line = seen.run + 1, arrivals.passed
    is_due = needed <= seen.run <= longest
    if not is_error:  # Its share also grows when the other lines fall quiet.
        is_faster = seen.run * (seen.began - seen.born) >= _DENSER / 2 * seen.before * (line.time - seen.began)
        is_due = seen.run == needed and seen.before >= _LEAST_BEFORE and is_faster
        seen.is_told = seen.is_told and seen.run > needed
        if seen.is_told and seen.run <= longest:
            arrivals.flooded_until = arrivals.passed + _LONGEST_GAP
    if is_due and seen.surprise >= _SURPRISE_NEEDED:
        arrivals.flooded_until = arrivals.passed + _LONGEST_GAP
        flood, found.in_flood, seen.is_told = found.flood, True, True
        flood.rarity, flood.count = DEFAULT_THRESHOLD + math.log10(seen.run / needed), seen.run
        flood.lines, flood.before = arrivals.passed - seen.first_line + 1, seen.before
        flood.lines_before = seen.usual_gap * (seen.before + 1) - 1
