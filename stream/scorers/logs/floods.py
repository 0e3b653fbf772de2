"""Score each line of a flood: one error that repeats far more densely than it ever did.

The windows need a usual rate to compare with. This needs none, so it holds in a young log and in an erratic one.
"""

import math

from oddflow.core.jit import helper
from oddflow.core.settings import DEFAULT_THRESHOLD
from oddflow.scorers.logs.vocabulary import Records

_LONGEST_GAP = 100.0
_DENSER = 10.0
# A dump of registers has the level of an error too, but no word of failure.
_FAILURES_NEEDED, _ERRORS_NEEDED = 3, 200
_CHANCE, _SURPRISE_NEEDED = 0.7, 6.0  # In powers of ten: what any close pair is allowed, and what makes a flood.


@helper
def judge_flood(seen: Records, arrivals: Records, line: Records, count: float, longest: int, found: Records) -> None:
    """Count an error whose template has had `count` before, and give it a rarity if it is part of a flood."""
    needed = _FAILURES_NEEDED if line.alarming else _ERRORS_NEEDED
    gap, is_flood = arrivals.passed - seen.last_error, seen.run >= needed and seen.surprise >= _SURPRISE_NEEDED
    if gap > min(seen.usual_gap / (2.0 if is_flood else _DENSER), _LONGEST_GAP):
        seen.run, seen.surprise, seen.usual_gap = 0, 0.0, arrivals.lines / (count + 1)
    elif not is_flood:
        seen.surprise += math.log10(seen.usual_gap / gap) - _CHANCE
    seen.run, seen.last_error = seen.run + 1, arrivals.passed
    if needed <= seen.run <= longest and seen.surprise >= _SURPRISE_NEEDED:
        arrivals.flooded_until = arrivals.passed + _LONGEST_GAP
        found.flood, found.in_flood = DEFAULT_THRESHOLD + math.log10(seen.run / needed), True
