"""What a learning part remembers, as plain data: arrays and JSON values in nested dicts and lists."""

from typing import Any, ClassVar

import numpy as np

type State = dict[str, Any]


class Stateful:
    """A part whose constructor builds its structure, and whose `saved` attributes hold all that it has learned.

    A saved attribute is an array, a JSON value, another `Stateful`, or a list or dict of those.
    """

    saved: ClassVar[tuple[str, ...]] = ()

    def state(self) -> State:
        """Return a copy of what has been learned."""
        return {name: _export(getattr(self, name)) for name in self.saved}

    def restore(self, state: State) -> None:
        """Continue from the `state()` of a part that was built with the same arguments."""
        for name in self.saved:
            setattr(self, name, _merge(getattr(self, name, None), state[name]))


def _export(value: Any) -> Any:
    if isinstance(value, Stateful):
        return value.state()
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, dict):
        return {key: _export(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_export(item) for item in value]
    return value


def _merge(current: Any, stored: Any) -> Any:
    if isinstance(current, Stateful):
        current.restore(stored)
        return current
    if isinstance(current, dict) and any(isinstance(item, Stateful) for item in current.values()):
        return {key: _merge(item, stored[key]) for key, item in current.items()}
    if isinstance(current, list) and any(isinstance(item, Stateful) for item in current):
        return [_merge(item, part) for item, part in zip(current, stored, strict=True)]
    return _export(stored)
