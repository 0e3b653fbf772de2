import gzip
import io
import json
import os
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oddflow.connectors import limits
from oddflow.connectors.formats import columnar
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.inputs import Inputs
from oddflow.connectors.storage import streams
from oddflow.core.errors import OddflowError

CSV = "a,b\n" + "".join(f'{n},"é\n{n}"\n' if n % 70 else "1,2,3\n" for n in range(1, 900))
JSON = "".join(f'{{"a": {n}, "late{n // 300}": 1.5}}\n' if n % 70 else "oops\n" for n in range(1, 900))
LOG = "".join(f"10:00:00 INFO job {n}\n" + "\tat a.B(C.java:1)\n" * (n % 3) for n in range(500))
TABLE = pa.table({"a": range(900), "b": [f"t{n}" for n in range(900)]})


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def write_ipc(file):
    with pa.ipc.new_file(file, TABLE.schema) as writer:
        writer.write_table(TABLE, 250)


INPUTS = {
    "a.csv": CSV,
    "bom.csv": "\ufeff" + CSV.rstrip(),
    "wide.csv": CSV.encode("utf-16"),
    "old.csv": CSV.encode("cp1252"),
    "mac.csv": CSV.replace("\n", "\r"),
    "a.csv.gz": gzip.compress(CSV.encode()),
    "a.jsonl": JSON,
    "a.json": json.dumps(TABLE.to_pylist(), indent=1),
    "a.log": LOG,
    "a.parquet": saved(lambda file: pq.write_table(TABLE, file, row_group_size=250)),
    "a.arrow": saved(write_ipc),
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module in (streams, limits):
        monkeypatch.setattr(module, "LOG_BLOCK_BYTES", 2048)
    monkeypatch.setattr("oddflow.connectors.sources.inputs.LOG_BLOCK_BYTES", 2)
    for module in (limits, columnar):
        monkeypatch.setattr(module, "BLOCK_BYTES", 2048)
    monkeypatch.setattr(columnar, "_MOST_BATCH_BYTES", 2048)
    monkeypatch.setattr("oddflow.connectors.sources.inputs.BLOCK_BYTES", 2)


def through_json(position):
    return json.loads(json.dumps(position))


def read_from(files, paths, position, chunk_rows=None):
    with Rejects(files.rejects) as rejects:
        inputs = Inputs(
            list(map(str, paths)),
            format=None,
            chunk_rows=chunk_rows,
            rejects=rejects,
            resume=position,
            sums_content=True,
        )
        return list(inputs), inputs.describe() + rejects.describe()


def rows(blocks):
    return [
        (block.place(row), {name: cell for name, cell in cells.items() if cell is not None})
        for block in blocks
        for row, cells in enumerate(block.fields.to_pylist())
    ]


def rewritten(files, name, content):
    os.utime(path := files.save(name, content), (1, 1))
    return path


def kept(files):
    return files.rejects.exists() and files.rejects.read_text()


@pytest.mark.parametrize("name", INPUTS)
def test_reading_goes_on_from_any_position(files, name):
    paths = [files.save(f"{number}-{name}", INPUTS[name]) for number in range(2)]
    blocks, notes = read_from(files, paths, None, chunk_rows=100)
    rejected = kept(files)
    marked = [index for index, block in enumerate(blocks) if block.position]
    assert len(marked) > 4
    assert marked[-1] == len(blocks) - 1
    for index in marked:
        rest, later_notes = read_from(files, paths, through_json(blocks[index].position))
        assert rows(rest) == rows(blocks[index + 1 :])
        assert kept(files) == rejected
        assert later_notes == notes or name == "old.csv"


def test_a_resumed_file_keeps_the_spelling_learned_from_an_earlier_one(files):
    paths = [files.save("1.csv", "a\tb\n1,5\t1\n2,5\t2\n"), files.save("2.csv", "a\tb\n" + "1,234\t1\n" * 900)]
    blocks, _ = read_from(files, paths, None)
    rest, _ = read_from(files, paths, blocks[1].position)
    assert rest[0].fields["a"][0].as_py() == "1.234"


@pytest.mark.parametrize("changed", [CSV + "1,2\n", CSV.replace("é", "è"), CSV.replace("\n150,", "\n151,")])
def test_a_changed_input_is_refused(files, changed):
    blocks, _ = read_from(files, [files.save("a.csv", CSV)], None)
    with pytest.raises(OddflowError, match=r"cannot resume.*a\.csv"):
        read_from(files, [rewritten(files, "a.csv", changed)], blocks[1].position)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_a_copy_is_the_same_input_and_an_edit_anywhere_is_not(files, name):
    def inputs(path):
        return Inputs([str(path)], format=None, chunk_rows=None, rejects=Rejects(None), sums_content=True)

    content = files.save(name, INPUTS[name]).read_bytes()
    blocks, _ = read_from(files, [files.folder / name], None)
    identity = through_json(inputs(files.folder / name).identity())
    copy = rewritten(files, f"moved/{name}", content)
    assert inputs(copy).matches(identity)
    rest, _ = read_from(files, [copy], through_json(blocks[1].position))
    assert [cells for _, cells in rows(rest)] == [cells for _, cells in rows(blocks[2:])]
    for at in range(0, len(content), len(content) // 7):
        edited = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
        assert not inputs(rewritten(files, name, edited)).matches(identity)


def test_a_position_of_version_1(files):
    path = files.save("a.csv", "a,b\n1,2\n3,4\n")
    stored = {"file": 0, "source": "a.csv", "listing": zlib.crc32(b"a.csv/12"), "place": [8, 3, 77], "kinds": {}}
    stored |= {"known": "{}", "rejects": {"size": 0, "check": 0, "count": 0, "first": []}}
    assert rows(read_from(files, [path], stored)[0]) == [(f"{path}:3", {"a": "3", "b": "4"})]
