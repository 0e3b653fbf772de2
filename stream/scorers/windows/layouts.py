"""The structs that the kernel keeps and reads.

A series is one measure of one group. Its value is an amount over an exposure: records over time for a volume, marked
records over records for a share, and the sum of logarithms over their number for a level. The clock is in seconds, or
in records if there are no times.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddflow.core.arrays import Bools, Floats, Hashes, Ints
from oddflow.state.records import Records, layout

VOLUME, MARKS, LABELS, LEVELS = range(4)
LASTING, CHANGED = 1, 2
"""The news of a fault."""

MOST_SERIES = 16_384
INDEX_SLOTS = 4 * MOST_SERIES
OTHER_LABELS = 1
"""Stands for all the values that came after a measure had its fill of them."""
WINDOW_RECORDS = 32
KEPT_WINDOWS = 32
KEPT_HOURS = 172  # A week, and the hours on either side of this one.

STREAM = layout(
    timed="?", direction="i8",
    span="f8",  # Of every window, or 0 if each group learns its own.
    threshold="f8", frozen="?",
    records="i8", clock="f8", previous="f8", behind="i8",
    era="i8", began="f8",  # An era ends when the clock is set back. Up to 0, the next has yet to begin.
    used="i8", cursor="i8", refused="i8", exempt="?", has_news="?",
)  # fmt: skip
GROUP = layout(
    era="i8", span="f8",
    due="f8", due_records="f8", overdue="f8",  # When it is checked: at a record of its own, or for want of one.
    records="f8", record="i8", seen="f8", born="f8",  # `record` and `seen` are those of its latest record.
    wait="f8",  # The mean time from one record to the next.
    longest_pause="f8", pause="f8",  # The second longest pause, since one outage must not hide the next.
    window_records="f8", window_began="f8", windows="i8",  # Where a share that has been 0 so far joins in.
    key="u8", exempt="i8", incomplete="?",  # `exempt` is the latest record that must not be learned.
)  # fmt: skip
RUN = layout(
    side="f8",  # 1 for the run above the usual range, -1 for the one below.
    edge="f8", limit="f8",  # Where the usual range ends, and where a change is large enough to matter.
    amount="f8", unclipped="f8", start="f8", since="f8", record="i8",
    peak="f8", highest="f8", habit="f8",  # Evidence: of this run, and the two highest of earlier ones.
    rest="i8",  # Windows for which it is not judged.
)  # fmt: skip
FAULT = layout(
    side="f8",  # 0 while there is none.
    shown="?",  # Its progress is reported.
    low="f8", high="f8",  # The usual range when it opened.
    since="f8", record="i8", silence="f8",  # `silence` is the group's longest pause in it.
    rarity="f8", opened="f8", windows="i8", amount="f8", exposure="f8", calm_amount="f8", calm_exposure="f8",
)  # fmt: skip
SERIES = layout(
    identity="u8", measure="u8", label="u8", kind="i8", home="i8", next="i8",
    row="i8", labels="i8", news="i8",
    amount="f8", squares="f8", start="f8", began="f8", record="i8",  # Of the window under way.
    events="f8", entries="f8", latest="f8", slack="f8", leap="f8", unit="f8",
    rise=RUN, fall=RUN, steep=layout(amount="f8", start="f8", since="f8", record="i8"), fault=FAULT,
    pending=layout(amount="f8", squares="f8", exposure="f8", weight="f8"),  # Windows that the level has yet to learn.
    level="f8", former="f8",
    weight="f8", scatter="f8", misses="f8", noise="f8", width="f8", windows="i8", held="i8", kept="i8",
    hour="i8", hours="i8", asked="i8", day_low="f8", day_high="f8", days="i8",
    group=GROUP,  # In a volume only. The other series of the group follow it by `next`, and name it as `home`.
)  # fmt: skip
HOUR = layout(low="f4", high="f4")
WINDOW = layout(began="f8", value="f4", low="f4", high="f4")

GROUPING = layout(identity="u8", first="i8", last="i8")
MEASURE = layout(identity="u8", kind="i8", source="i8", leap="f8")


class Memory(NamedTuple):
    stream: Records
    series: Records
    hours: Records
    """(series, KEPT_HOURS)"""
    windows: Records
    """(series, KEPT_WINDOWS)"""
    slots: NDArray[np.int32]
    """A hash table of each series' place, plus one."""


class Batch(NamedTuple):
    times: Ints
    learns: Bools
    groupings: Records
    measures: Records
    keys: Hashes
    """(groupings, rows)"""
    cells: Hashes
    """(sources, rows) Labels, or the bits of numbers."""
    raised: Floats
