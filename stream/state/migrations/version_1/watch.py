"""What a checkpoint of `watch` holds beside its models."""

from oddflow.state.stateful import State


def upgrade_watch(old: State) -> State:
    output = dict(old["output"])
    output |= {"for_the_outbox": output.pop("webhook"), "outbox": 0, "renumbering": {}}
    return old | {"output": output, "judged_by": None}
