"""The columns that began after the warm-up."""

import numpy as np
import pyarrow as pa

from oddflow.state.migrations.version_1.origin import Origin
from oddflow.state.migrations.version_1.tables import upgrade_table
from oddflow.state.stateful import State


def upgrade_late_columns(old: State, origin: Origin) -> State:
    groups = [
        {
            "kind": "COLUMN",
            "is_table": True,
            "roles": roles,
            "scorer": upgrade_table(group["scorer"], origin._replace(roles=dict(roles), warm_up=warm_up)),
        }
        for group, (warm_up, roles) in zip(old["groups"], old["origins"], strict=True)
    ]
    empty = {"records": np.frombuffer(pa.schema([]).serialize(), np.uint8), "rows": 0}
    waiting = {"COLUMN": old["waiting"]} | dict.fromkeys(("WORDS", "NUMBERS", "COUNTER"), empty)
    return {"waiting": waiting, "groups": groups, "learning": not origin.is_frozen}
