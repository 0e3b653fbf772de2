"""Tells the format from a file's name and first bytes, and gives the decoder for it."""

import re

from oddflow.connectors.formats.decoder import Decoder, as_utf8
from oddflow.connectors.formats.layout import Layout
from oddflow.connectors.formats.loglines import LogDecoder, log_layout
from oddflow.connectors.limits import MAX_COLUMNS
from oddflow.connectors.storage.locations import Location
from oddflow.connectors.storage.streams import COMPRESSED_SUFFIXES
from oddflow.core.errors import OddflowError, UsageError

SAMPLE_LINES = 100
_SAMPLE_BYTES = 1 << 18
_SUFFIXES = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq", ".parq"),
    "arrow": (".arrow", ".arrows", ".feather", ".ipc"),
}
_BINARY = re.compile(
    rb"(?P<parquet>PAR1[\x00-\x1f])|(?P<arrow>ARROW1\0|\xff{4}...\0)|(?P<orc>ORC.{0,16}[\x00-\x08\x0e-\x1a])"
    rb"|(?P<workbook>PK\x03\x04|\xd0\xcf\x11\xe0)",
    re.DOTALL,
)
_BINARY_NAMES = {"parquet": "Parquet", "arrow": "Arrow", "orc": "ORC", "workbook": "a workbook or a zip archive"}
_FOREIGN = {
    b"7z\xbc\xaf": "a 7-Zip archive; unpack it",
    b"Rar!\x1a": "a RAR archive; unpack it",
    b"LPKSHHRH": "a journal of systemd; pipe it in with `journalctl -o json`",
    b"ElfFile\0": "a Windows event log; export it as CSV or JSON",
    b"SQLite format 3": "an SQLite database; export a table as CSV",
    b"%PDF-": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\x7fELF": "a program",
    b"\x89HDF": "an HDF5 file; export it as Parquet",
    b"\x93NUMPY": "a NumPy array; export it as Parquet",
    b"Obj\x01": "an Avro file; export it as Parquet",
}
_DOCUMENT = re.compile(
    rb'(?:\s*+(?://|#|```).*+)*+\s*+(?:(?P<array>\[\s*(?:\{\s*["}]|\]\s*\Z))|(?P<objects>\{[ \t\r]*\n\s*"))'
)
_FILLED = re.compile(rb"[^ \t\r\n,;]")
_OBJECT_LINE = re.compile(rb'\s*\{\s*["}]')


def format_of_name(location: Location) -> str | None:
    name, suffix = location.name.lower(), location.suffix.lower()
    name = name.removesuffix(suffix) if suffix in COMPRESSED_SUFFIXES else name
    return next((format for format, suffixes in _SUFFIXES.items() if name.endswith(suffixes)), None)


def binary_format(head: bytes, source: str) -> str | None:
    """The binary format that we can read, by its magic bytes. Binary files that we know but cannot read are named."""
    foreign = next((what for magic, what in _FOREIGN.items() if head.startswith(magic)), None)
    if head[257:263] in (b"ustar\0", b"ustar "):
        foreign = "a tar archive; unpack it"
    if foreign:
        raise OddflowError(f"cannot read {source}: it is {foreign}")
    found = _BINARY.match(head)
    return found.lastgroup if found else None


def require_text(head: bytes, source: str) -> None:
    if format := binary_format(head, source):
        raise UsageError(f"{source} is {_BINARY_NAMES[format]}, which cannot be followed; use `oddflow score`")


def sniff_text(head: bytes, source: str, *, format: str | None, hint: str | None = None) -> Layout:
    """The layout of text, from its first lines. `format` is the user's word; `hint` is the extension's."""
    sample, numbers = _sample(head)
    if format == "log":
        return log_layout(sample)
    lines = [line for line in sample.split(b"\n") if line.strip()]
    if format in (None, "jsonl"):
        if document := _DOCUMENT.match(head):
            return Layout("jsonl", document=document.lastgroup or "")
        objects = sum(bool(_OBJECT_LINE.match(line)) for line in lines)
        if "jsonl" in (format, hint) and not objects:
            raise OddflowError(f"{source} holds no JSON objects: expected one on each line, or one array of them")
        if "jsonl" in (format, hint) or 2 * objects > len(lines):
            return Layout("jsonl")
    from oddflow.connectors.formats.dialect import sniff_table

    named = format or hint
    layout = sniff_table(sample, "\t" if named == "tsv" else ",", certain=named is not None)
    if layout is None and named:
        cause = "unclosed quote in the first row" if b'"' in sample else "there are only separators"
        raise OddflowError(f"{source}: {cause}")
    if layout and len(layout.columns) > MAX_COLUMNS:
        raise OddflowError(f"{source}: more columns than the limit of {MAX_COLUMNS:,}")
    return layout.renumbered(lambda line: numbers[line - 1]) if layout else log_layout(sample)


def decoder_for(layout: Layout) -> type[Decoder]:
    if layout.format == "log":
        return LogDecoder
    if layout.document:
        from oddflow.connectors.formats.json_document import JsonDocumentDecoder

        return JsonDocumentDecoder
    if layout.format == "jsonl":
        from oddflow.connectors.formats.jsonl import JsonLinesDecoder

        return JsonLinesDecoder
    from oddflow.connectors.formats.delimited import DelimitedDecoder

    return DelimitedDecoder


def filled_lines(head: bytes) -> list[tuple[int, int]]:
    """The bounds of the first lines that are no empty rows: a fixed number, whatever has arrived beyond them."""
    bounds: list[tuple[int, int]] = []
    end = 0
    while len(bounds) < SAMPLE_LINES and (found := _FILLED.search(head, end)):
        start, end = head.rfind(b"\n", 0, found.start()) + 1, head.find(b"\n", found.start()) + 1 or len(head)
        bounds.append((start, end))
    return bounds


def _sample(head: bytes) -> tuple[bytes, list[int]]:
    """The first lines, with each run of empty rows as one. Also the number in the head of each, and of the next."""
    pieces, numbers, done, size = list[bytes](), [1], 0, 0
    for start, end in filled_lines(head):
        if size > _SAMPLE_BYTES and len(pieces) >= 4:
            break
        if start > done:
            pieces.append(b"\n")
            numbers.append(numbers[-1] + head.count(b"\n", done, start))
        pieces.append(head[start:end])
        numbers.append(numbers[-1] + 1)
        done, size = end, size + end - start
    return as_utf8(b"".join(pieces)).removesuffix(b"\n") + b"\n", numbers
