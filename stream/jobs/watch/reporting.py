"""Keeps the page of `watch --report` up to date."""

import contextlib
import threading
from collections.abc import Iterator

from oddflow.core.errors import OddflowError
from oddflow.core.log import log
from oddflow.results.report.live import LiveReport

_FIRST_SECONDS, _REWRITE_SECONDS = 2, 30


@contextlib.contextmanager
def kept_current(report: LiveReport) -> Iterator[LiveReport]:
    """A page that cannot be written is no reason to stop watching."""
    done = threading.Event()

    def rewrite() -> None:
        seconds = _FIRST_SECONDS
        while not done.wait(seconds):
            seconds = min(2 * seconds, _REWRITE_SECONDS)
            try:
                report.write()
            except OddflowError as error:
                log.warning(str(error))

    writer = threading.Thread(target=rewrite, name="oddflow-report", daemon=True)
    writer.start()
    try:
        yield report
    finally:
        done.set()
        writer.join()
    report.write()
