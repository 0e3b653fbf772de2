"""The state of the series scorer. What was learned carries over, and limits follow from the old tails."""

from typing import Any

import numpy as np

from oddflow.state.migrations.version_1.cycles import cycles_of
from oddflow.state.migrations.version_1.feed import feed_of
from oddflow.state.migrations.version_1.origin import Origin
from oddflow.state.migrations.version_1.tables import upgrade_table
from oddflow.state.records import Records, layout
from oddflow.state.stateful import State

_READINGS = layout(
    origin="f8", last="f8", run="i4", count="f4", rises="f4", falls="f4", opening=("f4", 5),
    resolution="f4", longest_run="f4", repeats="f4", is_total="?",
)  # fmt: skip
_FORECAST = layout(
    last="f4", short_mean="f4", long_mean="f4", slope="f4", former="f4", landing="f4", landings="i2", since_jump="i4",
    trend_error="f4", short_error="f4", long_error="f4", count="i2", context="i1", doubted="?",
)  # fmt: skip
_CALENDAR = layout(
    hour="i4", count="i4", disturbed="i4", mean="f4", square="f4", before="f4", now="f4", after="f4", other="f4",
    width="f4", phase="f4", level="f4", typical_spread="f4", curve_mean="f4", curve_variance="f4",
    day_miss="f4", week_miss="f4", hours="i2", weekly_hours="i2",
)  # fmt: skip
_SHIFT = layout(
    recent="f4", level="f4", next_reference="f4", reference="f4", variance="f4", next_variance="f4",
    reference_variance="f4", home="f4", scatter="f4", noise="f4", last="f4", alarm="f4", lean="f4", peak="f4",
    episodes="f4", held_mean="f4", held="i4", count="i2", streak="i2",
)  # fmt: skip
_TAIL = layout(
    means=("f4", 3), ordinary="f4", precedent="f4", next_precedent="f4",
    counts=("i2", 3), shoulder="i2", far="i2", since="u2",
)  # fmt: skip
_TAILS = layout(centre="f4", deviation="f4", count="i2", swings="i2", side="i2", high=_TAIL, low=_TAIL)
_SERIES = layout(
    readings=_READINGS, forecast=_FORECAST, calendar=_CALENDAR, level=_SHIFT, movement=_SHIFT, values=_TAILS,
    steps=_TAILS, tally=("f4", 2), day_level=_SHIFT, hours=_TAILS, swell="f4", swells=_TAILS, relation_level=_SHIFT,
    misses=_TAILS,
)  # fmt: skip
_SHAPES = layout(count="i8", distance="f8", tails=_TAILS, history=("f4", 656), distances=("f4", 320))
_DAY = layout(mean="f4", spread="u2", visits="u2")
_HABIT = layout(
    start="i4", length="i4", usual_length="f4", high="f4", low="f4", usual_high="f4", usual_low="f4", rarity="f4",
    period="i2", returns="i1", off_curve="u1",
)  # fmt: skip
_KEY = layout(
    hash="u8", records="i8", record="i8", time="i8", clock="f8", deadline="f8",
    step="f4", wait="f4", wait_spread="f4", longest_wait="f4", count="i4", late="i2", frozen="?",
)  # fmt: skip
_FEED = layout(records="i8", clock="f8", cursor="i8", slots="i8")
_RELATION = layout(
    mean="f4", weights=("f4", 3), intercept="f4", error="f4", trial_error="f4", trial_step="f4", miss="f4",
    partners=("u1", 3), holds="?",
)  # fmt: skip
_PROGRESS = layout(count="i4", since_fit="i4", doubt="i4", broken="i4")
_GROUP = 32
_KINDS = 7  # Of misses: value, step, hour, shift, variance, shift of a relation, and relation.


def upgrade_series(old: State, origin: Origin) -> State:
    kept, feed = old["monitor"]["memories"], feed_of(origin)
    numbers = [name for name, role in origin.roles.items() if role == "number"]
    keys = _planes(old["keys"]["states"], _KEY)[0]
    series = _planes(kept["series"], _SERIES)[0]
    days, weeks = _planes(kept["days"], _DAY, 24), _planes(kept["weeks"], np.dtype("u2"), 168)
    habits = _planes(kept["habits"], _HABIT, 8)
    start = np.where(series["readings"]["is_total"], 0, series["readings"]["origin"])
    related, residual, scatter = _relations(kept, start, max(len(numbers), 1))
    memories = related | {
        "readings": _readings(series, start), "series": _series(series, start, residual, scatter),
        "misses": _misses(series, scatter).ravel(),
        "days": _structs(mean=days["mean"], spread=_packed(0.8 * _unpacked(days["spread"])), visits=days["visits"]),
        "weeks": _structs(mean=weeks),
        "habits": _habits(habits, np.resize(start + series["level"]["reference"], habits.shape[1])),
    }  # fmt: skip
    memories["cycles"] = _follow_cycles(_planes(kept["shapes"], _SHAPES)[0], start, memories)
    blank = {"peers": "count", "joint": "recent"}
    memories |= {name: np.zeros(0, [(field, "i4")]) for name, field in blank.items()}
    key_fields = {name: keys[name] for name in _KEY.names or () if name != "records"}
    is_mixed = feed["may_be_table"] or origin.settings["detector"]
    tabled = {
        name: role
        for name, role in origin.roles.items()
        if role in ("category", "boolean")
        or (role == "number" and is_mixed and name not in origin.settings["series"]["columns"])
    }
    return {name: old[name] for name in ("bad_cells", "bad_times", "late", "since_change")} | {
        "feed": feed,
        "numbers": numbers,
        "words": [],
        "table": old["table"] and upgrade_table(old["table"], origin._replace(roles=tabled)),
        "progress": old["progress"].view(_FEED),
        "keys": old["keys"] | {"states": _stored(_structs(**key_fields))},
        "baselines": {"memories": {name: _stored(records) for name, records in memories.items()}},
    }


def _relations(kept: State, start: Records, width: int) -> tuple[dict[str, Records], Records, Records]:
    """Return the memories of the regressions, and each series' usual residual and mean miss (0 without a relation)."""
    old, most = _planes(kept["relations"], _RELATION)[0], min(width, _GROUP)
    progress = _planes(kept["progress"], _PROGRESS)[0]
    covariances = _planes(kept["covariances"], np.dtype("f4")).reshape(-1, width * most)
    series = np.arange(len(old))
    first = series % width // _GROUP * _GROUP
    size, place = np.minimum(width - first, _GROUP), series % width - first
    base, partners = series - place, old["partners"].astype(int)

    matrices = np.zeros((len(covariances), 2 * width * most), "f4")
    for column in range(0, width, _GROUP):
        length = min(width - column, _GROUP) ** 2
        matrices[:, 2 * column * most :][:, :length] = covariances[:, column * most :][:, :length]
    flat, weights = matrices.ravel(), (2 * base + size) * most + place
    np.add.at(flat, weights[:, None] + partners * size[:, None], -old["weights"])
    flat[weights + place * size] = 1
    implied = old["intercept"] + (old["weights"] * old["mean"][base[:, None] + partners]).sum(axis=1)
    memories = {
        "matrices": flat,
        "progress": _structs(
            count=np.minimum(progress["count"], 1024),
            is_fitted=progress["count"] > 32,
            any_holds=np.bincount(np.cumsum(place == 0) - 1, old["holds"], len(progress)) > 0,
        ),
        "relations": _structs(
            mean=start + old["mean"],
            fitted_mean=start + old["mean"],
            partner=first + partners[:, 0],
            **{name: old[name] for name in ("error", "holds")},
        ),
    }
    return memories, implied - old["mean"], 0.8 * np.sqrt(old["error"]) * old["holds"]


def _follow_cycles(shapes: Records, start: Records, memories: dict[str, Records]) -> Records:
    """Return the searches for cycles, and put the cycle (forecast 6) in charge wherever it is clearly the best."""
    shapes = shapes[: len(start)]
    found, start, series = cycles_of(shapes), start[: len(shapes)], memories["series"][: len(shapes)]
    steps = memories["misses"].reshape(-1, _KINDS)[: len(shapes), 1]
    is_best = (found.errors < 0.5 * series["error"]) & ~series["slow"].astype(bool)  # Else the daily curve has it.
    error = np.maximum(found.errors, series["floor"])[is_best]
    series["offsets"][:, 6], series["errors"][is_best, 6], series["best"][is_best] = start, error, 6
    for name, factor in {"error": 1, "noise": 1, "above": 4, "below": 4}.items():
        series[name][is_best] = factor * error
    series["movement"][is_best], steps["mean"][is_best] = 0.9 * np.sqrt(error), error
    steps["record"][is_best] = steps["usual"][is_best] = 4 * error[:, None]
    steps["peaks"][is_best], steps["inverse"][is_best] = _packed(4 * error)[:, None, None], 1 / (12 * error[:, None])
    return _structs(
        origin=start,
        count=np.maximum(shapes["count"], 1),
        lag=found.periods - 1,
        stale=np.where(shapes["count"], 0, found.periods),
        history=np.tile(found.history, 2),
        distances=found.distances,
    )


def _best_forecast(old: Records) -> tuple[Records, Records]:
    """Return the nearest of today's forecasts (2 is quick, 4 instant) and its mean miss."""
    forecast = old["forecast"]
    best = np.where(forecast["long_error"] < forecast["short_error"], 2, 4)
    error = np.minimum(forecast["short_error"], forecast["long_error"])
    return best, np.maximum(error, 0.3 * np.maximum(old["readings"]["resolution"], 1e-17))


def _series(old: Records, start: Records, residual: Records, scatter: Records) -> Records:
    calendar, level, readings, forecast = old["calendar"], old["level"], old["readings"], old["forecast"]
    floor = 0.3 * np.maximum(readings["resolution"], 1e-17)
    best, error = _best_forecast(old)
    is_seasonal = (calendar["hours"] >= 24) & (calendar["curve_variance"] > calendar["typical_spread"] ** 2)
    offsets, errors = np.zeros((len(old), 8)), np.repeat(2 * error[:, None], 7, axis=1)
    offsets[:, 0], offsets[:, 2], offsets[:, 4] = (
        start + each for each in (level["reference"], *[forecast["last"]] * 2)
    )
    errors[:, 0], errors[np.arange(len(old)), best] = np.maximum(old["values"]["deviation"], error), error
    errors[:, 1] = np.where(is_seasonal, 0.8 * calendar["typical_spread"], errors[:, 0])
    # A machine that has lately jumped may go back, so both of its levels are known.
    has_two = (forecast["since_jump"] > 0) & (forecast["since_jump"] <= 500) & ~is_seasonal
    has_two &= np.abs(forecast["last"] - forecast["former"]) > 20 * error
    levels, dwells = np.zeros((2, len(old), 6))
    levels[:, 0], levels[:, 1] = start + forecast["last"], start + forecast["former"]
    dwells[has_two, :2], offsets[has_two, 0], errors[has_two, 0] = 8, levels[has_two, 0], error[has_two]
    times = _structs(
        base=start + calendar["level"],
        typical_width=0.8 * calendar["typical_spread"],
        day_error=calendar["day_miss"],
        week_error=calendar["week_miss"],
        is_weekly=calendar["week_miss"] < 0.8 * calendar["day_miss"],
        **{name: calendar[name] for name in ("phase", "hours", "weekly_hours")},
    )
    count = np.where(old["values"]["count"] >= 16, np.minimum(old["values"]["count"], 512), 0)
    alarm = np.where(level["alarm"] > 0, level["alarm"], np.inf)
    widening = np.maximum(np.sqrt(20 * level["reference_variance"] / np.maximum(level["noise"], floor**2)), 1) ** 0.7
    return _structs(
        offsets=offsets,
        errors=errors,
        levels=levels,
        dwells=dwells,
        count=count,
        centre=start + old["values"]["centre"],
        last=np.full(len(old), np.nan),
        error=error,
        noise=error,
        floor=floor,
        above=4 * error,
        below=4 * error,
        movement=0.9 * np.sqrt(error),
        best=best,
        slow=is_seasonal,
        calendar=times,
        is_fresh=count > 0,
        shift=_structs(most=np.maximum(2 * alarm, 3 * error), noise=errors[:, 0], widening=widening),
        variance=_structs(most=np.full(len(old), np.inf)),
        relation=_structs(most=np.where(scatter > 0, 6 * scatter, np.inf), noise=scatter),
        residual=residual,
        **{name: readings[name] for name in ("resolution", "repeats", "longest_run")},
    )


def _readings(old: Records, start: Records) -> Records:
    readings, values = old["readings"], old["values"]
    lowest, highest = start - values["low"]["next_precedent"], start + values["high"]["next_precedent"]
    return _structs(
        lowest=np.where(readings["is_total"], 0, lowest),
        highest=np.where(readings["is_total"], np.inf, highest),
        last=np.nan_to_num(readings["last"]),
        dropped_out=np.isnan(readings["last"]),
        step=old["forecast"]["short_error"],
        count=np.minimum(readings["count"], 256),
        **{name: readings[name] for name in ("rises", "falls", "is_total")},
    )


def _misses(old: Records, scatter: Records) -> Records:
    """Return (series, kinds) misses. The kinds that are left blank set their limits after a few dozen records."""
    mean, count = np.zeros((len(old), _KINDS)), np.zeros((len(old), _KINDS), int)
    record, usual, limit = np.zeros((3, len(old), _KINDS, 2))
    is_flat, floor = old["readings"]["repeats"][:, None] > 0.7, 0.3 * old["readings"]["resolution"]
    for kind, (name, unit) in enumerate({"values": 1, "steps": 1, "hours": 1.25}.items()):
        tails = old[name]
        sides = ((tails["high"], tails["centre"]), (tails["low"], -tails["centre"]))
        mean[:, kind], count[:, kind] = np.maximum(unit * tails["deviation"], floor * (name != "hours")), tails["count"]
        if name == "steps":  # The old forecast could follow a trend, and so miss by less.
            mean[:, kind] = np.maximum(mean[:, kind], _best_forecast(old)[1])
        record[:, kind] = unit * np.transpose([tail["next_precedent"] - centre for tail, centre in sides])
        usual[:, kind] = np.minimum(
            record[:, kind], 2 * unit * np.transpose([tail["means"][:, 2] - centre for tail, centre in sides])
        )
        new, large = (
            np.maximum(9 * mean[:, kind, None], 1.2 * record[:, kind]),
            np.maximum(14 * mean[:, kind, None], 3 * usual[:, kind]),
        )
        limit[:, kind] = np.where(is_flat, new, np.minimum(new, large)) * (1 + 30 / np.maximum(count[:, kind, None], 1))
    level = old["level"]
    mean[:, 3], count[:, 3] = 0.8 * np.sqrt(level["reference_variance"]), np.minimum(level["count"], 4096)
    limit[:, 3] = level["alarm"][:, None]
    record[:, 3] = usual[:, 3] = limit[:, 3] / 2
    count[:, 5:] = 256 * (scatter[:, None] > 0)
    mean[:, 5:], limit[:, 5:] = scatter[:, None] * [0.3, 1], scatter[:, None, None] * [[4], [18]]
    inverse = np.divide(1, limit, np.zeros_like(limit), where=(limit > 1e-30) & (count[..., None] >= 16))
    peaks = np.repeat(_packed(usual)[..., None], 8, axis=-1)
    return _structs(mean=mean, count=count, inverse=inverse, record=record, usual=usual, peaks=peaks)


def _habits(old: Records, level: Records) -> Records:
    """Keep the six that have come back most often."""
    old = np.take_along_axis(old, np.argsort(-old["returns"], axis=0, kind="stable")[:6], axis=0)
    high, low = np.maximum(old["high"], old["usual_high"]), np.minimum(old["low"], old["usual_low"])
    height = np.where(high > -low, high, low)
    is_kept = (old["returns"] > 0) & (height != 0)
    return _structs(
        days=is_kept,
        start=old["start"],
        base=np.broadcast_to(level, old.shape),
        usual_height=height,
        usual_length=np.minimum(np.maximum(old["usual_length"], old["length"]), 720),
        returns=(old["returns"] + 1) * is_kept,
        weekdays=np.where(old["period"] > 1440, 1 << old["start"] // 1440 % 7, 0x7F) * is_kept,
    )


def _planes(stored: State, dtype: np.dtype[Any], count: int = 1) -> Records:
    planes = np.zeros((count, stored["size"]), dtype)
    planes.view(np.uint8)[stored["planes"]] = stored["bytes"]
    return planes


def _structs(**fields: Records) -> Records:
    """The first field that has the fewest axes gives the shape; further axes of the others lie within a struct."""
    shape = min((values.shape for values in fields.values()), key=len)
    structs = np.zeros(shape, [(name, values.dtype, values.shape[len(shape) :]) for name, values in fields.items()])
    for name, values in fields.items():
        structs[name] = values
    return structs


def _stored(records: Records) -> State:
    planes = np.atleast_2d(records)
    return {"planes": np.arange(len(planes)), "records": planes}


def _unpacked(halves: Records) -> Records:
    return (halves.astype(np.uint32) << 16).view(np.float32)


def _packed(values: Records) -> Records:
    return np.asarray(np.maximum(values.astype(np.float32).view(np.uint32) >> 16, 1), np.uint16)
