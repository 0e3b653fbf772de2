"""The one reader of text, for files, pipes and followed feeds: bytes go in as they come, blocks come out."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Protocol

import msgspec

from oddflow.connectors.block import Block
from oddflow.connectors.formats import sniff
from oddflow.connectors.formats.columns import with_short_cells
from oddflow.connectors.formats.layout import Layout, Options
from oddflow.connectors.limits import BLOCK_BYTES, MAX_RECORD_BYTES
from oddflow.connectors.rejects import Rejects
from oddflow.core.errors import OddflowError

type Ending = Literal["more", "quiet", "idle", "end"]
"""What follows some bytes: more, nothing for a moment, nothing for seconds, or nothing ever."""

_LINES_TO_GUESS = 8
_UTF_16 = re.compile(rb"\xff\xfe|\xfe\xff|\0?(?:[^\0]\0){4}")
_NEVER_A_HEADER = re.compile(rb"\s*\{.*\}|.*\d:\d\d")
_MAY_BE_A_HEADER = re.compile(rb"\S*\s*\Z|.*(?:[;\t|]|,\S)")


class Text(msgspec.Struct):
    """All that is known of one file or feed, as plain data."""

    name: str
    family: str = ""
    """The name that the generations of a rotated file share."""
    layout: Layout | None = None
    pending: bytes = b""
    """What is in no block yet, as UTF-8."""
    offset: int = 0
    line: int = 1
    """Where `pending` begins."""
    head: bytes | None = b""
    """The first lines, until there are enough to be sure of the layout."""
    blank_lines: int = 0
    """Above the head."""
    sniffed_lines: int = 0
    encoding: str = ""
    undecoded: bytes = b""
    shift_state: int = 0
    ends_lines_with_cr: bool = False
    saw_windows_1252: bool = False
    within_rejected_line: bool = False
    is_binary: bool = False


class Layouts(Protocol):
    """Lets a file be read like an earlier one."""

    def find(self, text: Text, head: bytes) -> Layout | None: ...

    def keep(self, text: Text, head: bytes, layout: Layout) -> None: ...


class TextReader:
    """Holds nothing itself, so one reader serves any number of texts. The clock has no say but through `Ending`."""

    def __init__(self, options: Options, rejects: Rejects, layouts: Layouts, *, is_live: bool) -> None:
        """Text that `is_live` is begun on what a few lines show, and no head is so bad that it stops the run."""
        self._options, self._rejects, self._layouts, self._is_live = options, rejects, layouts, is_live

    def add(self, text: Text, data: bytes, ending: Ending) -> None:
        data = self._recoded(text, data, is_last=ending == "end")
        if text.ends_lines_with_cr:
            data = data.replace(b"\r", b"\n")
        if text.within_rejected_line:
            _, line_end, data = data.partition(b"\n")
            text.within_rejected_line = not line_end
        text.pending += data
        if text.head is not None and text.layout is None:
            _find_first_line(text, ending)
            self._learn_layout(text, text.pending, ending)
        elif text.head is not None:
            self._learn_layout(text, text.head + data, ending)

    def blocks(self, text: Text, ending: Ending) -> Iterator[Block]:
        """Decode what is certain to be complete. After a `RecordError`, its line is still pending."""
        if not (text.layout and text.pending):
            return
        decoder = sniff.decoder_for(text.layout)(
            text.layout, text.name, self._rejects, offset=text.offset, line=text.line
        )
        decoder.pending = text.pending
        takes_open_line = ending == "idle" and decoder.may_end_without_line_end()
        try:
            if ending == "more":
                blocks = decoder.feed(b"")
            elif ending in ("quiet", "idle") and not takes_open_line:
                blocks = decoder.idle()
            else:
                blocks = decoder.finish()
            yield from map(with_short_cells, blocks)
            decoder.line -= takes_open_line  # Its line end may still come.
        finally:
            text.pending, text.offset, text.line = decoder.pending, decoder.offset, decoder.line
            text.saw_windows_1252 |= decoder.saw_windows_1252

    def _recoded(self, text: Text, data: bytes, *, is_last: bool) -> bytes:
        is_first = not text.encoding
        data, text.undecoded = text.undecoded + data, b""
        if is_first:
            if len(data) < 4 and not is_last and data[:1] in (b"", b"\xef", b"\xfe", b"\xff"):
                text.undecoded = data  # It may be part of a byte order mark.
                return b""
            text.encoding, data = _encoding_of(data, self._options.encoding)
        if text.encoding == "utf-8":
            return data
        decoder = codecs.getincrementaldecoder(text.encoding)("backslashreplace")
        if text.shift_state:
            decoder.setstate((b"", text.shift_state))
        data = decoder.decode(data, is_last).encode(errors="replace")
        text.undecoded, text.shift_state = decoder.getstate()
        return data

    def _learn_layout(self, text: Text, head: bytes, ending: Ending) -> None:
        """A guess from few lines is made again as more arrive, to end with what the whole file would give."""
        text.head, lines = head, len(sniff.filled_lines(head[: head.rfind(b"\n") + 1]))
        has_ended = ending == "end" or len(head) > MAX_RECORD_BYTES
        is_final = has_ended or lines >= sniff.SAMPLE_LINES or (lines > 1 and len(head) >= BLOCK_BYTES)
        whole = (
            head
            if ending == "end" or (not lines and (has_ended or ending == "idle"))
            else head[: head.rfind(b"\n") + 1]
        )
        if not whole.strip() and len(whole) <= MAX_RECORD_BYTES:
            return
        if text.layout is None and (known := self._layouts.find(text, whole)):
            text.layout, text.head = known.renumbered(text.blank_lines.__add__), None
        elif is_final or (lines >= 2 * text.sniffed_lines and self._can_guess(text, whole, lines, ending)):
            self._layouts.keep(text, whole, layout := self._sniff(text, whole))
            text.layout, text.sniffed_lines = layout.renumbered(text.blank_lines.__add__), lines
            text.head = None if is_final else head

    def _can_guess(self, text: Text, head: bytes, lines: int, ending: Ending) -> bool:
        is_plain = lines >= _LINES_TO_GUESS or self._options.format == "log" or head.lstrip().startswith(b'{"')
        if ending == "more":
            return self._is_live and is_plain
        is_no_table = _NEVER_A_HEADER.match(head) or text.name.endswith(".log")
        is_named_table = self._options.format or sniff.format_of_name(Path(text.name))
        is_prose = ending == "idle" and not (is_named_table or _MAY_BE_A_HEADER.match(head))
        return is_plain or lines > 1 or bool(is_no_table) or is_prose

    def _sniff(self, text: Text, head: bytes) -> Layout:
        format, hint = self._options.format, sniff.format_of_name(Path(text.family or text.name))
        try:
            return sniff.sniff_text(head, text.name, format=format, hint=hint)
        except OddflowError:
            if not self._is_live:
                raise
            return Layout("jsonl" if "jsonl" in (format, hint) else "log")  # Its decoder rejects bad lines one by one.


def _encoding_of(start: bytes, named: str | None) -> tuple[str, bytes]:
    """Return the encoding, and the bytes without their byte order mark. Such a mark wins over a name."""
    found = json.detect_encoding(start) if _UTF_16.match(start) or start.startswith(codecs.BOM_UTF8) else named
    encoding = codecs.lookup(found or "utf-8").name.removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-be" if start.startswith("\ufeff".encode(f"{encoding}-be")) else "-le"
    return encoding, start.removeprefix("\ufeff".encode(encoding)) if encoding.startswith("utf") else start


def _find_first_line(text: Text, ending: Ending) -> None:
    """Drop the empty rows above it, and see how it ends."""
    head = text.pending
    blank = head.rfind(b"\n", 0, len(head) - len(head.lstrip(b" \t\r\n,;"))) + 1
    text.blank_lines += head.count(b"\n", 0, blank)
    text.pending = head = head[blank:]
    text.offset, text.line = text.offset + blank, text.blank_lines + 1
    # One line with a progress bar in it has such returns too.
    if head.find(b"\n") in (-1, len(head) - 1 if ending == "end" else -1) and b"\r" in head[:-2]:
        text.ends_lines_with_cr, text.pending = True, head.replace(b"\r", b"\n")
        _find_first_line(text, ending)
