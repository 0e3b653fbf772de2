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


def compile_late_kernels(scorer: str) -> None:
    """The whole work of the process that helps a first run. `scorer` is empty until the kind of data has shown."""
    prepare_libraries(quiet=True)
    if scorer:
        importlib.import_module(f"oddflow.scorers.{scorer}.compiling").compile_last_kernels()
    from oddflow.jobs.compile import compile_windows_and_writers

    compile_windows_and_writers()
