"""Text logs: one record a line, except that a stack trace stays with the line that began it."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.block import Block, same_source
from oddflow.connectors.formats.columns import packed, read_only, spans
from oddflow.connectors.formats.decoder import Decoder, Decoding, line_bounds
from oddflow.connectors.limits import MAX_RECORD_BYTES
from oddflow.core.arrays import Bools, Ints

_MESSAGE_LINES = 3
"""How many further lines an exception's message may have."""

_STREAM_TAGS = np.array([b" stdout F", b" stderr F", b" stdout P", b" stderr P"])

# Java and .NET frames, then JavaScript's.
_AT = r"[ \t]+at (?:[^\s(]+\(.*\)|.*[A-Za-z>]:\d+:\d+|.*\((?:<anonymous>|native)\))"
_PYTHON_FRAME = r'[ \t|]+File ".*", line \d+'
_FRAME = f"^(?:{_AT}|{_PYTHON_FRAME})"
_TRACEBACK = r"[ +]*(?:Exception Group )?Traceback \(most recent call last\):"
_THROWN = r"(?:(?:[\w$]+\.)+[A-Z][\w$]*|\w*(?:Error|Exception))(?::|\r?$)"
_CAUSE = r"[ \t]*(?:Caused by|Suppressed): "
_CHAINED = r"(?:During handling of the above exception|The above exception was the direct cause).*\n"
_OMITTED = r"[ \t]*(?:\.\.\. \d+ (?:more|common frames|frames)|--- End of )"
# A line that carries a time of day was logged by itself.
_MESSAGE = rf"(?:(?!.{{0,40}}\d\d:\d\d:\d\d|{_AT}|{_PYTHON_FRAME}).*\n){{0,{_MESSAGE_LINES}}}"


def _compile(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(), re.MULTILINE)


_JAVA_REST = _compile(rf"(?:(?:{_AT}|{_OMITTED}).*\n|{_CAUSE}.*\n(?:{_MESSAGE}(?={_AT}|{_OMITTED}))?)*+")
_PYTHON_BODY = r"(?:  (?![ \t]*\[?\d[-\d/]*[T ]?\d\d:\d\d).*\n)*+(?:[A-Za-z_][\w.<>]*(?:: .*|:?\r?)\n)?"
_PYTHON_REST = _compile(rf"{_PYTHON_BODY}(?:{_MESSAGE}{_CHAINED}\r?\n{_TRACEBACK}.*\n{_PYTHON_BODY})*+")
_IS_PYTHON_FRAME = _compile(_PYTHON_FRAME)
_IS_TRACEBACK = _compile(_TRACEBACK)
_IS_THROWN = _compile(_THROWN)
_IS_HEADING = _compile(rf'(?:Exception in thread "|{_THROWN}).*\n{_MESSAGE}\Z')
_MAY_GO_ON = _compile(rf"{_MESSAGE}(?:{_CHAINED}(?:\r?\n)?)?\Z")


class LogDecoder(Decoder):
    def idle(self) -> Iterator[Block]:
        return self._advance(settle=True)

    def _decode(self, text: bytes, settle: bool) -> Decoding:
        starts, ends = line_bounds(text)
        self._check_sizes(ends - starts, self.line + np.arange(len(starts)))
        bounds = np.append(starts, len(text))
        bare, bare_bounds, split = _unwrapped(text, bounds)
        indented = np.flatnonzero(read_only(bare)[bare_bounds[:-1]] <= ord(" "))
        candidates = spans(bare, bare_bounds[indented], bare_bounds[indented + 1] - 1)
        frames = indented[_matching(candidates, _FRAME)]
        traces = list(_traces(bare, bare_bounds, frames))

        goes_on = np.zeros(len(bounds), bool)
        goes_on[split + 1] = True
        for first, end in traces:
            goes_on[first + 1 : end] = True
        done = len(starts) if settle else _first_unsettled(bare, bare_bounds, traces)
        while not settle and done and goes_on[done]:
            done -= 1
        if len(text) - bounds[done] > MAX_RECORD_BYTES // 2 and done < len(starts) - 1:
            done = len(starts)  # An endless trace is cut rather than refused.

        first_lines = np.flatnonzero(~goes_on[:done])
        last_lines = np.append(first_lines, done)[1:] - 1
        records = spans(text, starts[first_lines], ends[last_lines])
        if len(indented):
            filled = pc.binary_length(records).to_numpy() > 0
            filled &= ~pc.ascii_is_space(records).to_numpy(zero_copy_only=False)
            records, first_lines = records.filter(filled), first_lines[filled]
        if len(records):
            joined = len(first_lines) < done and b"\r" in text
            table = pa.table({"log_line": pc.replace_substring(records, "\r\n", "\n") if joined else records})
            yield Block(table, table, "log", same_source(self.source, len(records)), self.line + first_lines)
        return int(bounds[done])


def _matching(lines: pa.Array, pattern: str) -> Bools:
    if not len(lines):  # Compiling the pattern would take longer than the rest of the block.
        return np.zeros(0, bool)
    return np.asarray(pc.match_substring_regex(lines, pattern).to_numpy(zero_copy_only=False))


def _unwrapped(text: bytes, bounds: Ints) -> tuple[bytes, Ints, Ints]:
    """The lines without the `TIME stdout F` that Kubernetes puts before them, and those that it split with a `P`."""
    data, starts = read_only(text), bounds[:-1]
    wrapped = np.flatnonzero(data.take(starts + len("2024-03-01"), mode="clip") == ord("T"))
    if not len(wrapped) or b" std" not in text:
        return text, bounds, wrapped[:0]
    lines = spans(text, starts[wrapped], bounds[wrapped + 1])
    tags = starts[wrapped] + pc.find_substring(lines, " ").to_numpy()
    spelled = data.take(tags[:, None] + np.arange(len(_STREAM_TAGS[0])), mode="clip").view(_STREAM_TAGS.dtype).ravel()
    found = np.isin(spelled, _STREAM_TAGS) & (tags > starts[wrapped])
    wrapped, after = wrapped[found], tags[found] + _STREAM_TAGS.itemsize
    starts = starts.copy()
    starts[wrapped] = after + (data[after] == ord(" "))
    bare = packed(spans(text, starts, bounds[1:])).to_pybytes()
    return bare, np.append(0, np.cumsum(bounds[1:] - starts)), wrapped[data[after - 1] == ord("P")]


def _traces(text: bytes, bounds: Ints, frames: Ints) -> Iterator[tuple[int, int]]:
    """The first line of each trace, and the line after its last."""
    end = 0
    while (index := frames.searchsorted(end)) < len(frames):
        frame = int(frames[index])
        if _IS_PYTHON_FRAME.match(text, bounds[frame]):
            first, rest = max(frame - 1, end), _PYTHON_REST
            introduced = _IS_TRACEBACK.match(text, bounds[first])
        else:
            heading = _heading(text, bounds, frame, end)
            first, rest = max(frame - 1, end) if heading is None else heading, _JAVA_REST
            introduced = _IS_THROWN.match(text, bounds[first])
        if introduced and first > end and text[bounds[first - 1] : bounds[first]].strip():
            first -= 1
        found = rest.match(text, bounds[frame])
        end = max(frame + 1, int(bounds.searchsorted(found.end())) if found else 0)
        yield first, end


def _heading(text: bytes, bounds: Ints, below: int, floor: int) -> int | None:
    """The line that names an exception whose message reaches down to the line `below`."""
    lines = range(below - 1, max(below - 2 - _MESSAGE_LINES, floor - 1), -1)
    return next((line for line in lines if _IS_HEADING.match(text, bounds[line], bounds[below])), None)


def _first_unsettled(text: bytes, bounds: Ints, traces: list[tuple[int, int]]) -> int:
    """The first line that later lines could still draw into a trace."""
    count = len(bounds) - 1
    first, end = traces[-1] if traces else (0, 0)
    held = count - 1
    if (heading := _heading(text, bounds, count, end)) is not None:
        held = heading - 1
    elif _IS_TRACEBACK.match(text, bounds[held]):
        held -= 1
    if traces and (held < end or _MAY_GO_ON.match(text, bounds[end], bounds[held + 1])):
        held = first
    return max(held, 0)
