"""Compare files, and write what changed."""

import glob
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from oddflow.connectors.block import Block
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.outputs import choose_format, open_sink
from oddflow.connectors.sources.inputs import Inputs
from oddflow.connectors.storage.destination import check_writable, target_of, write_whole
from oddflow.connectors.storage.listing import files_of, size_of
from oddflow.connectors.storage.locations import Location, Remote, locate, open_file
from oddflow.connectors.storage.streams import STDIN
from oddflow.core.background import run_ahead
from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings
from oddflow.jobs.diff.comparison import Comparison, Run
from oddflow.jobs.diff.view import as_text
from oddflow.model.model import Model
from oddflow.results.report.page import check_target, named_inputs
from oddflow.run.inputs import open_inputs
from oddflow.run.loop import as_records
from oddflow.run.model_file import load_model
from oddflow.run.paths import check_paths

_SHOWN_ON_A_TERMINAL = 20


class Files:
    """The runs that paths name, read with one record of rejects. Enter `rejects` while they are read."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.rejects = Rejects.beside(settings.output, settings.rejects)
        self.files: list[Location] = []
        self.model: Model | None = None

    def olds(self, paths: Sequence[str]) -> list[Run]:
        """Each match of a glob is a run, and so is a whole folder."""
        runs = [run for path in paths for run in _matches(path)]
        if not any(len(files) == 1 and _is_model(files[0]) for files in runs):
            return [self._run(files) for files in runs]
        if len(runs) > 1:
            raise UsageError("a model is compared alone; leave out the other old runs")
        self.files += runs[0]
        self.model = load_model(str(runs[0][0]) if glob.has_magic(paths[0]) else paths[0], self._settings)
        if self.model.scorer is None:
            raise UsageError(f"{runs[0][0]} was saved before it had learned anything")
        return [Run(named_inputs(runs[0]), ())]

    def new(self, paths: Sequence[str]) -> Run:
        files = [file for path in paths for file in files_of(path)]
        if _is_model(files[0]):
            raise UsageError(f"{files[0]} is a model, which can only be the old side")
        return self._run(files)

    def check(self, settings: Settings) -> None:
        if self.files.count(STDIN) > 1:
            raise UsageError("only one side can come from stdin")
        check_paths(settings, self.files)
        if settings.report:
            check_target(settings.report)

    def _run(self, files: list[Location]) -> Run:
        self.files += files
        return Run(named_inputs(files), _blocks(open_inputs(files, self._settings, self.rejects)))


class DiffJob:
    def __init__(self, olds: Sequence[str], new: str, settings: Settings) -> None:
        self.settings, self.inputs, self.comparison = settings, Files(settings), Comparison(settings)
        self._olds, self._new = self.inputs.olds(olds), self.inputs.new([new])
        self.inputs.check(settings)
        self._format = choose_format(target_of(settings.output), settings.to)
        check_writable(settings.output or "-")

    def run(self) -> None:
        with self.inputs.rejects:
            self.comparison.run(self._olds, self._new, self.inputs.model)
        if self.settings.report:
            self.comparison.write_report(self.settings.report)

    def write(self) -> None:
        settings = self.settings
        if self._format != "text":
            with open_sink(settings.output, to=settings.to, inputs=self.inputs.files) as sink:
                sink.write(*as_records(self.comparison.table(), "changes")[:2])
            return
        is_terminal = target_of(settings.output) is None and sys.stdout.isatty()
        colour = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        most = _SHOWN_ON_A_TERMINAL if is_terminal and not settings.top else None
        text = as_text(self.comparison.selected(), settings.least_score, most, colour=colour)
        write_whole(settings.output or "-", text.encode(errors="replace"))


def _matches(path: str) -> list[list[Location]]:
    files, location = files_of(path), locate(path)
    if not glob.has_magic(path) or (isinstance(location, Path) and location.exists()):
        return [files]
    runs: dict[object, list[Location]] = {}
    for file in files:
        if isinstance(file, Path) and isinstance(location, Path) and "**" not in path:
            runs.setdefault(file.parts[: len(location.parts)], []).append(file)
        else:
            runs[file] = [file]
    return list(runs.values())


def _is_model(file: Location) -> bool:
    """A model is a zip of arrays, and a workbook a zip of other things. A pipe cannot be looked into."""
    if not size_of(file):
        return False
    with open_file(file) if isinstance(file, Remote) else file.open("rb") as content:
        head: bytes = content.read(64)
    return head.startswith(b"PK\x03\x04") and b".npy" in head


def _blocks(inputs: Inputs) -> Iterator[Block]:
    """A file of no bytes is a run without records, and that is a finding."""
    if inputs.total_bytes != 0:
        yield from run_ahead(inputs)
