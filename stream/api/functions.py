"""`oddflow.score` and `oddflow.fit`."""

import collections
from collections.abc import Iterable, Iterator
from typing import Any

from oddflow.api.chunks import Chunk, as_chunk
from oddflow.api.files import as_paths, fit_files, score_files
from oddflow.api.keywords import MODEL_KEYWORDS, settings_of
from oddflow.api.pipeline import Pipeline, chunk_result
from oddflow.connectors.block import Block
from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings
from oddflow.run.fitting import fit_model, refitting
from oddflow.run.loop import Loop
from oddflow.run.model_file import open_model

_STREAM_KEYWORDS = (*MODEL_KEYWORDS, "model", "only_anomalies", "incidents")
_FRAME_KEYWORDS = (*_STREAM_KEYWORDS, "top", "two_pass")
_READING_KEYWORDS = ("format", "encoding", "sheet", "rejects")
_FILE_KEYWORDS = (*_FRAME_KEYWORDS, *_READING_KEYWORDS, "output", "to", "report", "state")


def score(data: Any, **settings: Any) -> Any:
    """Return the data with `anomaly_score`, `is_anomaly`, `anomaly_reason` and `anomaly_incident` added.

    `data` is a pandas or polars frame, an Arrow table, an array, a dict of columns or a list of dicts, and comes back
    as the same kind. An iterator of those gives an iterator. Paths give an Arrow table, or with `output=` are streamed
    to that file. Keywords are the keys of the config file, such as `key="device"` or `only_anomalies=True`.
    """
    if paths := as_paths(data):
        return score_files(paths, settings_of(settings, _FILE_KEYWORDS))
    chosen = settings_of(settings, _FRAME_KEYWORDS)
    chunk = as_chunk(data, chosen)
    if chunk is None:
        if chosen.top or chosen.two_pass:
            raise UsageError("top and two_pass need all of the data, which an iterator does not give")
        return _score_chunks(chunks_of(data, chosen), Loop(open_model(chosen)))
    return _score_chunk(chunk, chosen)


def fit(data: Any, **settings: Any) -> Pipeline:
    """Learn from anything that `score` takes, and return a pipeline that scores without learning."""
    chosen = settings_of(settings, (*MODEL_KEYWORDS, *_READING_KEYWORDS))
    if paths := as_paths(data):
        return Pipeline._of(fit_files(paths, chosen))
    chunk = as_chunk(data, chosen)
    chunks = chunks_of(data, chosen) if chunk is None else [chunk]
    return Pipeline._of(fit_model((block for chunk in chunks for block in chunk.blocks()), chosen))


def chunks_of(data: Any, settings: Settings) -> Iterator[Chunk]:
    def required(item: Any) -> Chunk:
        if (chunk := as_chunk(item, settings)) is None:
            raise UsageError(f"cannot score an iterator of {type(item).__name__}; yield frames, arrays or dicts")
        return chunk

    if not isinstance(data, Iterable):
        raise UsageError(f"cannot score a {type(data).__name__}; pass a path, a frame, an array or an iterator")
    return map(required, data)


def _score_chunk(chunk: Chunk, settings: Settings) -> Any:
    loop = Loop(open_model(settings), improve=refitting(settings, chunk.blocks))
    return chunk_result(chunk, list(loop.over(chunk.blocks())), settings)


def _score_chunks(chunks: Iterable[Chunk], loop: Loop) -> Iterator[Any]:
    """Yield a result for each chunk as soon as the warm-up allows, and one more for the events that close."""
    waiting, settings = collections.deque[Chunk](), loop.model.settings

    def blocks() -> Iterator[Block]:
        for chunk in chunks:
            waiting.append(chunk)
            yield from chunk.blocks()

    chunk, parts, rows = None, [], 0
    for part in loop.over(blocks()):
        parts.append(part)
        rows += len(part.block)
        if not waiting or rows == len(waiting[0]):
            if (chunk := waiting.popleft() if waiting else chunk) is not None:
                yield chunk_result(chunk, parts, settings)
            parts, rows = [], 0
