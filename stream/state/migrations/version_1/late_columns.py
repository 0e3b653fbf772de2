"""The columns that began after the warm-up."""

from oddflow.state.migrations.version_1.origin import Origin
from oddflow.state.migrations.version_1.tables import upgrade_table
from oddflow.state.stateful import State


def upgrade_late_columns(old: State, origin: Origin) -> State:
    groups = [
        {"roles": roles, "scorer": upgrade_table(group["scorer"], origin._replace(roles=dict(roles), warm_up=warm_up))}
        for group, (warm_up, roles) in zip(old["groups"], old["origins"], strict=True)
    ]
    return {"waiting": old["waiting"], "groups": groups, "learning": not origin.is_frozen}
