"""What a checkpoint of `watch` holds beside its models."""

from oddflow.state.stateful import State


def upgrade_watch(old: State) -> State:
    return old
