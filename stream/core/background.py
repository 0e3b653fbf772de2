"""Run an iterator ahead of its consumer, on another thread."""

import queue
import threading
from collections.abc import Iterable, Iterator


def run_ahead[Item](items: Iterable[Item], steps: int = 1) -> Iterator[Item]:
    """Yield the items, or raise what their iterator raises. A slow consumer holds the producer up."""
    ready: queue.SimpleQueue[tuple[Item] | BaseException | None] = queue.SimpleQueue()
    wanted: queue.SimpleQueue[bool] = queue.SimpleQueue()
    for _ in range(steps - 1):
        wanted.put(True)

    def produce() -> None:
        try:
            for item in items:
                ready.put((item,))
                del item
                if not wanted.get():
                    return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    # A daemon, since a producer that waits on a silent pipe cannot be interrupted.
    threading.Thread(target=produce, daemon=True).start()
    try:
        while (message := ready.get()) is not None:
            if isinstance(message, BaseException):
                raise message
            wanted.put(True)
            yield message[0]
    finally:
        wanted.put(False)
