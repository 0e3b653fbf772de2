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
    date_order: options.DateOrder = None,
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
    from msgspec.structs import replace

    from oddflow.core.settings import Settings
    from oddflow.results.report.builder import Report
    from oddflow.results.report.replay import explained
    from oddflow.results.report.scored import ScoredFiles
    from oddflow.run.paths import check_paths

    # A config file's `format` and `output` are those of the scoring, not of this command.
    files = ScoredFiles(inputs, format, may_pack=not settings.ignore)
    target = output or settings.report or "-"
    check_paths(Settings(output=target, config=settings.config), files.inputs.files)
    settings = replace(settings, report=target)
    with Report(settings, files.inputs.files) as page:
        for part in explained(files, settings):
            page.add(part)
    tell(*files.rejects.describe(), *[] if settings.quiet else [page.summary])
