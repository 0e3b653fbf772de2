"""`oddflow inspect`."""

from json import dumps
from typing import Annotated

from typer import Argument, Option

from oddflow.cli.process import prepare_libraries

EXAMPLE = "oddflow inspect app.state --key 'pump-*'"


def inspect(
    path: Annotated[str, Argument(metavar="MODEL_OR_STATE", help="A model file, or the folder of --state.")],
    json: Annotated[bool, Option("--json", help="Print one JSON object, with every list in full.")] = False,
    key: Annotated[str | None, Option(metavar="GLOB", help="Show these keys only.")] = None,
    detector: Annotated[
        list[str] | None, Option(metavar="NAME", help="Allow this detector of your own to be imported. Repeatable.")
    ] = None,
) -> None:
    """Show what a model or a state has learned."""
    prepare_libraries(quiet=False)
    import msgspec

    from oddflow.core.settings import Settings
    from oddflow.jobs.inspect import inspection
    from oddflow.results.outline import outline

    found = inspection(path, key, Settings(detector=detector or []))
    # msgspec makes NaN null, and dumps escapes all that a terminal could obey.
    print(dumps(msgspec.json.decode(msgspec.json.encode(found))) if json else "\n".join(outline(found)))
