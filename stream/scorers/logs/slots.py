"""The base of the parts that keep one row of a flat table for each template."""

import numpy as np

from oddflow.state.stateful import State, Stateful


class SlotTables(Stateful):
    """Saves its structured arrays as plain bytes, without the unused rows at their ends."""

    tables: tuple[str, ...] = ()

    def state(self) -> State:
        state = super().state()
        for name in self.tables:
            raw = getattr(self, name).view(np.uint8).ravel()
            state[name] = raw[: len(raw) - int((raw[::-1] != 0).argmax())].copy()
        return state

    def restore(self, state: State) -> None:
        super().restore({name: value for name, value in state.items() if name not in self.tables})
        for name in self.tables:
            raw = getattr(self, name).view(np.uint8).ravel()
            raw[:] = 0
            raw[: len(state[name])] = state[name]
