"""Reads a run of small files in one go. Each block has a fixed cost, which exceeds that of a hundred records.

This is a short cut only. Where anything is unusual it gives nothing, and the files are read one by one.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats import columnar, sniff
from oddflow.connectors.formats.hive import with_partitions
from oddflow.connectors.formats.layout import Layout, Options
from oddflow.connectors.formats.scanning import count_of, read_only
from oddflow.connectors.limits import BLOCK_BYTES
from oddflow.connectors.rejects import HeldRejects
from oddflow.connectors.sources.reader import Place, source_name
from oddflow.connectors.storage.lakes import DeltaFile
from oddflow.connectors.storage.locations import Location, open_file
from oddflow.core.arrays import Ints
from oddflow.core.errors import OddflowError

_SMALL_BYTES = BLOCK_BYTES // 8
_MOST_FILES = 256
_PARQUET_ROWS_AT_ONCE = 2048
_REQUESTS_AT_ONCE = 16
_RUNS_AT_ONCE = 3

type Together = tuple[Block, Place, str]


def read_runs(
    files: Sequence[Location], sizes: Sequence[int | None], first: int, options: Options, known: dict[bytes, Layout]
) -> Iterator[tuple[range, Together | None]]:
    """Yield the files from `first` on in runs, each with its records if they could be read together.

    Opening files and setting up their decompressors outweighs the scoring, so several runs are read at once.
    """

    def read(run: range, layouts: dict[bytes, Layout]) -> Together | None:
        return _read_together(files[run.start : run.stop], options, layouts) if len(run) > 1 else None

    begun = deque[tuple[range, dict[bytes, Layout], Future[Together | None]]]()
    with ThreadPoolExecutor(_RUNS_AT_ONCE) as pool:
        while begun or first < len(files):
            while first < len(files) and len(begun) < _RUNS_AT_ONCE:
                run = range(first, first := first + max(_run_length(sizes, first), 1))
                begun.append((run, layouts := dict(known), pool.submit(read, run, layouts)))
            run, layouts, reading = begun.popleft()
            yield run, reading.result() if layouts == known else read(run, known)


def _run_length(sizes: Sequence[int | None], first: int) -> int:
    """How many of the files from `first` on may be read together."""
    count = total = 0
    for size in sizes[first : first + _MOST_FILES]:
        if not size or size > _SMALL_BYTES or (total := total + size) > BLOCK_BYTES:
            break
        count += 1
    return count


def _read_together(files: Sequence[Location], options: Options, known: dict[bytes, Layout]) -> Together | None:
    """Their records, the place at the end of the last file, and what to say of each."""
    try:
        contents = _contents(files)
        if all(content.startswith(b"PAR1") for content in contents):
            found = _parquet(files, contents)
        elif options.encoding:
            found = None
        elif (named := {options.format or sniff.format_of_name(file) for file in files}) == {"jsonl"}:
            found = _text(contents, b"", Layout("jsonl")) if all(map(_is_json_lines, contents)) else None
        else:
            header, layout = next(iter(known.items()), (b"", None))
            found = _text(contents, header, layout) if layout and not named & {"parquet", "arrow"} else None
    except OSError, pa.ArrowException, OddflowError:
        return None
    if found is None:
        return None
    block, counts, end, note = found
    sources = np.repeat(np.array([source_name(file) for file in files], object), counts)
    return with_partitions(replace(block, sources=sources), files, counts), end, note


def _contents(files: Sequence[Location]) -> list[bytes]:
    if len(paths := [file for file in files if isinstance(file, Path)]) == len(files):
        return [path.read_bytes() for path in paths]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(_content, files))


def _content(file: Location) -> bytes:
    with open_file(file) as opened:
        return bytes(opened.read())


def _is_json_lines(content: bytes) -> bool:
    return content.startswith(b'{"') and (b"\r" not in content or b"\n" in content.rstrip())


def _text(contents: list[bytes], header: bytes, layout: Layout) -> tuple[Block, Ints, Place, str] | None:
    if not all(content.startswith(header) for content in contents):
        return None
    bodies = [content[len(header) :].removesuffix(b"\n") for content in contents]
    lines = [count_of(read_only(body), ord("\n")) + 1 for body in bodies]
    firsts = layout.first_line + np.cumsum([0, *lines])
    decoder = sniff.decoder_for(layout)(layout, "", rejects := HeldRejects(), line=layout.first_line)
    blocks = list(decoder.feed(b"\n".join([*bodies, b""])))
    if len(blocks) != 1 or rejects.held or decoder.pending or decoder.saw_windows_1252:
        return None
    places = blocks[0].places
    if not np.isin(firsts[:-1], places).all():  # An open quote may have run on into the next file.
        return None
    counts = np.diff(places.searchsorted(firsts))
    block = replace(blocks[0], places=places - np.repeat(firsts[:-1] - layout.first_line, counts))
    return block, counts, Place(len(contents[-1]), layout.first_line + int(firsts[-1] - firsts[-2])), layout.describe()


def _parquet(files: Sequence[Location], contents: list[bytes]) -> tuple[Block, Ints, Place, str] | None:
    from pyarrow.parquet import ParquetFile

    from oddflow.connectors.formats.parquet_joining import join_files

    parts = [file for file in files if isinstance(file, DeltaFile)]
    if len(parts) not in (0, len(files)) or any(len(part.deleted_rows) for part in parts):
        return None
    joined, counts = join_files(contents) or (b"", np.zeros(1, np.int64))
    if not counts.all():
        return None
    reader = ParquetFile(pa.BufferReader(joined), pre_buffer=False, coerce_int96_timestamp_unit=columnar.INT96_UNIT)
    batches, size, firsts = [], 0, np.cumsum(counts) - counts
    for batch in reader.iter_batches(_PARQUET_ROWS_AT_ONCE, use_threads=False):
        batches.append(batch)
        if (size := size + batch.get_total_buffer_size()) > 4 * BLOCK_BYTES:
            return None
    table = columnar.with_valid_text(pa.Table.from_batches(batches, reader.schema_arrow).combine_chunks())
    if len(table) != counts.sum():
        return None
    if parts:
        pieces = (part.conformed(table.slice(*span)) for part, *span in zip(parts, firsts, counts, strict=True))
        table = pa.concat_tables(pieces).combine_chunks()
    block = columnar.to_block(table, "parquet", "", 1)
    block = replace(block, places=block.places - np.repeat(firsts, counts))
    return block, counts, Place(line=int(counts[-1]) + 1), "Delta table" if parts else "parquet"
