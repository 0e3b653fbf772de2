"""The work sheet that the kernels pass along: one record for each reading of one column of one key."""

from enum import IntEnum

from oddflow.series.memory import layout


class View(IntEnum):
    """A way in which a reading can be odd. Compiled kernels hold these numbers: clear their cache after a change."""

    # One reading, rated by how extreme it is.
    VALUE = 0
    STEP = 1
    RELATION = 2
    HOUR = 3
    WEEK = 4
    LEVEL = 5
    SHAPE = 6
    # Lasting changes, flagged until they end or are accepted.
    SHIFT = 7
    DAY_SHIFT = 8
    RELATION_SHIFT = 9
    VARIANCE = 10
    STUCK = 11


EXTREME_VIEWS = int(View.SHIFT)
SHIFT_VIEWS = View.STUCK - View.SHIFT

CELL = layout(
    # What arrived.
    value="f8",
    time="i8",
    series="i4",
    pace="f4",  # The time since the key's last record over the usual time: 0 for the same time, negative if late.
    span="i4",  # After this many records a change is the new normal.
    learns="?",
    # What the kernels make of it.
    is_total="?",
    routine="u2",  # A bit for each view in which the calendar expects just this.
    centred="f8",  # NaN if there is nothing to judge.
    smooth="f4",  # Without lone spikes.
    surprise="f4",
    resolution="f4",
    noise="f4",
    hour_width="f4",
    partner="i2",  # The column that this one mostly follows.
    # For each view: what is measured, in the column's units and NaN for nothing; how rare that is; and its usual range.
    signal=("f4", len(View)),
    rarity=("f4", len(View)),
    usual=("f4", (len(View), 2)),
)

VERDICT = layout(rarity="f4", signal="f4", usual=("f4", 2), view="i1", is_total="?", partner="i2", routine="u2")
"""What is kept of a cell: its rarity, and the view that explains it best."""
