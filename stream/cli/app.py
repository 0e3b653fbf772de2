"""The commands."""

import importlib
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperOption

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


def app_for(arguments: list[str]) -> typer.Typer:
    """Each command is the function of its name in the module of its name, beside an EXAMPLE for its help."""
    app = typer.Typer(
        callback=oddflow,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
        epilog="Example: oddflow score readings.csv --top 10",
    )
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        module = importlib.import_module(f"oddflow.cli.{name}")
        command = getattr(module, name)
        app.command(
            no_args_is_help=name not in ("detectors", "compile"),
            short_help=command.__doc__.splitlines()[0],
            epilog=f"\b\nExample: {module.EXAMPLE}",  # \b keeps it on one line.
        )(command)
    return app


def _processed(parameter: Any, context: typer.Context, value: object) -> object:
    """Typer loads pydantic to check any value, which takes a sixth of a short run. Text needs no check."""
    is_text = parameter.type_descriptor.item_type is str
    is_settled = not parameter.required if value is None or value == () else is_text
    return value if is_settled else _checked(parameter, context, value)


_checked = TyperOption.process_value
TyperOption.process_value = TyperArgument.process_value = _processed  # type: ignore[assignment, method-assign]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"oddflow {version('oddflow')}")
        raise typer.Exit


def oddflow(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the odd records in data that never ends or does not fit in memory."""
