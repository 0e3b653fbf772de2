"""Follow sources until stopped. Reading, scoring and writing each have a thread, and a slow one holds up the others."""

import contextlib
import importlib.metadata
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from oddflow.connectors.endpoints import open_sources
from oddflow.core.background import run_ahead
from oddflow.core.errors import UsageError
from oddflow.core.log import log
from oddflow.core.settings import Settings
from oddflow.jobs.watch.intake import Batch, Intake, Mark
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

if TYPE_CHECKING:
    from oddflow.results.report.live import LiveReport

_SCORE_ONLY = ("top", "two_pass", "workers", "scheduler")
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
        self.settings, self._names, self._pacer = settings, names, pacer
        self._models = Models(settings)
        self._flagged_before = 0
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
        if self._store:
            # A replay gives the same verdicts as before unless one of these has changed.
            version = importlib.metadata.version("oddflow")
            self._run["judged_by"] = [version, settings.least_score, self._run["model_file"]]
        self.status = Status(self._models, outlet.rejects, self._intake, pacer, self._store)

    @property
    def has_flagged(self) -> bool:
        return self._models.tally.flagged > self._flagged_before

    @property
    def has_dropped_alerts(self) -> bool:
        return bool(self._outlet.webhook and self._outlet.webhook.dropped)

    def run(self, writing: contextlib.AbstractContextManager[object] | None = None) -> None:
        """`writing` is entered around each write, so that a status line can get out of the way."""
        watch, outlet = self.settings.watch, self._outlet
        with self._store or contextlib.nullcontext():
            saved = self._resume(self._store) if self._store else None
            self._flagged_before = self._models.tally.flagged
            if watch.metrics_port is not None:
                from oddflow.jobs.watch.metrics import MetricsServer

                MetricsServer(watch.metrics_host, watch.metrics_port, self.status)
            with outlet.opened(saved and saved["output"], self._shaper.only_input), self._report() as report:
                self.status.webhook = outlet.webhook
                if saved and saved["judged_by"] != self._run["judged_by"]:
                    self._models.all[0].incidents.opened = max(self._models.incidents, outlet.expect_other_verdicts())
                if self._store and (not saved or saved["output"]["is_closed"]):
                    self._save(Mark(max(self._store.number, 0), self._intake.state(), False, ()), self._learned())
                    self._store.wait()
                self._follow(writing or contextlib.nullcontext(), report)
                if self._store:
                    self._store.wait()
                self._intake.close()
                outlet.drain()

    def _follow(self, writing: contextlib.AbstractContextManager[object], report: LiveReport | None) -> None:
        outlet, given = self._outlet, self.settings.watch.checkpoint_seconds
        schedule = Schedule(
            given or (_PART_SECONDS if outlet.is_in_parts else _CHECKPOINT_SECONDS), is_fixed=bool(given)
        )
        for batch, parts, learned in run_ahead(self._scored(run_ahead(self._intake.batches(schedule)))):
            for part in parts:
                with writing:
                    outlet.write(self._shaper.named(part))
                if report:
                    report.add(part)
            if batch.has_caught_up:
                with writing:
                    outlet.catch_up()
            if batch.mark:
                self._save(batch.mark, learned)
            self._intake.handled(batch, is_written=bool(batch.mark) or not outlet.is_in_parts)

    def _report(self) -> contextlib.AbstractContextManager[LiveReport | None]:
        if not self.settings.report:
            return contextlib.nullcontext()
        from oddflow.jobs.watch.reporting import kept_current
        from oddflow.results.report.live import LiveReport

        return kept_current(LiveReport(self.settings, self._names, self._models.tally.records))

    def _resume(self, store: Store) -> State | None:
        if saved := store.load():
            with understood(store.folder):
                resume_model(self._models.all[0], saved, self._run, store.folder)
                self._models.restore_rest(saved)
                self._intake.restore(store.number, saved["intake"])
                self._models.follow(self._intake.controls.in_force)
            log.info(f"resuming from {store.folder}")
        return saved

    def _scored(self, batches: Iterable[Batch]) -> Iterator[_Scored]:
        for batch in batches:
            if batch.rules:
                self._models.follow(batch.rules)
            for request in batch.requests:
                self._models.apply(request)
            for model in self._models.all if batch.is_other_share else ():
                model.forget_pace()
            parts = [part for block in self._shaper.joined(batch.blocks) for part in self._models.score(block)]
            for part in parts:
                if part.observation and part.observation.times is not None:
                    self._intake.note_times(part.block, part.observation.times)
            self.status.tell_news()
            if batch.silences:
                parts.append(only_events(batch.silences))
            if batch.mark and batch.mark.is_last and not self._store and not self._pacer.stopping.is_set():
                parts += (loop.close_incidents() for loop in self._models.loops)
            yield _Scored(batch, parts, self._learned() if batch.mark else {})

    def _learned(self) -> State:
        return self._models.state() if self._store else {}

    def _save(self, mark: Mark, learned: State) -> None:
        output = self._outlet.checkpoint(is_last=mark.is_last)
        if self._store:
            state = self._run | learned | {"intake": mark.state, "output": output}
            saving = self._store.save(mark.number, state, before=self._outlet.sync)
            saving.add_done_callback(lambda done: self._after_saving(done, mark.request_files))

    def _after_saving(self, saving: Future[None], request_files: Sequence[Path]) -> None:
        if saving.exception():
            self._pacer.stop()
            return
        for path in request_files:
            path.unlink(missing_ok=True)
