"""`oddflow watch`."""

import os
import signal
import sys
from typing import Annotated

import typer
from typer import Argument, Option

from oddflow.cli import options
from oddflow.cli.process import EXIT_ANOMALIES, EXIT_FAILED, prepare_libraries, tell

EXAMPLE = "oddflow watch /var/log/app.log --state app.state --only-anomalies -o alerts.jsonl"

Sources = Annotated[
    list[str], Argument(help="Files, globs, folders, -, mqtt://host:port/topic or kafka://host:port/topic.")
]
FromEnd = Annotated[bool, Option("--from-end", help="Skip what the files or topics hold already.")]
Silence = Annotated[
    float | None,
    Option(metavar="S", help="Report a source that gives nothing for so long. 0: never. Default: learned."),
]
Webhook = Annotated[
    str | None, Option(metavar="URL", envvar="ODDFLOW_WEBHOOK", help="Post each incident's opening and closing here.")
]
WebhookFormat = Annotated[
    str | None, Option(metavar="FORMAT", help="json, slack or alertmanager. Default: slack for Slack's own addresses.")
]
MetricsPort = Annotated[int | None, Option(metavar="PORT", help="Serve /metrics for Prometheus, and /healthz.")]
MetricsHost = Annotated[str | None, Option(metavar="ADDRESS", help="Serve them on this address. Default: 127.0.0.1.")]
CheckpointSeconds = Annotated[
    float | None, Option(metavar="S", help="Save the state, and finish a Parquet part, this often. Default: 5, or 15.")
]
CaFile = Annotated[str | None, Option(metavar="FILE", help="Use TLS, and trust brokers that this authority signed.")]
ClientId = Annotated[str | None, Option(metavar="ID", help="Our name at a broker. Default: kept in the state.")]
Group = Annotated[str | None, Option(metavar="NAME", help="The Kafka consumer group. Default: oddflow.")]
KafkaOption = Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A setting for librdkafka. Repeatable.")]


def watch(
    context: typer.Context,
    sources: Sources,
    output: options.Output = None,
    state: options.State = None,
    from_end: FromEnd = False,
    only_anomalies: options.OnlyAnomalies = False,
    incidents: options.Incidents = False,
    report: options.Report = None,
    webhook: Webhook = None,
    webhook_format: WebhookFormat = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = None,
    silence_seconds: Silence = None,
    checkpoint_seconds: CheckpointSeconds = None,
    sensitivity: options.Sensitivity = None,
    threshold: options.Threshold = None,
    alerts: options.Alerts = None,
    contamination: options.Contamination = None,
    model: options.Model = None,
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
    format: options.Format = None,
    encoding: options.Encoding = None,
    to: options.To = None,
    rejects: options.RejectsPath = None,
    ca_file: CaFile = None,
    client_id: ClientId = None,
    group: Group = None,
    kafka_option: KafkaOption = None,
    config: options.Config = None,
    chunk_rows: options.ChunkRows = None,
    seed: options.Seed = None,
    quiet: options.Quiet = False,
) -> None:
    """Follow files, stdin or brokers until stopped, and score each record as it arrives.

    The output may also be mqtt://host:port/topic or kafka://host:port/topic.
    """
    from oddflow.jobs.watch.pace import Pacer

    pacer, had_terminal = Pacer(), os.isatty(2)

    def stop(number: int, _: object) -> None:
        if pacer.stopping.is_set() and number == signal.SIGINT:  # For an output that is blocked.
            sys.exit(128 + number)
        pacer.stop()

    def hang_up(*_: object) -> None:
        if had_terminal and not os.isatty(2):  # Its window was closed.
            pacer.stop()
        pacer.is_reload_due = True

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    signal.signal(signal.SIGHUP, hang_up)
    settings = options.settings_from(context, "watch")
    prepare_libraries(quiet=settings.quiet, scores=True)
    from oddflow.cli.progress import StatusLine
    from oddflow.jobs.watch.job import WatchJob

    job = WatchJob(sources, settings, pacer)
    with StatusLine(settings, job.status.line) as line:
        try:
            job.run(line.out_of_the_way)
        except BrokenPipeError:
            if not (job.has_dropped_alerts or (settings.fail_on_anomaly and job.has_flagged)):
                raise
    tell(*job.status.rejects.describe() if settings.quiet else job.status.describe())
    if job.has_dropped_alerts:
        raise typer.Exit(EXIT_FAILED)
    if settings.fail_on_anomaly and job.has_flagged:
        raise typer.Exit(EXIT_ANOMALIES)
