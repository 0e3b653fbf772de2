"""Read the kernel's structs in the units that people use."""

import numpy as np

from oddflow.core.arrays import Doubles
from oddflow.core.evidence import NO_TIME, History
from oddflow.scorers.windows.layouts import KEPT_WINDOWS, LABELS, LEVELS, MARKS, VOLUME
from oddflow.scorers.windows.measures import Shift
from oddflow.scorers.windows.store import Store
from oddflow.scorers.windows.wording import rate_unit
from oddflow.state.records import Record

_TELLING_SILENCE = 12  # In records that did not come.

type Names = dict[int, str]
"""Of groupings and measures, by identity."""


def shift_of(store: Store, names: Names, slot: int, row: int) -> Shift:
    """Return the open fault of a series."""
    stream, series = store.stream, store.series[slot]
    volume, fault = store.series[series["home"]], series["fault"]
    group, is_volume = volume["group"], series["kind"] == VOLUME
    value, low, high = in_units(series, _figures(series)).tolist()
    is_silent = not value or fault["silence"] * low > max((low - value) * fault["exposure"] / 2, _TELLING_SILENCE)
    return Shift(
        row=row, record=int(stream["records"]), rarity=float(fault["rarity"]), is_repeat=bool(fault["shown"]),
        grouping=names[int(volume["measure"])], key=int(group["key"]), key_name=store.names[series["home"]],
        measure=None if is_volume else names[int(series["measure"])], label=None if is_volume else store.names[slot],
        rising=bool(fault["side"] > 0), value=value, low=low, high=high,
        is_share=series["kind"] in (MARKS, LABELS), by_hour=bool(series["days"]), timed=bool(stream["timed"]),
        count=float(fault["amount"]), exposure=float(fault["exposure"]),
        since=_time(stream, fault["since"]) if stream["timed"] else int(NO_TIME), since_record=int(fault["record"]),
        silent_for=float(fault["silence"]),
        silent=bool(is_volume and value < low and is_silent),
    )  # fmt: skip


def usual_range(series: Record) -> Doubles:
    return np.array([series["fall"]["edge"], series["rise"]["edge"] * _has_been_seen(series)])


def _figures(series: Record) -> Doubles:
    fault = series["fault"]
    return np.array([fault["amount"] / fault["exposure"], fault["low"], fault["high"] * _has_been_seen(series)])


def _has_been_seen(series: Record) -> bool:
    """A share that has not is usually 0, although the test allows it a little more."""
    return bool(series["kind"] == LEVELS or series["level"] or series["fault"]["low"])


def in_units(series: Record, values: Doubles) -> Doubles:
    if series["kind"] != LEVELS:
        return values
    sizes: Doubles = np.sign(values) * np.expm1(np.minimum(np.abs(values), 600)) * min(series["unit"], 1e40)
    return sizes


def history_of(store: Store, names: Names, slot: int, *, with_fault: bool = False) -> History:
    stream, series = store.stream, store.series[slot]
    kept = store.memory.windows[slot, np.arange(max(series["kept"] - KEPT_WINDOWS, 0), series["kept"]) % KEPT_WINDOWS]
    starts, figures = kept["began"], np.array([kept["value"], kept["low"], kept["high"]], float)
    fault = series["fault"]
    if with_fault and not fault["windows"]:
        starts = np.append(starts, max(series["began"], fault["since"]))
        figures = np.column_stack([figures, _figures(series)])
    figures, is_share = in_units(series, figures), series["kind"] != LEVELS
    if series["kind"] != VOLUME:
        measure = "=".join(filter(None, [names[int(series["measure"])], store.names[slot]]))
    elif stream["timed"]:
        unit, seconds = rate_unit(series["level"])
        measure, figures, is_share = f"records {unit}", figures * seconds, False
    else:
        measure = "share of all records"
    times = np.array([_time(stream, start) if stream["timed"] else start for start in starts.tolist()], np.int64)
    values, low, high = figures
    return History(measure, times, values, low, high, bool(is_share))


def _time(stream: Record, clock: float) -> int:
    """A double holds the clock to a microsecond or so."""
    return int(stream["direction"]) * round(float(clock) * 1000) * 10**6
