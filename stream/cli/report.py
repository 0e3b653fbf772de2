"""`oddflow report`."""

from typing import Annotated

import typer

from oddflow.cli import options
from oddflow.cli.process import prepare_libraries, tell

EXAMPLE = "oddflow report scored.parquet -o report.html"

ScoredInputs = Annotated[
    list[str], typer.Argument(metavar="SCORED...", help="What `oddflow score` wrote: files, globs, folders, or -.")
]


def report(
    context: typer.Context,
    inputs: ScoredInputs,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE.html", help="Write the page here. Default: stdout.")
    ] = None,
    time: options.Time = None,
    key: options.Key = None,
    columns: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Chart these columns only.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Keep these columns off the page.")] = None,
    label: options.Label = None,
    format: options.Format = None,
    config: options.Config = None,
    seed: options.Seed = None,
    quiet: options.Quiet = False,
) -> None:
    """Draw what was found, as one web page that works offline."""
    settings = options.settings_from(context)
    prepare_libraries(quiet=settings.quiet)
    from oddflow.report.builder import report_files

    # A config file's `output` and `format` belong to the scoring, not to this command.
    summary, rejected = report_files(inputs, output or settings.report or "-", format, settings)
    tell(*rejected, *[] if settings.quiet else [summary])
