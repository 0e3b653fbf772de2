"""CSV and TSV output.

The header comes first, but a column may appear late. A file then begins a new draft, and the drafts are merged once at
the end. A pipe cannot take its header back, so late JSON keys travel in a column of their own.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.encoders import encode_header, encode_rows, make_room, text_cells
from oddflow.connectors.formats.scanning import has_any
from oddflow.connectors.formats.schemas import all_names
from oddflow.connectors.sinks.sink import LineSink
from oddflow.connectors.sinks.terminal import escape_controls
from oddflow.connectors.storage.destination import Destination
from oddflow.connectors.storage.marks import Position
from oddflow.connectors.storage.streams import open_bytes
from oddflow.core.errors import OddflowError

LATE_FIELDS = "late_fields"


class CsvSink(LineSink):
    def __init__(
        self,
        destination: Destination,
        separator: str,
        *,
        headers: Sequence[list[str]] = (),
        overflow: bool = False,
        has_header: bool = True,
    ) -> None:
        """A stream or each draft may have its header already. `overflow` makes room for late columns of any input."""
        super().__init__(destination)
        self._separator, self._has_header = separator, has_header
        self._names = headers[-1] if headers else []
        self._wants_overflow = overflow
        has_overflow = self._draft is None and self._names and self._names[-1].endswith(LATE_FIELDS)
        self._overflow = self._names[-1] if has_overflow else None
        self._earlier = list(zip(destination.drafts, headers[:-1], strict=False))

    def _write(self, block: Block, added: pa.Table) -> None:
        if not self._names and len(block) and block.separator:  # The header comes from the general way.
            self._write(block.slice(0, 0), added.slice(0, 0))
        if len(block) and self._can_keep_lines(block, added):
            verdicts = text_cells(replace(block, records=block.records.select([])), added)
            self._put(encode_rows(list(verdicts.values()), self._separator, lead=block.raw))
            return
        cells = text_cells(block, added)
        if not self._names:
            if self._draft is None and (self._wants_overflow or block.format == "jsonl"):
                self._overflow = make_room([LATE_FIELDS], cells)[0]
            self._start([*cells, self._overflow] if self._overflow else list(cells))
        known = set(self._names)
        if late := {name: column for name, column in cells.items() if name not in known}:
            if self._overflow:
                cells[self._overflow] = _as_objects(late)
            else:
                self._widen(list(late), added.column_names)
        if len(block):
            self._write_cells(cells, len(block))

    def _put(self, lines: bytes | pa.Buffer) -> None:
        self._writer.write(escape_controls(bytes(lines), as_json=False) if self._is_terminal else lines)

    def _can_keep_lines(self, block: Block, added: pa.Table) -> bool:
        if block.raw is None or block.separator != self._separator or not added.num_columns:
            return False
        return block.records.column_names + added.column_names == self._names and not has_any(block.raw, b"\r")

    def _write_cells(self, cells: dict[str, pa.Array], count: int) -> None:
        absent = pa.nulls(count, pa.string())
        self._put(encode_rows([cells.get(name, absent) for name in self._names], self._separator))

    def _start(self, names: list[str]) -> None:
        self._names = names
        if self._has_header:
            self._put(encode_header(names, self._separator))

    def _widen(self, late: list[str], added: list[str]) -> None:
        if self._draft is None:
            raise OddflowError(
                f"column {late[0]!r} appears after the header went to {self._destination.name}; "
                "write to a file with -o, or use --to jsonl"
            )
        self._writer.close()
        self._earlier.append((self._draft, self._names))
        self._draft = self._destination.new_draft()
        self._writer = self._destination.open(self._draft)
        self._start(all_names(self._names, late, added))

    def _pause(self) -> Position:
        return super()._pause() | {"headers": [*(names for _, names in self._earlier), self._names]}

    def _finish(self) -> None:
        if self._earlier:
            self._widen([], [])
            for path, names in self._earlier:
                self._copy(path, names)
        super()._finish()

    def _copy(self, path: Path, names: list[str]) -> None:
        from oddflow.connectors.formats.cells import split

        pending, header = b"", int(self._has_header)
        with open_bytes(path) as stream:
            while data := stream.read():
                pending += data
                rows = split(pending[: pending.rfind(b"\n") + 1], self._separator)
                firsts = rows.first_cells[header:-1]
                if len(firsts):
                    cells = {name: rows.cells.take(firsts + index) for index, name in enumerate(names)}
                    self._write_cells(cells, len(firsts))
                if used := rows.starts[-1]:
                    pending, header = pending[used:], 0


def _as_objects(cells: dict[str, pa.Array]) -> pa.Array:
    rows = ({name: cell for name, cell in row.items() if cell is not None} for row in pa.table(cells).to_pylist())
    return pa.array([msgspec.json.encode(row) if row else None for row in rows], pa.string())
