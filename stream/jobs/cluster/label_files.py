"""Files in which a person has labelled some records."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.inputs import Inputs
from oddflow.connectors.storage.destination import is_stream, target_of
from oddflow.connectors.storage.locations import Location, shown
from oddflow.core.errors import OddflowError, UsageError
from oddflow.features.cells import column_or_nulls, to_text
from oddflow.features.warm_up import joined

LABEL_COLUMN = "cluster_label"

_MOST_LABELS = 20_000


class Labelled(NamedTuple):
    file: Location
    column: str
    records: pa.Table
    labels: pa.Array


def read_labels(path: str, true_column: str | None) -> Labelled:
    """Return the labelled records, by the first column that has labels: ours, that of `--label`, or `label`."""
    for column in dict.fromkeys(filter(None, (LABEL_COLUMN, true_column, "label"))):
        with Rejects.unkept() as rejects:
            inputs, parts = Inputs([path], format=None, chunk_rows=None, rejects=rejects), []
            for block in inputs:
                parts.append(block.fields.filter(pc.not_equal(_labels(block.fields, column), "")))
                if sum(map(len, parts)) > _MOST_LABELS:
                    raise UsageError(f"{shown(path)} has more labels than the limit of {_MOST_LABELS:,}")
        if rejects.count:
            raise OddflowError(f"cannot read all labels: {rejects.describe()[1].strip()}")
        if len(records := joined(parts)):
            return Labelled(inputs.files[0], column, records, _labels(records, column).combine_chunks())
    raise OddflowError(f"{shown(path)} has no labels; write them in its column {LABEL_COLUMN}")


def holds_labels(path: str) -> bool:
    if is_stream(target_of(path)):
        return False
    try:
        with Rejects.unkept() as rejects:
            inputs = Inputs([path], format=None, chunk_rows=None, rejects=rejects)
            return any(pc.any(pc.not_equal(_labels(block.fields, LABEL_COLUMN), "")).as_py() for block in inputs)
    except OddflowError:
        return False


def _labels(fields: pa.Table, column: str) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(to_text(column_or_nulls(fields, column)))
