"""What the model holds around its scorer."""

import numpy as np

from oddflow.state.migrations.version_1.late_columns import upgrade_late_columns
from oddflow.state.migrations.version_1.logs import upgrade_log
from oddflow.state.migrations.version_1.origin import Origin
from oddflow.state.migrations.version_1.series import upgrade_series
from oddflow.state.migrations.version_1.tables import upgrade_table
from oddflow.state.stateful import State

_LEDGER = np.dtype(
    [("clock", "i8"), ("step", "f8"), ("records", "f8"), ("allowed", "f8"), ("spent", "f8"), ("level", "i8")]
)
_LANE = np.dtype([("threshold", "f4"), ("flagged", "i4"), ("age", "i4"), ("peak", "i2"), ("next_peak", "i2")])
_UPGRADES = {"table": upgrade_table, "series": upgrade_series, "log": upgrade_log}


def upgrade_model(old: State, settings: State) -> State:
    new = {name: value for name, value in old.items() if name not in ("is_table", "incidents", "share", "budget")}
    thresholds = {"share": old["share"] or {}, "budget": _upgrade_budget(old["budget"]) if old["budget"] else {}}
    new["judge"] = {"incidents": _upgrade_incidents(old["incidents"]), "threshold": thresholds}
    if old["scorer"] is not None:
        kind = "table" if old["is_table"] else "series" if old["roles"] else "log"
        origin = Origin(settings, dict(old["roles"] or ()), old["warm_up"], old["fitted_scores"] is not None)
        new |= {"kind": kind, "scorer": _UPGRADES[kind](old["scorer"], origin), "warm_up": None}
        new["late_columns"] = old["late_columns"] and upgrade_late_columns(old["late_columns"], origin)
    return new


def _upgrade_incidents(old: State) -> State:
    still_open = {
        key: {"quiet_needed" if name == "patience" else name: value for name, value in incident.items()}
        for key, incident in old["open"].items()
    }
    return old | {"open": still_open, "lasting": {}, "recent": []}


def _upgrade_budget(old: State) -> State:
    def structs(stored: State, dtype: np.dtype[np.void]) -> np.ndarray:
        return stored["bytes"].ravel().view(dtype) if stored["bytes"].size else np.zeros(stored["size"] or 1, dtype)

    lanes = structs(old["lanes"], _LANE)
    fields = {name: lanes[name] for name in ("threshold", "peak", "next_peak")}
    fields |= {"open_until": lanes["flagged"], "peak_at": -lanes["age"]}
    keys = np.rec.fromarrays(list(fields.values()), names=list(fields)).view(np.ndarray)
    return {
        "ledger": structs(old["ledger"], _LEDGER),
        "keys": keys,
        "counts": old["counts"],
        "threshold": old["threshold"],
    }
