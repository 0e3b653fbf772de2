"""`oddflow compile`."""

import importlib
import time

from oddflow.cli.process import prepare_libraries, tell

EXAMPLE = "NUMBA_CACHE_DIR=/opt/kernels oddflow compile"


def compile() -> None:
    """Compile every kernel now, so that no later run has to. For building an image."""
    began = time.monotonic()
    prepare_libraries(quiet=True)
    from oddflow.jobs.compile import compile_everything

    for subject in compile_everything():
        tell(f"compiled: {subject}")
    tell(f"time: {time.monotonic() - began:.1f} s")


def compile_late_kernels(module: str) -> None:
    """The whole work of a process that helps a first run."""
    prepare_libraries(quiet=True)
    importlib.import_module(module).compile_last_kernels()
