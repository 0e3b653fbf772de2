"""The columns that a partitioned table keeps in the names of its folders, such as `region=eu/`."""

import functools
import os
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.block import Block
from oddflow.connectors.formats.quoting import json_strings
from oddflow.connectors.formats.values import json_members
from oddflow.connectors.storage.lakes import PARTITION, DeltaFile
from oddflow.connectors.storage.locations import Location, Remote
from oddflow.connectors.storage.streams import STDIN
from oddflow.core.arrays import Ints

_NULL = "__HIVE_DEFAULT_PARTITION__"


def with_partitions(block: Block, files: Sequence[Location], counts: Ints) -> Block:
    """Add them to the records of these files, as text. A column that the records have already stays as it is."""
    here = os.getcwd()  # noqa: PTH109  (once for each block)
    found = [_partitions(_folder(file, here)) for file in files]
    present = {*block.fields.column_names, *block.records.column_names} if any(found) else set()
    names = [name for name in dict.fromkeys(name for values in found for name in values) if name not in present]
    if not names or block.format == "log":
        return block
    owners = np.repeat(np.arange(len(files)), counts)
    columns = [pa.array([values.get(name) for values in found], pa.string()).take(owners) for name in names]
    fields, records, raw = block.fields, block.records, None
    for name, column in zip(names, columns, strict=True):
        fields, records = fields.append_column(name, column), records.append_column(name, column)
    if block.format == "jsonl" and block.raw is not None:
        members = json_members(names, [json_strings(column).fill_null("null") for column in columns])
        opened = pc.replace_substring_regex(block.raw, r"\s*}\s*$", "")
        raw = pc.binary_join_element_wise(opened, pc.if_else(pc.ends_with(opened, "{"), "", ","), *members, "}", "")
    return replace(block, fields=fields, records=fields if block.records is block.fields else records, raw=raw)


def _folder(file: Location, here: str) -> str:
    if isinstance(file, DeltaFile) or file == STDIN:
        return ""
    return (file.label if isinstance(file, Remote) else os.path.join(here, file)).rpartition("/")[0]  # noqa: PTH118


@functools.lru_cache(1024)
def _partitions(folder: str) -> dict[str, str | None]:
    """Only the folders right above a file count."""
    above, _, name = folder.rpartition("/")
    if not (found := PARTITION.fullmatch(name.encode(errors="replace").decode())):
        return {}
    return _partitions(above) | {unquote(found[1]): None if found[2] == _NULL else unquote(found[2])}
