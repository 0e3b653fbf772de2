"""From format version 1 to 2."""

from oddflow.state.migrations.version_1.model import upgrade_model
from oddflow.state.migrations.version_1.watch import upgrade_watch
from oddflow.state.stateful import State


def upgrade(kind: str, old: State) -> State:
    """`kind` is `model` for a model file, and `state` for a checkpoint."""
    new = old | {"model": upgrade_model(old["model"], old["settings"])}
    if kind == "state" and old["command"] == "watch":
        new = upgrade_watch(new | {"second": [upgrade_model(model, old["settings"]) for model in old["second"]]})
    return new
