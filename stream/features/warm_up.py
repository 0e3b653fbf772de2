"""The first records of a stream, from which its layout is inferred and its first model is fitted."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.features.cells import column_or_nulls, to_text
from oddflow.state.stateful import State, Stateful

WARM_UP_ROWS = 256
LEAST_ROWS = 16
"""Fewer rows than this say too little about what is normal."""


class WarmUp(Stateful):
    def __init__(self, capacity: int = WARM_UP_ROWS) -> None:
        self.capacity = capacity
        self._parts: list[pa.Table] = []
        self.rows = 0

    @property
    def is_full(self) -> bool:
        return self.rows >= self.capacity

    def add(self, fields: pa.Table) -> int:
        """Keep as many of the records as there is room for, and return that number."""
        count = min(len(fields), max(self.capacity - self.rows, 0))
        if count:
            self._parts.append(fields.take(np.arange(count)))
            self.rows += count
        return count

    def fill(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Read blocks until the warm-up is full, and return all of the blocks again."""
        blocks, held = iter(blocks), []
        for block in blocks:
            held.append(block)
            self.add(block.fields)
            if self.is_full:
                break
        return itertools.chain((held.pop(0) for _ in range(len(held))), blocks)

    def table(self) -> pa.Table:
        return joined(self._parts)

    def state(self) -> State:
        table, buffer = self.table(), pa.BufferOutputStream()
        with pa.ipc.new_stream(buffer, table.schema) as writer:
            writer.write(table)
        return {"records": np.frombuffer(buffer.getvalue(), np.uint8).copy(), "rows": self.rows}

    def restore(self, state: State) -> None:
        self._parts, self.rows = [pa.ipc.open_stream(state["records"].tobytes()).read_all()], state["rows"]


def joined(parts: Sequence[pa.Table]) -> pa.Table:
    """Return tables as one. A column whose type varies between them becomes text."""
    if parts and all(part.schema == parts[0].schema for part in parts):
        return pa.concat_tables(parts).combine_chunks()
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part.column_names):
        pieces = [column_or_nulls(part, name) for part in parts]
        kinds = {piece.type for piece in pieces if piece.null_count < len(piece)}
        kind = kinds.pop() if len(kinds) == 1 else pa.string()
        pieces = [piece if piece.type == kind else _converted(piece, kind) for piece in pieces]
        columns[name] = pa.chunked_array(pieces, kind).combine_chunks()
    return pa.table(columns)


def _converted(piece: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    return pa.nulls(len(piece), kind) if piece.null_count == len(piece) else to_text(piece)
