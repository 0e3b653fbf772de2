"""`oddflow evaluate`."""

from typing import Annotated

import typer

from oddflow.cli import options
from oddflow.cli.process import prepare_libraries, tell
from oddflow.cli.report import ScoredInputs
from oddflow.core.errors import UsageError

EXAMPLE = "oddflow evaluate scored.parquet --label is_fraud"


def evaluate(
    context: typer.Context,
    inputs: ScoredInputs,
    label: options.Label = None,
    anomalous: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="A label that means an anomaly. Repeatable.")
    ] = None,
    normal: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="A label that means normal. Default: 0, false, normal...")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="SCORE", help="Flag from this score up, in place of the file's verdicts.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    time: options.Time = None,
    date_order: options.DateOrder = None,
    key: options.Key = None,
    format: options.Format = None,
    config: options.Config = None,
) -> None:
    """Measure scores against true labels."""
    del context.params["threshold"]  # Unlike the setting of that name, it may be any number.
    settings = options.settings_from(context)
    if not settings.label:
        raise UsageError("name the column of true labels with --label")
    prepare_libraries(quiet=settings.quiet)
    import msgspec

    from oddflow.connectors.sinks.terminal import printable
    from oddflow.results.evaluation.evaluator import Evaluator
    from oddflow.results.evaluation.labels import Labels
    from oddflow.results.report.scored import ScoredFiles

    evaluator = Evaluator(settings, Labels(settings.label, anomalous or [], normal or []), threshold)
    files = ScoredFiles(inputs, format)  # A config file's `format` is that of the data, not of the scores.
    for block in files:
        evaluator.add(block.fields)
    tell(*files.rejects.describe())
    result = evaluator.result()
    print(msgspec.json.encode(result).decode() if json else "\n".join(map(printable, result.lines())))
