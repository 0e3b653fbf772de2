"""The report of `watch`: a page about the recent past of an endless stream, rewritten as it goes on."""

import copy
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import PurePath

from oddflow.connectors.storage.locations import shown
from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings
from oddflow.results.report.builder import Draft
from oddflow.results.report.page import check_target, named_inputs
from oddflow.run.loop import ScoredBlock

DAY_SECONDS = 24 * 3600


class LiveReport:
    """A digest cannot forget, so a new one begins each day, and the page is that of the older of the last two.

    `add` and `write` may be called from different threads.
    """

    def __init__(
        self,
        settings: Settings,
        sources: Sequence[str],
        records_before: int = 0,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if settings.report == "-":
            raise UsageError("watch rewrites its report, so that needs a file, such as --report live.html")
        check_target(settings.report)
        self._settings, self._clock = settings, clock
        self._title = named_inputs([PurePath(shown(source)) for source in sources])
        self._drafts, self._newest_began = [Draft(settings, records_before)], clock()
        self._is_stale = True
        self._adding, self._writing = threading.Lock(), threading.Lock()

    def add(self, part: ScoredBlock) -> None:
        if not len(part.block) and not part.events:
            return
        with self._adding:
            if self._clock() - self._newest_began >= DAY_SECONDS:
                newest = self._drafts[-1]
                self._drafts, self._newest_began = [newest, Draft(self._settings, newest.records)], self._clock()
            for draft in self._drafts:
                draft.add(part)
            self._is_stale = True

    def write(self) -> None:
        """Replace the page, unless it is up to date. Records wait only while the digest is copied."""
        with self._writing:
            with self._adding:
                if not self._is_stale:
                    return
                draft, self._is_stale = copy.deepcopy(self._drafts[0]), False
            now = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime())
            try:
                draft.write(self._title, f"oddflow watch wrote this page at {now} UTC. Reload it for later records.")
            except BaseException:
                self._is_stale = True
                raise
