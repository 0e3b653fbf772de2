"""The one check that no path which a command writes is the same file as another that it writes or reads."""

import os
import stat
import sys
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.storage.identity import inode_of
from oddflow.connectors.storage.locations import Location, Remote, locate
from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings

_STANDARD = Path("-")


def check_paths(
    settings: Settings, inputs: Iterable[Location], further: Mapping[str, str | None] | None = None
) -> None:
    """Check the output, rejects, report and state of `settings`, and `further` written paths by their options."""
    written: dict[str, Location | None] = {"the output": locate(settings.output or "-")}
    written["the file of rejected records"] = Rejects.beside(settings.output, settings.rejects).target
    named = {"--report": settings.report, "--state": settings.state, **(further or {})}
    written |= {option: locate(name) for option, name in named.items() if name}
    read = {"the config file": settings.config, "the model": settings.model}
    uses = {identity(file, 0): "an input" for file in inputs}
    uses |= {identity(locate(name), 0): use for use, name in read.items() if name}
    for use, path in written.items():
        if path is not None and (file := identity(path, 1)) is not None:
            if file in uses:
                raise UsageError(f"{use}, {'stdout' if path == _STANDARD else path}, is also {uses[file]}")
            uses[file] = use


def identity(path: Location, standard_stream: int) -> Hashable | None:
    """The same for every spelling of a file and every link to it, even before it exists. None for a device."""
    if isinstance(path, Remote):
        return path
    try:
        status = os.fstat((sys.stdin, sys.stdout)[standard_stream].fileno()) if path == _STANDARD else path.stat()
    except OSError, ValueError, AttributeError:  # Under a test or a notebook, stdout has no descriptor.
        return standard_stream if path == _STANDARD else os.path.realpath(path)
    if stat.S_ISCHR(status.st_mode) or stat.S_ISSOCK(status.st_mode):  # A terminal or a socket goes both ways.
        return standard_stream if path == _STANDARD else None
    return inode_of(status)
