"""Record the array operations of a computation once, and repeat them with none of the Python between them.

For one record at a time that Python costs ten times as much as the arithmetic. A computation can be taped if all
that depends on its input happens in `step`s that overwrite their outputs.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

_steps: ContextVar[list[Callable[[], object]] | None] = ContextVar("steps", default=None)


def step[**Arguments](
    function: Callable[Arguments, object], *arguments: Arguments.args, **named: Arguments.kwargs
) -> None:
    """Call a function, and put the call on the tape if one is being recorded."""
    steps = _steps.get()
    if steps is None:
        function(*arguments, **named)
    else:
        steps.append(partial(function, *arguments, **named))
        _with_steps(None, steps[-1])


class Tape[Result]:
    def __init__(self, computation: Callable[[], Result]) -> None:
        self._steps: list[Callable[[], object]] = []
        self._result: Result = _with_steps(self._steps, computation)

    def replay(self) -> Result:
        """Return the same arrays as before, now holding the result for what the input arrays hold."""
        for call in self._steps:
            call()
        return self._result


def _with_steps(steps: list[Callable[[], object]] | None, function: Callable[[], Any]) -> Any:
    token = _steps.set(steps)
    try:
        return function()
    finally:
        _steps.reset(token)
