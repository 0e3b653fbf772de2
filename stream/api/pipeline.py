"""A model that is fed one chunk at a time."""

import os
from collections.abc import Mapping
from typing import Any, Self

import pyarrow as pa

from oddflow.api.chunks import as_chunk
from oddflow.api.keywords import MODEL_KEYWORDS, settings_of
from oddflow.core.errors import UsageError
from oddflow.features.warm_up import joined
from oddflow.model.model import Model
from oddflow.run.loop import pass_block
from oddflow.run.model_file import load_model, save_model


class Pipeline:
    """Scores records as they come and learns from them, as `oddflow watch` does. Keywords are config keys."""

    def __init__(self, **settings: Any) -> None:
        self._model = Model(settings_of(settings, MODEL_KEYWORDS))
        self._events: list[pa.Table] = []

    @classmethod
    def load(cls, path: str | os.PathLike[str], **settings: Any) -> Self:
        """Open a file from `save` or `oddflow fit`. Keywords may change the threshold, but not what was learned."""
        return cls._of(load_model(os.fspath(path), settings_of(settings, MODEL_KEYWORDS)))

    @classmethod
    def _of(cls, model: Model) -> Self:
        pipeline = cls()
        pipeline._model = model
        return pipeline

    @property
    def frozen(self) -> bool:
        """Whether this is a fitted model, which scores without learning."""
        return self._model.frozen

    def score(self, data: Any) -> Any:
        """Return a frame, table, array, list of dicts or single dict with its verdicts added.

        The first 256 records of a new pipeline come back at once, without a score.
        """
        chunk = as_chunk(data, self._model.settings)
        if chunk is None:
            raise UsageError(f"a pipeline takes one frame, table, array or dict at a time, not a {type(data).__name__}")
        parts = [pass_block(block, self._model, events=True) for block in chunk.blocks()]
        self._events = [part.events for part in parts if part.events is not None]
        return chunk.scored(joined([part.verdicts for part in parts]))

    def events(self) -> list[Mapping[str, Any]]:
        """Return the incidents that opened or closed during the latest `score`."""
        return [event for events in self._events for event in events.to_pylist()]

    def describe(self) -> str:
        """Return what has been inferred about the data."""
        return "\n".join(self._model.describe())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything learned. After `load`, scores go on exactly as they would have here."""
        save_model(self._model, os.fspath(path))
