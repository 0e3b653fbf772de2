"""Follows files, globs and folders."""

import contextlib
import os
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from oddflow.connectors.formats import sniff
from oddflow.connectors.limits import BLOCK_BYTES
from oddflow.connectors.sources.content import Content
from oddflow.connectors.sources.pauses import pause_after
from oddflow.connectors.sources.rotation import Listing
from oddflow.connectors.sources.source import Chunk, Positions, Run, Source
from oddflow.connectors.sources.tracks import Place, Track, Tracks
from oddflow.connectors.storage.identity import HEAD_BYTES, Stamp, inode_of, stamp_of
from oddflow.connectors.storage.streams import UNREADABLE
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.log import log

_BEGAN, _VERSION = "began", "version"
_LEAST_SCAN_SECONDS, _MOST_SCAN_SECONDS = 5.0, 15.0
_CLOCK_TICK_NANOSECONDS = 20_000_000
# How long a writer may go on with a file that was deleted or moved away, or take to finish a line after rotation.
_LINGER_SECONDS = 10.0
_LINE_SECONDS = 1.0


class FileSource(Source):
    """Polls, which works on every file system. Names are listed again when a folder changes, and now and then."""

    key = "files"
    can_reread = True

    def __init__(self, patterns: Sequence[str], *, from_end: bool, is_ours: Callable[[Path], bool]) -> None:
        self.listing = Listing(patterns, is_ours)
        self._from_end = from_end
        self._tracks = Tracks(self.listing, [], None)
        self._folder_times: list[int] | None = None
        self._scan_at, self._has_looked = 0.0, False
        self._stamps: dict[Track, Stamp] = {}
        for path in self.listing.literal:
            if is_ours(path):
                raise UsageError(f"{path} is both read and written")
            _require_text(path)
        with contextlib.suppress(ValueError, OSError):  # Every file stays open.
            most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def open(self, positions: Positions, run: Run) -> None:
        tracks = [Track(feed, msgspec.convert(place, Place)) for feed, place in positions.items() if feed.isdigit()]
        for track in tracks:
            track.last_data = time.monotonic()
        self._tracks = Tracks(self.listing, tracks, positions.get(_BEGAN), is_upgrade=_VERSION not in positions)
        if not self.listing.entries([]):
            log.warning(f"waiting for {self.listing.describe()} to appear")

    def read(self) -> list[Chunk]:
        # Sizes are taken newest first, so that no line is read before one that was written earlier to an older file.
        changed = self._changed()
        if self._is_scan_due(bool(changed)):
            return self._scan_and_read()
        return list(self._read(changed))

    def close(self) -> None:
        for track in self._tracks.all:
            track.hold(None)

    def _changed(self) -> dict[Track, os.stat_result]:
        statuses = ((track, track.content.status()) for track in reversed(self._tracks.all) if track.content)
        return {track: status for track, status in statuses if self._stamps.get(track) != stamp_of(status)}

    def _is_scan_due(self, has_data: bool) -> bool:
        if time.monotonic() >= self._scan_at or (has_data and self._tracks.undecided):
            return True
        return self._folder_times != self._look_at_folders()

    def _look_at_folders(self) -> list[int]:
        times = []
        for folder in self.listing.folders:
            with contextlib.suppress(OSError):
                times.append(folder.stat().st_mtime_ns)
        return times

    def _scan_and_read(self) -> list[Chunk]:
        is_first, began = self._tracks.began is None, time.thread_time()
        now, times = time.time_ns(), self._look_at_folders()
        chunks = self._tracks.update()
        # A second change within the same tick of the file system's clock would leave the folder's time as it is.
        is_racy = chunks is None or any(abs(now - each) < _CLOCK_TICK_NANOSECONDS for each in times)
        self._folder_times = None if is_racy else times
        pause = min(max(_LEAST_SCAN_SECONDS, 1000 * (time.thread_time() - began)), _MOST_SCAN_SECONDS)
        self._scan_at = time.monotonic() + pause
        if chunks is None:
            return []
        if self._tracks.is_upgrade:
            chunks.append(Chunk(_VERSION, "", position=2))
            self._tracks.is_upgrade = False
        if is_first:
            chunks.append(Chunk(_BEGAN, "", position=self._tracks.began))
            if self._from_end:
                chunks += [chunk for track in self._tracks.all for chunk in _skip_to_end(track)]
        if not self._has_looked and self._tracks.all:
            log.info(f"following {self.listing.describe()}")
        self._has_looked = True
        moved = {chunk.feed for chunk in chunks}
        self._stamps = {t: self._stamps[t] for t in self._tracks.all if t in self._stamps and t.feed not in moved}
        return chunks + list(self._read(self._changed()))

    def _read(self, changed: dict[Track, os.stat_result]) -> Iterator[Chunk]:
        room, now = BLOCK_BYTES, time.monotonic()
        newest = {track.place.family: track for track in self._tracks.all if _has_data(track, changed)}
        held_up: set[str] = set()
        for track in list(self._tracks.all):
            family = track.place.family
            if family in held_up or room <= 0:
                continue
            if track in changed:
                for chunk in self._read_track(track, changed[track], room):
                    room -= len(chunk.data)
                    yield chunk
                if track.content and self._stamps.get(track) != stamp_of(changed[track]):
                    held_up.add(family)
                    continue
            is_superseded = newest.get(family, track) is not track and not (track.entry and track.entry.is_current)
            if is_superseded and _is_within_a_line(track):
                held_up.add(family)
            else:
                yield from self._settle(track, now, is_superseded)
        self.is_behind = room <= 0
        self.lag_bytes = sum(max(0, status.st_size - track.place.progress.offset) for track, status in changed.items())

    def _read_track(self, track: Track, status: os.stat_result, room: int) -> Iterator[Chunk]:
        content, place = track.content, track.place
        assert content is not None
        count = room if content.is_compressed else min(room, max(0, content.size(status) - place.progress.offset))
        try:
            found = content.after(place.progress, count)
        except UNREADABLE as error:
            if track.entry:
                self._tracks.warn(track.entry, error)
            if content.is_compressed:
                track.hold(None)
                place.finished = None if self._tracks.undecided else stamp_of(status)
            return
        if found is None:  # It was truncated.
            self._scan_at = 0
            return
        data, place.progress = found
        if data:
            is_old = len(data) < room and time.time() - status.st_mtime > _LINE_SECONDS and track not in self._stamps
            track.last_data, track.last_size = time.monotonic(), len(data)
            yield track.chunk(data, "quiet" if is_old else "more")
        if len(data) < room and content.is_compressed:
            track.hold(None)
            place.finished = stamp_of(status)
            yield track.chunk(then="cut" if place.cut else "end")
        elif len(data) < room:
            self._stamps[track] = stamp_of(status)

    def _settle(self, track: Track, now: float, is_superseded: bool) -> Iterator[Chunk]:
        """Say what the lack of further bytes means."""
        place, content, idle = track.place, track.content, now - track.last_data
        if is_superseded and place.then not in ("end", "cut"):
            yield track.chunk(then="cut" if place.cut else "end")
        elif pause := pause_after(place.then, idle, track.last_size or place.progress.offset):
            yield track.chunk(then=pause)
        if content and idle >= _LINGER_SECONDS and not (track.entry and track.entry.is_current):
            status = content.status()
            if self._stamps.get(track) != stamp_of(status) or time.time() - status.st_ctime < _LINGER_SECONDS:
                return
            if track.entry is None and (is_superseded or not status.st_nlink):
                yield self._tracks.forget(track)
            elif track.entry and track.entry.inode != inode_of(status):  # Only its compressed copy is left.
                track.hold(None)
                place.finished = track.entry.stamp
                yield track.chunk(then="cut" if place.cut else "end")


def _has_data(track: Track, changed: dict[Track, os.stat_result]) -> bool:
    return bool(track.place.progress.offset or (track in changed and changed[track].st_size))


def _is_within_a_line(track: Track) -> bool:
    """Whether a writer may be about to finish its last line in a file that was just rotated."""
    place, content = track.place, track.content
    if not content or place.cut or place.then == "end" or not place.progress.offset:
        return False
    is_recent = 0 <= time.time() - content.status().st_mtime < _LINE_SECONDS
    return is_recent and content.read(place.progress.offset - 1, 1) != b"\n"


def _skip_to_end(track: Track) -> Iterator[Chunk]:
    """Pass over the whole lines that are there, counting them so that later places are right."""
    if content := track.content:
        head, lines, offset, start = content.read(0, 4 * HEAD_BYTES), 0, 0, 0
        size = float("inf") if content.is_compressed else content.size(content.status())
        line_end = b"\n" if b"\n" in head or b"\r" not in head[:-2] else b"\r"
        with contextlib.suppress(*UNREADABLE):
            while start < size and (data := content.read(start, int(min(BLOCK_BYTES, size - start)))):
                lines += data.count(line_end)
                offset = start + data.rfind(line_end) + 1 if line_end in data else offset
                start += len(data)
            offset += bool(offset) and head.startswith(b"\xff\xfe")  # The second byte of a line end in UTF-16.
            track.place.progress = content.progress_at(offset)
            if offset:
                yield msgspec.structs.replace(track.chunk(head[:offset], "skip"), skipped_lines=lines)


def _require_text(path: Path) -> None:
    try:
        with contextlib.closing(Content(path)) as content:
            head = content.read(0, 512)
    except PermissionError as error:
        raise OddflowError(f"cannot read {path}: {error.strerror}") from error
    except UNREADABLE:
        return
    sniff.require_text(head, str(path))
