"""Exact nearest neighbours among a bounded set of reference rows.

At this size, comparing with every reference row at vector speed beats a tree, and does not slow down with depth.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.core.jit import helper, kernel
from oddflow.core.raw import lowest_bit
from oddflow.detectors.base import Detector
from oddflow.detectors.distances import centre_squares, fill_tile, square_to, with_tile
from oddflow.detectors.scikit import at_most
from oddflow.detectors.simd import LANES, aligned, below, choose, first_lanes, load, repeat, store

type Neighbours = Annotated[int, Meta(ge=1, le=256)]
type MaxRows = Annotated[int, Meta(ge=16, le=16384)]

_TILE_CELLS = 1 << 17
_GROUPS_PER_NEIGHBOUR = 3
_SPARE_PLACES = 16
# Squares are capped, so that those of wild raw values stay finite.
_LARGEST = np.float32(1e15)


@dataclass
class NeighbourDetector(Detector):
    """Scores a row from its nearest rows in the sample. A row that is in the sample is not its own neighbour."""

    neighbours: Neighbours = 20
    max_rows: MaxRows = 2048
    """The most sampled rows that are kept. Scoring time is in proportion."""

    saved: ClassVar[tuple[str, ...]] = ("reference",)

    def remember(self, rows: Floats, random: np.random.Generator) -> None:
        self.reference: Floats = at_most(self.max_rows, rows, random).copy()

    def from_nearest(self, rows: Floats, measure: Callable[[Doubles, Ints], Doubles]) -> Floats:
        """Return `measure(distances, indices)` of each row's neighbours, a bounded number of rows at a time."""
        parts = [measure(*found) for found in nearest_in_parts(self.reference, rows, self.neighbours)]
        return np.concatenate([np.empty(0), *parts], dtype=np.float32)


def nearest(reference: Floats, rows: Floats, count: int, *, others: bool = True) -> tuple[Doubles, Ints]:
    """Return the (rows, count) distances to the nearest reference rows, nearest first, and which those are.

    With `others`, one reference row at distance zero is taken to be the row itself, and passed over.
    """
    count = max(1, min(count, reference.shape[1] - others))
    wanted = min(count + others, reference.shape[1])
    found, known = np.empty((2, count, rows.shape[1]), np.float32), capped(reference.T)
    best, waiting = aligned(2, wanted, LANES), aligned(2, 2 * wanted + _SPARE_PLACES, LANES)
    _search(
        known, *with_tile(capped(rows)), (aligned(len(known), LANES), best, waiting, np.zeros(LANES, np.int64)), found
    )
    return np.sqrt(found[0].T.astype(np.float64, order="C")), found[1].T.astype(np.int64, order="C")


def nearest_in_parts(
    reference: Floats, rows: Floats, count: int, *, others: bool = True
) -> Iterator[tuple[Doubles, Ints]]:
    step = _TILE_CELLS // max(count, 16)
    for start in range(0, rows.shape[1], step):
        yield nearest(reference, rows[:, start : start + step], count, others=others)


def square_tiles(reference: Floats, rows: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield runs of rows with their (rows, reference rows) squared distances."""
    reference, queries, step = capped(reference), capped(rows).T, max(1, _TILE_CELLS // reference.shape[1])
    for start in range(0, len(queries), step):
        yield slice(start, start + step), centre_squares(queries[start : start + step], reference)


def from_squares(reference: Floats, rows: Floats, measure: Callable[[Floats], NDArray[np.floating]]) -> Floats:
    """Return `measure(squares)` of each row's squared distances to all reference rows. It may overwrite them."""
    result = np.empty(rows.shape[1], np.float32)
    for span, tile in square_tiles(reference, rows):
        result[span] = measure(tile)
    return result


def usual_radius(distances: Doubles, share: float) -> float:
    """Return the distance that this share of the rows stay within; with mostly repeated rows, the least real one."""
    apart = distances[distances > 0]
    return max(float(np.quantile(distances, share)), float(apart.min())) if len(apart) else 1.0


def capped(rows: Floats) -> Floats:
    return np.asarray(np.clip(rows, -_LARGEST, _LARGEST, order="C"))


@kernel
def _search(
    known: Floats, rows: Floats, tile: Floats, room: tuple[Floats, Floats, Floats, Ints], found: Floats
) -> None:
    """`best`, `waiting` and `found` each hold squares and then their indices, with a lane or a column for each row."""
    squares, best, waiting, depths = room
    count, wanted, ranks = rows.shape[1], best.shape[1], found.shape[1]
    _clear(waiting)
    for start in range(0, count, LANES):
        fill_tile(tile, rows, start)
        bound = _measure(known, tile, squares, best)
        _clear(best)
        worst, deepest, lanes = repeat(np.inf), 0, first_lanes(count - start)
        for other in range(len(known)):
            square = load(squares, other * LANES, LANES)
            mask = lanes & below(square, worst) & ~below(bound, square)
            while mask:
                lane = np.uint64(lowest_bit(mask))
                depth = np.uint64(depths[lane])
                waiting[0, depth, lane], waiting[1, depth, lane] = squares[other, lane], other
                depths[lane] += 1
                deepest, mask = deepest if deepest > depths[lane] else depths[lane], mask & (mask - 1)
            if deepest == waiting.shape[1] or other == len(known) - 1:
                _admit(waiting, deepest, depths, best)
                worst, deepest = load(best, (wanted - 1) * LANES, LANES), 0
        is_itself = ~below(repeat(0), load(best, 0, LANES))
        for part in range(2):
            for rank in range(ranks):
                place = (part * wanted + rank) * LANES
                value = choose(is_itself, load(best, place + (wanted - ranks) * LANES, LANES), load(best, place, LANES))
                store(found, (part * ranks + rank) * count + start, count - start, value)


@helper
def _measure(known: Floats, tile: Floats, squares: Floats, best: Floats) -> Any:
    """Fill in all squares, and return a bound that few more than the wanted neighbours are within.

    The known rows are dealt into groups. At least k rows are within the k-th least of the groups' minima.
    """
    groups = _GROUPS_PER_NEIGHBOUR * best.shape[1]
    _clear(best)
    for group in range(groups):
        least = repeat(np.inf)
        for other in range(group, len(known), groups):
            square = square_to(known, other, tile)
            store(squares, other * LANES, LANES, square)
            least = choose(below(square, least), square, least)
        for rank in range(best.shape[1]):
            held = load(best, rank * LANES, LANES)
            store(best, rank * LANES, LANES, choose(below(least, held), least, held))
            least = choose(below(held, least), least, held)
    return load(best, (best.shape[1] - 1) * LANES, LANES)


@helper
def _admit(waiting: Floats, deepest: int, depths: Ints, best: Floats) -> None:
    """Move the waiting rows to their ranks among the best. Of equals, the earlier stays ahead."""
    wanted = best.shape[1]
    for depth in range(deepest):
        arrival = square = load(waiting, depth * LANES, LANES)
        index = load(waiting, (waiting.shape[1] + depth) * LANES, LANES)
        for rank in range(wanted):
            held, held_index = load(best, rank * LANES, LANES), load(best, (wanted + rank) * LANES, LANES)
            moves = below(arrival, held)
            store(best, rank * LANES, LANES, choose(moves, square, held))
            store(best, (wanted + rank) * LANES, LANES, choose(moves, index, held_index))
            square, index = choose(moves, held, square), choose(moves, held_index, index)
    _clear(waiting)
    for lane in range(LANES):
        depths[lane] = 0


@helper
def _clear(ranking: Floats) -> None:
    for place in range(0, ranking.size, LANES):
        store(ranking, place, LANES, repeat(np.inf))
