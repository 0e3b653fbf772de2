"""Turns the chunks of live feeds into blocks. The same chunks always give the same blocks, whatever the clock says."""

import codecs
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from oddflow.connectors.block import Block
from oddflow.connectors.formats import sniff
from oddflow.connectors.formats.decoder import Decoder, RecordError, as_utf8
from oddflow.connectors.formats.layout import Layout
from oddflow.connectors.limits import BLOCK_BYTES, MAX_COLUMNS
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.reader import NEVER_A_HEADER, UTF_16
from oddflow.connectors.sources.source import Chunk, Then
from oddflow.core.errors import OddflowError
from oddflow.core.log import log

_LINES_TO_SNIFF = 8
_MOST_FAMILIES = 10_000
_MOST_QUOTED_LINES = 100


class _Feed(msgspec.Struct):
    name: str
    family: str
    layout: Layout | None = None
    line: int = 1
    pending: bytes = b""
    head: bytes | None = b""
    """The first lines, until there are enough to be sure of the layout."""
    sniffed_lines: int = 0
    encoding: str = ""
    undecoded: bytes = b""
    within_rejected_line: bool = False
    is_binary: bool = False


class _Family(msgspec.Struct):
    layout: Layout
    unfinished_line: bytes = b""


class _Saved(msgspec.Struct):
    feeds: dict[str, _Feed] = {}
    families: dict[str, _Family] = {}


class Feeds:
    def __init__(self, format: str | None, rejects: Rejects) -> None:
        self._format = format
        self._rejects = rejects
        self._saved = _Saved()

    def state(self) -> Any:
        return msgspec.to_builtins(self._saved)

    def restore(self, state: Any) -> None:
        self._saved = msgspec.convert(state, _Saved)

    def decode(self, key: str, chunk: Chunk) -> Iterator[Block]:
        feeds = self._saved.feeds
        if key not in feeds and (chunk.data or chunk.rejected):
            feeds[key] = _Feed(chunk.name, chunk.family)
            if chunk.format:
                feeds[key].layout, feeds[key].head, feeds[key].encoding = Layout(chunk.format), None, "utf-8"
        if feed := feeds.get(key):
            feed.name, feed.family = chunk.name, chunk.family
            if not feed.is_binary:
                yield from self._decode(feed, self._as_text(feed, chunk.data), chunk.then)
            if chunk.then == "skip":
                feed.line, feed.pending = chunk.skipped_lines + 1, b"" if feed.layout else feed.pending
                feed.line = feed.line if feed.layout else 1
            for cause, text in chunk.rejected:
                self._rejects.add(feed.name, feed.line, cause, text)
                feed.line += 1
            if chunk.then == "gone":
                del feeds[key]

    def release(self) -> Iterator[Block]:
        """Give up the whole lines that were held for what might follow them."""
        for feed in self._saved.feeds.values():
            whole = feed.pending[: feed.pending.rfind(b"\n") + 1]
            if whole and not feed.is_binary:
                feed.pending = whole
                yield from self._decode(feed, b"", "end")

    def _as_text(self, feed: _Feed, data: bytes) -> bytes:
        data, feed.undecoded = feed.undecoded + data, b""
        if not feed.encoding and data:
            if len(data) < 4 and data[0] > 0xEE:  # Part of a byte order mark.
                feed.undecoded = data
                return b""
            data = self._begin(feed, data)
        if feed.encoding.startswith("utf-16"):
            transcoder = codecs.getincrementaldecoder(feed.encoding)("replace")
            data, feed.undecoded = transcoder.decode(data).encode(), transcoder.getstate()[0]
        if feed.within_rejected_line:
            _, line_end, data = data.partition(b"\n")
            feed.within_rejected_line = not line_end
        return data

    def _begin(self, feed: _Feed, data: bytes) -> bytes:
        """Return the first bytes without their byte order mark."""
        try:
            if format := sniff.columnar_format(data, feed.name):
                raise OddflowError(f"cannot follow {feed.name}: it is {format.title()}; use `oddflow score`")
        except OddflowError as error:
            log.warning(str(error))
            feed.is_binary = True
        feed.encoding = json.detect_encoding(data) if UTF_16.match(data) else "utf-8"
        if feed.encoding == "utf-16":
            feed.encoding, data = "utf-16-le" if data.startswith(codecs.BOM_UTF16_LE) else "utf-16-be", data[2:]
        if family := self._saved.families.get(feed.family):
            feed.pending, family.unfinished_line = family.unfinished_line, b""
            feed.head = feed.pending
        return data.removeprefix(codecs.BOM_UTF8)

    def _decode(self, feed: _Feed, data: bytes, then: Then) -> Iterator[Block]:
        if feed.is_binary:
            return
        if feed.head is not None:
            feed.head += data
            self._learn_layout(feed, feed.head, then)
        feed.pending += data
        if feed.layout is None or then == "skip":
            return
        if then == "cut":
            whole, line_end, rest = feed.pending.rpartition(b"\n")
            feed.pending = whole + line_end
            self._remember(feed, feed.layout).unfinished_line = rest
        yield from self._parse(feed, feed.layout, then)

    def _learn_layout(self, feed: _Feed, head: bytes, then: Then) -> None:
        """Begin with what a few lines show, and look again as more arrive, to end with what `score` would find."""
        is_final = then in ("end", "gone") or (len(head) > BLOCK_BYTES and b"\n" in head) or len(head) > 8 * BLOCK_BYTES
        whole = head if is_final and b"\n" not in head else head[: head.rfind(b"\n") + 1]
        if not whole.strip():
            return
        lines = whole.lstrip().count(b"\n")
        is_final |= lines >= sniff.SAMPLE_LINES
        if feed.layout is None and (inherited := self._inherited(feed, whole)):
            feed.layout, feed.head = inherited, None
            return
        if not is_final and (lines < 2 * feed.sniffed_lines or not self._can_tell(feed, whole, lines, then)):
            return
        hint = sniff.format_of_name(Path(feed.family or feed.name))
        try:
            feed.layout = sniff.sniff_text(whole, feed.name, format=self._format, hint=hint)
        except OddflowError:  # The lines so far are all bad. Their decoder rejects them one by one.
            feed.layout = Layout("jsonl" if "jsonl" in (self._format, hint) else "log")
        feed.sniffed_lines, feed.head = lines, None if is_final else head
        self._remember(feed, feed.layout)

    def _can_tell(self, feed: _Feed, head: bytes, lines: int, then: Then) -> bool:
        if lines >= _LINES_TO_SNIFF or self._format == "log" or head.lstrip().startswith(b'{"'):
            return True
        is_no_table = NEVER_A_HEADER.match(head) or feed.name.endswith(".log")
        return then != "more" and (lines > 1 or bool(is_no_table))

    def _inherited(self, feed: _Feed, head: bytes) -> Layout | None:
        """A table goes on after rotation with its header repeated, or with none."""
        family = self._saved.families.get(feed.family)
        if not family or not (layout := family.layout).columns or layout.separator == " ":
            return None
        from oddflow.connectors.formats.cells import split  # Imports numba.

        rows = split(as_utf8(head[: head.find(b"\n") + 1]), layout.separator).to_lists(MAX_COLUMNS)
        cells, names = [cell.strip() for row in rows for cell in row], [column.name for column in layout.columns]
        if cells == names and layout.first_line == 2:
            return layout
        numeric = [cell for cell, column in zip(cells, layout.columns, strict=False) if column.decimal and cell]
        has_words = bool(numeric) and all(cell[0].isalpha() for cell in numeric)
        if layout.fewest_cells <= len(cells) <= len(names) and not has_words and not set(cells) & set(names):
            return msgspec.structs.replace(layout, first_line=1)
        return None

    def _remember(self, feed: _Feed, layout: Layout) -> _Family:
        families = self._saved.families
        known = families.pop(feed.family, None)
        is_same = known and known.layout.columns == layout.columns
        families[feed.family] = family = _Family(known.layout if known and is_same else layout)
        if len(families) > _MOST_FAMILIES:
            del families[next(iter(families))]
        return family

    def _parse(self, feed: _Feed, layout: Layout, then: Then) -> Iterator[Block]:
        """A line that would stop `score` is rejected here, and reading goes on below it."""
        steps: list[tuple[bytes, Then | RecordError]] = [(feed.pending, then)]
        while steps:
            text, ending = steps.pop()
            if isinstance(ending, RecordError):
                self._rejects.add(feed.name, feed.line, ending.cause, as_utf8(text).decode().rstrip("\r\n"))
                feed.line += 1
                continue
            decoder = sniff.decoder_for(layout)(layout, feed.name, self._rejects, line=feed.line)
            try:
                yield from _run(decoder, text, ending)
                feed.pending = decoder.pending
            except RecordError as error:
                *above, rest = decoder.pending.split(b"\n", max(0, error.line - decoder.line))
                bad, line_end, below = rest.partition(b"\n")
                feed.pending, feed.within_rejected_line = b"", not line_end and ending in ("more", "quiet")
                if bad.strip():
                    steps += [(below, ending), (bad, error), (b"".join(line + b"\n" for line in above), "end")]
                elif kept := decoder.pending.strip():
                    steps += [(kept, error)]
            feed.line = decoder.line


def _run(decoder: Decoder, text: bytes, then: Then) -> Iterator[Block]:
    if not text:
        return
    yield from decoder.feed(text)
    if then == "quiet":
        yield from decoder.idle()
        if decoder.layout.columns and decoder.pending.count(b"\n") > _MOST_QUOTED_LINES:
            raise RecordError(decoder.source, decoder.line, "unclosed quote: a cell opens with a quote that never ends")
    elif then != "more":
        yield from decoder.finish()
