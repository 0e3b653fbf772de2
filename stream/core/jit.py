"""The decorators that compile kernels, and the one place that deals with numba's cache.

Each new combination of dtype, layout and writability compiles again, so callers pass C-contiguous arrays of one dtype.
"""

import contextlib
import fcntl
import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite.binding import add_symbol
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.runtime import _nrt_python

from oddflow.core.compiler import KernelCompiler
from oddflow.core.log import log

_SHARED_FOLDERS = Path(__file__).parent, Path(__file__).parent.with_name("features")
# No fastmath: it assumes that there is no NaN, and makes a row's result depend on its place in the block.
# Without allocation, references need not be counted at each call of a helper, which halves the time to scan text.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
    "pipeline_class": KernelCompiler,
}

before_compiling: list[Callable[[str], None]] = []
"""Each is called with the module of every kernel that is missing from the cache."""


@functools.cache
def _announce(message: str) -> None:
    log.info(message)


@functools.cache
def _declare_runtime() -> None:
    """Name the C functions that cached kernels call, without numba's step of compiling their wrappers again."""
    for name, address in _nrt_python.c_helpers.items():
        add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class _LabelledFiles(IndexDataCacheFile):  # type: ignore[misc]
    """numba names a file in its index before writing it. If that fails, the name still holds some earlier code."""

    def save(self, key: object, data: object) -> None:
        super().save(key, ((self._source_stamp, self._version, key), data))

    def load(self, key: object) -> object:
        found = super().load(key)
        return found[1] if found and found[0] == (self._source_stamp, self._version, key) else None


class _DiskCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _LabelledFiles
        folders = Path(function.__code__.co_filename).parent, *_SHARED_FOLDERS
        self._cache_file._source_stamp = tuple(map(_folder_stamp, folders))
        self._unlock = contextlib.ExitStack()

    def load_overload(self, signature: object, context: object) -> object:
        """numba would first import all that it takes to compile, which is 70 MB that a cached kernel does not need."""
        _declare_runtime()
        if compiled := self._stored(signature, context):
            return compiled
        _announce("compiling kernels for this machine; later runs start at once")
        for hook in before_compiling:
            hook(self._py_func.__module__)
        with contextlib.suppress(OSError):  # If another process is compiling this one, wait for its result.
            self._unlock.close()  # An earlier attempt may have failed.
            lock = self._unlock.enter_context(Path(self._cache_file._index_path).with_suffix(".lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        if compiled := self._stored(signature, context):
            self._unlock.close()
        return compiled

    def save_overload(self, signature: object, compiled: object) -> None:
        with self._unlock, contextlib.suppress(OSError):  # A full disk costs only the cache.
            super().save_overload(signature, compiled)

    def _stored(self, signature: object, context: object) -> object:
        try:
            return self._load_overload(signature, context)
        except Exception:  # A file cut short by a crash fails to unpickle in many ways.
            with contextlib.suppress(OSError):
                self.flush()
            return None


class _NoCache(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: object, context: object) -> None:
        _announce("compiling kernels; set NUMBA_CACHE_DIR to a writable folder to keep them between runs")


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function on its first call, keep the result on disk, and run it without the GIL.

    It may use helpers and constants of its folder, of `core` and of `features`. It allocates nothing.
    """
    dispatcher = numba.njit(**_OPTIONS)(function)
    try:
        dispatcher._cache = _DiskCache(function)
    except RuntimeError:  # No folder is writable.
        dispatcher._cache = _NoCache()
    return cast(Function, dispatcher)


def can_keep_kernels() -> bool:
    probe: Any = kernel(can_keep_kernels)
    return isinstance(probe._cache, _DiskCache)


@functools.cache
def _folder_stamp(folder: Path) -> tuple[int, ...]:
    return tuple(zlib.crc32(path.read_bytes()) for path in sorted(folder.glob("*.py")))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper into its callers. Calls would take a quarter of the time spent on scanning text."""
    dispatcher: Any = helper(function)
    dispatcher.targetoptions["forceinline"] = True
    return cast(Function, dispatcher)
