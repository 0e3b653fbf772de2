"""Fit a model to inputs and save it."""

from collections.abc import Sequence

from msgspec.structs import replace

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.storage.destination import check_writable
from oddflow.connectors.storage.locations import shown
from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings
from oddflow.model.model import Model
from oddflow.run.fitting import fit_model
from oddflow.run.inputs import open_inputs
from oddflow.run.model_file import save_model
from oddflow.run.paths import check_paths


class FitJob:
    def __init__(self, paths: Sequence[str], settings: Settings) -> None:
        if not settings.output or settings.output == "-":
            raise UsageError("name a file for the model with -o")
        self.settings, self._output = settings, settings.output
        self.rejects = Rejects.beside(settings.output, settings.rejects)
        self.inputs = open_inputs(paths, settings, self.rejects)
        check_paths(replace(settings, model=None, report=None, state=None), self.inputs.files)
        check_writable(self._output)

    def run(self) -> None:
        with self.rejects:
            on_cluster = self.settings.workers or self.settings.scheduler
            self.model = self._on_cluster() if on_cluster else fit_model(self.inputs, self.settings, self.inputs.files)
            save_model(self.model, self._output)

    def _on_cluster(self) -> Model:
        from oddflow.jobs.dask.cluster import connected
        from oddflow.jobs.dask.plan import Plan, require_files

        require_files(self.inputs)
        with connected(self.settings) as client:
            model: Model = Plan(client, self.inputs, self.settings).fit(self.rejects).result().unpack()
        return model

    def describe(self) -> list[str]:
        assert self.model.fitted_scores is not None
        return [
            *(f"input: {line}" for line in self.inputs.describe()),
            *self.model.describe(),
            *self.rejects.describe(),
            f"model: {shown(self._output)}, learned from {self.model.fitted_scores.sum():,} records",
        ]
