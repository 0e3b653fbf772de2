"""The first steps on a cluster: partition the input, and fit one model to all of it."""

import operator
from pathlib import Path
from typing import Any

from oddflow.connectors.rejects import HeldRejects, Rejects
from oddflow.connectors.sources.inputs import Inputs
from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings
from oddflow.jobs.dask import tasks
from oddflow.jobs.dask.partitions import Partition, aimed_size, in_sequence, outline

_MERGED_AT_ONCE = 8


class Plan:
    def __init__(self, client: Any, inputs: Inputs, settings: Settings) -> None:
        self._client, self._settings = client, settings
        self._files = [file.absolute() if isinstance(file, Path) else file for file in inputs.files]
        self._aim = aimed_size(inputs.total_bytes or 0)
        outlines = client.gather(
            [self.submit(outline, file, number, inputs.options, self._aim) for number, file in enumerate(self._files)]
        )
        inputs.kinds.update(parts[0].kind for parts in outlines)
        self.partitions = [partition for partition in in_sequence(outlines) if partition.kind != "empty"]
        if not self.partitions:
            raise inputs.emptiness()

    def submit(self, task: Any, *arguments: object, priority: int = 0, near: Any = None) -> Any:
        """The task runs where the result of the future `near` lies, unless that worker is gone."""
        place = {"workers": holders, "allow_other_workers": True} if (holders := near and self._holders(near)) else {}
        return self._client.submit(task, *arguments, pure=False, priority=priority, **place)

    def _holders(self, future: Any) -> list[str]:
        return list(self._client.who_has([future]).get(future.key, ()))

    def fit(self, rejects: Rejects | None = None) -> Any:
        """Return the future of the model. On the way long text is cut, and rejected records kept if that is wanted."""
        head = self.submit(tasks.Head(self._files, self._settings))
        blank, held = self.submit(tasks.empty_sampler, head), rejects and HeldRejects()
        level = [self.submit(tasks.scan, partition, blank, self._aim, held) for partition in self.partitions]
        findings = [self.submit(operator.itemgetter(1, 2), scan, priority=1) for scan in level]
        while True:
            groups = [level[start : start + _MERGED_AT_ONCE] for start in range(0, len(level), _MERGED_AT_ONCE)]
            level = [self.submit(tasks.merge, blank, *group, priority=1) for group in groups]
            if len(level) == 1:
                break
        model, self.partitions = self.submit(tasks.fit, head, level.pop()), []
        del groups  # A result is kept for as long as its future.
        findings.reverse()
        while findings:
            parts, held = findings.pop().result()
            self.partitions += parts
            if rejects and held:
                held.hand_to(rejects)
        return model

    def cut_long_text(self) -> None:
        scans = [part.is_long_text and self.submit(tasks.scan, part, None, self._aim) for part in self.partitions]
        pieces: list[list[Partition]] = [
            scan.result()[1] if scan else [part] for scan, part in zip(scans, self.partitions, strict=True)
        ]
        self.partitions = [part for parts in pieces for part in parts]


def require_files(inputs: Inputs) -> None:
    if inputs.total_bytes is None:
        raise UsageError("workers cannot read a pipe; save it to a file first")
