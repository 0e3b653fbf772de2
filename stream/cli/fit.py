"""`oddflow fit`."""

from typing import Annotated

import typer

from oddflow.cli import options
from oddflow.cli.process import prepare_libraries, tell

EXAMPLE = "oddflow fit yesterday.log -o normal.model && oddflow score today.log --model normal.model"


def fit(
    context: typer.Context,
    inputs: options.Inputs,
    output: Annotated[str, typer.Option("--output", "-o", metavar="MODEL", help="Write the model here.")],
    time: options.Time = None,
    date_order: options.DateOrder = None,
    key: options.Key = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    label: options.Label = None,
    pattern: options.Pattern = None,
    session: options.Session = None,
    window: options.Window = None,
    detector: options.Detector = None,
    sensitivity: options.Sensitivity = None,
    threshold: options.Threshold = None,
    contamination: options.Contamination = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    rejects: options.RejectsPath = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    config: options.Config = None,
    chunk_rows: options.ChunkRows = None,
    seed: options.Seed = None,
    quiet: options.Quiet = False,
) -> None:
    """Learn what is normal, for `score --model` and `watch --model` to apply without learning."""
    settings = options.settings_from(context)
    prepare_libraries(quiet=settings.quiet)
    from oddflow.jobs.fit import FitJob

    job = FitJob(inputs, settings)
    job.run()
    tell(*job.rejects.describe() if settings.quiet else job.describe())
