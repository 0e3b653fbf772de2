"""An output has one writer at a time. The system releases a lock however its process ends."""

import contextlib
import fcntl
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from oddflow.core.errors import OddflowError


def hidden_prefix(name: str) -> str:
    """How the names of the hidden files that belong to an output begin."""
    return f".oddflow-{zlib.crc32(os.fsencode(name)):08x}"


@contextlib.contextmanager
def locked(path: Path, create: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Claim a file or folder, which need not exist yet. `create` may make it once its name is ours.

    Its name is claimed through a hidden file beside it, and then the thing itself, which may have other names: a hard
    link, or a mount in a container.
    """
    real = Path(os.path.realpath(path))
    lock = real.with_name(f"{hidden_prefix(real.name)}.lock")
    with contextlib.ExitStack() as held:
        # In a folder that is not ours to write, nothing can be renamed over the file either.
        with contextlib.suppress(OSError):
            while True:
                held.enter_context(_locked(descriptor := os.open(lock, os.O_RDONLY | os.O_CREAT, 0o644), path))
                if os.fstat(descriptor).st_nlink:  # Otherwise its last owner removed it just now.
                    break
            held.callback(_remove, lock)
        create()
        with contextlib.suppress(OSError):
            held.enter_context(_locked(os.open(real, os.O_RDONLY | os.O_NONBLOCK), path))
        yield


@contextlib.contextmanager
def _locked(descriptor: int, output: Path) -> Iterator[None]:
    try:
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise OddflowError(f"cannot write {output}: another process is writing it") from None
        yield
    finally:
        os.close(descriptor)


def _remove(lock: Path) -> None:
    with contextlib.suppress(OSError):  # One that another user left in /tmp.
        lock.unlink()
