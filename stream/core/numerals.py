"""Numbers and ranges as reasons show them, many at a time: a fifth of a stream may need a reason."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Doubles

_EXACT_POWER = 22  # Of ten, in a double.


def number_texts(values: Doubles) -> pa.Array:
    """Return whole numbers in full, and others with six digits or one decimal, whichever is more."""
    return _rounded(
        values, np.where(np.abs(values) < 1e15, np.maximum(5 - _exponents(values), 1), 5 - _exponents(values))
    )


def range_texts(lows: Doubles, highs: Doubles) -> pa.Array:
    """Return `201 to 253`, with as many digits as tell the two apart; one number if they are the same."""
    widths = highs / 2 - lows / 2
    is_range = widths > 0
    decimals = 1 - _exponents(np.minimum(widths, 1e300) * 2)
    decimals = np.where(widths < 1e15, np.maximum(decimals, 0), decimals)
    texts = pc.binary_join_element_wise(_rounded(lows, decimals), _rounded(highs, decimals), " to ")
    return texts if is_range.all() else pc.if_else(is_range, texts, number_texts(lows))


def _exponents(values: Doubles) -> Doubles:
    return np.floor(np.log10(np.where((values != 0) & np.isfinite(values), np.abs(values), 1)))


def _rounded(values: Doubles, decimals: Doubles) -> pa.Array:
    """Arrow writes the shortest text that gives a double back, so rounding the double is enough."""
    is_exact = np.abs(decimals) <= _EXACT_POWER
    power = 10.0 ** np.where(is_exact, np.abs(decimals), 0)
    up, down = np.where(decimals > 0, power, 1), np.where(decimals > 0, 1, power)
    with np.errstate(over="ignore"):
        rounded = np.rint(values * up / down) * down / up + 0.0
    for place in np.flatnonzero(~is_exact).tolist():
        rounded[place] = (
            round(values.item(place), min(int(decimals[place]), 400)) if decimals[place] > -300 else values[place]
        )
    texts = pa.array(rounded).cast(pa.string())
    is_long = (np.abs(rounded) >= 1e9) & (np.abs(rounded) < 1e15)  # Arrow would give these an exponent.
    if is_long.any():
        texts = pc.replace_with_mask(texts, is_long, pa.array([f"{value:.15g}" for value in rounded[is_long].tolist()]))
    return texts
