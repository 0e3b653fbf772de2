"""The commands."""

from typing import Annotated

import typer

from oddflow.cli.score import score

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Example: oddflow score readings.csv --top 10",
)
app.command(no_args_is_help=True, epilog="Example: oddflow score 'data/*.csv.gz' -o scored.parquet")(score)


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
