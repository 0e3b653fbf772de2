"""Make pages in this process, and read back the data that they hold."""

import base64
import gzip
import json
import re

import numpy as np
import pyarrow as pa

from oddflow.connectors.formats.columnar import to_block
from oddflow.core.settings import Settings
from oddflow.results.report.builder import Report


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
            report.add(block, block.fields)
    return path


def contents(path):
    """Return what a page shows at once, and the details of each listed record."""
    parts = dict(re.findall(r'<script id="(\w+)"[^>]*>([^<]*)</script>', path.read_text()))
    return json.loads(parts["data"]), json.loads(gzip.decompress(base64.b64decode(parts["details"])))
