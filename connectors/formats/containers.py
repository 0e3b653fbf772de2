"""Container runtimes cut a long line into fragments, between which lines of the other stream may stand."""

from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.formats.columns import packed, spans
from oddflow.connectors.formats.scanning import read_only
from oddflow.connectors.limits import MAX_RECORD_BYTES
from oddflow.core.arrays import Bools, Bytes, Ints

_MOST_LINES_BETWEEN = 1000
_DOCKER_FRAGMENT_BYTES = 16 << 10
_CRI_TAGS = np.array([b" stdout F", b" stderr F", b" stdout P", b" stderr P"])


@dataclass(frozen=True)
class Joined:
    """Whole lines, each at the place of its first fragment."""

    lines: pa.Array
    origins: Ints
    """The given line at which each begins, and then the number of given lines."""
    is_tied: Bools
    """For each, and for what follows them: whether some line has fragments both before it and from it on."""

    def finished(self, bounds: Ints) -> Joined:
        """Without the lines from the first that may still go on, unless they are too many bytes to wait for."""
        count = np.flatnonzero(~self.is_tied)[-1]
        if bounds[-1] - bounds[self.origins[count]] > MAX_RECORD_BYTES // 2:
            return self
        return Joined(self.lines[:count], self.origins[: count + 1], self.is_tied[: count + 1])


@dataclass(frozen=True)
class CriLines:
    """Lines that may have the `TIME stdout F` which Kubernetes puts before them."""

    text: bytes
    bounds: Ints
    message_starts: Ints
    streams: Bytes
    """The last letter of its name, or 0."""
    is_partial: Bools

    @classmethod
    def of(cls, text: bytes, bounds: Ints) -> CriLines | None:
        data, starts = read_only(text), bounds[:-1].copy()
        wrapped = np.flatnonzero(data.take(starts + len("2024-03-01"), mode="clip") == ord("T"))
        if not len(wrapped) or b" std" not in text:
            return None
        tags = starts[wrapped] + pc.find_substring(spans(text, starts[wrapped], bounds[wrapped + 1]), " ").to_numpy()
        spelled = data.take(tags[:, None] + np.arange(_CRI_TAGS.itemsize), mode="clip").view(_CRI_TAGS.dtype).ravel()
        found = np.isin(spelled, _CRI_TAGS) & (tags > starts[wrapped])
        wrapped, after = wrapped[found], tags[found] + _CRI_TAGS.itemsize
        streams, is_partial = np.zeros(len(starts), np.uint8), np.zeros(len(starts), bool)
        starts[wrapped] = after + (data[after] == ord(" "))
        streams[wrapped], is_partial[wrapped] = data[after - 3], data[after - 1] == ord("P")
        return cls(text, bounds, starts, streams, is_partial)

    def messages(self) -> tuple[bytes, Ints]:
        """The lines without their wrapping, and their bounds."""
        text = packed(spans(self.text, self.message_starts, self.bounds[1:])).to_pybytes()
        return text, np.append(0, np.cumsum(self.bounds[1:] - self.message_starts))

    def joined(self) -> Joined:
        """Each line keeps its line end."""
        groups, whole = _groups(self.streams, self.is_partial), []
        for group in groups:
            stamp, stream, _ = self.text[self.bounds[group[0]] : self.message_starts[group[0]]].split(b" ", 2)
            parts = (self.text[self.message_starts[line] : self.bounds[line + 1]].rstrip(b"\r\n") for line in group)
            whole.append(b"%b %b F %b\n" % (stamp, stream, b"".join(parts)))
        return _joined(spans(self.text, self.bounds[:-1], self.bounds[1:]), groups, whole, self.is_partial)


def docker_joined(lines: pa.Array, sizes: Ints) -> Joined | None:
    """None if no line is a fragment of Docker's `json-file`: a message of 16 KiB with no line end."""
    is_partial = sizes > _DOCKER_FRAGMENT_BYTES
    if not is_partial.any() or not pc.starts_with(lines.filter(is_partial), '{"log":').true_count:
        return None
    entries = list(map(_docker_entry, lines.to_pylist()))
    is_partial &= [bool(entry) and not entry["log"].endswith("\n") for entry in entries]
    groups = _groups(np.array([ord(entry["stream"][-1]) if entry else 0 for entry in entries], np.uint8), is_partial)
    messages = ("".join(entries[line]["log"] for line in group) for group in groups)
    whole = [msgspec.json.encode(entries[group[0]] | {"log": log}) for group, log in zip(groups, messages, strict=True)]
    return _joined(lines, groups, whole, is_partial) if groups else None


def _docker_entry(line: str) -> dict[str, str]:
    try:
        entry = msgspec.json.decode(line, type=dict)
    except ValueError, RecursionError:
        return {}
    return entry if isinstance(entry.get("log"), str) and entry.get("stream") in ("stdout", "stderr") else {}


def _groups(streams: Bytes, is_partial: Bools) -> list[Ints]:
    """The fragments of each line that was cut, in the order of their first."""
    groups = []
    for stream in np.unique(streams[is_partial]):
        own = np.flatnonzero(streams == stream)
        goes_on = is_partial[own[:-1]] & (np.diff(own) <= _MOST_LINES_BETWEEN)
        firsts = np.flatnonzero(is_partial[own] & ~np.append(False, goes_on))
        lasts = np.flatnonzero(~np.append(goes_on, False))
        groups += [own[first : last + 1] for first, last in zip(firsts, lasts[lasts.searchsorted(firsts)], strict=True)]
    return sorted(groups, key=lambda group: group[0])


def _joined(lines: pa.Array, groups: list[Ints], whole: list[bytes], is_partial: Bools) -> Joined:
    count = len(lines)
    is_first, is_kept, is_tied = np.zeros(count, bool), np.ones(count + 1, bool), np.zeros(count + 1, bool)
    for group in groups:
        is_open = is_partial[group[-1]] and count - group[-1] <= _MOST_LINES_BETWEEN
        is_first[group[0]], is_kept[group[1:]] = True, False
        is_tied[group[0] + 1 : None if is_open else group[-1] + 1] = True
    lines = pc.replace_with_mask(lines, pa.array(is_first), pa.array(whole, pa.string()))
    return Joined(lines.filter(is_kept[:-1]), np.flatnonzero(is_kept), is_tied[is_kept])
