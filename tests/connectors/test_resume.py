import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oddflow.connectors import limits
from oddflow.connectors.formats import columnar
from oddflow.connectors.storage import streams
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.outputs import open_sink
from oddflow.connectors.sources.inputs import Inputs
from oddflow.core.errors import OddflowError, UsageError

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
    for module in (streams, limits, columnar):
        monkeypatch.setattr(module, "BLOCK_BYTES", 2048)
    monkeypatch.setattr("oddflow.connectors.sources.inputs.BLOCK_BYTES", 2)


def through_json(position):
    return json.loads(json.dumps(position))


def read_from(files, paths, position, chunk_rows=None):
    with Rejects(files.rejects) as rejects:
        inputs = Inputs(list(map(str, paths)), format=None, chunk_rows=chunk_rows, rejects=rejects, resume=position)
        return list(inputs), inputs.describe() + rejects.describe()


def rows(blocks):
    return [
        (block.place(row), {name: cell for name, cell in cells.items() if cell is not None})
        for block in blocks
        for row, cells in enumerate(block.fields.to_pylist())
    ]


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


@pytest.mark.parametrize("changed", [CSV + "1,2\n", CSV.replace("é", "è")])
def test_a_changed_input_is_refused(files, changed):
    blocks, _ = read_from(files, [files.save("a.csv", CSV)], None)
    with pytest.raises(OddflowError, match=r"cannot resume.*a\.csv"):
        read_from(files, [files.save("a.csv", changed)], blocks[1].position)


class Crash(Exception):
    pass


def write(sink, blocks):
    for block in blocks:
        sink.write(block, pa.table({"anomaly_score": [0.5] * len(block)}))


def content(files, path):
    return files.open(path).records


@pytest.mark.parametrize("mode", ["resumable", "live"])
@pytest.mark.parametrize("name", ["o.csv", "o.jsonl", "o.csv.gz", "o.jsonl.zst", "o.parquet", "o.arrow"])
def test_a_sink_drops_what_followed_its_checkpoint(files, name, mode):
    blocks = files.read("in.jsonl", JSON).blocks
    (files.folder / "out").mkdir()
    unbroken, target, position = files.folder / name, files.folder / "out" / name, None
    with open_sink(str(unbroken), to=None, inputs=[], mode=mode) as sink:
        for block in blocks:
            write(sink, [block])
            sink.checkpoint()
    for index in range(len(blocks)):
        with pytest.raises(Crash), open_sink(str(target), to=None, inputs=[], mode=mode, resume=position) as sink:
            write(sink, blocks[index : index + 1])
            position = through_json(sink.checkpoint())
            sink.sync()
            write(sink, blocks[index + 1 : index + 6])
            sink.checkpoint()
            raise Crash
        assert target.exists() == (mode == "live")
    with open_sink(str(target), to=None, inputs=[], mode=mode, resume=position):
        pass
    assert content(files, target) == content(files, unbroken)
    assert len(content(files, target)) == sum(map(len, blocks))
    assert not list(files.folder.rglob(".oddflow*"))


@pytest.mark.parametrize("name", ["o.csv", "o.parquet"])
def test_a_crash_around_the_rename_costs_nothing(files, name):
    blocks, target = files.read("in.jsonl", JSON).blocks, str(files.folder / name)
    with pytest.raises(Crash), open_sink(target, to=None, inputs=[], mode="resumable") as sink:
        write(sink, blocks)
        position = sink.checkpoint(final=True)
        raise Crash
    for _ in range(2):
        with open_sink(target, to=None, inputs=[], mode="resumable", resume=position):
            pass
        assert len(content(files, target)) == sum(map(len, blocks))
    with pytest.raises(OddflowError, match="it is finished"):
        write(open_sink(target, to=None, inputs=[], mode="resumable", resume=position), blocks)


def test_a_lost_draft_is_named(files):
    target = str(files.folder / "o.jsonl")
    with open_sink(target, to=None, inputs=[], mode="resumable") as sink:
        write(sink, files.read("in.jsonl", JSON).blocks)
        position = sink.checkpoint()
    with pytest.raises(OddflowError, match="is gone or has changed"):
        open_sink(target, to=None, inputs=[], mode="resumable", resume=position)


def test_a_replaced_live_output_is_added_to_and_never_cut(files):
    blocks, target = files.read("in.jsonl", JSON).blocks, files.folder / "o.jsonl"
    with open_sink(str(target), to=None, inputs=[], mode="live") as sink:
        write(sink, blocks[:1])
        position = sink.checkpoint()
    target.write_text(other := "x" * 100_000)
    with open_sink(str(target), to=None, inputs=[], mode="live", resume=position) as sink:
        write(sink, blocks[:1])
    assert target.read_text().splitlines()[0] == other
    assert len(target.read_text().splitlines()) == 1 + len(blocks[0])


def test_a_live_output_is_cut_only_where_the_new_records_differ(files):
    blocks, target = files.read("in.jsonl", JSON).blocks, files.folder / "o.jsonl"
    with open_sink(str(target), to=None, inputs=[], mode="live") as sink:
        position = sink.checkpoint()
        write(sink, blocks[:3])
    before = target.read_text()
    with open_sink(str(target), to=None, inputs=[], mode="live", resume=position) as sink:
        write(sink, blocks[:1])
        assert target.read_text() == before
        write(sink, blocks[4:5])
        assert [row["a"] for row in content(files, target)] == [row["a"] for _, row in rows([blocks[0], blocks[4]])]


@pytest.mark.parametrize("rotate", [lambda path: path.rename(path.with_name("old")), lambda path: path.write_text("")])
def test_a_rotated_live_output_begins_again_with_a_header(files, rotate):
    blocks, target = files.read("in.csv", CSV).blocks, files.folder / "o.csv"
    with open_sink(str(target), to=None, inputs=[], mode="live") as sink:
        write(sink, blocks[:1])
        rotate(target)
        write(sink, blocks[1:2])
    assert [row["a"] for row in content(files, target)] == blocks[1].records["a"].to_pylist()


def test_parquet_cannot_resume_on_stdout():
    with pytest.raises(UsageError, match="name a file"):
        open_sink(None, to="parquet", inputs=[], mode="resumable")
