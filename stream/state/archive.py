"""A `State` as one file: numpy's zip of arrays, with the rest as JSON. Opening one runs no code."""

import contextlib
import json
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from oddflow.core.errors import OddflowError
from oddflow.state.stateful import State, UnknownFieldError

FORMAT_VERSION = 2

_MANIFEST = "manifest"
_ARRAY = "$array"
_LONGEST_HEADER = 1 << 20  # It names every field of a struct.


class DamagedArchiveError(OddflowError):
    """The file is cut short, fails its checksums or is something else."""


def write_archive(file: IO[bytes], kind: str, state: State, *, compress: bool = False) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"a {type(value).__name__} cannot be saved")
        arrays[name := str(len(arrays))] = value
        return {_ARRAY: name}

    manifest = json.dumps({"oddflow": kind, "version": FORMAT_VERSION, "state": state}, default=set_aside)
    arrays[_MANIFEST] = np.frombuffer(manifest.encode(), np.uint8)
    (np.savez_compressed if compress else np.savez)(file, allow_pickle=False, **arrays)


def read_archive(file: IO[bytes], kind: str, name: str) -> State:
    """Return the state in a seekable file, which must be of this `kind`. Errors call the file `name`."""
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False, max_header_size=_LONGEST_HEADER) as arrays:
            if arrays.zip is None or arrays.zip.testzip():  # numpy parses a header before the checksum is reached.
                raise zipfile.BadZipFile
            manifest = json.loads(
                arrays[_MANIFEST].tobytes(),
                object_hook=lambda value: arrays[value[_ARRAY]] if value.keys() == {_ARRAY} else value,
            )
        found, version, state = manifest["oddflow"], int(manifest["version"]), dict(manifest["state"])
    except _DAMAGE as error:
        raise DamagedArchiveError(f"{name} is damaged, or is not an oddflow {kind}") from error
    if found != kind:
        raise OddflowError(f"{name} is an oddflow {found}, not a {kind}")
    if version > FORMAT_VERSION:
        raise OddflowError(f"{name} has format version {version}, from a later oddflow; upgrade to open it")
    if version == 1:
        from oddflow.state.migrations import version_1

        with understood(name):
            state = version_1.upgrade(kind, state)
    return state


@contextlib.contextmanager
def understood(name: object) -> Iterator[None]:
    """Surrounds the use of a state whose checksums hold, but which may still not be what we wrote."""
    try:
        yield
    except UnknownFieldError as error:
        raise OddflowError(f"cannot open {name}: {error}; upgrade oddflow") from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise OddflowError(f"cannot open {name}: it is damaged, or is not what oddflow wrote") from error


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, OSError, EOFError, MemoryError, RuntimeError),
    *(LookupError, ValueError, TypeError, AttributeError, SyntaxError),
)
