"""`oddflow.diff`."""

import warnings
from typing import Any

import pyarrow as pa

from oddflow.api.chunks import as_chunk
from oddflow.api.files import as_paths
from oddflow.api.functions import chunks_of
from oddflow.api.keywords import settings_of
from oddflow.api.pipeline import Pipeline
from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings
from oddflow.jobs.diff.comparison import Comparison, Run
from oddflow.jobs.diff.job import Files

_KEYWORDS = (
    *("columns", "ignore", "label", "time", "date_order", "key", "pattern", "seed", "sensitivity", "threshold"),
    *("only_anomalies", "top", "report", "format", "encoding", "sheet", "rejects", "chunk_rows"),
)


def diff(old: Any, new: Any, **settings: Any) -> Any:
    """Return a frame of what changed between two tables or two logs, most important first.

    Each side is anything that `score` takes. `old` may also be a fitted model or its path, or several good runs: a
    glob, or a list of paths or of frames. The frame is pandas', unless `new` is a polars frame or an Arrow table.
    """
    chosen = settings_of(settings, _KEYWORDS)
    files, comparison = Files(chosen), Comparison(chosen)
    if isinstance(old, Pipeline):
        olds, files.model = [Run("the model", ())], old._model
        if files.model.scorer is None:
            raise UsageError("the pipeline has not learned anything yet")
    elif paths := as_paths(old):
        olds = files.olds(paths)
    else:
        are_several = isinstance(old, list | tuple) and old and all(hasattr(each, "columns") for each in old)
        olds = [_run("old", each, chosen) for each in (old if are_several else [old])]
    run = files.new(paths) if (paths := as_paths(new)) else _run("new", new, chosen)
    files.check(chosen)
    with files.rejects:
        comparison.run(olds, run, files.model)
    if chosen.report:
        comparison.write_report(chosen.report)
    if lines := comparison.warnings() + files.rejects.describe():
        warnings.warn("\n".join(lines), stacklevel=2)
    return _like(new, comparison.table())


def _run(name: str, data: Any, settings: Settings) -> Run:
    chunk = as_chunk(data, settings)
    return Run(
        name, (block for each in (chunks_of(data, settings) if chunk is None else [chunk]) for block in each.blocks())
    )


def _like(data: Any, table: pa.Table) -> Any:
    if isinstance(data, pa.Table | pa.RecordBatch):
        return table
    if type(data).__module__.startswith("polars."):
        import polars

        return polars.from_arrow(table)
    import pandas

    return table.to_pandas(types_mapper={pa.int64(): pandas.Int64Dtype()}.get)
