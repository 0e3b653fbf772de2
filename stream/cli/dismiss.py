"""`oddflow dismiss`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddflow.cli.process import prepare_libraries, tell

EXAMPLE = "oddflow dismiss 12 --state app.state"


def dismiss(
    incidents: Annotated[list[int], Argument(metavar="INCIDENT...", help="Numbers of incidents.", min=1, max=2**62)],
    state: Annotated[Path, Option(metavar="DIR", help="The state of `watch` or `score`, which may be running.")],
    undo: Annotated[bool, Option("--undo", help="Flag the like of these incidents again.")] = False,
) -> None:
    """Say that an incident was normal, so that the like of it is no longer flagged."""
    prepare_libraries(quiet=False)
    from oddflow.jobs import dismiss as job
    from oddflow.state.requests import Request

    tell(*job.dismiss(state.expanduser(), Request(list(dict.fromkeys(incidents)), undo)))
