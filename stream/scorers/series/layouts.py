"""The structs that the kernels keep for each series, and pass to one another for each reading."""

from enum import IntEnum
from typing import cast

import numpy as np

from oddflow.state.records import layout

type Span = tuple[int, int]
"""The columns that one call of a kernel takes: from the first up to, but not including, the second."""


class Kind(IntEnum):
    """A kind of evidence. Those up to `JOINT` are misses, and each of them has limits of its own."""

    VALUE = 0  # From the long-run mean.
    STEP = 1  # From the forecast that has lately been best.
    HOUR = 2  # From the daily or weekly curve.
    SHIFT = 3  # Of the last dozen readings from their level.
    VARIANCE = 4  # Of the recent noise from the usual noise.
    RELATION_SHIFT = 5  # Of the last dozen readings from what other columns or other keys imply.
    RELATION = 6  # The same of one reading.
    JOINT = 7  # Of the three columns of a record that miss most.
    SHAPE = 8  # A step or a variance, while a cycle is the best forecast.
    ABSENT = 9
    STUCK = 10
    DROP_OUT = 11  # A running total reads zero.
    NO_READING = 12  # A code such as -999.


# Numba compiles a helper again for each plain integer that it is called with, but not for these.
VALUE, STEP, HOUR, SHIFT, VARIANCE, RELATION_SHIFT, RELATION, JOINT, SHAPE, ABSENT, STUCK, DROP_OUT, NO_READING = cast(
    "list[int]", list(map(np.int64, Kind))
)
PEERS = -1  # A partner that is a multiple of this is that many other keys.

ARRIVAL = layout(
    time="i8",
    minute="f8",  # On the local clock, negated if the newest records come first. NaN without a time.
    slot="i4",
    pace="f4",  # The time since the key's last record over the usual time: 0 for the same time, negative if late.
    step="f4",  # That usual time, in minutes.
    longest_hold="i4",  # After this many records any change is normal.
    brief_hold="i4",  # After this many, any but a clean step is.
    learns="?",
)

RULE = layout(
    least=("f8", 2),  # The least rise and the least fall that matter.
    allowance=("f8", 8),  # By kind: how much wider the limits are for the number of columns.
)

CELL = layout(
    value="f8",  # The reading, the step of a running total, or an unwrapped angle. NaN if there is nothing to judge.
    residual="f4",  # The distance from what other columns or keys imply; NaN if they imply nothing.
    lowest="f8", highest="f8",  # Of the readings before it.
    expected="f8", below="f4", above="f4",  # The usual range, as distances from what was expected.
    excess="f4",  # The miss over its limit: from 1 it is flagged.
    miss="f4",  # The same of its step alone.
    measure="f4",  # The length of a stuck run, the ratio of variation, or the minute of a habit.
    relation_excess="f4", relation_room="f4", peer_share="f4", lean="f4",
    by_days="i1",  # 1 if readings are days apart, so that the curve is a recent level; 2 if it is weekly.
    has_jumped="?",  # Lately, which makes it the suspect if a relation breaks.
    partner="i2", kind="i1", learns="?", is_total="?", is_seasonal="?", moves_with_peers="?",
    starts_over="?",  # The series has turned out to be a running total, or not to be one.
    has_changed="?",  # The level or the noise has been away for longer than chance keeps it.
    needs_order="?",  # A habit or a stuck sensor, which the model of a table would misjudge.
)  # fmt: skip

STRETCHES = 8
MISSES = layout(
    now="f4",  # NaN if this reading has none, or none to learn from.
    # For misses upwards and downwards:
    inverse=("f4", 2),  # Of the limit; 0 until enough is known.
    peak=("f4", 2),  # The largest in the stretch under way.
    record=("f4", 2),  # The largest of all, fading.
    raised=("f4", 2),  # A limit that a lasting change has set, fading.
    usual=("f4", 2),  # The median of `peaks`.
    peaks=("u2", (2, STRETCHES)),  # Of past stretches, packed.
    mean="f4", count="i4", stretch_end="i4", place="u1", over="u1",
)  # fmt: skip

HOLD = layout(
    miss="f4", smooth="f4", most="f4",  # Of this reading; the recent mean of that; and the most that one adds to it.
    noise="f4",  # The mean miss of one reading.
    widening="f4",  # Of the limit, for a signal that wanders.
    size="f4", scatter="f4",  # Of the change that is being held, and of the readings about it.
    held="i4", ended="i4", back="i4",  # Records: of this change, up to the end of the last, and back at the old level.
    unlearned="i4",  # Those of this change that a mute covered.
)  # fmt: skip

CALENDAR = layout(
    base="f8",  # The level to which the curves are added.
    total="f8", total_miss="f4", count="i4", hour="i4",  # Of the hour under way.
    near=("f4", 3), width="f4",  # What is expected of the last hour, this one and the next; no width, no expectation.
    phase="f4",  # Where in their hour the readings lie on average.
    typical_width="f4", day_error="f4", week_error="f4", hours="i4", weekly_hours="i4", is_weekly="?",
)  # fmt: skip
HOUR_OF_DAY = layout(mean="f4", spread="u2", visits="u2")
HOUR_OF_WEEK = layout(mean="u2")

LEVEL, CURVE, LOCAL, CYCLE, FORECASTS = 0, 1, 2, 6, 7  # Odd forecasts are added to the curve.
KNOWN_LEVELS = 6
SERIES = layout(
    offsets=("f8", 8), errors=("f4", FORECASTS),  # By forecast. The offsets first collect the opening readings.
    count="i4", centre="f8", recent="f8", last="f8",
    levels=("f8", KNOWN_LEVELS), dwells=("f4", KNOWN_LEVELS),
    resolution="f4", floor="f4",  # The smallest step so far, and the least noise that follows from it.
    error="f4", above="f4", below="f4",  # The mean miss of the best forecast, and its usual range.
    noise="f4", movement="f4",  # The recent mean miss, and the usual mean of its root.
    repeats="f4", run="i4", longest_run="f4",  # Of equal readings.
    jump="f4", jumped="i4",  # The latest, until it is undone.
    accepted="f8", accepted_until="i4",  # The latest change of level, and the count up to which it may be undone.
    lean="f4",  # How far the level has lately been from the centre, in mean shifts.
    residual="f4",  # Its usual value.
    next_habit="i4", doubt="i1", best="i1", slow="i1", is_fresh="?", is_watching="?", has_habit="?",
    shift=HOLD, variance=HOLD, relation=HOLD, calendar=CALENDAR,
)  # fmt: skip

HABITS = 6
HABIT = layout(
    days="i8",  # A bit for each day on which it came, the lowest for the latest.
    start="i4", length="i2", usual_length="i2",  # In minutes.
    base="f8",  # The level just before it.
    usual_height="f4", height="f4",  # The latest height is a share of the usual one.
    returns="i1",
    weekdays="u1", monthday="i1",  # When it is due. -1 is the last day of a month.
    relied_on="u1",  # The weekdays on which it is missed if it stays away, and the top bit for the day of the month.
    awaited="?",  # A reading fell at its usual time, and did not show it.
)  # fmt: skip

LAGS, SHORTEST_LAG = 320, 4
HISTORY = LAGS + SHORTEST_LAG
# The history is written twice over, so that the last `LAGS` values always lie side by side.
CYCLE_SEARCH = layout(
    origin="f8", count="i8", place="i4", lag="i4", stale="i4", history=("f4", 2 * HISTORY), distances=("f4", LAGS),
)  # fmt: skip
