"""The state of the series scorer."""

from oddflow.state.migrations.version_1.origin import Origin
from oddflow.state.migrations.version_1.tables import upgrade_table
from oddflow.state.stateful import State


def upgrade_series(old: State, origin: Origin) -> State:
    table = old["table"] and upgrade_table(old["table"], origin)
    return old | {"table": table, "warm_up": origin.warm_up, "frozen": origin.is_frozen}
