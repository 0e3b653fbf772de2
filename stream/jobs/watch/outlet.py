"""Where the results of `watch` go: the sink, the webhook and the file of rejected records."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from oddflow.connectors.brokers.address import parse_address
from oddflow.connectors.endpoints import open_topic
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.outputs import Sink, choose_format, open_sink
from oddflow.connectors.sinks.webhook import Webhook
from oddflow.connectors.sources.rotation import original_of
from oddflow.core.errors import UsageError
from oddflow.core.log import log
from oddflow.core.settings import Settings
from oddflow.run.loop import ScoredBlock
from oddflow.run.selection import selected
from oddflow.state.stateful import State

_DRAIN_SECONDS = 8


class Outlet:
    _sink: Sink

    def __init__(self, sources: Sequence[str], settings: Settings, stopping: threading.Event) -> None:
        self._sources, self._settings, self._stopping = sources, settings, stopping
        self._topic = parse_address(settings.output)
        if self._topic and settings.to not in (None, "jsonl"):
            raise UsageError("records go to a topic as JSON; leave out --to")
        file = None if self._topic or settings.output in (None, "-") else Path(settings.output or "").expanduser()
        self.format = "jsonl" if self._topic else choose_format(file, settings.to)
        self.is_file = not self._topic
        self.is_in_parts = self.format in ("parquet", "arrow")
        if "://" in (settings.rejects or ""):
            raise UsageError("watch keeps rejected records in a local file")
        self.rejects = Rejects.beside(settings.output if file else None, settings.rejects)
        state = Path(settings.state).expanduser() if settings.state else None
        if state and not self.rejects.target:
            self.rejects = Rejects(state / "records.rejected.jsonl")
        watch = settings.watch
        self.webhook = None
        if watch.webhook:
            self.webhook = Webhook(watch.webhook, watch.webhook_format, watch.webhook_timeout_seconds)
        self._file = file
        # The second of these stays the same when the output and the state move together.
        self._file_names = [str(file.resolve()), os.path.relpath(file, state)] if file and state else []
        self._own = [path.resolve() for path in (file, self.rejects.path, state) if isinstance(path, Path)]

    def is_ours(self, path: Path) -> bool:
        """Whether we write this file, or wrote it before it was rotated. To read it would never end."""
        real = Path(os.path.realpath(path))
        if any(real.is_relative_to(own) or original_of(real) == own for own in self._own):
            return True
        with contextlib.suppress(OSError):
            return any(os.path.samestat(real.stat(), os.fstat(each.fileno())) for each in (sys.stdout, sys.stderr))
        return False

    @contextlib.contextmanager
    def opened(self, saved: State | None, inputs: Sequence[Path]) -> Iterator[None]:
        settings = self._settings
        same_file = saved and set(saved["file"]) & set(self._file_names)
        if saved and same_file and self._file and self._file.exists() and saved["format"] != self.format:
            raise UsageError(f"{settings.output} holds {saved['format']}; name another output for {self.format}")
        if self._topic:
            self._sink = open_topic(self._topic, settings.watch, self._sources, self._stopping)
        else:
            # After a clean stop, whatever follows our last record is someone else's.
            resume = saved["sink"] if saved and same_file and not saved["is_closed"] else None
            self._sink = open_sink(settings.output, to=settings.to, inputs=inputs, mode="live", resume=resume or None)
        if self.webhook and saved:
            self.webhook.send(saved["webhook"])
        with self.rejects, self._sink:
            yield

    def write(self, part: ScoredBlock) -> None:
        if self.webhook and part.events:
            self.webhook.send([event.as_dict() for event in part.events])
        if part.events or not self._settings.incidents:
            for block, verdicts, *_ in selected([part], self._settings):
                if len(block):
                    self._sink.write(block, verdicts)

    def checkpoint(self, *, is_last: bool) -> State:
        position = self._sink.checkpoint()
        if self.webhook and is_last:
            self.webhook.drain(_DRAIN_SECONDS)
        waiting = self.webhook.waiting() if self.webhook else []
        if self.webhook and waiting and is_last:
            fate = "are kept for the next run" if self._settings.state else "are given up"
            log.warning(f"the webhook at {self.webhook.name} has not taken {len(waiting):,} events, which {fate}")
        output = {"file": self._file_names, "format": self.format, "sink": position, "is_closed": is_last}
        return output | {"webhook": waiting}

    def sync(self) -> None:
        self._sink.sync()
        self.rejects.sync()
