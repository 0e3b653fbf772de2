"""A model that is fed one chunk at a time."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from oddflow.api.chunks import Chunk, as_chunk
from oddflow.api.keywords import MODEL_KEYWORDS, settings_of
from oddflow.api.repeats import Repeats
from oddflow.core.errors import UsageError
from oddflow.core.events import Event
from oddflow.core.settings import Settings
from oddflow.features.warm_up import joined
from oddflow.model.model import Model
from oddflow.run.loop import Loop, ScoredBlock
from oddflow.run.model_file import load_model, save_model
from oddflow.run.selection import selected


class Pipeline:
    """Scores records as they come and learns from them, as `oddflow watch` does. Keywords are config keys."""

    def __init__(self, **settings: Any) -> None:
        self._use(Model(settings_of(settings, MODEL_KEYWORDS)))

    def _use(self, model: Model) -> None:
        model.settings = replace(model.settings, incidents=False, only_anomalies=False, top=None)  # From a config file.
        self._loop = Loop(model, live=True)
        self._repeats = Repeats(model) if model.frozen else None
        self._events: list[Event] = []

    @property
    def _model(self) -> Model:
        return self._loop.model

    @classmethod
    def load(cls, path: str | os.PathLike[str], **settings: Any) -> Self:
        """Open a file from `save` or `oddflow fit`. Keywords may change the threshold, but not what was learned."""
        return cls._of(load_model(os.fspath(path), settings_of(settings, MODEL_KEYWORDS)))

    @classmethod
    def _of(cls, model: Model) -> Self:
        pipeline = cls()
        pipeline._use(model)
        return pipeline

    @property
    def frozen(self) -> bool:
        """Whether this is a fitted model, which scores without learning."""
        return self._model.frozen

    def score(self, data: Any) -> Any:
        """Return a frame, table, array, list of dicts or single dict with its verdicts added.

        The first 256 records of a new pipeline come back at once, without a score. A fitted model takes records
        that follow on from the last call as the same stream, and starts afresh for any that it is asked about again.
        """
        chunk = as_chunk(data, self._model.settings)
        if chunk is None:
            raise UsageError(f"a pipeline takes one frame, table, array or dict at a time, not a {type(data).__name__}")
        blocks = list(chunk.blocks())
        if self._repeats:
            self._loop.model = self._repeats.model_for(blocks, self._model)
        parts = [part for block in blocks for part in self._loop.push(block)]
        self._events = [event for part in parts for event in part.events]
        return chunk_result(chunk, parts, self._model.settings)

    def events(self) -> list[Mapping[str, Any]]:
        """Return the incidents that opened or closed during the latest `score`."""
        return [event.as_dict() for event in self._events]

    def dismiss(self, *incidents: int, undo: bool = False) -> None:
        """Say that these incidents were normal: the like of them is no longer flagged, and anything worse still is."""
        for number in incidents:
            self._model.judge.dismiss(int(number), undo=undo)

    def describe(self) -> str:
        """Return what has been inferred about the data."""
        return "\n".join(self._model.describe())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything learned. After `load`, scores go on exactly as they would have here."""
        save_model(self._model, os.fspath(path))


def chunk_result(chunk: Chunk, parts: Sequence[ScoredBlock], settings: Settings) -> Any:
    """Return what the settings select of a chunk's scored parts, as data of its own kind."""
    chosen = list(selected(parts, settings))
    if settings.incidents:
        return chunk.like(joined([part.block.records for part in chosen]))
    verdicts = joined([part.verdicts for part in chosen])
    if not (settings.only_anomalies or settings.top):
        return chunk.scored(verdicts)
    return chunk.scored(verdicts, np.concatenate([part.block.places for part in chosen]) - 1)
