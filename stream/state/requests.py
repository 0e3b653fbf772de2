"""What `oddflow dismiss` asks of a state. It leaves a file, since the process that owns the state may be running."""

import time
from pathlib import Path

import msgspec

from oddflow.connectors.storage.destination import write_whole
from oddflow.core.log import log

_PREFIX, _SUFFIX = "request-", ".json"


class Request(msgspec.Struct, forbid_unknown_fields=True):
    """To apply one twice does no harm, so its file is removed only once its effect is stored."""

    incidents: list[int]
    undo: bool = False


def leave_request(folder: Path, request: Request) -> Path:
    path = folder / f"{_PREFIX}{time.time_ns():020}{_SUFFIX}"
    write_whole(str(path), msgspec.json.encode(request))
    return path


def waiting_requests(folder: Path) -> dict[Path, Request]:
    """Return them oldest first, by their files."""
    requests = {}
    for path in sorted(folder.glob(f"{_PREFIX}*{_SUFFIX}")):
        try:
            requests[path] = msgspec.json.decode(path.read_bytes(), type=Request)
        except FileNotFoundError:
            continue
        except msgspec.DecodeError:
            log.warning(f"{path} is damaged, and is set aside")
            path.rename(path.with_suffix(".damaged"))
    return requests
