"""The reading thread of `watch`: sources to journal to blocks, with a mark wherever a checkpoint is to be taken."""

import collections
import dataclasses
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.brokers.address import parse_address
from oddflow.connectors.limits import BLOCK_BYTES
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.feeds import Feeds
from oddflow.connectors.sources.files import FileSource
from oddflow.connectors.sources.source import Chunk, Positions, Receipt, Run, Source
from oddflow.core.arrays import Ints
from oddflow.core.events import Event
from oddflow.core.evidence import ARRIVAL_TIME
from oddflow.core.settings import Settings
from oddflow.jobs.watch.catching_up import CatchingUp
from oddflow.jobs.watch.controls import Controls, RuleSet
from oddflow.jobs.watch.pace import Pacer, Schedule
from oddflow.jobs.watch.silence import Silence
from oddflow.state.journal import Journal
from oddflow.state.requests import Request
from oddflow.state.stateful import State
from oddflow.state.store import Store

_MOST_JOURNAL_BYTES = 64 << 20
# A backlog of this size is not copied to the journal: its unread part depends on the files staying, anyway.
_BACKLOG_BYTES = 4 * BLOCK_BYTES
_SETTLING_SECONDS = 10.0


class _Entry(msgspec.Struct):
    chunks: dict[str, list[Chunk]]
    """By source."""
    silences: list[Event]
    arrivals: dict[str, int] = {}
    """When each broker's messages were taken, in nanoseconds since the epoch."""
    rules: RuleSet | None = None
    requests: list[Request] = []


class Mark(NamedTuple):
    number: int
    state: State
    is_last: bool
    request_files: Sequence[Path]
    """These have had their effect once the checkpoint is saved."""


class Batch(NamedTuple):
    number: int
    blocks: Sequence[Block] = ()
    silences: Sequence[Event] = ()
    rules: RuleSet | None = None
    requests: Sequence[Request] = ()
    """Like the rules, these apply before the blocks."""
    is_other_share: bool = False
    """A source now gives another part of its stream."""
    mark: Mark | None = None
    has_caught_up: bool = False
    """All that an earlier run can have read has now been read again."""


class Intake:
    def __init__(
        self, sources: Sequence[Source], settings: Settings, rejects: Rejects, store: Store | None, pacer: Pacer
    ) -> None:
        self.sources, self._rejects, self._store, self._pacer = sources, rejects, store, pacer
        self.silences = {source.key: Silence(source, settings.watch.silence_seconds) for source in sources}
        self._brokers = {source.key for source in sources if parse_address(source.key)}
        self.controls = Controls(settings, store.folder if store else None)
        self._request_files: list[Path] = []
        self._catching_up = CatchingUp(sources)
        rejects.resume(None)
        self._feeds = Feeds(settings.format, rejects, settings.encoding)
        self._can_reread = all(source.can_reread for source in sources)
        self._journal = Journal(store, is_only_copy=not self._can_reread) if store else None
        self._identity = secrets.token_hex(6)
        self._positions: dict[str, Positions] = {}
        self._batches = self._marks = self._marked_batch = 0
        self._receipts: collections.deque[tuple[int, Receipt]] = collections.deque()
        self._progress = threading.Condition()
        self._handled = self._written = 0

    def state(self) -> State:
        return {
            "identity": self._identity,
            "positions": {key: dict(positions) for key, positions in self._positions.items()},
            "feeds": self._feeds.state(),
            "silences": {key: silence.state() for key, silence in self.silences.items()},
            "rejects": self._rejects.position(),
            "catching_up": self._catching_up.state(),
            "rules": msgspec.to_builtins(self.controls.in_force),
        }

    def restore(self, number: int, state: State) -> None:
        self._marks, self._identity, self._positions = number, state["identity"], state["positions"]
        self._feeds.restore(state["feeds"])
        self._rejects.resume(state["rejects"])
        self._catching_up.restore(state["catching_up"])
        if "rules" in state:  # The journal is replayed under the rules of its time.
            self.controls.in_force = msgspec.convert(state["rules"], RuleSet)
        for key in self.silences.keys() & state["silences"].keys():
            self.silences[key].restore(state["silences"][key])

    def batches(self, schedule: Schedule) -> Iterator[Batch]:
        for kept in self._journal.replay(self._marks) if self._journal else ():
            yield self._decoded(msgspec.msgpack.decode(kept, type=_Entry)) if kept else self._mark(replayed=True)
        if self._journal and self._catching_up.ends_with_journal(is_whole=self._journal.was_whole):
            yield self._batch(has_caught_up=True)
        yield self._mark()
        run = Run(self._identity if self._store else None, self._settle)
        for source in self.sources:
            source.open(self._positions.get(source.key, {}), run)
        while not self._pacer.stopping.is_set() and not all(source.ended for source in self.sources):
            entry = self._read()
            if entry.chunks or entry.silences or entry.rules or entry.requests:
                self._write_down(entry)
                receipts = (source.receipt() for source in self.sources if source.key in entry.chunks)
                self._receipts += ((self._batches + 1, receipt) for receipt in receipts if receipt)
                self._send_receipts()
                yield self._decoded(entry)
            self._send_receipts()
            if self._catching_up.ends_now():
                yield self._batch(has_caught_up=True)
            # A change of the rules or dismissals is saved at once, where `dismiss` and `inspect` can see it.
            if entry.rules or entry.requests or (self._batches > self._marked_batch and self._is_mark_due(schedule)):
                yield self._mark()
                schedule.restart()
            self._pacer.wait(self.sources, was_active=bool(entry.chunks) or self._owes_receipts_soon())
        if not self._store:
            yield self._batch(blocks=list(self._feeds.release()))
        yield self._mark(is_last=True)

    def handled(self, batch: Batch, *, is_written: bool) -> None:
        """Called by the writer. A batch that went into an unfinished part is not yet written."""
        with self._progress:
            self._handled, self._written = batch.number, batch.number if is_written else self._written
            self._progress.notify()

    def note_times(self, block: Block, times: Ints) -> None:
        """Called by the scorer, which knows the records' own times."""
        if len(self.sources) == 1:
            self.silences[self.sources[0].key].note_times(times)
            return
        owners = np.where(np.isin(block.sources, list(self.silences)), block.sources, FileSource.key)
        for key, silence in self.silences.items():
            silence.note_times(times[owners == key])

    def close(self) -> None:
        """After the last batch was written."""
        self._send_receipts()
        for source in self.sources:
            source.close()
        if self._journal:
            self._journal.close()

    def _read(self) -> _Entry:
        if self._pacer.is_reload_due:
            self._pacer.is_reload_due = False
            self.controls.reload()
        requests = self.controls.new_requests()
        self._request_files += requests
        entry = _Entry({}, [], rules=self.controls.new_rules(), requests=list(requests.values()))
        for source in self.sources:
            if chunks := source.read():
                entry.chunks[source.key] = chunks
                if source.key in self._brokers:
                    entry.arrivals[source.key] = time.time_ns()
            if not source.ended:
                heard = any(chunk.data or chunk.rejected for chunk in chunks)
                entry.silences += self.silences[source.key].observe(heard=heard, is_muted=self.controls.mutes_silence)
        return entry

    def _has_backlog(self, least: int) -> bool:
        return self._can_reread and any(source.is_behind and source.lag_bytes >= least for source in self.sources)

    def _write_down(self, entry: _Entry) -> None:
        if self._journal and self._has_backlog(_BACKLOG_BYTES):
            self._journal.suspend()
        if self._journal and not self._journal.is_suspended:
            self._journal.append(msgspec.msgpack.encode(entry))

    def _decoded(self, entry: _Entry) -> Batch:
        blocks: list[Block] = []
        for key, chunks in entry.chunks.items():
            positions = self._positions.setdefault(key, {})
            for chunk in chunks:
                decoded = self._feeds.decode(f"{key} {chunk.feed}", chunk)
                blocks += (_with_arrival(block, entry.arrivals.get(key)) for block in decoded)
                if chunk.then == "gone":
                    positions.pop(chunk.feed, None)
                elif chunk.position is not None:
                    positions[chunk.feed] = chunk.position
        for event in entry.silences:
            if silence := self.silences.get(event.key or ""):
                silence.follow(event)
        self.controls.in_force = entry.rules or self.controls.in_force
        batch = self._batch(blocks=blocks, silences=entry.silences, rules=entry.rules, requests=entry.requests)
        return batch._replace(is_other_share=any(c.is_other_share for chunks in entry.chunks.values() for c in chunks))

    def _batch(self, **content: Any) -> Batch:
        self._batches += 1
        return Batch(self._batches, **content)

    def _is_mark_due(self, schedule: Schedule) -> bool:
        journal = self._journal
        if journal and (journal.size >= _MOST_JOURNAL_BYTES or (journal.is_suspended and not self._has_backlog(0))):
            return True
        return schedule.is_due(self._store.saving_seconds if self._store else 0)

    def _mark(self, *, replayed: bool = False, is_last: bool = False) -> Batch:
        self._marks, self._marked_batch = self._marks + 1, self._batches + 1
        if self._journal and not replayed:
            self._journal.begin(self._marks)
        files, self._request_files = self._request_files, []
        return self._batch(mark=Mark(self._marks, self.state() if self._store else {}, is_last, files))

    def _owes_receipts_soon(self) -> bool:
        return bool(self._receipts) and self._handled < self._batches

    def _send_receipts(self) -> None:
        if self._receipts and self._journal:
            self._journal.sync()
        while self._receipts and (self._journal or self._receipts[0][0] <= self._written):
            self._receipts.popleft()[1]()

    def _settle(self) -> None:
        with self._progress:
            self._progress.wait_for(lambda: self._journal or self._handled == self._batches, _SETTLING_SECONDS)
        self._send_receipts()


def _with_arrival(block: Block, moment: int | None) -> Block:
    """Only the model sees it."""
    if moment is None or ARRIVAL_TIME in block.fields.column_names:
        return block
    times = pa.repeat(pa.scalar(moment, pa.timestamp("ns", "UTC")), len(block))
    return dataclasses.replace(block, fields=block.fields.append_column(ARRIVAL_TIME, times))
