"""What the model holds around its scorer."""

from oddflow.state.migrations.version_1.late_columns import upgrade_late_columns
from oddflow.state.migrations.version_1.logs import upgrade_log
from oddflow.state.migrations.version_1.origin import Origin
from oddflow.state.migrations.version_1.series import upgrade_series
from oddflow.state.migrations.version_1.tables import upgrade_table
from oddflow.state.stateful import State

_UPGRADES = {"table": upgrade_table, "series": upgrade_series, "log": upgrade_log}


def upgrade_model(old: State, settings: State) -> State:
    new = {name: value for name, value in old.items() if name != "is_table"}
    if old["scorer"] is not None:
        kind = "table" if old["is_table"] else "series" if old["roles"] else "log"
        origin = Origin(settings, dict(old["roles"] or ()), old["warm_up"], old["fitted_scores"] is not None)
        new |= {"kind": kind, "scorer": _UPGRADES[kind](old["scorer"], origin), "warm_up": None}
        new["late_columns"] = old["late_columns"] and upgrade_late_columns(old["late_columns"], origin)
    return new
