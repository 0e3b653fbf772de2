"""Do work ahead of its consumer, on another thread."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator


class Prepared[Given, Result]:
    """A function without effects, whose result an earlier thread may work out before it is called."""

    def __init__(self, work: Callable[[Given], Result]) -> None:
        self._work, self._ready = work, deque[tuple[Given, Result]]()

    def prepare(self, given: Given) -> None:
        """The function must then be called with this very object, and in the same order."""
        self._ready.append((given, self._work(given)))

    def __call__(self, given: Given) -> Result:
        return self._ready.popleft()[1] if self._ready and self._ready[0][0] is given else self._work(given)


def run_ahead[Item](
    items: Iterable[Item], steps: int = 1, weight: Callable[[Item], int] = lambda _: 1
) -> Iterator[Item]:
    """Yield the items, or raise what their iterator raises. A slow consumer holds the producer up.

    An item that waits counts as `weight` steps.
    """
    ready: queue.SimpleQueue[tuple[Item, int] | BaseException | None] = queue.SimpleQueue()
    wanted: queue.SimpleQueue[int] = queue.SimpleQueue()

    def produce() -> None:
        try:
            room = steps
            for item in items:
                ready.put((item, taken := weight(item)))
                del item
                room -= taken
                while room <= 0 or not wanted.empty():
                    if not (freed := wanted.get()):
                        return
                    room += freed
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    # A daemon, since a producer that waits on a silent pipe cannot be interrupted.
    threading.Thread(target=produce, daemon=True).start()
    try:
        while (message := ready.get()) is not None:
            if isinstance(message, BaseException):
                raise message
            wanted.put(message[1])
            yield message[0]
    finally:
        wanted.put(0)
