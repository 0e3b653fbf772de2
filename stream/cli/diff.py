"""`oddflow diff`."""

from typing import Annotated

import typer
from typer import Argument, Option

from oddflow.cli import options
from oddflow.cli.process import EXIT_ANOMALIES, prepare_libraries, tell

EXAMPLE = "oddflow diff yesterday.csv today.csv --fail-on-anomaly"


def diff(
    context: typer.Context,
    old: Annotated[
        list[str],
        Argument(metavar="OLD...", help="Good runs: files, folders or a glob. Or a model from `oddflow fit`."),
    ],
    new: Annotated[str, Argument(metavar="NEW", help="The run to judge: a file, folder or glob, or - for stdin.")],
    output: options.Output = None,
    only_anomalies: Annotated[bool, Option("--only-anomalies", help="Write flagged changes only.")] = False,
    top: Annotated[int | None, Option(metavar="M", help="Write only the M most important changes.")] = None,
    report: options.Report = None,
    fail_on_anomaly: options.FailOnAnomaly = False,
    sensitivity: options.Sensitivity = None,
    threshold: options.Threshold = None,
    time: options.Time = None,
    date_order: options.DateOrder = None,
    key: options.Key = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    label: options.Label = None,
    pattern: options.Pattern = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    to: options.To = None,
    rejects: options.RejectsPath = None,
    config: options.Config = None,
    chunk_rows: options.ChunkRows = None,
    seed: options.Seed = None,
    quiet: options.Quiet = False,
) -> None:
    """Say what changed between two tables or two logs, most important first."""
    settings = options.settings_from(context, without=("state", "model", "incidents"))
    prepare_libraries(quiet=settings.quiet)
    from oddflow.cli.progress import StatusLine
    from oddflow.jobs.diff.job import DiffJob

    job = DiffJob(old, new, settings)
    with StatusLine(settings, lambda: f"{job.comparison.records:,} records read"):
        job.run()
    fails = settings.fail_on_anomaly and job.comparison.flagged
    try:
        job.write()
    except BrokenPipeError:
        if not fails:
            raise
    tell(
        *([] if settings.quiet else job.comparison.describe()),
        *job.comparison.warnings(),
        *job.inputs.rejects.describe(),
    )
    if fails:
        raise typer.Exit(EXIT_ANOMALIES)
