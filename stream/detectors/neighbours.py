"""Exact nearest neighbours among a bounded set of reference rows.

At this size, comparing with every reference row at vector speed beats a tree, and does not slow down with depth.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, TypeAlias

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from oddflow.arrays import Doubles, Floats, Ints
from oddflow.detectors.base import Detector
from oddflow.detectors.lanes import LANES, add_product, aligned, load, repeat, store, subtract
from oddflow.detectors.scikit import at_most
from oddflow.jit import helper, lean_kernel

Neighbours: TypeAlias = Annotated[int, Meta(ge=1, le=256)]
MaxRows: TypeAlias = Annotated[int, Meta(ge=16, le=16384)]
Bits: TypeAlias = NDArray[np.int32]

_TILE_CELLS = 1 << 17
_SKEW = 16
_BISECTIONS = 10
# Squares are capped, so that those of wild raw values stay finite.
_LARGEST = np.float32(1e15)
_LARGEST_BITS = np.int32(2**31 - 1)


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
    squares, indices = np.empty((rows.shape[1], count), np.float32), np.empty((rows.shape[1], count), np.int64)
    minima = np.empty(-(-3 * wanted // LANES) * LANES, np.int32)
    found = np.empty(reference.shape[1] + 2 * LANES, np.int64)
    for span, tile in _padded_tiles(reference, rows):
        # Floats that are not negative are ordered as their bits, and minima of integers vectorise.
        _select(tile.view(np.int32), wanted, minima, found, squares[span].view(np.int32), indices[span])
    return np.sqrt(squares, dtype=np.float64), indices


def nearest_in_parts(
    reference: Floats, rows: Floats, count: int, *, others: bool = True
) -> Iterator[tuple[Doubles, Ints]]:
    step = _TILE_CELLS // max(count, 16)
    for start in range(0, rows.shape[1], step):
        yield nearest(reference, rows[:, start : start + step], count, others=others)


def square_tiles(reference: Floats, rows: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield runs of rows with their (rows, reference rows) squared distances, in a buffer that is then reused."""
    return ((span, tile[:, : reference.shape[1]]) for span, tile in _padded_tiles(reference, rows))


def _padded_tiles(reference: Floats, rows: Floats) -> Iterator[tuple[slice, Floats]]:
    blocks = _packed(reference)
    # A width of a power of two would put the same place of every row in one set of the cache.
    width = len(blocks) * LANES + _SKEW
    step = max(1, _TILE_CELLS // width)
    buffer = aligned(min(step, rows.shape[1]), width)
    buffer[:, -_SKEW:] = np.inf
    queries = np.clip(rows.T, -_LARGEST, _LARGEST, order="C")
    for start in range(0, len(queries), step):
        tile = buffer[: len(queries) - start]
        _fill_squares(blocks, queries[start : start + step], tile)
        yield slice(start, start + step), tile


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


def _packed(reference: Floats) -> Floats:
    """Return (blocks, columns, lanes), filled up with rows that are infinitely far from any other."""
    columns, count = reference.shape
    padded = np.full((columns, -(-count // LANES) * LANES), np.inf, np.float32)
    np.clip(reference, -_LARGEST, _LARGEST, out=padded[:, :count])
    blocks = aligned(padded.shape[1] // LANES, columns, LANES)
    blocks[:] = padded.reshape(columns, -1, LANES).swapaxes(0, 1)
    return blocks


@lean_kernel
def _fill_squares(blocks: Floats, queries: Floats, squares: Floats) -> None:
    columns = queries.shape[1]
    for block in range(len(blocks)):
        for row in range(len(queries)):
            total = repeat(0)
            for column in range(columns):
                gap = subtract(load(blocks, (block * columns + column) * LANES, LANES), repeat(queries[row, column]))
                total = add_product(total, gap, gap)
            store(squares, row * squares.shape[1] + block * LANES, LANES, total)


@helper
def _bound(squares: Bits, wanted: int, minima: Bits) -> int:
    """Deal the squares into lanes, and return a value that the minima of just over `wanted` lanes stay within."""
    for lane in range(len(minima)):
        minima[lane] = _LARGEST_BITS
    for start in range(0, len(squares), len(minima)):
        part = squares[start : start + len(minima)]
        for lane in range(len(part)):
            minima[lane] = part[lane] if part[lane] < minima[lane] else minima[lane]
    low, high = 0, 0
    for lane in range(len(minima)):
        high = minima[lane] if minima[lane] > high else high
    for _ in range(_BISECTIONS):
        middle, within = np.int32((low + high) // 2), 0
        for lane in range(len(minima)):
            within += minima[lane] <= middle
        low, high = (low, int(middle)) if within >= wanted else (int(middle), high)
    return high


@lean_kernel
def _select(tile: Bits, wanted: int, minima: Bits, found: Ints, squares: Bits, indices: Ints) -> None:
    for row in range(len(tile)):
        line = tile[row]
        bound, count = _bound(line, wanted, minima), 0
        for lane in range(len(minima)):
            if minima[lane] <= bound:
                for other in range(lane, len(line), len(minima)):
                    # The square above the index makes one key, so ties go to the earlier row.
                    found[count] = (np.int64(line[other]) << 32) | other
                    count += line[other] <= bound
        for taken in range(1, count):
            key, place = found[taken], taken if taken < wanted else wanted
            while place > 0 and found[place - 1] > key:
                found[place] = found[place - 1]
                place -= 1
            found[place] = key
        skipped = np.int64(wanted > squares.shape[1] and found[0] >> 32 == 0)
        for rank in range(squares.shape[1]):
            squares[row, rank], indices[row, rank] = found[rank + skipped] >> 32, found[rank + skipped] & 0xFFFFFFFF
