"""Read a folder of `--state` without owning it, while its process may be running."""

import contextlib
import fcntl
from pathlib import Path

from oddflow.core.errors import OddflowError
from oddflow.state.archive import DamagedArchiveError, read_archive
from oddflow.state.stateful import State


def latest_checkpoint(folder: Path) -> State:
    paths = checkpoints(folder)
    for path in reversed(paths):
        with contextlib.suppress(FileNotFoundError, DamagedArchiveError), path.open("rb") as file:
            return read_archive(file, "state", str(path))
    if paths != checkpoints(folder):  # Its owner has replaced them meanwhile.
        return latest_checkpoint(folder)
    raise OddflowError(f"every checkpoint in {folder} is damaged" if paths else f"{folder} holds no state of oddflow")


def checkpoints(folder: Path) -> list[Path]:
    return sorted(folder.glob("checkpoint-*.npz"), key=lambda path: (len(path.name), path.name))


def is_in_use(folder: Path) -> bool:
    try:
        with (folder / "lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def model_states(checkpoint: State) -> list[State]:
    """`watch` has a second model if text logs and structured records arrive side by side."""
    return [checkpoint["model"], *checkpoint.get("second", [])]
