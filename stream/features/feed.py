"""Work out from the first records whether they are a feed of readings, and which columns give its time and keys."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Doubles, Hashes, Ints
from oddflow.core.errors import UsageError
from oddflow.core.evidence import NO_TIME
from oddflow.core.settings import Settings, require_known
from oddflow.features.cells import column_or_nulls, is_numeric, to_hashes, to_matrix
from oddflow.features.roles import Role, Roles, is_sorted
from oddflow.features.timestamps import SECOND, AmbiguousDateError, TimeFormat, detect_time_format, time_of_day

_ORDERED = 0.8  # The share of steps in time that go one way.
_REGULAR = 0.8
_LINKED = 0.3  # The rank correlation of consecutive values; by chance it stays below 0.25 in 256 records.
_LEAST_VARYING = 16
_WANDERING = 0.8
_LEAST_UNTIMED_RECORDS = 64
_DAY = 86_400 * SECOND
_KEY_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Clock:
    """Where records keep their time: in one column, or in one for the date and one for the time of day."""

    columns: list[str]
    format: TimeFormat
    doubt: AmbiguousDateError | None = None

    def read(self, fields: pa.Table) -> Ints:
        times = self.format.parse(column_or_nulls(fields, self.columns[0]))
        for name in self.columns[1:]:
            hours = time_of_day(column_or_nulls(fields, name))
            times = np.where((times == NO_TIME) | (hours == NO_TIME), NO_TIME, times + hours)
        return times


@dataclass(frozen=True)
class Feed:
    clock: Clock | None
    direction: int
    """-1 if the newest records come first, and 0 if there are no times."""
    keys: list[str]
    may_be_table: bool
    """No column follows its own past, so the records may as well be unrelated events."""

    @property
    def time(self) -> str | None:
        return self.clock.columns[0] if self.clock else None

    @property
    def columns(self) -> list[str]:
        return [*(self.clock.columns if self.clock else []), *self.keys]

    def times(self, fields: pa.Table) -> Ints:
        return self.clock.read(fields) if self.clock else np.full(len(fields), NO_TIME)


def key_hashes(fields: pa.Table, keys: list[str]) -> Hashes:
    hashes = np.zeros(len(fields), np.uint64)
    for name in keys:
        hashes = hashes * _KEY_MIXER + to_hashes(column_or_nulls(fields, name), exact=True)
    return hashes


def infer_feed(settings: Settings, warm_up: pa.Table, roles: Roles) -> Feed | None:
    """The answer is the same for the columns that the feed uses and the corrected roles, which a restart relies on."""
    keys = [part for name in settings.key for part in ([name] if name in warm_up.column_names else name.split(","))]
    require_known("column", filter(None, [settings.time, *keys]), warm_up.column_names)
    declared = bool(settings.time or keys or settings.series.columns)
    if settings.detector and not declared:
        return None
    clock, direction = _best_clock(settings, warm_up, roles, key_hashes(warm_up, keys))
    if clock and not keys:
        keys = _evident_key(warm_up, roles, clock)
    taken = [*keys, *(clock.columns if clock else [])]
    present = set(warm_up.column_names) - set(taken)
    names = [name for name in roles.named(Role.NUMBER, Role.COUNTER) if name in present]
    numbers = dict(zip(names, to_matrix(warm_up, names), strict=True))
    readings = [name for name in numbers if roles.by_column[name] == Role.NUMBER or _is_total(numbers[name])]
    measured = [name for name in readings if roles.by_column[name] == Role.NUMBER]
    links = np.array([_link(numbers[name]) for name in measured])
    linked = np.sum(links > _LINKED) > len(links) // 20  # Of many columns, a few are by chance.

    if declared:
        readings = readings or list(numbers)
        if not readings:
            raise UsageError("--time, --key and [series.columns] need a column of numbers to follow, and there is none")
    elif not readings:
        return None
    elif clock is None:
        if len(warm_up) < _LEAST_UNTIMED_RECORDS or not len(links) or np.mean(links > _WANDERING) < 0.5:
            return None
        if any(is_sorted(numbers[name]) for name in measured):
            return None
    elif not (keys or linked or np.mean(np.diff(clock.read(warm_up)) != 0) > 0.5):
        return None  # Such as orders that carry only their date.
    if clock and clock.doubt:
        raise clock.doubt

    roles.by_column |= dict.fromkeys(readings, Role.NUMBER) | dict.fromkeys(keys, Role.KEY)
    if clock:
        roles.by_column |= dict.fromkeys(clock.columns, Role.TIMESTAMP)
    may_be_table = not (keys or linked or settings.series.columns) and len(roles.modelled) > 1
    return Feed(clock, direction, keys, may_be_table)


def _best_clock(settings: Settings, warm_up: pa.Table, roles: Roles, keys: Hashes) -> tuple[Clock | None, int]:
    """Return the column of times that is best in order, and its direction."""
    if settings.time:
        names = [settings.time]
    else:
        left_out = [settings.label, *(part.strip() for name in settings.ignore for part in name.split(","))]
        names = [name for name in roles.named(Role.TIMESTAMP, Role.IGNORED) if name not in left_out]
    best, best_direction, best_merit = None, 0, (False, 0.0)
    for name in filter(warm_up.column_names.__contains__, names):
        clock = _clock(name, warm_up, settings)
        if clock is None:
            if settings.time:
                example = next(iter(warm_up[name].drop_null().to_pylist()), "")
                raise UsageError(f"--time {name}: {str(example)[:60]!r} is not a time in a known spelling")
            continue
        times = clock.read(warm_up)
        steps = _steps(times, keys)
        if not steps.any():
            steps = _steps(times, np.zeros_like(keys))
        forward, backward = int(np.sum(steps > 0)), int(np.sum(steps < 0))
        ordered = max(forward, backward) >= _ORDERED * (forward + backward)
        merit = (ordered, abs(forward - backward) + 1.0)
        if (ordered or settings.time or keys.any()) and merit > best_merit:
            best, best_direction, best_merit = clock, -1 if ordered and backward > forward else 1, merit
    return best, best_direction


def _clock(name: str, warm_up: pa.Table, settings: Settings) -> Clock | None:
    doubt, declared = None, bool(settings.time)
    try:
        spelling = detect_time_format(name, warm_up[name], declared=declared, date_order=settings.date_order)
    except AmbiguousDateError as error:  # Either reading shows whether the column matters at all.
        doubt, spelling = error, detect_time_format(name, warm_up[name], date_order="dmy")
    if spelling is None:
        return None
    columns, times = [name], spelling.parse(warm_up[name])
    if not (times[times != NO_TIME] % _DAY).any():
        spelled = (field.name for field in warm_up.schema if not is_numeric(field.type))
        columns += [other for other in spelled if _holds_times_of_day(warm_up[other])][:1]
    return Clock(columns, spelling, doubt)


def _holds_times_of_day(column: pa.ChunkedArray) -> bool:
    return ":" in str(column[0]) and bool(np.mean(time_of_day(column) != NO_TIME) > _REGULAR)


def _steps(times: Ints, keys: Hashes) -> Doubles:
    """Return the time from each record to the next one of its key."""
    order = np.argsort(keys, kind="stable")
    order = order[times[order] != NO_TIME]
    steps: Doubles = np.diff(times[order].astype(np.float64))[keys[order][1:] == keys[order][:-1]]
    return steps


def _evident_key(warm_up: pa.Table, roles: Roles, clock: Clock) -> list[str]:
    """Return the column whose values each report at a steady pace, if there is one."""
    times, present = clock.read(warm_up), set(warm_up.column_names) - set(clock.columns)
    for name in filter(present.__contains__, roles.named(Role.CATEGORY, Role.ID, Role.KEY)):
        hashes = key_hashes(warm_up, [name])
        steps = np.abs(_steps(times, hashes))
        takes_turns = np.mean(hashes[1:] != hashes[:-1]) > _REGULAR
        if takes_turns and len(steps) >= len(times) // 8:
            usual = np.median(steps)
            if np.mean(np.abs(steps - usual) < 0.2 * usual) > _REGULAR:
                return [name]
    return []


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
    return bool(np.mean(np.abs(steps - np.median(steps)) > 1e-3 * abs(np.median(steps))) > 0.2)
