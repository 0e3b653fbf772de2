"""`oddflow clean`."""

from typing import Annotated

import typer
from typer import Option

from oddflow.cli import options
from oddflow.cli.process import prepare_libraries, tell
from oddflow.core.errors import UsageError

EXAMPLE = "oddflow clean train.csv -o cleaned.csv --dropped outliers.csv"

_TUKEY_REACH = 1.5


def clean(
    context: typer.Context,
    inputs: options.Inputs,
    output: options.Output = None,
    dropped: Annotated[
        str | None, Option(metavar="PATH", help="Keep the dropped records here, with their reasons.")
    ] = None,
    clip: Annotated[bool, Option("--clip", help="Keep every record, and clip its numbers to IQR bounds.")] = False,
    iqr: Annotated[
        float | None,
        Option(metavar="K", help=f"Clip at K interquartile ranges beyond the quartiles. Default: {_TUKEY_REACH}."),
    ] = None,
    sensitivity: options.Sensitivity = None,
    threshold: options.Threshold = None,
    contamination: options.Contamination = None,
    model: options.Model = None,
    two_pass: options.TwoPass = False,
    time: options.Time = None,
    date_order: options.DateOrder = None,
    key: options.Key = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    label: options.Label = None,
    pattern: options.Pattern = None,
    detector: options.Detector = None,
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
    """Drop the flagged records, or clip outlying values, and say what changed."""
    settings = options.settings_from(context, without=("state", "report", "incidents", "top"))
    if iqr is not None and not (clip and 0 <= iqr <= 1e6):
        raise UsageError("--iqr goes with --clip, and takes a number from 0 up")
    if clip and (given := next((name for name in _NOT_FOR_CLIPPING if context.params[name]), None)):
        raise UsageError(f"--clip judges each value by its whole column's quartiles, so --{given} does not apply")
    prepare_libraries(quiet=settings.quiet)
    from oddflow.cli.progress import Progress
    from oddflow.jobs.clean import ClipJob, DropJob

    job = (
        ClipJob(inputs, settings, _TUKEY_REACH if iqr is None else iqr) if clip else DropJob(inputs, settings, dropped)
    )
    with Progress(job) as progress:
        job.run(progress.out_of_the_way)
    tell(*job.rejects.describe() if settings.quiet else job.describe())


_NOT_FOR_CLIPPING = ("dropped", "key", "detector", "sensitivity", "threshold", "contamination")
