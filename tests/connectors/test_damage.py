"""Seeded damage to every format: the result is valid output or a clear error, however the bytes arrive."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oddflow.connectors.formats.columnar import read_tables
from oddflow.core.errors import OddflowError
from oddflow.core.settings import load_settings
from oddflow.jobs.fit import FitJob
from oddflow.run.model_file import load_model

TABLE = pa.table({"a": range(30), "s": [f"é{n % 4}" for n in range(30)], "l": [[{"x": n}] for n in range(30)]})
CSV = ("a,b,c\n" + "".join(f'{n},"x,{n}""\ny",{n}.5\n' if n % 3 else f"{n},é,1\n" for n in range(12))).encode()
OBJECTS = [{"a": n, "b": {"c": 'x"\\\n é', "d": [1, {"e": "}]"}]}, "f": None} for n in range(6)]
TEXTS = {
    "csv": CSV,
    "jsonl": "\n".join(map(json.dumps, OBJECTS)).encode(),
    "json": json.dumps(OBJECTS, indent=1).encode(),
    "log": b"10:00:00 INFO a\n10:00:01 ERROR b\njava.lang.X: y\n\tat a.B(C.java:1)\nCaused by: z\n" * 3,
}
PIECES = [*(bytes([byte]) for byte in b'",\n\r\\{}[]: -;\xff\xc3'), b"NaN", b"\\ud800", b"1e999", b"9" * 25, b""]


def parquet(table, **options):
    pq.write_table(table, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def arrow(table):
    with pa.ipc.new_file(buffer := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return buffer.getvalue()


BINARIES = {
    "csv.gz": gzip.compress(CSV, mtime=0),
    "csv.bz2": bz2.compress(CSV),
    "csv.xz": lzma.compress(CSV),
    "parquet": parquet(TABLE, compression="none"),
    "arrow": arrow(TABLE),
}


def damaged(content, count):
    for seed in range(count):
        chance, data = random.Random(seed), bytearray(content)
        for _ in range(chance.choice([1, 1, 2, 6])):
            at, piece = chance.randrange(len(data)), chance.choice(PIECES)
            data[at : at + chance.choice([len(piece), 0, 3])] = piece
        yield bytes(data)


@pytest.mark.parametrize("suffix", TEXTS | BINARIES)
def test_damaged_input_gives_valid_output_or_an_error(files, suffix):
    refused = 0
    for data in damaged((TEXTS | BINARIES)[suffix], 80):
        try:
            blocks = files.read(f"in.{suffix}", data).blocks
        except OddflowError:
            refused += 1
            continue
        lines = files.write(blocks, "o.jsonl").read_bytes().split(b"\n")[:-1]
        assert len([json.loads(line, parse_constant=pytest.fail) for line in lines]) == sum(map(len, blocks))
        with files.write(blocks, "o.csv").open(newline="", encoding="utf-8") as file:
            assert len(list(csv.reader(file))) == len(lines) + 1
    assert refused < 60 if suffix in TEXTS else refused > 0


@pytest.mark.parametrize("suffix", TEXTS)
def test_damaged_text_is_cut_alike_in_any_pieces(files, suffix):
    def outcome(data, size):
        try:
            reading = files.feed(data, size, "jsonl" if suffix == "json" else suffix)
        except OddflowError as error:
            return str(error)
        return reading.places, sorted(map(str, reading.rejected))

    for data in damaged(TEXTS[suffix], 40):
        assert outcome(data, 37) == outcome(data, len(data))


def test_parquet_text_that_is_not_utf8(files):
    table = pa.table({"name": pa.array([b"caf\xe9", None]).view(pa.string())})
    assert files.read("a.parquet", parquet(table)).records == [{"name": "café"}, {"name": None}]


@pytest.mark.parametrize("save", [parquet, arrow])
def test_blocks_fit_the_decoded_size_of_a_dictionary(files, save):
    def blocks(indices, values):
        return files.read("a", save(pa.table({"s": pa.DictionaryArray.from_arrays(indices, values)}))).blocks

    assert max(block.fields.nbytes for block in blocks(np.zeros(2000, np.int32), ["x" * 50_000])) < 6 << 20
    assert len(blocks(np.arange(100_000), [f"{n:040}" for n in range(100_000)])) < 10


def test_one_huge_row_group_is_not_held_whole(files):
    values = np.random.default_rng(0).normal(size=(4, 2_000_000))
    path = files.save("a.parquet", parquet(pa.table(list(values), list("abcd")), row_group_size=values.size))
    before = pa.total_allocated_bytes()
    peak = max(pa.total_allocated_bytes() for _ in read_tables(path, "parquet"))
    assert peak - before < values.nbytes / 4


def test_a_name_past_the_limit_costs_its_record(files):
    lines = [{"a": 1}, {"k" * 4000: {"x" * 96: 1}}, {"k" * 4000: {"x" * 95: 1}}]
    reading = files.read("a.jsonl", "\n".join(map(json.dumps, lines)))
    assert reading.places == [1, 3]
    assert "longer name than the limit" in reading.rejected[0]["cause"]


def test_a_damaged_or_edited_model_is_refused(files):
    source = files.save("in.csv", "a\n" + "\n".join(map(str, np.random.default_rng(0).normal(size=300))))
    FitJob([str(source)], load_settings(flags={"output": str(model := files.folder / "m")})).run()
    saved, arrays = model.read_bytes(), dict(np.load(model))
    np.savez(edited := io.BytesIO(), **arrays | {"1": arrays["1"] + 1})
    for data in {*damaged(saved, 30), saved[:-1], saved[:100], b"", edited.getvalue()} - {saved}:
        with pytest.raises(OddflowError, match=r"damaged|changed"):
            load_model(str(files.save("m", data)), load_settings())
