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
    """Claim a file or folder through a hidden file beside it. `create` may make it once its name is ours.

    The thing itself is locked only where that is not enough, since on SMB such a lock keeps readers out too.
    """
    real = Path(os.path.realpath(path))
    lock, has_name = real.with_name(f"{hidden_prefix(real.name)}.lock"), False
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # The folder may not be ours to write, or have no locks.
            while not has_name:
                descriptor = held.enter_context(_locked(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, path))
                # Its last owner may have removed it just now.
                has_name = lock.exists() and os.path.samestat(os.fstat(descriptor), lock.stat())
            held.callback(lock.unlink, missing_ok=True)
        create()
        with contextlib.suppress(OSError):
            if not has_name or real.is_mount() or (real.is_file() and real.stat().st_nlink > 1):
                held.enter_context(_locked(real, os.O_RDONLY, path))
        yield


@contextlib.contextmanager
def _locked(path: Path, flags: int, output: Path) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o644)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OddflowError(f"cannot write {output}: another process is writing it") from None
        yield descriptor
    finally:
        os.close(descriptor)
