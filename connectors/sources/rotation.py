"""Finds the files that are followed, and the older generations that rotation has made of them."""

import contextlib
import fnmatch
import glob
import os
import re
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from oddflow.connectors.storage.identity import Inode, Stamp, inode_of, stamp_of
from oddflow.connectors.storage.listing import files_of, natural_order
from oddflow.connectors.storage.streams import COMPRESSED_SUFFIXES
from oddflow.core.errors import OddflowError

_PATTERNS_SHOWN = 5
_SETTLING_NANOSECONDS = 10**9
_GENERATION = r"(?:[._-](?P<date>\d{4}[-_.]?\d\d[-_.]?\d\d[\d._:T-]*?|20\d\d[-_.]?W?\d\d)|\.(?P<index>\d{1,4})|\.old)"
_ROTATED = re.compile(rf"(?P<stem>.+?){_GENERATION}(?P<suffix>\.[A-Za-z]\w*)?")


@dataclass(frozen=True)
class Entry:
    path: Path
    family: Path
    """The name under which it is written, or was before rotation."""
    asked_for: bool
    inode: Inode
    stamp: Stamp

    @property
    def is_current(self) -> bool:
        return self.path == self.family


class Listing:
    def __init__(self, patterns: Sequence[str], is_ours: Callable[[Path], bool]) -> None:
        self._patterns = [Path(pattern).expanduser() for pattern in patterns]
        self._is_ours = is_ours
        self.literal = dict.fromkeys(
            path for path in self._patterns if not path.is_dir() and (path.exists() or not glob.has_magic(str(path)))
        )
        self.names_several = len(self._patterns) > 1 or not self.literal
        self.folders: set[Path] = set()
        """Where a change of names would matter."""
        self._archives: dict[Path, tuple[int, list[Path]]] = {}
        """The generations in each folder just below those, as of its modification time."""

    def entries(self, known_families: Iterable[Path]) -> dict[Inode, Entry]:
        """Every file in the order of reading: that of the patterns, and within a family the oldest first."""
        asked = dict.fromkeys(path for pattern in self._patterns for path in self._matches(pattern))
        names = {**asked, **dict.fromkeys(name for name in known_families if name in asked or self._covers(name))}
        families = [name for name in names if name in self.literal or not _owner(name, names)]
        # A link, as Kubernetes makes for each container, is rotated where it points.
        owners = {name.resolve(): name for name in families if name.is_symlink()} | {name: name for name in families}
        self.folders = {name.parent for name in owners} | set(map(_fixed_folder, self._patterns))
        older = defaultdict[Path, list[Entry]](list)
        archives, self._archives = self._archives, {}
        for folder in {name.parent for name in owners}:
            paths = {*_children(folder), *self._archived(folder, archives)}
            for path in paths - owners.keys():
                plain = _uncompressed(path)
                is_being_compressed = plain != path and plain in paths and plain not in owners
                family = (original := _owner(path, owners)) and owners[original]
                if family and not is_being_compressed and not self._is_ours(path):
                    older[family] += _entry(path, family, asked_for=path in asked)
        current = {name: _entry(name, name, asked_for=True) for name in families}
        taken = {entry.inode for entries in current.values() for entry in entries}
        found: dict[Inode, Entry] = {}
        for name in families:
            for entry in [*(old for old in _oldest_first(older[name]) if old.inode not in taken), *current[name]]:
                found.setdefault(entry.inode, entry)
        return found

    def describe(self) -> str:
        more = len(self._patterns) - _PATTERNS_SHOWN
        return ", ".join(map(str, self._patterns[:_PATTERNS_SHOWN])) + f" and {more:,} more" * (more > 0)

    def strays(self, family: Path) -> Iterator[Entry]:
        """Where else a rotated file can be: under any name in its folder, or in a folder just below."""
        if self._covers(family):
            for folder in {family.parent, family.resolve().parent}:
                for child in _children(folder):
                    for path in _children(child) if os.path.isdir(child) else [child]:  # noqa: PTH112  (never raises)
                        if not self._is_ours(path):
                            yield from _entry(path, family, asked_for=False)

    def _archived(self, folder: Path, earlier: dict[Path, tuple[int, list[Path]]]) -> Iterator[Path]:
        """Generations in a folder just below, such as logrotate's `olddir`, that have no original beside them."""
        with contextlib.suppress(OSError), os.scandir(folder) as children:
            for child in (child for child in children if child.is_dir()):
                below, modified = folder / child.name, child.stat().st_mtime_ns
                listed, found = earlier.get(below, (0, []))
                if listed != modified or time.time_ns() - modified < _SETTLING_NANOSECONDS:
                    paths = set(_children(below))
                    found = [path for path in paths if original_of(path) not in paths and original_of(path).name]
                self._archives[below] = (modified, found)
                yield from found

    def _matches(self, pattern: Path) -> list[Path]:
        if pattern in self.literal and not pattern.is_dir():
            return [pattern]
        try:
            return [path for path in files_of(str(pattern)) if isinstance(path, Path) and not self._is_ours(path)]
        except OddflowError:  # Nothing yet.
            return []

    def _covers(self, name: Path) -> bool:
        return any(
            name.is_relative_to(pattern) or fnmatch.fnmatch(str(name), str(pattern).replace("**/", "*"))
            for pattern in self._patterns
        )


def original_of(path: Path) -> Path:
    """`app.log` for `app.log.1`, `app.log-20260104.gz` or `app.2.log`. For any other name, one that no file has."""
    plain = _uncompressed(path)
    if found := _ROTATED.fullmatch(plain.name):
        return path.with_name(found["stem"] + (found["suffix"] or ""))
    return plain if plain != path else Path()


def _owner(path: Path, names: Container[Path]) -> Path | None:
    """The name of which this is a generation, in its own folder or in the one above."""
    original = original_of(path)
    above = original.parent.parent / original.name
    return original if original in names else above if original.name and above in names else None


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path


def _oldest_first(entries: list[Entry]) -> list[Entry]:
    """Dates rise with time. Numbers fall, unless the files' times show a rotator that counts upward."""
    numbered, others = list[Entry](), list[Entry]()
    for entry in sorted(entries, key=lambda entry: natural_order(Path(_uncompressed(entry.path).name))):
        found = _ROTATED.fullmatch(_uncompressed(entry.path).name)
        (numbered if found and found["index"] else others).append(entry)
    times = [entry.stamp[1] for entry in numbered if _uncompressed(entry.path) == entry.path]
    counts_upward = len(times) > 1 and times == sorted(set(times))
    return others + (numbered if counts_upward else numbered[::-1])


def _entry(path: Path, family: Path, *, asked_for: bool) -> list[Entry]:
    with contextlib.suppress(OSError):
        if stat.S_ISREG((status := path.stat()).st_mode):
            return [Entry(path, family, asked_for, inode_of(status), stamp_of(status))]
    return []


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _fixed_folder(pattern: Path) -> Path:
    return next(path for path in (pattern, *pattern.parents) if path.is_dir() or path == path.parent)
