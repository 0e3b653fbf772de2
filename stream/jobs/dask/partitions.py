"""Cuts inputs into pieces that can be read apart, and that together give exactly what one reader would."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from oddflow.connectors.block import Block
from oddflow.connectors.formats.layout import Layout, Options
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.reader import FileReader, Place
from oddflow.connectors.storage.lakes import DeltaFile
from oddflow.connectors.storage.listing import size_of
from oddflow.connectors.storage.locations import Location, open_file

_AIMED_COUNT = 64
_LEAST_BYTES, _MOST_BYTES = 4 << 20, 128 << 20


@dataclass(frozen=True)
class Partition:
    file: Location
    number: int
    """Of the file, among the inputs."""
    size: int
    options: Options
    known: dict[bytes, Layout]
    """The layouts that a reader would have learned from the files before."""
    kind: str = ""
    is_long_text: bool = False
    """Whether it should be cut further, at places that only reading it can tell."""
    start: Place | None = None
    end: Place | None = None
    first_record: int = 0

    def reader(self, rejects: Rejects | None = None) -> FileReader:
        rejects = rejects or Rejects.unkept()
        return FileReader(self.file, self.options, rejects, dict(self.known), self.start, self.end)

    def blocks(self, rejects: Rejects | None = None) -> Iterator[Block]:
        return (block for block, _ in self.reader(rejects))


def aimed_size(total_bytes: int) -> int:
    """It does not depend on the number of workers, so neither do the parts of the output."""
    return min(max(total_bytes // _AIMED_COUNT, _LEAST_BYTES), _MOST_BYTES)


def outline(file: Location, number: int, options: Options, aim: int) -> list[Partition]:
    """Look at the head of a file, and at the index of Parquet. `known` is what this file teaches."""
    size, known = size_of(file) or 0, dict[bytes, Layout]()
    reader = FileReader(file, options, Rejects.unkept(), known)
    kind = reader.describe() if next(iter(reader), None) else "empty"
    whole = Partition(file, number, size, options, known, kind, reader.can_seek and size > 2 * aim)
    has_groups = not len(file.deleted_rows) if isinstance(file, DeltaFile) else kind == "parquet"
    return cut(whole, _group_bounds(file), aim) if has_groups and size > aim else [whole]


def in_sequence(outlines: Sequence[list[Partition]]) -> list[Partition]:
    """A file with the header of an earlier one is read like it, so that `1,234` means the same in both."""
    known: dict[bytes, Layout] = {}
    partitions = []
    for parts in outlines:
        partitions += [replace(part, known=known) for part in parts]
        if parts[0].known.keys() - known.keys():
            known = parts[0].known
    return partitions


def cut(whole: Partition, bounds: Sequence[tuple[Place, int, int]], aim: int) -> list[Partition]:
    """Each bound has a place, and the records and bytes that precede it. The last bound is the end of the file."""
    parts, rest, done = [], replace(whole, is_long_text=False), 0
    for place, records, size in bounds[:-1]:
        if size - done >= aim and rest.first_record < records < bounds[-1][1]:
            parts.append(replace(rest, end=place, size=size - done))
            rest, done = replace(rest, start=place, first_record=records, size=whole.size - size), size
    return [*parts, rest]


def _group_bounds(file: Location) -> list[tuple[Place, int, int]]:
    import pyarrow.parquet as pq

    with open_file(file) as opened:
        metadata, size = pq.read_metadata(opened), opened.size()
    bounds, rows = [], 0
    for index in range(metadata.num_row_groups):
        rows += metadata.row_group(index).num_rows
        bounds.append((Place(line=rows + 1), rows, size * rows // max(metadata.num_rows, 1)))
    return bounds
