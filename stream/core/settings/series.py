"""The `[series]` table of the config file."""

import math
import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from oddflow.core.errors import UsageError

_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86_400),
    **dict.fromkeys(("w", "week"), 7 * 86_400),
    "month": 30 * 86_400,
    "year": 365 * 86_400,
}
_AMOUNT = r"\s*(\d{1,9}(?:\.\d{1,9})?)"

Span = Annotated[int, Meta(ge=1, le=2**28)] | str
"""A number of records of one key, or a duration such as `6h`."""


class ColumnRule(Struct, frozen=True, kw_only=True):
    direction: Literal["both", "up", "down"] = "both"
    min_change: Annotated[float, Meta(ge=0)] = 0.0
    min: float = -math.inf
    max: float = math.inf

    def __post_init__(self) -> None:
        if not self.min <= self.max:
            raise ValueError("min is above max")


class SeriesSettings(Struct, frozen=True, kw_only=True):
    accept_after: Span = 500
    close_after: Span = 30
    silent_after: str | None = None
    max_keys: Annotated[int, Meta(ge=1, le=10_000_000)] = 100_000
    columns: dict[str, ColumnRule] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("accept_after", "close_after", "silent_after"):
            if isinstance(span := getattr(self, name), str) and not _seconds(span):
                raise UsageError(f"setting series.{name}: {span!r} is not a duration such as 90s, 15min, 6h or 2d")


def span_seconds(span: Span | None) -> float:
    """Return 0 for a span that is not a duration."""
    return _seconds(span) if isinstance(span, str) else 0.0


def seconds_per_alert(budget: str) -> float:
    parts = re.fullmatch(rf"{_AMOUNT}\s*(?:/|per )(.*)", budget)
    if not parts or not float(parts[1]) or not (period := _seconds(parts[2]) or _seconds("1" + parts[2])):
        raise UsageError(f"--alerts {budget!r} is not a budget such as 1/day, 5/hour or 2/week")
    return period / float(parts[1])


def _seconds(duration: str) -> float:
    parts = re.fullmatch(rf"{_AMOUNT}\s*([a-z]|[a-z]{{2,}}?)(?:(?<=[a-z]{{2}})s)?\s*", duration.lower())
    return float(parts[1]) * _SECONDS.get(parts[2], 0) if parts else 0.0
