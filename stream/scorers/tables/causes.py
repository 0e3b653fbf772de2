"""Find the values that make a row odd, and what was expected in their place."""

from typing import NamedTuple

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.detectors.distances import centre_squares
from oddflow.features.scaling import soften
from oddflow.scorers.tables.ensemble import Ensemble

NONE = -1

_MOST_COLUMNS = 3
# A guard's finding is the cause from this rarity up; below it, the vote saw something that no guard did.
_TELLING_RARITY = 2.0
_WILD_RARITY = 4.0


class Causes(NamedTuple):
    columns: Ints
    """(rows, few) The most telling first, and then `NONE`."""
    expected: Doubles
    """(3, rows, few) The low end, the middle and the high end. No ends if a value is only odd beside the others."""
    partners: Ints
    """(rows,) The column that the first expectation mostly rests on; `NONE` if it is just the usual range."""


def find_causes(ensemble: Ensemble, rows: Floats) -> Causes:
    """Return the causes of (columns, rows), in the same units. No range reaches beyond the normal sample."""
    scaled = ensemble.scaler.scale(rows)
    filled = ensemble.regression.fill(scaled)
    columns, rarities = _highest(ensemble.iqr.fences.rarity(scaled))
    expected = np.stack([ensemble.usual[columns, 0], np.zeros(columns.shape), ensemble.usual[columns, 1]])
    columns[rarities < np.clip(rarities[:, :1] / 2, _TELLING_RARITY, _WILD_RARITY)] = NONE
    partners = np.full(len(columns), NONE)

    # A wild value breaks every relation that it is part of, so a column that is odd alone comes first.
    if len(ensemble.regression.targets) and len(at := np.flatnonzero(rarities[:, 0] < _WILD_RARITY)):
        broken = ensemble.regression.broken_relations(scaled.take(at, axis=1))
        chosen = broken.rarity > np.maximum(rarities[at, 0], _TELLING_RARITY)
        at = at[chosen]
        columns[at] = NONE
        columns[at, 0], partners[at] = broken.columns[chosen], broken.partners[chosen]
        expected[:, at, 0] = broken.expected[:, chosen]

    if len(at := np.flatnonzero(columns[:, 0] == NONE)):
        # These are the columns in which a row differs most from the normal row that is most like it.
        softened, examples = soften(filled.take(at, axis=1)), soften(ensemble.examples)
        nearest = centre_squares(examples, softened).argmin(0)
        farthest, gaps = _highest(np.where(np.isnan(scaled[:, at]), -1, np.abs(softened - examples[nearest].T)))
        columns[at] = np.where(gaps >= np.minimum(gaps[:, :1], gaps[:, :1] / 2), farthest, NONE)
        expected[:, at] = np.nan
        expected[1, at] = ensemble.examples[nearest[:, None], farthest]

    expected = expected.clip(ensemble.extremes[columns, 0], ensemble.extremes[columns, 1])
    return Causes(columns, ensemble.scaler.unscale(expected, columns), partners)


def _highest(values: Floats) -> tuple[Ints, Floats]:
    """Return (rows, few) places and values of the highest in each row of (columns, rows), the highest first."""
    values, rows = values.T.copy(), np.arange(values.shape[1])
    places = np.empty((len(rows), min(_MOST_COLUMNS, values.shape[1])), np.int64)
    highest = np.empty(places.shape, np.float32)
    for rank in range(places.shape[1]):
        places[:, rank] = best = values.argmax(1)
        highest[:, rank], values[rows, best] = values[rows, best], -np.inf
    return places, highest
