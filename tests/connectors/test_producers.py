"""Files and frames as other programs write them."""

import datetime
import io
import json
from compression import zstd

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from oddflow.api.chunks import as_chunk
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.settings import load_settings

TABLE = pa.table({"n": [1, 2], "s": ["a", "b"]})


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def test_the_far_dates_of_spark(files):
    table = pa.table({"valid_to": [datetime.datetime(9999, 12, 31)]})
    for number in range(3):
        files.save(
            f"in/{number}", saved(lambda file: pq.write_table(table, file, use_deprecated_int96_timestamps=True))
        )
    assert files.open(files.folder / "in").records == table.to_pylist() * 3


@pytest.mark.parametrize(
    ("unit", "spelled"),
    [("s", ["PT90000S", "-PT250S", "PT0S"]), ("ms", ["PT90S", "-PT0.25S", "PT0S"]), ("ns", ["PT0.00009S"])],
)
def test_durations_keep_their_unit(files, unit, spelled):
    table = pa.table({"took": pa.array([*[90_000, -250, 0][: len(spelled)], None], pa.duration(unit))})
    written = files.write(files.read("a", saved(lambda file: pq.write_table(table, file))).blocks, "o.jsonl")
    assert [json.loads(line)["took"] for line in written.read_text().splitlines()] == [*spelled, None]


def test_arrow_streams_may_follow_one_another(files):
    stream = saved(pl.from_arrow(TABLE).write_ipc_stream)
    assert files.read("a", stream * 3).records == TABLE.to_pylist() * 3


@pytest.mark.parametrize("compression", ["uncompressed", "zstd"])
def test_orc(files, compression):
    content = saved(lambda file: orc.write_table(TABLE, file, compression=compression))
    assert files.read("a", content).records == TABLE.to_pylist()
    assert files.read("a", "ORCID,n\n1,2\n").records == [{"ORCID": "1", "n": "2"}]


@pytest.mark.parametrize("method", ["write_ipc", "write_parquet"])
@pytest.mark.parametrize("output", ["o.jsonl", "o.parquet", "o.csv"])
def test_the_categories_and_nested_text_of_polars(files, method, output):
    rows = [{"c": "x", "e": "y", "l": ["a"], "s": {"t": "b", "l": [{"u": "c"}]}, "a": ["p", "q"], "lc": ["z"]}] * 3
    kinds = {"c": pl.Categorical, "e": pl.Enum(["y"]), "a": pl.Array(pl.String, 2), "lc": pl.List(pl.Categorical)}
    reading = files.read("a", saved(getattr(pl.DataFrame(rows).cast(kinds), method)))
    assert reading.records == rows
    assert files.open(files.write([reading.blocks[0].take([1])], output)).fields[0]["s.t"] == "b"


def test_zstd_with_a_long_window(files):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    assert files.read("a.zst", packer.compress(b"a,b\n1,2\n") + packer.flush()).records == [{"a": "1", "b": "2"}]


@pytest.fixture
def workbook(files):
    book = openpyxl.Workbook()
    book.create_sheet("Cover").append(["Exported today"])
    sheet = book.create_sheet("Flow")
    rows = [
        [datetime.datetime(2024, 3, 1, 0), "007", 12, True, datetime.timedelta(hours=26, seconds=5)],
        [datetime.datetime(2024, 3, 1, 1), 'a,"b"', 0.1, False, None],
        [datetime.datetime(2024, 3, 1, 2), None, "#DIV/0!", None, None],
    ]
    for row in [[], ["Pump report"], [], ["at", "id", "flow", "on", "took"], *rows]:
        sheet.append([None, *row])
    for row in [["a", "b"], [1, 2]]:
        (book["More"] if "More" in book else book.create_sheet("More")).append(row)
    return files.save("a.xlsx", saved(book.save))


def test_a_workbook_is_read_like_the_csv_of_its_table(files, workbook):
    reading = files.open(workbook)
    assert [list(row.values()) for row in reading.records] == [
        ["2024-03-01 00:00:00", "007", "12", "true", "26:00:05"],
        ["2024-03-01 01:00:00", 'a,"b"', "0.1", "false", ""],
        ["2024-03-01 02:00:00", "", "#DIV/0!", "", ""],
    ]
    assert reading.places == [5, 6, 7]
    assert "sheet 'Flow' of 4" in reading.notes


def test_a_sheet_is_chosen_by_name(files, workbook):
    assert files.open(workbook, sheet="More").records == [{"a": "1", "b": "2"}]
    with pytest.raises(UsageError, match="no sheet 'Less'; choose from 'Sheet', 'Cover', 'Flow', 'More'"):
        files.open(workbook, sheet="Less")
    with pytest.raises(OddflowError, match="is empty"):
        files.open(workbook, sheet="Sheet")


def fields_of(frame):
    return next(as_chunk(frame, load_settings()).blocks()).fields.to_pydict()


def test_intervals_of_pandas_are_categories():
    frame = pd.DataFrame({"band": pd.cut([1, 5, 9], [0, 2, 6]), "span": pd.interval_range(0, 3)})
    assert fields_of(frame) == {"band": ["(0, 2]", "(2, 6]", None], "span": ["(0, 1]", "(1, 2]", "(2, 3]"]}


def test_integers_of_128_bits():
    frame = pl.DataFrame({"n": pl.Series([2**100], dtype=pl.Int128)}).with_columns(nested=pl.concat_list("n"))
    assert fields_of(frame) == {"n": [str(2**100)]}


@pytest.mark.parametrize("frame", [pd.DataFrame(index=range(3)), pl.DataFrame(), pa.table({})])
def test_a_frame_needs_columns(frame):
    with pytest.raises(UsageError, match="no columns"):
        fields_of(frame)
