"""Whether two shares differ: by more than chance allows, and by enough to matter."""

import math
from typing import NamedTuple

from oddflow.core.settings import DEFAULT_THRESHOLD

_LEAST_DISTANCE = 0.15
"""Cohen's h: from 0% to 0.6%, from 3% to 6%, or from 50% to 58%."""
_SCORES_FOR_SIZE = 6
_LEAST_INDEPENDENT = 64


class Share(NamedTuple):
    part: float
    whole: float

    @property
    def value(self) -> float:
        return min(self.part / self.whole, 1) if self.whole else 0.0

    def times(self, worth: float) -> Share:
        """Return the same share, of records that each count for this much."""
        return Share(self.part * worth, self.whole * worth)

    def __str__(self) -> str:
        percent = 100 * self.value
        decimals = max(0, 1 - math.floor(math.log10(nearest))) if (nearest := min(percent, 100 - percent)) else 0
        return f"{round(percent, decimals):.{decimals}f}".removesuffix("." + "0" * decimals) + "%"


def share_score(old: Share, new: Share, tests: float, *, any_size: bool = False) -> float:
    """Return the score of a difference that is one of several `tests`, or 0 if it is too small to matter."""
    distance = 2 * abs(math.asin(math.sqrt(old.value)) - math.asin(math.sqrt(new.value)))
    if distance < _LEAST_DISTANCE and not any_size:
        return 0.0
    return score_of(rarity(old, new), tests, min(distance / 2, 1))


def worth_of(persistence: float, records: int) -> float:
    """Return how many independent draws a record is worth, if each is this much like the one before it."""
    return max((1 - persistence) / (1 + persistence), min(1, _LEAST_INDEPENDENT / records))


def score_of(rarity: float, tests: float, size: float) -> float:
    """Enough records make any difference certain, so beyond the threshold its `size`, from 0 to 1, sets the rank."""
    return min(rarity - math.log10(tests), DEFAULT_THRESHOLD + _SCORES_FOR_SIZE * size)


def rarity(old: Share, new: Share) -> float:
    """Chance parts two shares this far at most about once in 10^rarity times. It is their likelihood ratio."""
    both = Share(old.part + new.part, old.whole + new.whole)
    return _log_likelihood(old) + _log_likelihood(new) - _log_likelihood(both)


def _log_likelihood(share: Share) -> float:
    return sum(count * math.log10(count / share.whole) for count in (share.part, share.whole - share.part) if count > 0)
