"""Chooses the sink for an output path and format."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from oddflow.connectors.formats.sniff import format_of_name
from oddflow.connectors.sinks.as_input import AsInputSink
from oddflow.connectors.sinks.columnar import ColumnarSink
from oddflow.connectors.sinks.delimited import CsvSink
from oddflow.connectors.sinks.endless import GrowingSink, PartsSink
from oddflow.connectors.sinks.growing import GrowingFile
from oddflow.connectors.sinks.sink import FinishedSink, JsonLinesSink, Sink, TextSink
from oddflow.connectors.sinks.written import SEPARATORS
from oddflow.connectors.storage.destination import Destination, explained, is_stream, target_of
from oddflow.connectors.storage.durable import KeptDrafts
from oddflow.connectors.storage.locations import Location, Remote
from oddflow.connectors.storage.marks import Position
from oddflow.connectors.storage.streams import COMPRESSED_SUFFIXES
from oddflow.core.errors import OddflowError, UsageError

__all__ = ["OUTPUT_FORMATS", "Sink", "open_sink"]

OUTPUT_FORMATS = ("csv", "tsv", "jsonl", "parquet", "arrow", "text")


def open_sink(
    path: str | Location | None,
    *,
    to: str | None,
    inputs: Sequence[Location],
    ranked: bool = False,
    as_input: bool = False,
    mode: Literal["whole", "part", "resumable", "live"] = "whole",
    resume: Position | None = None,
    spool: Path | None = None,
) -> Sink:
    """A sink for a path, or for stdout if that is None or `-`.

    `ranked` says that the records are a chosen few, so the text view hides and folds none of them. A `resumable` file
    keeps its drafts through a failure, and a `live` one grows in place. Both can `resume` from a checkpoint. The
    drafts of a resumable URL are kept in the folder `spool`. A `part` lies in a folder that the caller has locked.
    `as_input` keeps the form of the input, as far as the name allows.
    """
    target = target_of(path) if isinstance(path, str) else path
    with explained(name := str(target or "stdout")):
        if isinstance(target, Path) and target.is_dir() and mode != "live":
            raise OddflowError(f"cannot write {target}: it is a folder")
        if as_input and target and not to and _leaves_form_open(target):
            return AsInputSink(Destination(target), is_json=format_of_name(target) == "jsonl")
        format = choose_format(target, to)
        is_columnar = format in ("parquet", "arrow")
        if resume and (Path(resume["name"]).name != Path(name).name or is_stream(target)):
            resume = None  # Another output begins afresh.
        if mode in ("resumable", "live") and is_columnar and is_stream(target):
            raise UsageError(f"{format} cannot be written to {name} bit by bit; name a file with -o")
        if target and mode == "live" and is_columnar:
            return PartsSink(target, format, resume)

        def sink_for(destination: Destination) -> Sink:
            if is_columnar:
                return ColumnarSink(destination, format, resume)
            if separator := SEPARATORS.get(format):
                headers = resume.get("headers", []) if resume else []
                if isinstance(destination, GrowingFile):
                    headers = [destination.header] if destination.header else []
                return CsvSink(destination, separator, headers=headers, overflow=mode == "live")
            return TextSink(destination, inputs, ranked) if format == "text" else JsonLinesSink(destination)

        if target is None or mode in ("whole", "part") or is_stream(target):
            return sink_for(Destination(target, is_part=mode == "part"))
        if mode == "live":
            if isinstance(target, Remote):
                raise UsageError(f"{name} cannot grow line by line; write to a local file, or use --to parquet")
            return GrowingSink(GrowingFile(target, format, resume), sink_for)
        return (FinishedSink if resume and resume["final"] else sink_for)(KeptDrafts(target, resume, spool))


def choose_format(target: Location | None, to: str | None) -> str:
    choices = ", ".join(OUTPUT_FORMATS)
    if to is not None and to not in OUTPUT_FORMATS:
        raise UsageError(f"unknown output format {to!r}; choose from {choices}")
    if target is None:
        if to in ("parquet", "arrow") and sys.stdout.isatty():
            raise UsageError(f"{to} is binary and would garble the terminal; name a file with -o")
        return to or ("text" if sys.stdout.isatty() else "jsonl")
    if format := to or format_of_name(target) or {".txt": "text", "": "jsonl"}.get(target.suffix.lower()):
        return format
    raise UsageError(f"cannot tell a format from the name {target.name}; add --to with one of {choices}")


def _leaves_form_open(target: Location) -> bool:
    """JSON may be an array or lines, and `.txt` or `.log` says nothing."""
    name = target.name.lower().removesuffix(target.suffix.lower() * (target.suffix.lower() in COMPRESSED_SUFFIXES))
    return name.endswith((".json", ".txt", ".log", ".dat", ".out"))
