"""Work out from the first records whether they are a feed of readings, and which columns give its time and keys."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Doubles, Hashes, Ints
from oddflow.core.errors import UsageError
from oddflow.core.evidence import ARRIVAL_TIME, NO_TIME
from oddflow.core.settings import Settings, require_known
from oddflow.features.cells import column_or_nulls, has_value, to_hashes, to_matrix, to_numbers, to_text
from oddflow.features.clock import Clock as Clock
from oddflow.features.clock import calendar_clocks, restating_columns, stamp_clock
from oddflow.features.roles import Role, Roles, column_names, is_sorted, role_of
from oddflow.state.stateful import State

_ORDERED = 0.8  # The share of steps in time that go one way.
_REGULAR = 0.8
_LINKED = 0.3  # The rank correlation of consecutive values; by chance it stays below 0.25 in 256 records.
_LEAST_VARYING = 16
_WANDERING = 0.8
_LEAST_UNTIMED_RECORDS = 64
_LONGEST_KEY_NAME = 200
_KEY_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SOURCE_NAME = re.compile(
    r"(device|sensor|station|meter|machine|host|server|node|site|origin|location|city|symbol|ticker|entity)"
    r"([\W_]?(id|name|code))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Feed:
    clock: Clock | None
    direction: int
    """-1 if the newest records come first, and 0 if there are no times or they are in no order."""
    keys: list[str]
    may_be_table: bool
    """No column follows its own past, so the records may as well be unrelated events."""

    @classmethod
    def from_state(cls, state: State) -> Self:
        clock = Clock.from_state(state["clock"]) if state["clock"] else None
        return cls(clock, state["direction"], state["keys"], state["may_be_table"])

    def state(self) -> State:
        return vars(self) | {"clock": self.clock and self.clock.state()}

    @property
    def time(self) -> str | None:
        return self.clock.columns[0] if self.clock else None

    @property
    def columns(self) -> list[str]:
        return [*(self.clock.columns if self.clock else []), *self.keys]

    def times(self, fields: pa.Table) -> Ints:
        return self.clock.read(fields) if self.clock else np.full(len(fields), NO_TIME)

    def times_and_offsets(self, fields: pa.Table) -> tuple[Ints, Ints]:
        """Their sum is the time on the local wall clock."""
        if self.clock:
            return self.clock.read_with_offsets(fields)
        return self.times(fields), np.zeros(len(fields), np.int64)


def key_hashes(fields: pa.Table, keys: list[str]) -> Hashes:
    hashes = np.zeros(len(fields), np.uint64)
    for name in keys:
        hashes = hashes * _KEY_MIXER + to_hashes(column_or_nulls(fields, name), exact=True)
    return hashes


def key_names(fields: pa.Table, keys: list[str], rows: Ints) -> list[str]:
    cells = [to_text(column_or_nulls(fields, name).take(rows)).fill_null("").to_pylist() for name in keys]
    return ["/".join(parts)[:_LONGEST_KEY_NAME] for parts in zip(*cells, strict=True)] if keys else [""] * len(rows)


def find_feed(settings: Settings, warm_up: pa.Table, roles: Roles) -> Feed:
    """Return the time and the keys of any records, also of a table. A date that is ambiguous is not guessed."""
    feed = _time_and_keys(settings, warm_up, roles)
    return replace(feed, clock=None, direction=0) if feed.clock and feed.clock.doubt else feed


def infer_feed(settings: Settings, warm_up: pa.Table, roles: Roles) -> Feed | None:
    """Return None for a table. For a feed, `roles` is corrected: a key is no category, and a total is a reading."""
    declared = bool(settings.time or settings.key)
    if settings.detector and not declared:
        return None
    feed = _time_and_keys(settings, warm_up, roles)
    clock, keys = feed.clock if feed.direction or declared else None, feed.keys
    placing = dict.fromkeys(keys, Role.KEY)
    if clock:
        times = clock.columns + ([] if settings.columns else restating_columns(clock, warm_up))
        placing = {name: Role.TIMESTAMP for name in times if name != ARRIVAL_TIME} | placing
    corrected = as_readings(Roles(roles.by_column | placing), warm_up, keys)
    measured = to_matrix(warm_up, [name for name in roles.named(Role.NUMBER) if name not in placing])
    # Whole numbers that only rise may be ids with gaps, which say nothing about the other columns.
    links = np.array([_link(values) for values in measured if not is_sorted(values) or (values % 1 > 0).any()])
    linked = np.sum(links > _LINKED) > len(links) // 20  # Of many columns, a few are by chance.

    if declared:
        if not corrected.named(Role.NUMBER):
            corrected.by_column |= dict.fromkeys(corrected.named(Role.COUNTER), Role.NUMBER)
        if not corrected.modelled:
            raise UsageError("--time and --key need a column of numbers or words to follow, and there is none")
    elif not corrected.named(Role.NUMBER):
        return None
    elif clock is None:
        if len(warm_up) < _LEAST_UNTIMED_RECORDS or not len(links) or np.mean(links > _WANDERING) < 0.5:
            return None
        if any(map(is_sorted, measured)):
            return None
    elif not (keys or linked or np.mean(np.diff(clock.read(warm_up)) != 0) > 0.5):
        return None  # Such as orders that carry only their date.
    if clock and clock.doubt:
        raise clock.doubt

    roles.by_column = corrected.by_column
    may_be_table = not (keys or linked) and len(roles.modelled) > 1
    return Feed(clock, feed.direction or int(bool(clock)), keys, may_be_table)


def as_readings(roles: Roles, records: pa.Table, keys: list[str]) -> Roles:
    """Return the roles that hold in a feed: a running total is a number, and so is a column that is one for any key."""
    readings = [name for name in roles.named(Role.COUNTER) if _is_total(to_numbers(column_or_nulls(records, name)))]
    groups = np.unique(key_hashes(records, keys), return_inverse=True)[1]
    for name in roles.named(Role.CATEGORY, Role.BOOLEAN, Role.ID, Role.TEXT) if keys else ():
        column = column_or_nulls(records, name)
        is_number = ~np.isnan(to_numbers(column))
        is_numeric_key = np.bincount(groups, is_number) > _REGULAR * np.bincount(groups, has_value(column))
        numbers = column.filter(is_number & is_numeric_key[groups])
        if len(numbers) and role_of(name, numbers) in (Role.NUMBER, Role.COUNTER):
            readings.append(name)
    return Roles(roles.by_column | dict.fromkeys(readings, Role.NUMBER))


def _time_and_keys(settings: Settings, warm_up: pa.Table, roles: Roles) -> Feed:
    """Take the clock that is best in order."""
    keys = column_names(settings.key, warm_up.column_names)
    require_known("column", filter(None, [settings.time, *keys]), warm_up.column_names)
    hashes = key_hashes(warm_up, keys)
    best, direction, best_merit = None, 0, (False, 0)
    for clock in _clocks(settings, warm_up, roles):
        times = clock.read(warm_up)
        steps = _steps(times, hashes)
        if not steps.any():
            steps = _steps(times, np.zeros_like(hashes))
        forward, backward = int(np.sum(steps > 0)), int(np.sum(steps < 0))
        ordered = max(forward, backward) >= _ORDERED * (forward + backward)
        if (merit := (ordered, abs(forward - backward) + 1)) > best_merit:
            best, direction, best_merit = clock, ordered * (-1 if backward > forward else 1), merit
    if best is None and ARRIVAL_TIME in warm_up.column_names:
        best, direction = stamp_clock(ARRIVAL_TIME, warm_up, settings), 1
    if best and direction and not keys:
        keys = _evident_key(warm_up, roles, best, direction)
    return Feed(best, direction, keys, may_be_table=True)


def _clocks(settings: Settings, warm_up: pa.Table, roles: Roles) -> Iterator[Clock]:
    left_out = {settings.label, *column_names(settings.ignore, warm_up.column_names)} - {settings.time}
    usable = warm_up.select([name for name in warm_up.column_names if name not in left_out])
    if settings.time:
        in_parts = (clock for clock in calendar_clocks(usable) if settings.time in clock.columns)
        if not (clock := next(in_parts, None) or stamp_clock(settings.time, usable, settings)):
            example = next(iter(warm_up[settings.time].drop_null().to_pylist()), "")
            raise UsageError(f"--time {settings.time}: {str(example)[:60]!r} is not a time in a known spelling")
        yield clock
        return
    names = filter(set(usable.column_names).__contains__, roles.named(Role.TIMESTAMP, Role.IGNORED))
    yield from filter(None, (stamp_clock(name, usable, settings) for name in names))
    yield from calendar_clocks(usable)


def _steps(times: Ints, keys: Hashes) -> Doubles:
    """Return the time from each record to the next one of its key."""
    order = np.argsort(keys, kind="stable")
    order = order[times[order] != NO_TIME]
    steps: Doubles = np.diff(times[order].astype(np.float64))[keys[order][1:] == keys[order][:-1]]
    return steps


def _evident_key(warm_up: pa.Table, roles: Roles, clock: Clock, direction: int) -> list[str]:
    """Return the column whose values each report at a steady pace, in turn or one after the other."""
    times, present = clock.read(warm_up), set(warm_up.column_names) - set(clock.columns)
    starts_over = np.diff(times.astype(np.float64)) * direction < 0
    in_blocks = []
    for name in filter(present.__contains__, roles.named(Role.CATEGORY, Role.ID, Role.KEY)):
        hashes = key_hashes(warm_up, [name])
        steps, changes = np.abs(_steps(times, hashes)), hashes[1:] != hashes[:-1]
        if len(steps) < max(1, len(times) // 8):
            continue
        usual = np.median(steps)
        if np.mean(np.abs(steps - usual) < 0.2 * usual) > _REGULAR:
            if np.mean(changes) > _REGULAR:
                return [name]
            # While the first block lasts, only its name tells a source from a status that has not changed yet.
            if np.array_equal(changes, starts_over) if changes.any() else _SOURCE_NAME.fullmatch(name):
                in_blocks.append(name)
    return in_blocks[:1]


def _link(values: Doubles) -> float:
    """Return the correlation between the ranks of consecutive values."""
    values = values[~np.isnan(values)]
    ordered = np.sort(values)
    if len(values) < 3 or np.sum(values != ordered[len(values) // 2]) < min(len(values) / 4, _LEAST_VARYING):
        return 0.0
    ranks = ordered.searchsorted(values) + ordered.searchsorted(values, "right") - float(len(values))
    return float(ranks[1:] @ ranks[:-1] / (ranks @ ranks))


def _is_total(counter: Doubles) -> bool:
    """Row numbers and ticks rise in equal steps, and a running total does not."""
    steps = np.diff(counter[~np.isnan(counter)])
    return bool(len(steps) and np.mean(np.abs(steps - np.median(steps)) > 1e-3 * abs(np.median(steps))) > 0.2)
