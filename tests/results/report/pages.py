"""Make pages in this process, and read back the data that they hold."""

import base64
import gzip
import json
import re

import numpy as np
import pyarrow as pa

from oddflow.connectors.formats.columnar import to_block
from oddflow.core.settings import Settings
from oddflow.model.model import Model
from oddflow.results.report.builder import Report
from oddflow.results.report.replay import explained
from oddflow.run.loop import Loop, ScoredBlock


def with_verdicts(columns, scores, reason="odd"):
    """Return a scored table in which each record from a score of 4 up is an incident of its own."""
    flagged = np.asarray(scores) >= 4
    verdicts = {
        "anomaly_score": scores,
        "is_anomaly": flagged,
        "anomaly_reason": pa.array([reason]).take(pa.array(np.zeros(len(flagged), int), mask=~flagged)),
        "anomaly_incident": pa.array(flagged.cumsum(), mask=~flagged),
    }
    return pa.table(verdicts | columns)


def write_report(path, table, rows=None, **settings):
    with Report(Settings(report=str(path), **settings), []) as report:
        for start in range(0, len(table), rows or len(table)):
            block = to_block(table.slice(start, rows or len(table)), "arrow", "scored", start + 1)
            report.add(ScoredBlock(block, block.fields))
    return path


def part_of(table, **judged):
    """Return a table of `with_verdicts` as the loop would give it, with `findings`, `events` and so on."""
    verdicts = [name for name in table.column_names if "anomaly" in name or name.startswith("log_template")]
    return ScoredBlock(to_block(table.drop_columns(verdicts), "arrow", "data", 1), table.select(verdicts), **judged)


def write_parts(path, parts, **settings):
    with Report(Settings(report=str(path), **settings), []) as report:
        for part in parts:
            report.add(part)
    return path


def scored_parts(frame, **settings):
    block = to_block(pa.Table.from_pandas(frame, preserve_index=False), "arrow", "data", 1)
    return list(Loop(Model(Settings(report="page.html", **settings))).over([block]))


def from_file(parts, **settings):
    """Return the parts that `oddflow report` makes of the output of a scoring."""
    tables = (pa.table(_columns(part.block.fields) | _columns(part.verdicts)) for part in parts)
    return explained((to_block(table, "arrow", "scored", 1) for table in tables), Settings(report="-", **settings))


def _columns(table):
    return dict(zip(table.column_names, table.columns, strict=True))


def contents(path):
    """Return what a page shows at once, and the details of each listed record."""
    parts = dict(re.findall(r'<script id="(\w+)"[^>]*>([^<]*)</script>', path.read_text()))
    return json.loads(parts["data"]), json.loads(gzip.decompress(base64.b64decode(parts["details"])))
