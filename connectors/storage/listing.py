"""The files that a name stands for."""

import fnmatch
import glob
import itertools
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from oddflow.connectors.storage.identity import Stamp, stamp_of
from oddflow.connectors.storage.locations import Location, Remote, cause_of, locate
from oddflow.connectors.storage.streams import STDIN
from oddflow.core.errors import OddflowError

# Hidden files, what Spark, Hadoop, Excel and desktops leave behind, and our own rejects.
_NOT_DATA = re.compile(
    r"\..*|.*(\.rejected\.jsonl|_\$folder\$|\._COPYING_)|~\$.*|Thumbs\.db|desktop\.ini|__MACOSX"
    r"|_(SUCCESS|(common_|spark_)?metadata|temporary|delta_log|change_data|(committed|started)_\w+)"
)


def files_of(name: str) -> list[Location]:
    """For a file, glob, folder or URL; `part-2` before `part-10`."""
    location = locate(name)
    try:
        files = _remote_files(location) if isinstance(location, Remote) else _local_files(location)
        if not files:
            unmatched = "no file matches" if glob.has_magic(str(location)) else "no such file"
            raise OddflowError(f"{location}: {'the folder has no files' if location.is_dir() else unmatched}")
    except OSError as error:
        raise OddflowError(f"cannot read {error.filename or location}: {cause_of(error)}") from error
    return sorted(files, key=natural_order)


def stamp_at(file: Location) -> Stamp | None:
    """None for a pipe."""
    if isinstance(file, Remote):
        return file.size or 0, file.modified
    return stamp_of(status) if file != STDIN and stat.S_ISREG((status := file.stat()).st_mode) else None


def size_of(file: Location) -> int | None:
    return stamp[0] if (stamp := stamp_at(file)) else None


def natural_order(path: Location) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", str(path).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)


def _local_files(path: Path) -> set[Location]:
    if path == STDIN:
        return {path}
    matches = [path]
    if not path.exists():
        found = glob.glob(str(path), recursive=True)  # noqa: PTH207  (Path.glob takes no absolute pattern)
        fixed = len(list(itertools.takewhile(lambda part: not glob.has_magic(part), path.parts)))
        matches = [match for match in map(Path, found) if not any(map(_NOT_DATA.fullmatch, match.parts[fixed:]))]
    return {file for match in matches for file in (_walk(match) if match.is_dir() else [match])}


def _walk(folder: Path) -> Iterator[Path]:
    for entry in os.scandir(folder):
        if _NOT_DATA.fullmatch(entry.name):
            continue
        if entry.is_file():
            yield folder / entry.name
        elif entry.is_dir() and not entry.is_symlink():
            yield from _walk(folder / entry.name)


def _remote_files(location: Remote) -> set[Location]:
    root, pattern = location, list[str]()
    if glob.has_magic(location.label) and not location.is_file():
        while glob.has_magic(root.label.partition("://")[2].partition("/")[2]):
            root, pattern = root.parent, [root.name, *pattern]
    below = {file: file.label.removeprefix(root.label).split("/")[1:] for file in root.files(recursive=True)}
    return {
        file for file, parts in below.items() if _matches(parts, pattern) and not any(map(_NOT_DATA.fullmatch, parts))
    }


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """Whether a path, or a folder above it, matches a glob."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
