"""Text logs: a record is a line, with the stack trace or the other lines without a header that follow it."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.block import Block, same_source
from oddflow.connectors.formats.columns import are_filled, matching, packed, spans
from oddflow.connectors.formats.containers import CriLines
from oddflow.connectors.formats.decoder import Decoder, Decoding, line_bounds
from oddflow.connectors.formats.layout import Layout
from oddflow.connectors.formats.scanning import read_only
from oddflow.connectors.formats.traces import find_traces, first_unsettled
from oddflow.connectors.limits import MAX_RECORD_BYTES
from oddflow.core.arrays import Bools, Bytes, Ints

MOST_FURTHER_LINES = 200
"""Beyond these, lines without a header are records again, so that a log which loses its headers is still judged."""

_COLOUR = r"(?:\x1b\[[\d;]*m)*"
_STAMP = ["0123456789./:-"] * 6
_CLOCK = [":" if character == ":" else "0123456789" for character in "0:00:00"]
_EARLY_BYTES = 16
_EARLY_CLOCK = re.compile(rb"(\S.{0,%d}?)\d:\d\d:\d\d" % _EARLY_BYTES)
# A date, an address or an uptime comes first; or a time of day early, or later but before any quote; or a level.
_HEADER = (
    rf"^{_COLOUR}(?:[\[<]? *[\d./:-]{{{len(_STAMP)}}}"
    rf"""|(?:\S.{{0,{_EARLY_BYTES}}}|[^\s'"][^'"\n]{{0,80}})?\d:\d\d:\d\d"""
    r"|(?:ts?|time\w*|level)=|(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|CRITICAL)\b)"
)
# What another part of a program writes to the same stream, or its last words.
_FOREIGN = (
    rf'^{_COLOUR}(?:\{{"|\[?(?i:debug|info|notice|warn|warning|error|fatal|critical|panic|abort|aborted|killed)\b'
    r"|thread .* panicked|.*(?i:segmentation fault|core dumped|out of memory)|terminate called)"
)


def log_layout(sample: bytes) -> Layout:
    """Records have headers if most lines do, or if the line below each header always begins alike."""
    bounds = _bounds(sample)
    text, bounds = cri.messages() if (cri := CriLines.of(sample, bounds)) else (sample, bounds)
    lines = spans(text, bounds[:-1], bounds[1:])
    is_header, is_flush = matching(lines, _HEADER), read_only(text)[bounds[:-1]] > ord(" ")
    seconds = Counter(text[start : start + 4] for start in bounds[1:-1][is_header[:-1] & ~is_header[1:]])
    is_regular = max(seconds.values(), default=0) >= max(3, 0.8 * is_header.sum())
    return Layout("log", has_headers=bool(2 * is_header.sum() > is_flush.sum() or is_regular))


class LogDecoder(Decoder):
    def idle(self) -> Iterator[Block]:
        return self._advance(settle=True)

    def may_end_without_line_end(self) -> bool:
        return not self.pending.endswith(b"\n")

    def _decode(self, text: bytes, settle: bool) -> Decoding:
        given = bounds = _bounds(text)
        origins, is_tied = np.arange(len(bounds)), np.zeros(len(bounds), bool)
        self._check_sizes(np.diff(bounds), self.line + origins)
        if (cri := CriLines.of(text, bounds)) and cri.is_partial.any():
            joined = cri.joined() if settle else cri.joined().finished(given)
            if not len(joined.lines):
                return 0
            text, origins, is_tied = packed(joined.lines).to_pybytes(), joined.origins, joined.is_tied
            cri = CriLines.of(text, bounds := _bounds(text))
        bare, bare_bounds = cri.messages() if cri else (text, bounds)
        done = count = len(bounds) - 1
        goes_on = np.zeros(count + 1, bool)
        if self.layout.has_headers:
            goes_on[:-1] = _further_lines(bare, bare_bounds, cri.streams if cri else None)
        traces = find_traces(bare, bare_bounds)
        for first, end in traces:
            goes_on[first + 1 : end] = True
        if not settle:
            done = first_unsettled(bare, bare_bounds, traces)
            while done and (goes_on[done] or is_tied[done]):
                done -= 1
            if given[origins[-1]] - given[origins[done]] > MAX_RECORD_BYTES // 2 and origins[done] < origins[-1] - 1:
                done = count  # An endless record is cut rather than refused.
        first_lines = np.flatnonzero(~goes_on[:done])
        records, first_lines = _records(text, bounds, first_lines, done)
        if len(records):
            table, sources = pa.table({"log_line": records}), same_source(self.source, len(records))
            yield Block(table, table, "log", sources, self.line + origins[first_lines])
        return int(given[origins[done]])


def _bounds(text: bytes) -> Ints:
    return np.append(line_bounds(text)[0], len(text))


def _further_lines(text: bytes, bounds: Ints, streams: Bytes | None) -> Bools:
    """Which lines continue the record of a header above them."""
    data, starts = read_only(text), bounds[:-1]
    # Most headers are where the first line has its own, which spares them the pattern.
    is_header = _are_spelled(data, starts, _STAMP)
    if not is_header.all() and (early := _EARLY_CLOCK.match(text)):
        clocks = starts + early.end(1)
        is_header |= _are_spelled(data, clocks, _CLOCK) & (clocks < bounds[1:]) & (data[starts] > ord(" "))
    for pattern in (_HEADER, _FOREIGN):
        if len(others := np.flatnonzero(~is_header & (data[starts] != ord("\n")))):
            is_header[others] = matching(spans(text, starts[others], bounds[others + 1]), pattern)
    if is_header.all():
        return ~is_header
    begins = is_header if streams is None else is_header | np.append(False, streams[1:] != streams[:-1])
    lines = np.arange(len(starts))
    above = np.maximum.accumulate(np.where(begins, lines, 0))
    return np.asarray(~begins & is_header[above] & (lines - above <= MOST_FURTHER_LINES))


def _are_spelled(data: Bytes, starts: Ints, choices: list[str]) -> Bools:
    """Whether each of the bytes from a start on is one of its choices."""
    found = np.ones(len(starts), bool)
    for step, characters in enumerate(choices):
        is_allowed = np.zeros(256, bool)
        is_allowed[list(characters.encode())] = True
        found &= is_allowed.take(data.take(starts + step, mode="clip"))
    return found


def _records(text: bytes, bounds: Ints, first_lines: Ints, end: int) -> tuple[pa.Array, Ints]:
    """The text of the records that begin at these lines, and the lines of those that are not blank."""
    data, starts, ends = read_only(text), bounds[first_lines], bounds[np.append(first_lines, end)[1:]] - 1
    records = spans(text, starts, np.maximum(starts, ends - (data[ends - 1] == ord("\r"))))
    if len(first_lines) < end:
        records = pc.replace_substring(records, "\r\n", "\n") if b"\r" in text else records
        if (data[ends - 1] <= ord(" ")).any():
            records = pc.replace_substring_regex(records, r"(\n[ \t\r]*)+$", "")
    if b"\xef" in text:  # RFC 5424 puts a byte order mark before each message.
        records = pc.replace_substring(records, "\ufeff", "")
    if (data[starts] <= ord(" ")).any():
        filled = are_filled(records)
        return records.filter(filled), first_lines[filled]
    return records, first_lines
