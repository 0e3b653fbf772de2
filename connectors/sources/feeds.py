"""Turns the chunks of live feeds into blocks. The same chunks always give the same blocks, whatever the clock says."""

import dataclasses
from collections.abc import Iterator
from typing import Any, cast

import msgspec
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats import sniff
from oddflow.connectors.formats.decoder import UNCLOSED_QUOTE, RecordError, as_utf8
from oddflow.connectors.formats.layout import Layout, Options
from oddflow.connectors.formats.text import Ending, Text, TextReader
from oddflow.connectors.limits import MAX_COLUMNS
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.source import KAFKA_KEY, Chunk
from oddflow.core.errors import OddflowError
from oddflow.core.evidence import ARRIVAL_TIME
from oddflow.core.log import log

_MOST_FAMILIES = 10_000
_MOST_QUOTED_LINES = 100


class _Family(msgspec.Struct):
    layout: Layout
    unfinished_line: bytes = b""


class _Saved(msgspec.Struct):
    feeds: dict[str, Text] = {}
    families: dict[str, _Family] = {}


class Feeds:
    def __init__(self, format: str | None, rejects: Rejects, encoding: str | None = None) -> None:
        self._rejects = rejects
        self._saved = _Saved()
        self._reader = TextReader(Options(format, encoding), rejects, self, is_live=True)

    def state(self) -> Any:
        return msgspec.to_builtins(self._saved)

    def restore(self, state: Any) -> None:
        self._saved = msgspec.convert(state, _Saved)

    def decode(self, key: str, chunk: Chunk) -> Iterator[Block]:
        feeds = self._saved.feeds
        if key not in feeds and (chunk.data or chunk.rejected):
            feeds[key] = self._begin(chunk)
        if text := feeds.get(key):
            text.name, text.family = chunk.name, chunk.family
            if not text.is_binary:
                first_line = text.line
                yield from (_annotated(block, chunk, first_line) for block in self._decode(text, chunk))
            for cause, record in chunk.rejected:
                self._rejects.add(text.name, text.line, cause, record)
                text.line += 1
            if chunk.then == "gone":
                del feeds[key]

    def release(self) -> Iterator[Block]:
        """Give up the whole lines that were held for what might follow them."""
        for text in self._saved.feeds.values():
            if whole := text.pending[: text.pending.rfind(b"\n") + 1]:
                text.pending = whole
                self._reader.add(text, b"", "end")
                yield from self._parse(text, "end")

    def find(self, text: Text, head: bytes) -> Layout | None:
        """A table goes on after rotation with its header repeated, or with none."""
        family = self._saved.families.get(text.family)
        if not family or not (layout := family.layout).columns or layout.separator == " ":
            return None
        from oddflow.connectors.formats.cells import split

        rows = split(as_utf8(head[: head.find(b"\n") + 1]), layout.separator).to_lists(MAX_COLUMNS)
        cells, names = [cell.strip() for row in rows for cell in row], [column.name for column in layout.columns]
        if cells == names and layout.first_line == 2:
            return layout
        numeric = [cell for cell, column in zip(cells, layout.columns, strict=False) if column.decimal and cell]
        has_words = bool(numeric) and all(cell[0].isalpha() for cell in numeric)
        if layout.fewest_cells <= len(cells) <= len(names) and not has_words and not set(cells) & set(names):
            return msgspec.structs.replace(layout, first_line=1)
        return None

    def keep(self, text: Text, head: bytes, layout: Layout) -> None:
        families = self._saved.families
        known = families.pop(text.family, None)
        families[text.family] = _Family(known.layout if known and known.layout.columns == layout.columns else layout)
        if len(families) > _MOST_FAMILIES:
            del families[next(iter(families))]

    def _begin(self, chunk: Chunk) -> Text:
        if chunk.format:
            return Text(chunk.name, layout=Layout(chunk.format), head=None, encoding="utf-8")
        text = Text(chunk.name)
        try:
            sniff.require_text(chunk.data, chunk.name)
        except OddflowError as error:
            log.warning(str(error))
            text.is_binary = True
        if family := self._saved.families.get(chunk.family):
            text.pending, family.unfinished_line = family.unfinished_line, b""
        return text

    def _decode(self, text: Text, chunk: Chunk) -> Iterator[Block]:
        ending = cast(Ending, {"cut": "quiet", "skip": "quiet", "gone": "end"}.get(chunk.then, chunk.then))
        self._reader.add(text, chunk.data, ending)
        if text.layout and chunk.then == "skip":
            text.line, text.pending = chunk.skipped_lines + 1, b""
        elif text.layout and chunk.then == "cut":
            whole, line_end, rest = text.pending.rpartition(b"\n")
            text.pending = whole + line_end
            self.keep(text, b"", text.layout)
            self._saved.families[text.family].unfinished_line = rest
        yield from self._parse(text, "end" if chunk.then == "cut" else ending)

    def _parse(self, text: Text, last: Ending) -> Iterator[Block]:
        """A line that would stop `score` is rejected here, and reading goes on below it."""
        steps: list[tuple[bytes, Ending | RecordError]] = [(text.pending, last)]
        while steps:
            data, ending = steps.pop()
            if isinstance(ending, RecordError):
                self._rejects.add(text.name, text.line, ending.cause, as_utf8(data).decode().rstrip("\r\n"))
                text.line += 1
                continue
            try:
                text.pending = data
                yield from self._reader.blocks(text, ending)
                is_table = text.layout and text.layout.columns
                if ending == "quiet" and is_table and text.pending.count(b"\n") > _MOST_QUOTED_LINES:
                    raise RecordError(text.name, text.line, UNCLOSED_QUOTE)
            except RecordError as error:
                *above, rest = text.pending.split(b"\n", max(0, error.line - text.line))
                bad, line_end, below = rest.partition(b"\n")
                if bad.strip():
                    steps += [(below, ending), (bad, error), (b"".join(line + b"\n" for line in above), "end")]
                elif kept := text.pending.strip():
                    steps += [(kept, error)]
                text.pending, text.within_rejected_line = b"", not line_end and ending != "end"


def _annotated(block: Block, chunk: Chunk, first_line: int) -> Block:
    """The model sees the times of messages, and the output their keys."""
    if chunk.times:
        times = pa.array(chunk.times, pa.timestamp("ms", "UTC")).take(block.places - first_line)
        fields = block.fields.append_column(ARRIVAL_TIME, times.cast(pa.timestamp("ns", "UTC")))
        block = dataclasses.replace(block, fields=fields)
    if chunk.keys:
        keys = pa.array(chunk.keys, pa.string()).take(block.places - first_line)
        block = dataclasses.replace(block, records=block.records.append_column(KAFKA_KEY, keys))
    return block
