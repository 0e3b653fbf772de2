"""The state of the table scorer."""

from oddflow.state.migrations.version_1.origin import Origin
from oddflow.state.stateful import State


def upgrade_table(old: State, origin: Origin) -> State:
    return old | {"warm_up": origin.warm_up, "frozen": origin.is_frozen}
