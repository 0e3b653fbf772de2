"""The arithmetic that differs between volumes, shares and levels."""

import math

from oddflow.core.jit import helper
from oddflow.scorers.windows.layouts import LEVELS, VOLUME
from oddflow.state.records import Record

_LEAST_SCATTER = 0.25**2
_TINY = 1e-12


@helper
def scatter(series: Record) -> float:
    """Return the variance of a level's single values."""
    return float(series.scatter + _LEAST_SCATTER)


@helper
def deviance(series: Record, amount: float, exposure: float, value: float) -> float:
    """Return the log-likelihood ratio against `value`: chance strays this far about once in e^deviance tries."""
    expected = value * exposure
    if series.kind == LEVELS:
        return (amount - expected) * (amount - expected) / (2 * scatter(series) * exposure)
    found = amount * math.log((amount + _TINY) / (expected + _TINY))
    if series.kind == VOLUME:
        return found - amount + expected
    rest = exposure - amount
    return found + rest * math.log((abs(rest) + _TINY) / (abs(exposure - expected) + _TINY))


@helper
def moved(series: Record, value: float, distance: float) -> float:
    """Return the value at a distance on the scale of logarithms: of a volume, of a share's odds, of a level."""
    if series.kind == LEVELS:
        return value + distance
    scaled = value * math.exp(distance)
    return scaled if series.kind == VOLUME else scaled / (1 - value + scaled)


@helper
def miss(series: Record, exposure: float, value: float) -> tuple[float, float]:
    """Return the distance of the window from a value on that scale, and the variance that counting alone gives it."""
    if series.kind == LEVELS:
        return series.amount / exposure - value, series.scatter / exposure
    expected = value * exposure
    ratio, variance = (series.amount + 0.5) / (expected + 0.5), expected / ((expected + 0.5) * (expected + 0.5))
    if series.kind != VOLUME:
        rest = exposure - expected
        ratio *= (rest + 0.5) / (exposure - series.amount + 0.5)
        variance += rest / ((rest + 0.5) * (rest + 0.5))
    return math.log(ratio), variance
