"""What a learning part remembers, as plain data: arrays and JSON values in nested dicts and lists."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from oddflow.core.errors import OddflowError

type State = dict[str, Any]


class UnknownFieldError(OddflowError):
    def __init__(self, names: Iterable[str]) -> None:
        super().__init__(f"it has fields that this oddflow does not know ({', '.join(sorted(names))})")


class Stateful:
    """A part whose constructor builds its structure, and whose `saved` attributes hold all that it has learned.

    A saved attribute is an array, a JSON value, another `Stateful`, or a list or dict of those. One that a stored
    state lacks keeps the value that the constructor gave it.
    """

    saved: ClassVar[tuple[str, ...]] = ()
    extras: ClassVar[tuple[str, ...]] = ()
    """The entries that a subclass adds in its own `state` and reads in its own `restore`."""

    def state(self) -> State:
        """Return a copy of what has been learned."""
        return {name: _export(getattr(self, name)) for name in self.saved}

    def restore(self, state: State) -> None:
        """Continue from the `state()` of a part that was built with the same arguments."""
        if unknown := state.keys() - {*self.saved, *self.extras}:
            raise UnknownFieldError(unknown)
        for name in self.saved:
            if name in state:
                setattr(self, name, _merge(getattr(self, name, None), state[name]))


def by_name(stored: NDArray[np.void], dtype: np.dtype[np.void]) -> NDArray[np.void]:
    """Return stored structs in today's layout. A field that they lack is zero."""
    names, stored_names = dtype.names or (), stored.dtype.names or ()
    if unknown := set(stored_names) - set(names):
        raise UnknownFieldError(unknown)
    structs = np.zeros(stored.shape, dtype)
    for name in stored_names:
        inner = dtype[name].base
        structs[name] = by_name(stored[name], inner) if inner.names else stored[name]
    return structs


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
    if isinstance(current, np.ndarray) and current.dtype.names:
        return by_name(stored, current.dtype)
    return _export(stored)
