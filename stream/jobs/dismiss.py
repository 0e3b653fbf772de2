"""Say that incidents of a state were normal, whether or not its process is running."""

import contextlib
import time
from collections.abc import Iterable
from pathlib import Path

from oddflow.core.errors import OddflowError
from oddflow.core.settings import Settings
from oddflow.model.judge import Judge, apply_request
from oddflow.state.archive import understood
from oddflow.state.onlooker import checkpoints, is_in_use, latest_checkpoint, model_states
from oddflow.state.requests import Request, leave_request, waiting_requests
from oddflow.state.stateful import State

_ANSWER_SECONDS = 20


def dismiss(folder: Path, request: Request) -> list[str]:
    """Return what was done, for a person to read. Nothing is done if one of the incidents is unknown."""
    checkpoint = latest_checkpoint(folder)
    is_watching = checkpoint["command"] == "watch" and is_in_use(folder)
    judges = judges_of(checkpoint, folder)
    latest = max(judge.incidents.opened for judge in judges)
    # Later incidents may be known only to the running watcher, or to the journal of one that was killed.
    has_news = is_watching or any(journal.stat().st_size for journal in sorted(folder.glob("journal-*"))[-1:])
    known = [number for number in request.incidents if request.undo or number <= latest or not has_news]
    apply_request(judges, Request(known, request.undo))
    saved = checkpoints(folder)
    path = leave_request(folder, request)
    if not is_watching:
        return _outcome(judges, request, "; it applies from the next run")
    deadline = time.monotonic() + _ANSWER_SECONDS
    while time.monotonic() < deadline:
        if not path.exists() and saved != (saved := checkpoints(folder)):
            judges = judges_of(latest_checkpoint(folder), folder, with_waiting=False)
            missing = [number for number in request.incidents if _is_dismissed(judges, number) == request.undo]
            if not missing:
                return _outcome(judges, request, "")
            apply_request(judges, Request(missing, request.undo))  # Raises the cause, unless it is merely late.
        time.sleep(0.05)
    return [f"the watcher has not answered in {_ANSWER_SECONDS} s; it takes the request as soon as it can"]


def judges_of(checkpoint: State, folder: Path, *, with_waiting: bool = True) -> list[Judge]:
    judges = [Judge(Settings()) for _ in model_states(checkpoint)]
    with understood(folder):
        for judge, state in zip(judges, model_states(checkpoint), strict=True):
            judge.restore(state["judge"])
    for request in waiting_requests(folder).values() if with_waiting else ():
        with contextlib.suppress(OddflowError):
            apply_request(judges, request)
    return judges


def _is_dismissed(judges: Iterable[Judge], number: int) -> bool:
    return any(number in judge.dismissals.incidents for judge in judges)


def _outcome(judges: list[Judge], request: Request, when: str) -> list[str]:
    if request.undo:
        return [f"incident {number} is no longer dismissed{when}" for number in request.incidents]
    reasons = {number: each.reason for judge in judges for number, each in judge.dismissals.incidents.items()}
    return [
        f"dismissed incident {number}, {reasons[number]}{when}"
        if number in reasons
        else f"incident {number} is newer than the last checkpoint; the next run dismisses it if there is one"
        for number in request.incidents
    ]
