"""`oddflow detectors`."""

from typing import Annotated

from typer import Argument

EXAMPLE = "oddflow detectors lof"


def detectors(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="Describe these in full.")] = None,
) -> None:
    """List the detectors and their settings."""
    from oddflow.detectors.listing import details, overview

    print("\n\n".join(map(details, names)) if names else overview())
