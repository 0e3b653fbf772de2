"""A run of records, as the model sees them and as they will be written again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddflow.connectors.storage.marks import Position
from oddflow.core.arrays import Ints


@dataclass(frozen=True, eq=False)
class Block:
    """Columns and their types may differ from block to block; what a cell means never depends on its block."""

    fields: pa.Table
    """The flat view for the model: nested objects as `a.b`, numbers in plain spelling, no padding."""
    records: pa.Table
    """The columns that are passed through."""
    format: str
    sources: NDArray[np.object_]
    """The name of each record's file."""
    places: Ints
    """The line on which each record begins, or its row in Parquet and Arrow. Counts from 1."""
    raw: pa.Array | None = None
    """Each record's own text: always for JSON, and for delimited lines that have no quotes."""
    separator: str = ""
    """What separates the cells of delimited lines in `raw`."""
    numeric: frozenset[str] = frozenset()
    """The delimited columns that JSON output may write as numbers."""
    position: Position | None = None
    """Where `Inputs` can resume once this block is done. Not every block has one, and none from a pipe."""
    document: str = ""
    """For JSON that was not one object a line: `array` or `objects`."""
    has_header: bool = True
    """False for delimited text whose columns had no names."""
    is_input: bool = True
    """False for records that we made, such as incidents. None of their text may act as a formula."""

    def __len__(self) -> int:
        return len(self.places)

    def place(self, index: int) -> str:
        return f"{self.sources[index]}:{self.places[index]}"

    def take(self, indices: NDArray[np.integer]) -> Block:
        """A compact copy of some records, which keeps none of the others alive."""
        chosen = np.asarray(indices, np.int64)
        return self._select(lambda column: column.take(chosen))

    def slice(self, start: int, length: int) -> Block:
        part = self._select(lambda column: column[start : start + length])
        return part if start + length >= len(self) else replace(part, position=None)

    def _select(self, select: Callable[[Any], Any]) -> Block:
        fields = select(self.fields)
        return replace(
            self,
            fields=fields,
            records=fields if self.records is self.fields else select(self.records),
            sources=select(self.sources),
            places=select(self.places),
            raw=None if self.raw is None else select(self.raw),
        )

    def is_like(self, other: Block) -> bool:
        """Whether `concatenate` can join the two."""
        return (
            (self.format, self.separator, self.numeric) == (other.format, other.separator, other.numeric)
            and (self.raw is None) == (other.raw is None)
            and self.records.schema == other.records.schema
        )


def same_source(name: str, count: int) -> NDArray[np.object_]:
    return np.broadcast_to(np.array(name, object), count)


def concatenate(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    fields = pa.concat_tables(block.fields for block in blocks).combine_chunks()
    shared = all(block.records is block.fields for block in blocks)
    return replace(
        blocks[0],
        position=blocks[-1].position,
        fields=fields,
        records=fields if shared else pa.concat_tables(block.records for block in blocks).combine_chunks(),
        sources=np.concatenate([block.sources for block in blocks]),
        places=np.concatenate([block.places for block in blocks]),
        raw=None if blocks[0].raw is None else pa.concat_arrays([block.raw for block in blocks]),
    )
