"""Tables whose folders also hold files and rows that are no longer theirs, so that only their log can tell."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from oddflow.connectors.storage.listing import natural_order
from oddflow.connectors.storage.locations import Location, Remote, cause_of, credentials_of
from oddflow.core.arrays import Bools, Ints
from oddflow.core.errors import OddflowError, install_hint

PARTITION = re.compile(r"([^=]+)=(.*)")
_DATA_SUFFIXES = (".parquet", ".orc", ".avro")
_STORED_NAME = b"delta.columnMapping.physicalName"
_STORAGE_OPTIONS = {
    "user": "aws_access_key_id",
    "password": "aws_secret_access_key",
    "region": "aws_region",
    "endpoint_override": "aws_endpoint_url",
}


@dataclass(frozen=True)
class DeltaFile(Remote):
    """A data file of a Delta table, with what the log says of it. It may be on this machine."""

    schema: pa.Schema = field(default=None, compare=False, repr=False)
    partition: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    deleted_rows: Ints = field(default_factory=lambda: np.empty(0, np.int64), compare=False, repr=False)

    def conformed(self, table: pa.Table) -> pa.Table:
        """The file's rows with the columns that the table has now."""
        columns = _by_present_names(table.column_names, table.columns, self.schema, len(table))
        for name, value in self.partition.items():
            if name in columns:
                columns[name] = pa.repeat(pa.scalar(value, self.schema.field(name).type), len(table))
        return pa.table(columns)

    def are_deleted(self, rows: Ints) -> Bools:
        return np.asarray(self.deleted_rows.take(self.deleted_rows.searchsorted(rows), mode="clip") == rows)


def current_files(files: Sequence[Location], given: Sequence[Location]) -> list[Location]:
    """Of the files that lie in a Delta table, keep those that are part of it. Other kinds of table are refused.

    A table that lies in a `given` folder is wanted whole, so that a file which is missing is noticed.
    """
    one_per_folder = {str(file).rpartition("/")[0]: file for file in files if str(file).endswith(_DATA_SUFFIXES)}
    folders = dict.fromkeys(map(_above_partitions, one_per_folder.values()))
    roots = dict.fromkeys(root for root in map(_table_root, folders) if root is not None)
    kept = list(files)
    for root in roots:
        inside = [file for file in kept if _below(root, file) and file.name.endswith((".parquet", ".bin"))]
        named, taken, first = {_below(root, file) for file in inside}, set(inside), kept.index(inside[0])
        is_whole = any(folder == root or _below(folder, root) for folder in given)
        live = [file for name, file in _delta_files(root) if is_whole or name in named]
        kept = [*kept[:first], *live, *(file for file in kept[first:] if file not in taken)]
    if not kept:
        raise OddflowError(f"{next(iter(roots))}: the Delta table has no rows in these files")
    return kept


def _below(root: Location, file: Location) -> str | None:
    if isinstance(root, Path):
        return str(file.relative_to(root)) if isinstance(file, Path) and file.is_relative_to(root) else None
    return str(file).removeprefix(f"{root}/") if str(file).startswith(f"{root}/") else None


def _above_partitions(file: Location) -> Location:
    folder = file.parent
    while PARTITION.fullmatch(folder.name):
        folder = folder.parent
    return folder


def _table_root(folder: Location) -> Location | None:
    """Data lies in the root, in partitions, or one folder further down."""
    for root in (folder, folder.parent) if isinstance(folder, Path) or "/" in folder.path else (folder,):
        with contextlib.suppress(OSError):  # Keys may be for some files only.
            if (root / "_delta_log").is_dir():
                return root
            if (root / ".hoodie").is_dir():
                raise _refusal(root, "a Hudi")
            if (root / "metadata").is_dir() and any(map(_is_iceberg_log, (root / "metadata").iterdir())):
                raise _refusal(root, "an Iceberg")
    return None


def _is_iceberg_log(file: Location) -> bool:
    return file.name.endswith((".metadata.json", ".metadata.json.gz"))


def _refusal(root: Location, kind: str) -> OddflowError:
    return OddflowError(f"cannot read {root}: it is {kind} table, whose files hold deleted rows; export it as Parquet")


def _delta_files(root: Location) -> list[tuple[str, DeltaFile]]:
    """By partition, and within one the oldest first."""
    try:
        from deltalake import DeltaTable
    except ImportError:
        raise OddflowError(f"{root} is a Delta table, which takes deltalake; {install_hint('delta')}") from None
    folder = root if isinstance(root, Remote) else Remote(str(root), "file:///", str(root.absolute()))
    try:
        table = DeltaTable(root.absolute() if isinstance(root, Path) else root.label, storage_options=_options(folder))
        schema, actions = pa.schema(table.schema().to_arrow()), pa.table(table.get_add_actions())
        deleted = {}
        if "deletionVectors" in (table.protocol().reader_features or ()):
            for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
                for url, keep in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
                    deleted[unquote(url).rpartition("/")[2]] = np.flatnonzero(~np.asarray(keep.values))
    except Exception as error:  # It raises plain exceptions too.
        raise OddflowError(f"cannot read the Delta table {root}: {cause_of(error, root)}") from None
    wanted = [name for name in ("path", "size_bytes", "modification_time", "partition") if name in actions.column_names]
    files = []
    for action in actions.select(wanted).to_pylist():
        name, written, partition = unquote(action["path"]), action["modification_time"], action.get("partition") or {}
        if "://" in name:
            raise OddflowError(f"cannot read the Delta table {root}: it is a shallow clone; read the original")
        file, rows = folder / name, deleted.get(name.rpartition("/")[2], np.empty(0, np.int64))
        version = written + len(rows)  # Deleting rows leaves the file as it is.
        part = DeltaFile(file.label, file.url, file.path, action["size_bytes"], version, schema, partition, rows)
        files.append(((natural_order(Path(*map(str, partition.values()))), written, natural_order(file)), name, part))
    return [(name, part) for _, name, part in sorted(files, key=lambda entry: entry[0])]


def _options(folder: Remote) -> dict[str, str]:
    """What a URL of S3 says of its server, in the words of deltalake."""
    given = credentials_of(folder) if folder.label.startswith("s3") else {}
    if "://" not in given.get("endpoint_override", "://"):
        given["endpoint_override"] = f"{given.get('scheme', 'https')}://{given['endpoint_override']}"
    options = {_STORAGE_OPTIONS[name]: value for name, value in given.items() if name in _STORAGE_OPTIONS}
    return options | ({"aws_allow_http": "true"} if options.get("aws_endpoint_url", "").startswith("http:") else {})


def _by_present_names(names: list[str], stored: list[Any], fields: Iterable[pa.Field], rows: int) -> dict[str, Any]:
    """A column may have been added or renamed since the file was written, and so may a field of a struct."""
    by_name, present = dict(zip(names, stored, strict=True)), {}
    for each in fields:
        values = by_name.get((each.metadata or {}).get(_STORED_NAME, b"").decode() or each.name)
        if values is not None and pa.types.is_struct(each.type) and pa.types.is_struct(values.type):
            values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
            children = _by_present_names(values.type.names, values.flatten(), each.type, rows)
            values = pa.StructArray.from_arrays(children.values(), list(children), mask=values.is_null())
        present[each.name] = pa.nulls(rows, each.type) if values is None else values
    return present
