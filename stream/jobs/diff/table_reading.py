"""Read a table once, and keep what a comparison needs."""

import contextlib
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.block import Block
from oddflow.core.errors import UsageError
from oddflow.core.evidence import NO_TIME
from oddflow.core.settings import Settings, require_known
from oddflow.features.cells import Column, column_or_nulls, has_value, is_numeric, is_opaque, to_numbers, to_text
from oddflow.features.roles import Role, column_names, infer_roles, is_wanted
from oddflow.features.sample import Sampler
from oddflow.features.timestamps import AmbiguousDateError, detect_time_format
from oddflow.features.warm_up import WarmUp
from oddflow.jobs.diff.duplicates import Duplicates, cell_hashes
from oddflow.jobs.diff.shares import Share
from oddflow.model.model import Model
from oddflow.run.profile import ColumnProfile, Profile, labels_of

_HEAD_ROWS = 1024
_SAMPLE_BYTES = 32 << 20
_SAMPLE_ROWS = 1024, 32_768
_MOST_IDS = 16
_MOST_KEYS = 256


@dataclass
class Table:
    profile: Profile = field(default_factory=Profile)
    is_model: bool = False
    """Its rows are then those of a sample, and only the modelled columns are profiled."""
    unprofiled: list[str] = field(default_factory=list)
    is_sparse: bool = False
    """Any record may lack any field, as in JSON."""
    types: dict[str, str] = field(default_factory=dict)
    """How each column is stored, in a format that says so."""
    duplicates: dict[str | None, Duplicates] = field(default_factory=dict)
    """In each column of ids, and under None of whole rows."""
    commonest: dict[str, tuple[str, Share]] = field(default_factory=dict)
    """The commonest value of each column of ids."""
    times: dict[str, Share] = field(default_factory=dict)
    """The filled cells of each column of times that are no times."""
    by_key: dict[str, dict[str, ColumnProfile]] = field(default_factory=dict)
    """For each column of numbers, those of each key."""

    @property
    def is_timed(self) -> bool:
        return bool(self.times)


def table_of_model(model: Model, name: str) -> Table:
    assert model.roles
    if model.profile is None:
        raise UsageError(f"{name} has no profile of its data; make it again with `oddflow fit`, or name the data")
    profile = Profile.restored(model.profile)
    unprofiled = [name for name in model.roles.by_column if name not in profile.columns]
    times = dict.fromkeys(model.roles.named(Role.TIMESTAMP), Share(0, 0))
    return Table(profile, is_model=True, unprofiled=unprofiled, times=times)


def read_table(blocks: Iterable[Block], settings: Settings, like: Table | None = None) -> Table:
    """Duplicates can make ids look like a category, so a table takes the roles of the one that it is `like`."""
    blocks = (warm_up := WarmUp(_HEAD_ROWS)).fill(blocks)
    head, table = warm_up.table(), Table()
    roles = infer_roles(head, settings, complete=False).by_column
    ids = [name for name, role in roles.items() if role in (Role.ID, Role.COUNTER) or _are_serials(head[name])]
    ids = [name for name in ids if is_wanted(name, settings)][:_MOST_IDS]
    table.duplicates = {name: Duplicates() for name in (like.duplicates if like else [None, *ids])}
    rows = np.clip(_SAMPLE_BYTES * len(head) // max(head.nbytes, 1), *_SAMPLE_ROWS)
    sampler, keys = Sampler(int(rows), settings.seed), column_names(settings.key, head.column_names)
    for block in blocks:
        fields = block.fields
        if settings.columns or settings.ignore or settings.label:
            table.unprofiled = list(dict.fromkeys(table.unprofiled + fields.column_names))
            fields = fields.select([name for name in fields.column_names if is_wanted(name, settings) or name in keys])
        table.is_sparse |= block.format == "jsonl"
        if block.format in ("parquet", "arrow"):
            filled = (name for name in fields.column_names if fields[name].null_count < len(fields))
            table.types |= {name: _family(fields[name].type) for name in filled}
        sampler.add(fields, 0, table.profile.rows)
        table.profile.count(fields)
        _count_duplicates(block.fields, table.duplicates)
    if not like and table.profile.rows:
        known = [*table.profile.columns, *table.unprofiled]
        named = column_names(settings.columns + settings.ignore, known)
        require_known("column", [*named, *keys, *filter(None, [settings.time])], known)
    _describe(table, sampler.sample(), roles, settings, like)
    return table


def _describe(table: Table, sample: pa.Table, early: dict[str, Role], settings: Settings, like: Table | None) -> None:
    """Counters show only in consecutive records, and all else better in a sample of the whole."""
    spread = sample.take(np.unique(np.linspace(0, len(sample) - 1, _HEAD_ROWS).astype(int))) if len(sample) else sample
    roles = infer_roles(spread, settings, complete=False).by_column
    roles |= {name: role for name, role in early.items() if role == Role.COUNTER}
    keys = column_names(settings.key, sample.column_names)
    roles |= dict.fromkeys(keys, Role.KEY) | ({settings.time: Role.TIMESTAMP} if settings.time else {})
    for name, column in table.profile.columns.items():
        cells, earlier = column_or_nulls(sample, name), like and like.profile.columns.get(name)
        role = earlier.role if earlier and earlier.filled else roles.get(name, Role.IGNORED)
        column.describe(role, cells)
        if role == Role.TIMESTAMP:
            table.times[name] = _unreadable_times(name, cells, settings)
        if name in table.duplicates and (labels := labels_of(cells)):
            label = max(labels, key=labels.__getitem__)
            table.commonest[name] = label, Share(labels[label], sum(labels.values()))
    if keys and len(sample):
        table.by_key = _by_key(
            sample, table.profile.rows, keys, [name for name in sample.column_names if roles.get(name) == Role.NUMBER]
        )


def _count_duplicates(fields: pa.Table, duplicates: dict[str | None, Duplicates]) -> None:
    if not duplicates:
        return
    rows = np.zeros(len(fields), np.uint64)
    for name, column in zip(fields.column_names, fields.columns, strict=True):
        hashes = cell_hashes(column)
        rows += hashes * np.uint64(2 * zlib.crc32(name.encode()) + 1)
        if name in duplicates:
            duplicates[name].add(hashes[hashes != 0])
    duplicates[None].add(rows)


def _are_serials(column: Column) -> bool:
    """Whole numbers that never repeat may be ids, whatever their name and order."""
    numbers = to_numbers(column)
    return bool((numbers == np.floor(numbers)).all()) and len(np.unique(numbers)) == len(numbers)


def _unreadable_times(name: str, cells: Column, settings: Settings) -> Share:
    cells = cells.filter(has_value(cells))
    if pa.types.is_time(cells.type):
        return Share(0, len(cells))
    with contextlib.suppress(AmbiguousDateError):
        # Some part of the column still has times, even if too many cells are spoiled for the whole to pass.
        for part in (cells[:_HEAD_ROWS], *(cells.slice(row, 1) for row in range(0, len(cells), len(cells) // 16 + 1))):
            if found := detect_time_format(name, part, declared=name == settings.time, date_order=settings.date_order):
                return Share(int(np.count_nonzero(found.parse(cells) == NO_TIME)), len(cells))
        return Share(len(cells), len(cells))
    return Share(0, 0)


def _by_key(
    sample: pa.Table, rows: int, keys: Sequence[str], numbers: Sequence[str]
) -> dict[str, dict[str, ColumnProfile]]:
    texts = [to_text(column_or_nulls(sample, key)).fill_null("") for key in keys]
    coded = pc.binary_join_element_wise(*texts, "/").combine_chunks().dictionary_encode()
    codes, found = coded.indices.to_numpy(), {name: dict[str, ColumnProfile]() for name in numbers}
    for code in np.argsort(-np.bincount(codes), stable=True)[:_MOST_KEYS].tolist():
        own = sample.select(numbers).filter(codes == code)
        for name in numbers:
            column = found[name][f"{'/'.join(keys)}={coded.dictionary[code]}"] = ColumnProfile()
            column.describe(Role.NUMBER, own[name])
            column.numbers = round(len(column.values) * rows / len(sample))
    return found


def _family(kind: pa.DataType) -> str:
    if pa.types.is_dictionary(kind):
        return _family(kind.value_type)
    if is_numeric(kind):
        return "numbers"
    if pa.types.is_temporal(kind):
        return "times"
    return "booleans" if pa.types.is_boolean(kind) else "lists or bytes" if is_opaque(kind) else "text"
