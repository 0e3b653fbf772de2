"""`oddflow score`."""

import typer

from oddflow.cli import options
from oddflow.cli.process import EXIT_ANOMALIES, prepare_libraries, share_one_heap, tell

EXAMPLE = "oddflow score 'data/*.csv.gz' -o scored.parquet"

_BULK_BYTES = 16 << 20  # From here on, time matters more than a few MB.


def score(
    context: typer.Context,
    inputs: options.Inputs,
    output: options.Output = None,
    only_anomalies: options.OnlyAnomalies = False,
    top: options.Top = None,
    incidents: options.Incidents = False,
    report: options.Report = None,
    sensitivity: options.Sensitivity = None,
    threshold: options.Threshold = None,
    alerts: options.Alerts = None,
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
    session: options.Session = None,
    window: options.Window = None,
    detector: options.Detector = None,
    detector_scores: options.DetectorScores = False,
    fail_on_anomaly: options.FailOnAnomaly = False,
    state: options.State = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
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
    """Score every record of the inputs, and say why the odd ones are odd."""
    settings = options.settings_from(context)
    prepare_libraries(quiet=settings.quiet, scores=True, one_heap=False)
    from oddflow.cli.progress import Progress
    from oddflow.jobs.score import ScoreJob

    if settings.workers or settings.scheduler:
        from oddflow.jobs.dask.job import ClusterScoreJob

        job: ScoreJob = ClusterScoreJob(inputs, settings)
    else:
        job = ScoreJob(inputs, settings)
    if (job.inputs.total_bytes or 0) < _BULK_BYTES:
        share_one_heap()
    with Progress(job) as progress:
        try:
            job.run(progress.out_of_the_way)
        except BrokenPipeError:
            if not (settings.fail_on_anomaly and job.tally.flagged):
                raise
    # Rejected records are missing from the output, which even --quiet must say.
    tell(*job.rejects.describe() if settings.quiet else [*job.describe(), progress.closing_line()])
    if settings.fail_on_anomaly and job.tally.flagged:
        raise typer.Exit(EXIT_ANOMALIES)
