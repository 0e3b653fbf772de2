"""What the views know about one reading of one column while they judge it, and how they settle on a verdict."""

from enum import IntEnum

from oddflow.core.jit import helper
from oddflow.state.records import Record, layout

FLAGGED = 4.0


class View(IntEnum):
    """A way in which a reading can be odd. Of those that would each flag it, the first tells the user most."""

    STUCK = 0
    SHIFT = 1
    DAY_SHIFT = 2
    VALUE = 3
    STEP = 4
    RELATION_SHIFT = 5
    RELATION = 6
    VARIANCE = 7
    HOUR = 8
    SWELL = 9
    SHAPE = 10


CELL = layout(
    least_fall="f8", least_rise="f8",  # That matter in this column.
    discount="f8",  # The rarity that the best of all columns reaches by chance.
    time="i8",
    record="i8",  # Of its key.
    pace="f8",  # The time since the key's last record over the usual time: 0 for the same time, negative if late.
    span="i8",  # After this many records a change is the new normal.
    value="f8",  # Less the origin of the series, or the rate of a running total. NaN if there is nothing to judge.
    resolution="f8",
    miss="f8",  # How far the value is from what other columns imply; NaN if they imply nothing.
    rarity="f8", teller="i8",
    measure="f8",  # The rate of a total, the length of a stuck run, or the ratio of variation.
    low="f8", high="f8",  # The usual range, as distances from the value.
    partner="i8",  # The column that this one mostly follows.
    learns="?", is_total="?",
    is_drawn="?",  # For the sample that tails learn from.
    is_flat="?",  # Mostly the same as the reading before.
    is_sparse="?",  # Mostly zero.
    off_curve="?",  # Flagged by the calendar.
    stands_out="?",  # Whether or not that has become usual.
)  # fmt: skip

VERDICT = layout(rarity="f4", measure="f4", low="f4", high="f4", partner="i2", teller="i1", is_total="?")
SUMMARY = layout(
    rarity="f4",  # Of all cells of a record.
    knows_better="?",  # Than a table's model, about a habit or a stuck sensor.
    has_changed="?",
)


@helper
def offer(cell: Record, view: int, rarity: float, change: float, low: float, high: float) -> bool:
    """Take a view's rarity if the `change` that it saw matters, and return whether that view now gives the reason."""
    if rarity >= FLAGGED:
        cell.stands_out = True
        cell.off_curve |= view == View.HOUR.value or view == View.DAY_SHIFT.value
    if (rarity <= cell.rarity and rarity < FLAGGED) or -cell.least_fall < change < cell.least_rise:
        return False
    tells = cell.rarity < FLAGGED or view < cell.teller
    if tells:
        cell.teller, cell.low, cell.high = view, low, high
        cell.measure = cell.value
    cell.rarity = max(cell.rarity, rarity)
    return bool(tells)


@helper
def undirected(cell: Record, size: float) -> float:
    """Return as a change something that is neither a rise nor a fall, so that it has to pass for both."""
    return -size if cell.least_fall > cell.least_rise else size
