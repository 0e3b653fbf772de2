"""The state of the table scorer. Version 1 made its decisions anew at each start; here they are made for good."""

import functools
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.secrets import masked_cell
from oddflow.state.migrations.version_1.origin import Origin
from oddflow.state.stateful import State

_DEFAULT_MEMBERS: tuple[tuple[str, float, State], ...] = (
    *(("iqr", 0.3, {}), ("regression", 0.5, {}), ("mcd", 3, {}), ("gmm", 2, {}), ("pca", 2, {})),
    *(("minibatch-kmeans", 1, {}), ("birch", 1, {})),
    ("isolation-forest", 0.3, {"trees": 8, "depth": 6, "rows_per_tree": 64}),
    ("half-space-trees", 0.2, {"trees": 6, "depth": 6}),
    ("online-isolation-forest", 0.1, {"trees": 6}),
)
_MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "-", "?")
_FOLDED_COLUMNS = 128


def upgrade_table(old: State, origin: Origin) -> State:
    records, categories, room = origin.records(), {}, 24
    for name, counts in old["counts"].items():
        categories[name] = {"counts": counts} | _category(name, records[name], room)
        room -= len(categories[name]["indicators"])
    # Within a feed, the table had no numbers, or those without a rule of their own.
    count = len(old["ensemble"]["levels"]["levels"]) - (24 - room) if old["ensemble"] else 0
    numbers = [name for name, role in origin.roles.items() if role == "number" and count]
    if len(numbers) > count:
        numbers = [name for name in numbers if name not in origin.settings.get("series", {}).get("columns", {})]
    return {
        "numbers": numbers,
        "categories": categories,
        "sorted_columns": [],
        "ensemble": old["ensemble"] and _running_ensemble(old["ensemble"], origin),
        "learning": not origin.is_frozen,
        "bad_cells": old["bad_cells"],
    }


def _category(name: str, cells: pa.ChunkedArray, room: int) -> State:
    texts = pc.utf8_trim_whitespace(cells.cast(pa.string())).drop_null()
    labels = pc.utf8_lower(texts).to_pylist()
    counts = Counter(label for label in labels if label not in _MISSING_WORDS)
    common = np.array([_hash(label) for label, count in counts.items() if count >= 0.08 * len(cells)], np.uint64)
    return {
        "common": common,
        "indicators": common[int(len(common) <= 2) :][:room],
        "labels": {
            str(_hash(label)): masked_cell(name, texts[labels.index(label)].as_py())[:60]
            for label, _ in counts.most_common(8)
        },
    }


def _hash(label: str) -> int:
    return functools.reduce(
        lambda value, byte: (value ^ byte) * 0x100000001B3 % 2**64, label.encode(), 0xCBF29CE484222325
    )


def _running_ensemble(old: State, origin: Origin) -> State:
    new = {name: value for name, value in old.items() if name not in ("committee", "pressure")}
    ensemble, (level, _, unit) = _ensemble(old["committee"], origin.settings), old["levels"]["levels"].T[:, :, None]
    # The extremes were not kept. The usual range is known to lie within them.
    shown = level + (ensemble["scaler"]["centres"] + ensemble["usual"] * ensemble["scaler"]["spreads"]) * unit
    return new | {"current": ensemble, "shown": shown, "frozen": origin.is_frozen, "drift_evidence": old["pressure"]}


def _ensemble(old: State, settings: State) -> State:
    known = {name: (weight, tuning) for name, weight, tuning in _DEFAULT_MEMBERS}
    if chosen := settings.get("detector"):  # Where `iqr` was not among them, it could join without a vote.
        known = {name: (int(name in chosen), {}) for name in old["norms"]}
    members = [
        {"name": name, "weight": weight, "tuning": tuning | settings.get("tuning", {}).get(name, {})}
        for name, (weight, tuning) in known.items()
    ]
    new = {name: value for name, value in old.items() if name not in ("landmarks", "norms")}
    norms = np.array([old["norms"][name] for name in known], np.float32)
    new |= {"members": members, "vote": {"calibration": old["vote"], "norms": norms}}
    if (columns := len(old["usual"])) > _FOLDED_COLUMNS:
        random = np.random.default_rng(settings.get("seed", 0))
        signs = random.choice([-1, 1], columns)
        new["folding"] = np.column_stack([random.permutation(columns) % _FOLDED_COLUMNS, signs])
    return new | {"extremes": old["usual"], "examples": old["landmarks"]}
