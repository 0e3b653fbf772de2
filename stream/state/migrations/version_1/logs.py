"""The state of the log scorer. Version 1 stored its tables as bytes, without the zeros at their ends."""

from typing import Any

import numpy as np

from oddflow.state.migrations.version_1.origin import Origin
from oddflow.state.stateful import State

_FAMILY = np.dtype([("position", "i4"), ("size", "i4"), ("count", "i8"), ("commonest", "i8"), ("usual_count", "i8")])
_TEMPLATE = np.dtype(
    [
        *((name, "i8") for name in ("id", "count", "last_seen", "wild", "opaque")),
        *(("wording", "i4"), ("length", "i4"), ("family", _FAMILY), ("hashes", "i4", 63), ("kinds", "u1", 63)),
    ],
    align=True,
)
_MINER = np.dtype([(name, "i8") for name in ("used", "lines", "next_eviction", "evicted", "wordings")])
_WORDS = np.dtype(
    [("position", "i4"), ("words", "i4"), ("last_new", "i8"), ("hashes", "i4", 7), ("counts", "f4", 7)], align=True
)
_RANGE = ("count", "floor", "mean", "variance", "low", "high", "least", "most")
_NUMBERS = np.dtype([("place", "i4"), *((name, "f4") for name in _RANGE)])
_HISTORY = np.dtype([("count", "i8"), ("by_severity", "f4", 6), ("open", "i8")], align=True)
_ARRIVALS = np.dtype([("lines", "f8"), ("novelties", "f8", 6), ("alerts", "f8", (2, 6)), ("last_alert", "f8", (2, 6))])
_METER_FIGURES = """count first_line line seconds weight lines_spanned seconds_spanned longest_lines longest_seconds
    level peak habit drain run run_line run_seconds"""
_METER = np.dtype([*((name, "f8") for name in _METER_FIGURES.split()), ("wording", "i4"), ("missed", "?")], align=True)
_SHARED_METERS, _MOST_PACES, _REGULAR_AFTER = 2, 200, 30
_HINTS, _WORD_SLOTS, _NUMBER_SLOTS, _TOO_MANY_WORDS = 1 << 15, 6, 10, 8
_PLACE_BITS = 22
_DAY = 86_400 * 10**9


def upgrade_log(old: State, origin: Origin) -> State:
    """The rates of steady lines carry over. What version 1 did not watch is learned from here on."""
    stored = old["templates"]
    miner = _read(stored["miner"], _MINER, 1)
    used = int(miner["used"][0])
    table = _read(stored["table"], _TEMPLATE, used)
    latest = int(_read(old["clock"], np.dtype("i8"), 1)[0])
    return {
        "learning": not origin.is_frozen,
        "layout": old["layout"],
        "templates": stored
        | {
            "miner": miner,
            "table": _structs(serial=np.arange(used), **{name: table[name] for name in _TEMPLATE.names or ()}),
            "signatures": _read(stored["signatures"], np.dtype("i8"), used),
            "hints": _read(stored["hints"], np.dtype("i4"), _HINTS),
            "fine": False,
        },
        "novelty": _upgrade_novelty(old, table["id"]),
        "sessions": {"ids": {"searching": not origin.is_frozen}},
        "rates": {
            "clock": "date" if latest > 2 * _DAY else "time of day" if latest else "number",
            "inherited": _steady_paces(old, table["id"]),
        },
    }


def _steady_paces(old: State, ids: Any) -> list[list[Any]]:
    """Return the id, count, usual gap and regularity of the commonest lines that came without long pauses."""
    meters, paces = _read(old["meters"], _METER, _SHARED_METERS + len(ids))[_SHARED_METERS:], []
    for slot in np.argsort(-meters["count"], stable=True)[:_MOST_PACES].tolist():
        count, weight, seconds, longest, missed = meters[slot][
            ["count", "weight", "seconds_spanned", "longest_seconds", "missed"]
        ].item()
        gap = seconds / max(weight, 1)
        if count >= _REGULAR_AFTER and gap and longest <= 12 * gap + 1 and not missed:
            paces.append([int(ids[slot]), int(count), gap, longest < 2 * gap])
    return paces


def _upgrade_novelty(old: State, ids: Any) -> State:
    """What was kept for each slot is now kept by a key: the template's id, or its slot and a place in its line."""
    histories = _read(old["histories"], _HISTORY, len(ids))
    events, event_of_slot = np.unique(ids[1:], return_inverse=True)
    by_severity = np.zeros((len(events), 6), np.float32)
    np.add.at(by_severity, event_of_slot, histories["by_severity"][1:])

    numbers = _read(old["numbers"], _NUMBERS, len(ids) * _NUMBER_SLOTS)
    number_keys = np.arange(len(numbers)) // _NUMBER_SLOTS << _PLACE_BITS | numbers["place"]

    slots, positions = np.nonzero(histories["open"][:, None] >> np.arange(63) & 1)
    opened = np.zeros(len(slots), _WORDS)
    opened["position"], opened["words"] = positions, _TOO_MANY_WORDS
    words = np.concatenate([_read(old["words"], _WORDS, len(ids) * _WORD_SLOTS), opened])
    slots = np.concatenate([np.arange(len(ids)).repeat(_WORD_SLOTS), slots])
    word_keys = slots << _PLACE_BITS | words["position"] * 64 + 1

    entries = {
        "seen": _structs(key=events, by_severity=by_severity),
        "numbers": _structs(key=number_keys, **{name: numbers[name] for name in _RANGE})[numbers["place"] != 0],
        "words": _structs(key=word_keys, **{name: words[name] for name in ("words", "last_new", "hashes", "counts")})[
            words["position"] != 0
        ],
    }
    keyed = {name: {"places": None, "entries": found} for name, found in entries.items()}
    return keyed | {"arrivals": _read(old["arrivals"], _ARRIVALS, 1)}


def _read(raw: Any, dtype: np.dtype[Any], count: int) -> Any:
    return np.frombuffer(raw.tobytes().ljust(count * dtype.itemsize, b"\0"), dtype, count).copy()


def _structs(**fields: Any) -> Any:
    dtype = [(name, values.dtype, values.shape[1:]) for name, values in fields.items()]
    structs = np.zeros(len(next(iter(fields.values()))), dtype)
    for name, values in fields.items():
        structs[name] = values
    return structs
