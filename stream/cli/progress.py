"""One line on a terminal that shows how far a job is."""

import datetime
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Protocol, Self

from oddflow.cli.process import ERASE_LINE
from oddflow.connectors.sources.inputs import Inputs
from oddflow.core.settings import Settings

_REFRESH_SECONDS = 0.25


class _Line:
    """The last line of the terminal. Entering it erases it and keeps it so, while something else is written."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._shown = False

    def __enter__(self) -> None:
        self._lock.acquire()
        if self._shown:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)
            self._shown = False

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def show(self, text: str) -> None:
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        with self._lock:
            print(f"{ERASE_LINE}{text[: width - 1]}\r", end="", file=sys.stderr, flush=True)
            self._shown = True


class StatusLine:
    def __init__(self, settings: Settings, status: Callable[[], str]) -> None:
        self._status, self._line = status, _Line()
        self._is_visible = sys.stderr.isatty() and not settings.quiet and os.environ.get("TERM") != "dumb"
        self._done = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)
        shares_the_terminal = settings.output in (None, "-") and sys.stdout.isatty()
        self.out_of_the_way = self._line if shares_the_terminal else None

    def __enter__(self) -> Self:
        self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._painter.join()
        with self._line:
            pass

    def _paint(self) -> None:
        while self._is_visible and not self._done.wait(_REFRESH_SECONDS):
            if text := self._status():
                self._line.show(text)


class Job(Protocol):
    settings: Settings
    inputs: Inputs

    def progress(self) -> tuple[int, str]:
        """Return the records so far, and what else there is to say, such as `3 flagged`."""


class Progress(StatusLine):
    """For a job whose input ends."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.settings, self._describe)
        self._job, self._began = job, time.monotonic()
        self._records_before, self._bytes_before = job.progress()[0], job.inputs.bytes_done

    def closing_line(self) -> str:
        elapsed = time.monotonic() - self._began
        return f"time: {elapsed:.1f} s, {(self._job.progress()[0] - self._records_before) / elapsed:,.0f} records/s"

    def _describe(self) -> str:
        (records, remark), inputs, elapsed = self._job.progress(), self._job.inputs, time.monotonic() - self._began
        if records == self._records_before:
            self._bytes_before = inputs.bytes_done if records else 0  # A resumed job begins in the middle.
            return ""
        status = f"{records:,} records  {(records - self._records_before) / elapsed:,.0f}/s  {remark}"
        if inputs.total_bytes and (done := inputs.bytes_done - self._bytes_before) > 0:
            left = datetime.timedelta(seconds=round(max(0, inputs.total_bytes - inputs.bytes_done) * elapsed / done))
            return f"{min(1, inputs.bytes_done / inputs.total_bytes):4.0%}  {status}  {left} left"
        return status
