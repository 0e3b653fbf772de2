"""Chooses the sink for an output path and format."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

from oddflow.connectors.columnar_sink import ColumnarSink
from oddflow.connectors.csv_sink import CsvSink
from oddflow.connectors.destination import Destination
from oddflow.connectors.inputs import is_among
from oddflow.connectors.sink import JsonLinesSink, Sink, TextSink, explained
from oddflow.connectors.sniff import format_of_name
from oddflow.errors import OddflowError, UsageError

__all__ = ["OUTPUT_FORMATS", "Sink", "open_sink"]

OUTPUT_FORMATS = ("csv", "tsv", "jsonl", "parquet", "arrow", "text")


def open_sink(path: str | None, *, to: str | None, inputs: Sequence[Path], ranked: bool = False) -> Sink:
    """A sink for a path, or for stdout if that is None or `-`.

    `ranked` says that the records are a chosen few, so the text view hides and folds none of them.
    """
    target = None if path in (None, "-") else Path(path or "").expanduser()
    with explained(str(target or "stdout")):
        format = choose_format(target, to)
        _refuse_overwriting(target, inputs)
        destination = Destination(target)
        if format in ("parquet", "arrow"):
            return ColumnarSink(destination, format)
        if format in ("csv", "tsv"):
            return CsvSink(destination, "," if format == "csv" else "\t")
        return TextSink(destination, inputs, ranked) if format == "text" else JsonLinesSink(destination)


def choose_format(target: Path | None, to: str | None) -> str:
    choices = ", ".join(OUTPUT_FORMATS)
    if to is not None and to not in OUTPUT_FORMATS:
        raise UsageError(f"unknown output format {to!r}; choose from {choices}")
    if target is None:
        if to in ("parquet", "arrow") and sys.stdout.isatty():
            raise UsageError(f"{to} is binary and would garble the terminal; name a file with -o")
        return to or ("text" if sys.stdout.isatty() else "jsonl")
    if target.is_dir():
        raise OddflowError(f"cannot write {target}: it is a folder")
    if format := to or format_of_name(target) or {".txt": "text", "": "jsonl"}.get(target.suffix.lower()):
        return format
    raise UsageError(f"cannot tell a format from the name {target.name}; add --to with one of {choices}")


def _refuse_overwriting(target: Path | None, inputs: Sequence[Path]) -> None:
    with contextlib.suppress(OSError):  # Under a test or a notebook, stdout has no descriptor.
        if is_among(target or sys.stdout.fileno(), inputs):
            raise UsageError(f"the output, {target or 'stdout'}, is also an input")
