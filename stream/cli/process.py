"""What belongs to the process and not to the library: start-up, signals, messages and the exit status."""

import contextlib
import ctypes
import functools
import gc
import importlib
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import NoReturn

from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.log import log

EXIT_FAILED, EXIT_USAGE, EXIT_ANOMALIES = 1, 2, 3
ERASE_LINE = "\r\x1b[K"

_ALWAYS_NEEDED = "oddflow.jobs.compile"
_NEEDED_AFTER = {
    "oddflow.features.levels": "oddflow.scorers.tables.compiling",
    "oddflow.scorers.series.arrivals": "oddflow.scorers.series.compiling",
    "oddflow.scorers.logs.headers": "oddflow.scorers.logs.compiling",
}
"""The module of a scorer's first kernel, and the module that compiles its last ones."""
_LOW_PRIORITY = 10
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_helpers: dict[str, subprocess.Popen[bytes]] = {}


def run_to_exit(command: Callable[[], object]) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Unwinding removes unfinished output.
    status = 0
    try:
        command()
    except SystemExit as ending:
        # Typer turns a closed pipe into status 1, but `| head` is no failure.
        status = 0 if isinstance(ending.__context__, BrokenPipeError) else int(ending.code or 0)
    except (OddflowError, OSError, MemoryError) as error:
        tell(f"oddflow: {str(error) or 'out of memory'}")
        status = EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    for process in _helpers.values():
        process.kill()
    # An orderly shutdown would wait for a refit that nobody needs, or abort on a thread that is reading stdin.
    os._exit(status)


@contextlib.contextmanager
def _hidden(*libraries: str) -> Iterator[None]:
    """pyarrow and numba each look once for an optional library that loads more slowly than a small file scores."""
    thread = threading.get_ident()

    class Hider:
        def find_spec(self, name: str, *_: object) -> None:
            if name in libraries and threading.get_ident() == thread:
                raise ModuleNotFoundError(name)

    sys.meta_path = [Hider(), *(finders := sys.meta_path)]
    try:
        yield
    finally:
        sys.meta_path = finders


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":  # A progress line may be there.
                sys.stderr.write(ERASE_LINE)
            tell(record.getMessage())


def prepare_libraries(*, quiet: bool, scores: bool = False, one_heap: bool = True) -> None:
    """Load numpy, pyarrow and numba in the way that starts fastest. Call it before importing any of them."""
    log.addHandler(_Teller())
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    # The matrices are small, so BLAS threads would only spin on the cores that reading and writing need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _keep_freed_blocks()
    if one_heap:
        share_one_heap()
    gc.disable()
    with _hidden("pandas"):
        import pyarrow

        pyarrow.array([None, 0], from_pandas=True)
    with _hidden("scipy", "yaml"):
        from oddflow.core.jit import before_compiling
    before_compiling.append(functools.partial(_prepare_compiling, scores))
    if scores:
        importlib.import_module("oddflow.run.loop")
    gc.freeze()
    gc.enable()


def _prepare_compiling(scores: bool, module: str) -> None:
    if scores and (os.process_cpu_count() or 1) > 1:
        for task in {_ALWAYS_NEEDED, _NEEDED_AFTER.get(module, _ALWAYS_NEEDED)} - _helpers.keys():
            _start_helper(task)
    from numba.core.registry import cpu_target

    with _hidden("scipy"):
        cpu_target.target_context.refresh()


def _start_helper(task: str) -> None:
    """numba compiles on one core, so other processes take the kernels that this one will need last."""
    program = f"from oddflow.cli.compile import compile_late_kernels as run; run({task!r})"
    with contextlib.suppress(OSError):
        nowhere = subprocess.DEVNULL
        process = subprocess.Popen([sys.executable, "-Pc", program], stdin=nowhere, stdout=nowhere, stderr=nowhere)
        _helpers[task] = process
        if task == _ALWAYS_NEEDED:  # Those can wait, and a table of numbers needs few of them.
            os.setpriority(os.PRIO_PROCESS, process.pid, _LOW_PRIORITY)


def _keep_freed_blocks() -> None:
    """glibc would hand each block's memory back to the system, and the next block would fault it in again."""
    if sys.platform == "linux":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # A pool of its own would hold 40 MB more.
        _set_for_malloc(_MMAP_THRESHOLD, 32 << 20)
        _set_for_malloc(_TRIM_THRESHOLD, 128 << 20)


def share_one_heap() -> None:
    """Save the memory that each thread would keep for itself. Busy threads then wait for each other."""
    _set_for_malloc(_ARENA_MAX, 1)


def _set_for_malloc(parameter: int, value: int) -> None:
    getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)(parameter, value)


def tell(*lines: str) -> None:
    """Write to stderr. Names and values from the data may be among the words."""
    from oddflow.connectors.sinks.terminal import printable

    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)
