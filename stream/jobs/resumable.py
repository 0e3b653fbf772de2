"""`score --state`: a job that was cut short goes on where it was, and a finished one hands its model to the next."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.outputs import Sink, open_sink
from oddflow.connectors.sources.inputs import Inputs
from oddflow.connectors.storage.locations import shown
from oddflow.connectors.storage.marks import Position
from oddflow.core.background import run_ahead
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.log import log
from oddflow.core.settings import Settings
from oddflow.jobs.watch.pace import Schedule
from oddflow.model.judge import apply_request
from oddflow.run.loop import STEPS_AHEAD, Loop, ScoredBlock
from oddflow.run.resume import describe_run, require_same, resume_model
from oddflow.state.archive import understood
from oddflow.state.requests import Request, waiting_requests
from oddflow.state.stateful import State
from oddflow.state.store import Store

_CHECKPOINT_SECONDS = 2
_OUTPUT_SETTINGS = ("format", "to", "only_anomalies", "incidents", "detector_scores", "sensitivity", "threshold")


class Checkpoints:
    """A job is `running`, then `written` but for the renaming of its output, then `done`."""

    def __init__(self, settings: Settings, loop: Loop, rejects: Rejects) -> None:
        for name in ("top", "report"):
            if getattr(settings, name):
                raise UsageError(f"--{name} cannot be combined with --state: a resumed run would miss earlier records")
        self._settings, self._loop, self._rejects = settings, loop, rejects
        self._store = Store(settings.state or "")
        self._run = describe_run("score", settings, _OUTPUT_SETTINGS)
        self._run["settings"] |= {"output": shown(settings.output or "-"), "model": self._run["model_file"]}
        self._input: Position | None = None
        self._output: Position | None = None
        self._written: State | None = None
        self._requests: dict[Path, Request] = {}
        self.is_done = False

    def __enter__(self) -> None:
        return

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._store:
            if self._written and failure is None:
                self._store.save(self._store.number + 1, self._written | {"phase": "done"}).result()
                for path in self._requests:
                    path.unlink(missing_ok=True)

    def resume(self, inputs: Inputs, reopen: Callable[[Position], Inputs]) -> Inputs:
        """Restore the model and the counts, and return the inputs that are left."""
        with contextlib.ExitStack() as unless_resumed, understood(self._store.folder):
            unless_resumed.push(self._store)
            if saved := self._store.load():
                inputs = self._resume(saved, inputs, reopen)
            unless_resumed.pop_all()
        return inputs

    def open_output(self, inputs: Inputs) -> Sink:
        settings, spool = self._settings, self._store.folder
        return open_sink(
            settings.output, to=settings.to, inputs=inputs.files, mode="resumable", resume=self._output, spool=spool
        )

    def scored(self, inputs: Inputs, sink: Sink) -> Iterator[ScoredBlock]:
        """The caller writes each block before it asks for the next."""
        self._requests = waiting_requests(self._store.folder)
        for request in self._requests.values():
            try:
                apply_request([self._loop.model.judge], request)
            except OddflowError as error:
                log.warning(str(error))
        for part, learned in run_ahead(self._with_states(inputs), STEPS_AHEAD):
            yield part
            self._input = part.block.position or self._input
            if learned:
                self._save("running", learned, sink, sink.checkpoint())

    def finish(self, inputs: Inputs, sink: Sink) -> None:
        self._run["identity"] = inputs.identity()
        self._written = self._save("written", self._learned(), sink, sink.checkpoint(final=True))
        self._store.wait()

    def _resume(self, saved: State, inputs: Inputs, reopen: Callable[[Position], Inputs]) -> Inputs:
        folder, is_running = self._store.folder, saved.get("phase") == "running"
        is_same_job = is_running or inputs.matches(saved.get("identity", saved.get("input")))
        if is_same_job or saved["command"] != "score" or saved["model"]["scorer"] is not None:
            resume_model(self._loop.model, saved, self._run, folder)
        if is_same_job:
            require_same(saved, self._run, (*_OUTPUT_SETTINGS, "output", "model"), folder)
            self._loop.tally.restore(saved["tally"])
            self._input, self._output = saved["input"], saved["output"]
        if is_running:
            log.info(f"resuming from {folder}, after {self._loop.tally.records:,} records")
            return reopen(saved["input"])
        if is_same_job:
            return self._conclude(saved, inputs)
        if saved["phase"] == "written":
            raise UsageError(f"the job in {folder} is not finished; run it again before you begin another")
        output = self._run["settings"]["output"]
        if output == saved["settings"]["output"] and ("://" in output or Path(output).expanduser().is_file()):
            raise UsageError(f"{output} holds the finished job of {folder}; name another output")
        log.info(f"going on with the model in {folder}")
        with contextlib.suppress(OddflowError):  # Unless the inputs begin with the earlier ones, all of them are new.
            inputs = reopen(saved["input"] | {"rejects": self._rejects.position()}) if saved["input"] else inputs
        return inputs

    def _conclude(self, saved: State, inputs: Inputs) -> Inputs:
        folder, output = self._store.folder, self._run["settings"]["output"]
        if saved["phase"] == "written":
            self._written = saved
            with self.open_output(inputs):
                pass
        elif output != "-" and "://" not in output and not Path(output).expanduser().exists():
            raise OddflowError(f"the job in {folder} is finished, but {output} is gone; remove the folder to redo it")
        log.warning(f"the job in {folder} is finished, so nothing is scored; remove the folder to redo it")
        self._rejects.resume(saved["rejects"])
        self.is_done = True
        return inputs

    def _with_states(self, inputs: Inputs) -> Iterator[tuple[ScoredBlock, State | None]]:
        given = self._settings.watch.checkpoint_seconds
        schedule, is_first = Schedule(given or _CHECKPOINT_SECONDS, is_fixed=bool(given)), True
        for part in self._loop.over(run_ahead(inputs)):
            if is_due := part.block.position and (is_first or schedule.is_due(self._store.saving_seconds)):
                schedule.restart()
                is_first = False
            yield part, self._learned() if is_due else None

    def _learned(self) -> State:
        return {"model": self._loop.model.state(), "tally": self._loop.tally.state()}

    def _save(self, phase: str, learned: State, sink: Sink, output: Position) -> State:
        state = self._run | learned | {"phase": phase, "input": self._input, "output": output}
        if phase != "running":
            state["rejects"] = self._rejects.position()
        self._store.wait()
        self._store.save(self._store.number + 1, state, before=lambda: [part.sync() for part in (sink, self._rejects)])
        return state
