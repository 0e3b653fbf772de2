"""Version 1 stored the warm-up records in place of the decisions that were made from them."""

from typing import NamedTuple

import pyarrow as pa

from oddflow.state.stateful import State


class Origin(NamedTuple):
    """What a scorer was built from."""

    settings: State
    roles: dict[str, str]
    warm_up: State
    is_frozen: bool

    def records(self) -> pa.Table:
        return pa.ipc.open_stream(self.warm_up["records"].tobytes()).read_all()
