"""What is given to a `Watcher`, and what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from oddflow.core.arrays import Bools, Doubles, Hashes, Ints

type Namer = Callable[[Ints], list[str]]
"""Return a name for each of the given rows."""


@dataclass(frozen=True)
class Marks:
    """The share of records that have some fault, so only a rise matters. It may be left out while none has."""

    name: str
    values: Bools
    leap: float = 0
    """For a share that creeps up by itself, as that of chance repeats does: the least that matters while it is 0."""


@dataclass(frozen=True)
class Labels:
    """The share of each common value. 0 is no value."""

    name: str
    values: Hashes
    name_labels: Namer


@dataclass(frozen=True)
class Levels:
    """The typical size of a number, which is its geometric mean. NaN is no number."""

    name: str
    values: Doubles


type Measure = Marks | Labels | Levels


@dataclass(frozen=True)
class Grouping:
    """One way to divide records. Each group has its volume and these measures watched."""

    name: str
    measures: Sequence[Measure] = ()
    keys: Hashes | None = None
    """The group of each record, or 0 for none. Without keys, the whole stream is one group."""
    name_keys: Namer | None = None


@dataclass(frozen=True, kw_only=True)
class Shift:
    """A series has left its usual range, which the record in `row` made plain."""

    row: int
    record: int
    """The number of that record in the stream, from 1."""
    rarity: float
    is_repeat: bool
    """It has been told before and still lasts. The figure is that of all its time."""
    grouping: str
    key: int
    key_name: str | None
    """None for the whole stream."""
    measure: str | None
    """None for the volume."""
    label: str | None
    """Of `Labels`; None for the uncommon values taken together."""
    rising: bool
    value: float
    """A volume is in records a second, or a share of all records if the stream is not `timed`."""
    low: float
    high: float
    is_share: bool
    by_hour: bool
    """The range is that of this time of day."""
    timed: bool
    count: float
    exposure: float
    """Since it began, `count` records came in this many seconds or records."""
    since: int
    since_record: int
    silent_for: float
    """For how long the group has had no record, on the stream's clock."""
    silent: bool
    """A volume has stopped rather than thinned out."""
