"""Each option is declared once, so that it means the same in every command. Its parameter bears its setting's name."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from oddflow.core.settings import Settings

Inputs = Annotated[list[str], Argument(metavar="INPUT...", help="Files, globs, folders, or - for stdin.")]
Config = Annotated[str | None, Option(metavar="FILE.toml", help="Read settings from a file; flags override it.")]

Output = Annotated[
    str | None, Option("--output", "-o", metavar="PATH", help="Write here, in the format of the extension.")
]
Format = Annotated[
    str | None, Option(metavar="NAME", help="Input format: csv, tsv, jsonl, parquet, arrow or log. Default: detected.")
]
To = Annotated[str | None, Option(metavar="NAME", help="Output format: csv, tsv, jsonl, parquet, arrow or text.")]
RejectsPath = Annotated[
    str | None, Option(metavar="PATH", help="Keep unreadable records here. Default: beside the output.")
]
OnlyAnomalies = Annotated[bool, Option("--only-anomalies", help="Write flagged records only.")]
Top = Annotated[int | None, Option(metavar="M", help="Write only the M highest-scoring records, highest first.")]
DetectorScores = Annotated[bool, Option("--detector-scores", help="Add each detector's own score.")]
FailOnAnomaly = Annotated[bool, Option("--fail-on-anomaly", help="Exit with status 3 if anything is flagged.")]
ChunkRows = Annotated[int | None, Option(metavar="N", help="Most records handled at once. Never changes a score.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="No progress and no summary.")]

Columns = Annotated[list[str] | None, Option(metavar="A,B", help="Model these columns only.")]
Ignore = Annotated[list[str] | None, Option(metavar="A,B", help="Pass these columns through without modelling them.")]
Detector = Annotated[
    list[str] | None, Option(metavar="NAME", help="Use this detector in place of the default ensemble. Repeatable.")
]
Sensitivity = Annotated[
    float | None,
    Option(metavar="X", help="Flag X times as many normal records: 10 for more alerts, 0.1 for fewer. Default: 1."),
]
Threshold = Annotated[
    float | None, Option(metavar="SCORE", help="Flag from this score up, in place of --sensitivity. Default: 4.")
]
Window = Annotated[
    str | None,
    Option(metavar="DURATION", help="Take counts and shares over this span, such as 5min. Default: learned."),
]
Session = Annotated[
    str | None, Option(metavar="FIELD_OR_REGEX", help="What ties log lines into one request or job. Default: detected.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text encoding of the input, such as shift_jis.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook to read. Default: the first.")]
Seed = Annotated[int | None, Option(metavar="N", help="Seed of all random choices. Default: 0.")]
Label = Annotated[str | None, Option(metavar="COL", help="The column of true labels. It is never modelled.")]
Time = Annotated[str | None, Option(metavar="COL", help="The timestamp column. Default: detected.")]
DateOrder = Annotated[
    str | None, Option(metavar="dmy|mdy", help="Whether dates like 01/02/2024 have the day or the month first.")
]
Key = Annotated[
    list[str] | None, Option(metavar="COL", help="Give each value of this column its own baseline. Repeatable.")
]
Pattern = Annotated[
    str | None, Option(metavar="REGEX", help="Split log lines by its named groups, in place of the detected layout.")
]
Alerts = Annotated[str | None, Option(metavar="N/UNIT", help="An alert budget, such as 1/day.")]
Contamination = Annotated[
    float | None, Option(metavar="SHARE", help="Flag this fixed share of records, such as 0.01, however healthy.")
]
Incidents = Annotated[bool, Option("--incidents", help="Write open and close events in place of records.")]
Report = Annotated[str | None, Option(metavar="FILE.html", help="Also draw what was found.")]
Model = Annotated[str | None, Option(metavar="FILE", help="Apply a model from `oddflow fit`, without learning.")]
TwoPass = Annotated[bool, Option("--two-pass", help="Fit on all of the input first, then score it. For sorted files.")]
State = Annotated[str | None, Option(metavar="DIR", help="Save progress here, and resume from it.")]
Workers = Annotated[int | None, Option(metavar="N", help="Use a local Dask cluster of N processes.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask cluster.")]


def settings_from(context: typer.Context, table: str | None = None, without: tuple[str, ...] = ()) -> Settings:
    """Return the settings of the config file, overridden by the options on the command line.

    A command with a `table` of its own in the config file also has options that bear the names of its keys. It goes
    `without` the settings that a file shared with other commands may have, but that it has no use for.
    """
    from oddflow.core.settings import Settings, load_settings

    given = {
        name: value for name, value in context.params.items() if value is not False and value not in (None, (), [])
    }
    flags = {name: given[name] for name in Settings.__struct_fields__ if name in given}
    flags |= {name: getattr(Settings(), name) for name in without}
    if table:
        flags[table] = {name: given[name] for name in getattr(Settings(), table).__struct_fields__ if name in given}
    return load_settings(given.get("config"), flags)
