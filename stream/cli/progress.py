"""One line on a terminal that shows how far a job is."""

import datetime
import os
import sys
import threading
import time
from typing import Self

from oddflow.job import ScoreJob

_REFRESH_SECONDS = 0.25
_ERASE_LINE = "\r\x1b[K"


class _Line:
    """The last line of the terminal. Entering it erases it and keeps it so, while something else is written."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._shown = False

    def __enter__(self) -> None:
        self._lock.acquire()
        if self._shown:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
            self._shown = False

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def show(self, text: str) -> None:
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        with self._lock:
            print(f"{_ERASE_LINE}{text[: width - 1]}\r", end="", file=sys.stderr, flush=True)
            self._shown = True


class Progress:
    def __init__(self, job: ScoreJob) -> None:
        self._job, self._line = job, _Line()
        self._began = time.monotonic()
        self._done = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)
        shares_the_terminal = job.settings.output in (None, "-") and sys.stdout.isatty()
        self.out_of_the_way = self._line if shares_the_terminal else None

    def __enter__(self) -> Self:
        self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._painter.join()
        with self._line:
            pass

    def closing_line(self) -> str:
        elapsed = time.monotonic() - self._began
        return f"time: {elapsed:.1f} s, {self._job.tally.records / elapsed:,.0f} records/s"

    def _paint(self) -> None:
        visible = sys.stderr.isatty() and not self._job.settings.quiet and os.environ.get("TERM") != "dumb"
        while visible and not self._done.wait(_REFRESH_SECONDS):
            if self._job.tally.records:
                self._line.show(self._status())

    def _status(self) -> str:
        tally, inputs, elapsed = self._job.tally, self._job.inputs, time.monotonic() - self._began
        status = f"{tally.records:,} records  {tally.records / elapsed:,.0f}/s  {tally.flagged:,} flagged"
        if inputs.total_bytes and inputs.bytes_done:
            share = min(1, inputs.bytes_done / inputs.total_bytes)
            return f"{share:4.0%}  {status}  {datetime.timedelta(seconds=round(elapsed / share - elapsed))} left"
        return status
