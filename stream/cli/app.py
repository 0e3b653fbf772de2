"""The commands."""

import importlib
from typing import Annotated

import typer

COMMANDS = (
    "score",
    "watch",
    "diff",
    "fit",
    "clean",
    "cluster",
    "report",
    "evaluate",
    "inspect",
    "dismiss",
    "detectors",
    "compile",
)

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Example: oddflow score readings.csv --top 10",
)

# Each command is the function of its name in the module of its name, beside an EXAMPLE for its help.
for name in COMMANDS:
    module = importlib.import_module(f"oddflow.cli.{name}")
    command, example = getattr(module, name), f"\b\nExample: {module.EXAMPLE}"  # \b keeps it on one line.
    app.command(
        no_args_is_help=name not in ("detectors", "compile"), short_help=command.__doc__.splitlines()[0], epilog=example
    )(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"oddflow {version('oddflow')}")
        raise typer.Exit


@app.callback()
def oddflow(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the odd records in data that never ends or does not fit in memory."""
