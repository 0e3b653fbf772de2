"""Follow sources until stopped. Reading, scoring and writing each have a thread, and a slow one holds up the others."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from oddflow.connectors.endpoints import open_sources
from oddflow.core.background import run_ahead
from oddflow.core.errors import UsageError
from oddflow.core.log import log
from oddflow.core.settings import Settings
from oddflow.jobs.watch.intake import Batch, Intake
from oddflow.jobs.watch.models import Models
from oddflow.jobs.watch.outlet import Outlet
from oddflow.jobs.watch.pace import Pacer, Schedule
from oddflow.jobs.watch.shaping import Shaper
from oddflow.jobs.watch.status import Status
from oddflow.run.loop import ScoredBlock, only_events
from oddflow.run.paths import check_paths
from oddflow.run.resume import describe_run, resume_model
from oddflow.state.archive import understood
from oddflow.state.stateful import State
from oddflow.state.store import Store

_SCORE_ONLY = ("top", "two_pass", "report", "workers", "scheduler")
_CHECKPOINT_SECONDS, _PART_SECONDS = 5, 15


class _Scored(NamedTuple):
    batch: Batch
    parts: list[ScoredBlock]
    learned: State


class WatchJob:
    def __init__(self, names: Sequence[str], settings: Settings, pacer: Pacer) -> None:
        for name in _SCORE_ONLY:
            if getattr(settings, name):
                raise UsageError(f"the setting {name} is for `oddflow score`: it needs an input that ends")
        self.settings, self._pacer = settings, pacer
        self._models = Models(settings)
        self.tally = self._models.tally
        self.flagged_before = 0
        """By earlier runs on the same state."""
        self._outlet = outlet = Outlet(names, settings, pacer.stopping)
        sources = open_sources(
            names,
            settings.watch,
            format=settings.format,
            from_end=settings.watch.from_end,
            wants_topic="topic" in settings.key,
            is_ours=outlet.is_ours,
        )
        self._shaper = Shaper(settings, sources, is_for_people=outlet.format == "text")
        check_paths(settings if outlet.is_file else replace(settings, output=os.devnull), self._shaper.named_inputs)
        self._store = Store(settings.state) if settings.state else None
        self._intake = Intake(sources, settings, outlet.rejects, self._store, pacer)
        self._run = describe_run("watch", settings)
        self.status = Status(self._models, outlet.rejects, self._intake, pacer, self._store, outlet.webhook)

    def run(self, writing: contextlib.AbstractContextManager[object] | None = None) -> None:
        """`writing` is entered around each write, so that a status line can get out of the way."""
        watch, outlet = self.settings.watch, self._outlet
        seconds = watch.checkpoint_seconds or (_PART_SECONDS if outlet.is_in_parts else _CHECKPOINT_SECONDS)
        schedule = Schedule(seconds, is_fixed=bool(watch.checkpoint_seconds))
        with self._store or contextlib.nullcontext():
            saved = self._resume(self._store) if self._store else None
            self.flagged_before = self.tally.flagged
            if watch.metrics_port is not None:
                from oddflow.jobs.watch.metrics import MetricsServer

                MetricsServer(watch.metrics_host, watch.metrics_port, self.status)
            with outlet.opened(saved and saved["output"], self._shaper.only_input):
                if self._store and (not saved or saved["output"]["is_closed"]):
                    self._save(max(self._store.number, 0), self._intake.state(), self._learned(), is_last=False)
                    self._store.wait()
                for batch, parts, learned in run_ahead(self._scored(run_ahead(self._intake.batches(schedule)))):
                    for part in parts:
                        with writing or contextlib.nullcontext():
                            outlet.write(part)
                    if mark := batch.mark:
                        self._save(mark.number, mark.state, learned, is_last=mark.is_last)
                    self._intake.handled(batch, is_written=bool(mark) or not outlet.is_in_parts)
                if self._store:
                    self._store.wait()
            self._intake.close()

    def _resume(self, store: Store) -> State | None:
        if saved := store.load():
            with understood(store.folder):
                resume_model(self._models.all[0], saved, self._run, store.folder)
                self._models.restore_rest(saved)
                self._intake.restore(store.number, saved["intake"])
            log.info(f"resuming from {store.folder}")
        return saved

    def _scored(self, batches: Iterable[Batch]) -> Iterator[_Scored]:
        for batch in batches:
            parts = [
                self._shaper.named(part)
                for block in self._shaper.joined(batch.blocks)
                for part in self._models.score(block)
            ]
            self.status.tell_news()
            if batch.silences:
                parts.append(only_events(batch.silences))
            if batch.mark and batch.mark.is_last and not self._store and not self._pacer.stopping.is_set():
                parts += (loop.close_incidents() for loop in self._models.loops)
            yield _Scored(batch, parts, self._learned() if batch.mark else {})

    def _learned(self) -> State:
        return self._models.state() if self._store else {}

    def _save(self, number: int, intake: State, learned: State, *, is_last: bool) -> None:
        output = self._outlet.checkpoint(is_last=is_last)
        if self._store:
            state = self._run | learned | {"intake": intake, "output": output}
            saving = self._store.save(number, state, before=self._outlet.sync)
            saving.add_done_callback(lambda done: self._pacer.stop() if done.exception() else None)
