"""Keeps hold of each file's content while rotation renames, copies, truncates, compresses and deletes it."""

import contextlib
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from oddflow.connectors.sources.content import Content
from oddflow.connectors.sources.rotation import Entry, Listing
from oddflow.connectors.sources.source import Chunk, Then
from oddflow.connectors.storage.identity import HEAD_BYTES, Inode, Progress, Stamp, inode_of
from oddflow.connectors.storage.streams import UNREADABLE
from oddflow.core.log import log

# Files that agree in fewer bytes than this may well do so by chance, such as in a banner.
_TELLING_BYTES = 1024
_SETTLING_NANOSECONDS = 2 * 10**9


class Place(msgspec.Struct):
    """What is saved of a track."""

    name: str
    family: str
    inode: Inode
    progress: Progress = Progress()
    finished: Stamp | None = None
    """The size and time of a file that needs no reading while they stay."""
    ignored: bool = False
    """An old generation, remembered only so that it never passes for a new one."""
    cut: bool = False
    """It was copied and truncated, perhaps in the middle of a line."""
    then: Then = "end"
    """How its latest chunk ended."""


@dataclass(eq=False)
class Track:
    """One generation of a file."""

    feed: str
    place: Place
    content: Content | None = None
    entry: Entry | None = None
    """None if it was deleted or moved out of sight."""
    last_data: float = 0.0
    last_size: int = 0
    """Of its latest read in this run."""

    def chunk(self, data: bytes = b"", then: Then | None = None) -> Chunk:
        place = self.place
        place.then = then or place.then
        return Chunk(self.feed, place.name, data, then or "more", msgspec.to_builtins(place), place.family)

    def known_content(self) -> Progress:
        """What was read, or the beginning of the open file if that is more."""
        content, progress = self.content, self.place.progress
        if content and not content.is_compressed and progress.offset < HEAD_BYTES and content.holds(progress):
            return content.progress_at(min(content.size(content.status()), HEAD_BYTES))
        return progress

    def hold(self, content: Content | None) -> None:
        if self.content:
            self.content.close()
        self.content = content


class Tracks:
    """Matches the tracks to the files that exist now."""

    def __init__(self, listing: Listing, tracks: list[Track], began: int | None, *, is_upgrade: bool = False) -> None:
        self.all = tracks
        """In the order of reading."""
        self.began = began
        """When the files were first looked at, in nanoseconds since the epoch."""
        self.undecided = False
        """Whether some file may yet turn out to be a generation: a copy in the making, say."""
        self.is_upgrade = is_upgrade
        """Whether the tracks are from version 1, which forgot the generations that it had read but could not list."""
        self._listing = listing
        self._next_feed = 1 + max((int(track.feed) for track in tracks), default=0)
        self._entries: dict[Inode, Entry] = {}
        self._unknown: dict[Inode, Content] = {}
        self._warned: set[Inode] = set()

    def update(self) -> list[Chunk] | None:
        """Return chunks that note what changed, or None if files were being renamed at that very moment."""
        families = {Path(track.place.family): None for track in self.all}
        self._entries, self.undecided = self._listing.entries(families), False
        try:
            self._open_unknown()
            # Copies are told before truncation is looked for, or one that happened in between would pass for new.
            copies = {inode for inode in self._unknown if self._is_copy(inode)}
            displaced = [track for track in self.all if not self._is_in_place(track)]
            self._open_unknown({track.place.inode for track in displaced})
            if _names(self._listing.entries(families)) != _names(self._entries):
                return None
            # One that was read only up to its header would fit any generation, so the best known choose first.
            displaced.sort(key=lambda track: -track.known_content().offset)
            chunks = [chunk for track in displaced for chunk in self._relocate(track)]
            self.undecided |= bool(copies & self._unknown.keys())
            for inode in [inode for inode in self._entries if inode in self._unknown and inode not in copies]:
                chunks += self._adopt(self._entries[inode])
        finally:
            while self._unknown:
                self._unknown.popitem()[1].close()
        self.began = self.began or time.time_ns()
        self._warned &= self._entries.keys()
        self._sort()
        return chunks

    def forget(self, track: Track) -> Chunk:
        track.hold(None)
        self.all.remove(track)
        return track.chunk(then="gone")

    def warn(self, entry: Entry, error: Exception) -> None:
        """A file that is still being written gets another try first."""
        if time.time_ns() - entry.stamp[1] < _SETTLING_NANOSECONDS and not isinstance(error, PermissionError):
            self.undecided = True
        elif entry.inode not in self._warned:
            self._warned.add(entry.inode)
            log.warning(f"cannot read {entry.path}: {getattr(error, 'strerror', None) or 'it is truncated or damaged'}")

    def _open_unknown(self, also: set[Inode] | None = None) -> None:
        known = {track.place.inode for track in self.all}
        for inode in self._entries.keys() - known if also is None else also & self._entries.keys():
            if inode not in self._unknown and (content := self._open(self._entries[inode])):
                self._unknown[inode] = content

    def _open(self, entry: Entry) -> Content | None:
        try:
            with contextlib.ExitStack() as unless_kept:
                content = unless_kept.enter_context(contextlib.closing(Content(entry.path)))
                if inode_of(content.status()) == entry.inode:
                    content.read(0, HEAD_BYTES)
                    unless_kept.pop_all()
                    return content
        except FileNotFoundError:
            pass
        except UNREADABLE as error:
            self.warn(entry, error)
        return None

    def _is_copy(self, inode: Inode) -> bool:
        entry, content = self._entries[inode], self._unknown[inode]
        if entry.is_current:
            return False
        with contextlib.suppress(*UNREADABLE), contextlib.closing(Content(entry.family)) as current:
            return not content.read(0, 1) or content.is_copy_of(current)
        return not content.read(0, 1)

    def _is_in_place(self, track: Track) -> bool:
        place = track.place
        track.entry = self._entries.get(place.inode)
        if track.entry is None:
            return False
        if track.content:
            return track.content.is_compressed or track.content.after(place.progress, 0) is not None
        return place.finished == track.entry.stamp

    def _relocate(self, track: Track) -> list[Chunk]:
        place, held = track.place, track.content
        if held and not held.is_compressed and held.after(place.progress, 0) is None:
            track.hold(held := None)
        was_current = (old := self._entries.get(place.inode)) is not None and old.is_current
        entry = self._search(track)
        if entry is None and not held and (entry := self._search_strays(track)):
            self._entries = {entry.inode: entry} | self._entries
        if entry is None and was_current and (entry := self._search(track, shorter=True)):
            place.ignored = True  # Lines were read after the copy was made.
        if entry is None:
            if held:
                return []
            opened = self._unknown.keys() | {other.place.inode for other in self.all if other.content}
            if old and old.inode not in opened:
                return []  # It cannot be opened at present.
            was_growing = place.progress.offset and not place.finished and place.then not in ("end", "cut")
            if was_growing and not track.last_size:
                log.warning(f"{place.name} was replaced or removed, or moved away; any lines not yet read are lost")
            return [self.forget(track)]
        content = self._unknown.pop(entry.inode)
        place.cut |= was_current and entry.inode != place.inode
        place.inode, place.finished, track.entry = entry.inode, entry.stamp if place.ignored else None, entry
        if entry.asked_for and str(entry.family) != place.family:
            place.name = place.family = str(entry.family)
        if place.ignored or (held and content.is_compressed):
            content.close()
        else:
            track.hold(content)
        return [track.chunk()]

    def _search(self, track: Track, *, shorter: bool = False) -> Entry | None:
        """The file of the same inode if it fits, or else the oldest that does."""
        unknown = [entry for inode, entry in self._entries.items() if inode in self._unknown]
        for entry in sorted(unknown, key=lambda entry: entry.inode != track.place.inode):
            if shorter and (entry.is_current or str(entry.family) != track.place.family):
                continue
            if self._fits(track, entry, self._unknown[entry.inode], shorter):
                return entry
        return None

    def _search_strays(self, track: Track) -> Entry | None:
        family, known = Path(track.place.family), {other.place.inode for other in self.all if other is not track}
        for entry in self._listing.strays(family):
            is_likely = entry.inode == track.place.inode or entry.path.name.startswith(family.stem)
            is_free = entry.inode not in self._entries and entry.inode not in known
            if is_likely and is_free and not track.place.finished and (content := self._open(entry)):
                is_telling = entry.inode == track.place.inode or _is_archived(entry, track.place)
                if is_telling and self._fits(track, entry, content, shorter=False):
                    self._unknown[entry.inode] = content
                    return entry
                content.close()
        return None

    def _fits(self, track: Track, entry: Entry, content: Content, shorter: bool) -> bool:
        place, progress = track.place, track.known_content()
        if not progress.offset:
            return False
        is_related = str(entry.family) == place.family or entry.path.name.startswith(Path(place.family).name)
        # While the old file is still open, a new one under its name is a successor, unless it is a longer edition.
        is_doubtful = entry.is_current and entry.inode != place.inode and (track.content or not is_related)
        if is_doubtful and progress.offset < _TELLING_BYTES:
            return False
        if place.ignored and entry.is_current:
            return False
        try:
            if shorter:
                return content.begins_like(progress) and not content.read(progress.offset - 1, 1)
            if content.is_compressed and track.content and progress.offset >= HEAD_BYTES:
                return content.begins_like(progress)  # Unpacking all of it would hold up the lines that are waiting.
            return content.holds(progress)
        except UNREADABLE as error:
            self.warn(entry, error)
            return False

    def _adopt(self, entry: Entry) -> Iterable[Chunk]:
        content = self._unknown.pop(entry.inode)
        place = Place(str(entry.path if entry.asked_for else entry.family), str(entry.family), entry.inode)
        track = Track(str(self._next_feed), place, content, entry)
        self._next_feed += 1
        is_old = self.began is None or entry.stamp[1] < self.began - _SETTLING_NANOSECONDS
        if self.is_upgrade:
            read = (other for other in self.all if other.place.family == place.family and not other.place.ignored)
            is_old |= entry.stamp[1] < min((other.entry.stamp[1] for other in read if other.entry), default=0)
        if is_old and not entry.asked_for:
            place.progress = content.progress_at(len(content.read(0, HEAD_BYTES)))
            place.ignored, place.finished = True, entry.stamp
            track.hold(None)
        elif not entry.is_current:
            place.cut = any(other.place.cut for other in self.all if other.place.family == place.family)
        self.all.append(track)
        return [track.chunk()]

    def _sort(self) -> None:
        """A file that is out of sight is older than the rest of its family."""
        ranks = {inode: rank for rank, inode in enumerate(self._entries)}
        families = {str(entry.family): rank for rank, entry in enumerate(self._entries.values())}
        self.all.sort(key=lambda track: (families.get(track.place.family, -1), ranks.get(track.place.inode, -1)))


def _is_archived(entry: Entry, place: Place) -> bool:
    return place.progress.offset >= _TELLING_BYTES or entry.path.name.startswith(Path(place.family).name)


def _names(entries: dict[Inode, Entry]) -> dict[Inode, Path]:
    return {inode: entry.path for inode, entry in entries.items()}
