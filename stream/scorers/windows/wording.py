"""Put a shift into words, with its figure and the usual one."""

import math

from oddflow.core.evidence import Findings, findings
from oddflow.scorers.windows.measures import Shift

_RATE_UNITS = {"a second": 1, "a minute": 60, "an hour": 3600, "a day": 86_400, "a week": 7 * 86_400}
_TIME_UNITS = {"days": 86_400, "h": 3600, "min": 60, "s": 1}


def finding(kind: str, reason: str, shift: Shift, column: str | None = None) -> Findings:
    return findings(kind, [reason], column=column, value=shift.value, low=shift.low, high=shift.high)


def volume(shift: Shift, noun: str = "records") -> str:
    """Return `18 records a minute (usual 75 to 105)`, or `no records for 4 min (usual 75 to 105 a minute)`."""
    if not shift.timed:
        usual = f"(usual {percent_range(shift.low, shift.high)})"
        if shift.silent:
            return f"none of the last {shift.silent_for:,.0f} {noun} {usual}"
        return f"{percent(shift.value)} of {noun} {usual}"
    unit, seconds = rate_unit(shift.high)
    usual = f"usual {number_range(shift.low * seconds, shift.high * seconds)}"
    if shift.silent:
        return f"no {noun} for {duration(shift.silent_for)} ({usual} {unit}{_when(shift)})"
    return f"{number(shift.value * seconds)} {noun} {unit} ({usual}{_when(shift)})"


def share(shift: Shift, noun: str = "records", example: str | None = None) -> str:
    """Return `31% of records (usual 2% to 4%)`."""
    such_as = f", such as {example}" if example else ""
    return f"{percent(shift.value)} of {noun}{such_as} (usual {percent_range(shift.low, shift.high)})"


def rate_unit(per_second: float) -> tuple[str, int]:
    """Return the shortest unit that holds ten records."""
    return next((unit for unit in _RATE_UNITS.items() if per_second * unit[1] >= 10), ("a week", _RATE_UNITS["a week"]))


def duration(seconds: float) -> str:
    unit, size = next((unit for unit in _TIME_UNITS.items() if seconds >= 2 * unit[1]), ("s", 1))
    return f"{number(seconds / size)} {unit}"


def number(value: float) -> str:
    """Return a whole number, or two digits of a small one."""
    if not value or abs(value) >= 10:
        return f"{value:,.0f}"
    return f"{value:.{1 - math.floor(math.log10(abs(value)))}f}".rstrip("0").rstrip(".")


def number_range(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys([number(low), number(high)]))


def percent(value: float) -> str:
    return f"{number(round(100 * value, 2))}%"


def percent_range(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys([percent(low), percent(min(high, 1))]))


def _when(shift: Shift) -> str:
    return " at this time of day" if shift.by_hour else ""
