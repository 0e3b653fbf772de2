"""What a checkpoint of `watch` holds beside its models."""

from oddflow.state.stateful import State


def upgrade_watch(old: State) -> State:
    output = dict(old["output"])
    output |= {"for_the_outbox": output.pop("webhook"), "outbox": 0, "renumbering": {}}
    # Its journal does not say whether it left a backlog out.
    intake = old["intake"] | {"catching_up": {"is_pending": True, "booted": 0}}
    return old | {"intake": intake, "output": output, "judged_by": None}
