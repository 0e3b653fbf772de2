"""CSV and its relatives. Cells stay text, so `007` comes out as it went in."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.block import Block, same_source
from oddflow.connectors.formats import cells, spelling
from oddflow.connectors.formats.columns import spans, tidy_view
from oddflow.connectors.formats.decoder import UNCLOSED_QUOTE, Decoder, Decoding
from oddflow.connectors.formats.scanning import taken
from oddflow.connectors.limits import MAX_RECORD_BYTES
from oddflow.core.arrays import Bools, Ints

_TOTALS = ["Total", "TOTAL", "total", "Totals", "Total:", "Grand Total", "Grand total"]


class DelimitedDecoder(Decoder):
    def _decode(self, text: bytes, settle: bool) -> Decoding:
        rows = cells.split(text, self.layout.separator)
        used = int(rows.starts[-1])
        if rows.broken_quote or (used < len(text) and (settle or len(self.pending) - used > MAX_RECORD_BYTES)):
            raise self._error(self.line + rows.lines[-1], UNCLOSED_QUOTE)
        self._check_sizes(np.diff(rows.starts), self.line + rows.lines)
        kept = self._sort_out(text, rows)
        if len(kept):
            yield self._block(text, rows, kept)
        return used

    def _sort_out(self, text: bytes, rows: cells.Rows) -> Ints:
        """The indices of the records. Empty rows are dropped, and other rows that are no records rejected."""
        width, counts = len(self.layout.columns), np.diff(rows.first_cells)
        leading = pc.ascii_trim_whitespace(rows.cells.take(rows.first_cells[:-1]))
        empty = _mask(pc.equal(leading, ""))
        ragged = (counts < self.layout.fewest_cells) | (counts > width)
        if empty.any() or ragged.any():
            filled = np.cumsum(np.append(False, _mask(pc.not_equal(pc.ascii_trim_whitespace(rows.cells), ""))))
            firsts, ends = rows.first_cells[:-1], rows.first_cells[1:]
            empty = filled[ends] == filled[firsts]
            has_extra = filled[ends] > filled[np.minimum(firsts + width, ends)]
            ragged = ~empty & ((counts < self.layout.fewest_cells) | has_extra)
        causes = {row: f"{counts[row]} cells where {width} are expected" for row in np.flatnonzero(ragged)}
        causes |= dict.fromkeys(self._repeated_headers(rows, leading), "the header again")
        causes |= dict.fromkeys(self._totals(rows, leading), "a row of totals")
        for row, cause in sorted(causes.items()):
            record = text[rows.starts[row] : rows.starts[row + 1]].decode().rstrip("\r\n")
            self.rejects.add(self.source, int(self.line + rows.lines[row]), cause, record)
            empty[row] = True
        return np.flatnonzero(~empty)

    def _repeated_headers(self, rows: cells.Rows, leading: pa.Array) -> list[np.int64]:
        """Files that were joined with `cat` have them."""
        names = [column.name for column in self.layout.columns]
        if spelling.is_number(names[-1]) or not any(column.decimal for column in self.layout.columns):
            return []
        suspects = np.flatnonzero(_mask(pc.equal(leading, names[0])))
        return [row for row in suspects if self._cells(rows, row) == names]

    def _totals(self, rows: cells.Rows, leading: pa.Array) -> list[np.int64]:
        """`Total` stands where a number belongs, or beside a blank where a label does. Else it is just a category."""
        columns = self.layout.columns
        suspects = np.flatnonzero(_mask(pc.is_in(leading, pa.array(_TOTALS))))
        labels = [index for index, column in enumerate(columns) if not column.decimal]
        return [
            row for row in suspects if columns[0].decimal or "" in (self._cells(rows, row)[index] for index in labels)
        ]

    def _cells(self, rows: cells.Rows, row: np.int64) -> list[str]:
        first, end = rows.first_cells[row : row + 2]
        found = [cell.strip() for cell in rows.cells[first:end].to_pylist()]
        return (found + [""] * len(self.layout.columns))[: len(self.layout.columns)]

    def _block(self, text: bytes, rows: cells.Rows, kept: Ints) -> Block:
        columns, count = self.layout.columns, len(kept)
        names, widths = [column.name for column in columns], np.diff(rows.first_cells)[kept]
        positions = np.arange(len(columns))[:, None]
        indices = (rows.first_cells[kept] + positions).ravel()
        absent = (positions >= widths).ravel() if widths.min() < len(columns) else None
        by_column = taken(rows.cells, indices, absent)
        arrays = [by_column.slice(start, count) for start in range(0, len(by_column), count)]
        records = pa.Table.from_arrays(arrays, names)
        tidied: list[pa.Array] = []
        # A wide block has few rows, so neighbouring columns of numbers are checked in one call.
        for are_numbers, run in itertools.groupby(columns, lambda column: column.decimal and column.is_usual):
            first, neighbours = len(tidied), list(run)
            cut = arrays[first : first + len(neighbours)]
            is_clean = are_numbers and spelling.is_tidy(by_column.slice(first * count, len(cut) * count))
            tidied += cut if is_clean else map(spelling.tidy, cut, neighbours, strict=True)
        raw = None
        if b'"' not in text and (widths == len(columns)).all():
            ends = rows.starts[kept + 1] - 1
            raw = spans(text, rows.starts[kept], ends - (np.frombuffer(text, np.uint8)[ends - 1] == ord("\r")))
        return Block(
            tidy_view(records, arrays, tidied),
            records,
            self.layout.format,
            same_source(self.source, count),
            self.line + rows.lines[kept],
            raw,
            self.layout.separator,
            frozenset(column.name for column in columns if column.plain),
            has_header=self.layout.header,
        )


def _mask(flags: pa.Array) -> Bools:
    return np.array(flags.to_numpy(zero_copy_only=False))
