import io
import random

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oddflow.connectors.formats.parquet_joining import join_files
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources import inputs, small_files
from oddflow.core.errors import OddflowError


def parquet(**columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


USUAL = {
    "csv": 'a,b\n1,"x\ny"\n\n2,z',
    "jsonl": '{"a": 1}\r\n\r\n{"a": 2, "b": {"c": 3}}\r\n',
    "parquet": parquet(a=[1, 2], b=[{"c": 1}, None]),
}
UNUSUAL = {
    "csv": ["a,b\n", "a,b\n1,2,3\n4,5\n", "b,a\n1,2\n3,4\n", 'a,b\n1,"open\n', b"a,b\n1,\xe9\n", "a,b\n\n1,2\n"],
    "jsonl": ['{"a": 1}\noops\n', '[{"a": 1}]', '{"a": 1}\r{"a": 2}\r', '{"a": 1,\n"b": 2}'],
    "parquet": [parquet(a=[1.5]), parquet(a=[]), USUAL["parquet"][:-9], "a,b\n1,2\n"],
}


def outcome(files):
    try:
        reading = files.open(files.folder / "in")
    except OddflowError as error:
        return str(error)
    places = [block.place(row) for block in reading.blocks for row in range(len(block))]
    rows = [{name: cell for name, cell in row.items() if cell is not None} for row in reading.fields]
    return places, rows, reading.rejected, reading.notes


@pytest.mark.parametrize(("suffix", "odd"), [(name, odd) for name in USUAL for odd in [USUAL[name], *UNUSUAL[name]]])
def test_files_read_together_give_what_they_give_apart(files, monkeypatch, suffix, odd):
    for number in range(6):
        files.save(f"in/{number}.{suffix}", odd if number == 3 else USUAL[suffix])
    together = outcome(files)
    monkeypatch.setattr(small_files, "_run_length", lambda *_: 1)
    assert together == outcome(files)


@pytest.mark.parametrize("suffix", USUAL)
def test_reading_resumes_after_a_run_of_files(files, monkeypatch, suffix):
    def read(count, resume):
        paths = [files.save(f"{number}.{suffix}", USUAL[suffix]) for number in range(count)]
        return list(
            inputs.Inputs(paths, format=None, chunk_rows=None, rejects=Rejects(None), resume=resume, sums_content=True)
        )

    monkeypatch.setattr(inputs.Inputs, "_read_file", counted(inputs.Inputs._read_file, alone := []))
    rest = read(9, read(5, None)[-1].position)
    assert sum(map(len, rest)) == 8
    assert alone == [0, 4]


def random_table(chance):
    rows = range(chance.randrange(1, 40))
    words = [chance.choice(["a", "é" * 200, None]) for _ in rows]
    return pa.table({"n": rows, "w": pa.array(words, pa.large_string()), "s": [{"on": n % 3 == 0} for n in rows]})


@pytest.mark.parametrize("seed", range(6))
def test_a_joined_parquet_file_has_the_rows_of_its_parts(seed):
    chance, contents = random.Random(seed), []
    for table in (tables := [random_table(chance) for _ in range(20)]):
        if seed % 2:
            pl.from_arrow(table).write_parquet(buffer := io.BytesIO(), row_group_size=chance.randrange(1, 9))
        else:
            options = {"compression": chance.choice(["none", "zstd"]), "write_page_index": chance.random() < 0.5}
            table = table.replace_schema_metadata({"rows": str(len(table))})
            pq.write_table(table, buffer := io.BytesIO(), row_group_size=chance.randrange(1, 9), **options)
        contents.append(buffer.getvalue())
    joined, counts = join_files(contents)
    assert counts.tolist() == list(map(len, tables))
    assert pq.read_table(pa.BufferReader(joined)).to_pylist() == pa.concat_tables(tables).to_pylist()


def test_a_damaged_footer_gives_together_what_it_gives_apart(files, monkeypatch):
    chance, sound = random.Random(0), USUAL["parquet"]
    for number in range(4):
        files.save(f"in/{number}.parquet", sound)
    for _ in range(150):
        at = len(sound) - 8 - chance.randrange(int.from_bytes(sound[-8:-4], "little"))
        files.save("in/2.parquet", sound[:at] + chance.randbytes(1) + sound[at + 1 :])
        together = outcome(files)
        with monkeypatch.context() as apart:
            apart.setattr(small_files, "_run_length", lambda *_: 1)
            assert together == outcome(files)


def counted(read_file, calls):
    return lambda self, index: calls.append(index) or read_file(self, index)
