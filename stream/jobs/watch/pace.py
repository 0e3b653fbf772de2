"""When to look at the sources again, and when to save."""

import contextlib
import os
import select
import threading
import time
from collections.abc import Sequence

from oddflow.connectors.sources.source import Source

# Records gather for a moment, since a block costs as much as hundreds of records.
_GATHER_SECONDS = 0.01
_LONGEST_POLL_SECONDS = 0.2
_LONGEST_WAIT_SECONDS = 2.0
_IDLE_CPU_SHARE = 0.0012
_SAVING_SHARE = 0.03


class Pacer:
    """A source that cannot wake us is polled the less often, the longer it has been quiet."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.is_reload_due = False
        self._alarm, self._bell = os.pipe()
        os.set_blocking(self._bell, False)
        self.looked_at = self._active_at = time.monotonic()
        self._cpu_seconds = self._idle_cost = 0.0

    def stop(self) -> None:
        """Safe in a signal handler."""
        self.stopping.set()
        with contextlib.suppress(BlockingIOError):
            os.write(self._bell, b".")

    def wait(self, sources: Sequence[Source], *, was_active: bool) -> None:
        now = time.monotonic()
        self._active_at = now if was_active else self._active_at
        if not any(source.is_behind for source in sources):
            quiet = now - self._active_at
            cost, self._cpu_seconds = time.thread_time() - self._cpu_seconds, time.thread_time()
            self._idle_cost = self._idle_cost if was_active else min(cost, 2 * self._idle_cost + 1e-4)
            longest = min(max(_LONGEST_POLL_SECONDS, self._idle_cost / _IDLE_CPU_SHARE), _LONGEST_WAIT_SECONDS)
            descriptors = [descriptor for source in sources if (descriptor := source.descriptor()) is not None]
            if was_active:
                self._sleep([], self.looked_at + _GATHER_SECONDS - now)
            else:
                self._sleep(descriptors, min(max(_GATHER_SECONDS / 2, quiet / 20), longest))
        self.looked_at = time.monotonic()

    def _sleep(self, descriptors: list[int], seconds: float) -> None:
        poll = select.poll()
        for descriptor in (self._alarm, *descriptors):
            poll.register(descriptor, select.POLLIN)
        poll.poll(max(0, seconds * 1000))


class Schedule:
    """Checkpoints come every so many seconds, or more rarely if a large model makes them costly."""

    def __init__(self, seconds: float, *, is_fixed: bool) -> None:
        self._seconds, self._is_fixed = seconds, is_fixed
        self._last = time.monotonic()

    def is_due(self, saving_seconds: float) -> bool:
        interval = self._seconds if self._is_fixed else max(self._seconds, saving_seconds / _SAVING_SHARE)
        return time.monotonic() - self._last >= interval

    def restart(self) -> None:
        self._last = time.monotonic()
