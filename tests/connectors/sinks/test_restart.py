"""What an output holds after a crash and a restart, and who may write it."""

import contextlib
import gzip
import json
import os

import pyarrow as pa
import pytest

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.outputs import open_sink
from oddflow.core.errors import OddflowError, UsageError

LIVE = ["o.csv", "o.jsonl", "o.csv.gz", "o.jsonl.zst", "o.parquet", "o.arrow"]


class Crash(Exception):
    pass


@pytest.fixture
def blocks(files):
    """Ten of three records. Some records are equal, some span lines in CSV, and columns appear late."""
    records = ({"a": n // 2, "note": f'"é"\n{n // 2}', f"late{n // 12}": 1.5} for n in range(30))
    (block,) = files.read("in.jsonl", "".join(json.dumps(record) + "\n" for record in records)).blocks
    lines = block.raw.to_pylist()
    return [files.read("in.jsonl", "\n".join(lines[start : start + 3])).blocks[0] for start in range(0, 30, 3)]


def write(sink, blocks, score=0.5):
    for block in blocks:
        sink.write(block, pa.table({"anomaly_score": [score] * len(block)}))


def saved(sink):
    return json.loads(json.dumps(sink.checkpoint()))


def live(path, resume=None):
    return open_sink(str(path), to=None, inputs=[], mode="live", resume=resume)


def crashed(path, before, after):
    """Return the checkpoint between the two runs of blocks."""
    with live(path) as sink:
        write(sink, before)
        position = saved(sink)
        write(sink, after)
    return position


def scores(files, *paths):
    return [(int(row["a"]), float(row["anomaly_score"])) for path in paths for row in files.open(path).records]


def expected(*runs):
    return [(a, score) for blocks, score in runs for block in blocks for a in block.fields["a"].to_pylist()]


@pytest.mark.parametrize("mode", ["resumable", "live"])
@pytest.mark.parametrize("name", LIVE)
def test_any_number_of_crashes_leave_each_record_once(files, blocks, name, mode):
    target, position = files.folder / name, None
    for index in range(len(blocks)):
        with pytest.raises(Crash), open_sink(str(target), to=None, inputs=[], mode=mode, resume=position) as sink:
            write(sink, blocks[index : index + 1])
            position = saved(sink)
            sink.sync()
            write(sink, blocks[index + 1 : index + 4])
            sink.checkpoint()
            raise Crash
        assert target.exists() == (mode == "live")
    with open_sink(str(target), to=None, inputs=[], mode=mode, resume=position):
        pass
    assert scores(files, target) == expected((blocks, 0.5))
    assert not list(files.folder.rglob(".oddflow*"))


@pytest.mark.parametrize("name", ["o.csv", "o.parquet"])
def test_a_crash_around_the_rename_costs_nothing(files, blocks, name):
    target = str(files.folder / name)
    with pytest.raises(Crash), open_sink(target, to=None, inputs=[], mode="resumable") as sink:
        write(sink, blocks)
        position = sink.checkpoint(final=True)
        raise Crash
    for _ in range(2):
        with open_sink(target, to=None, inputs=[], mode="resumable", resume=position):
            pass
        assert len(scores(files, target)) == 30
    finished = open_sink(target, to=None, inputs=[], mode="resumable", resume=position)
    with pytest.raises(OddflowError, match="it is finished"), finished:
        write(finished, blocks)


def test_a_lost_draft_is_named(files, blocks):
    target = str(files.folder / "o.jsonl")
    with open_sink(target, to=None, inputs=[], mode="resumable") as sink:
        write(sink, blocks[:1])
        position = sink.checkpoint()
    with pytest.raises(OddflowError, match="is gone or has changed"):
        open_sink(target, to=None, inputs=[], mode="resumable", resume=position)


def test_parquet_cannot_resume_on_stdout():
    with pytest.raises(UsageError, match="name a file"):
        open_sink(None, to="parquet", inputs=[], mode="resumable")


@pytest.mark.parametrize("name", LIVE)
def test_records_that_come_again_with_other_verdicts_stay_as_they_were(files, blocks, name):
    """The second run selects other records, in another order, and crashes too."""
    position = crashed(target := files.folder / name, blocks[:1], [blocks[2], blocks[6], blocks[8]])
    with live(target, position) as sink:
        write(sink, [blocks[6], blocks[4]], 7)
        position = saved(sink)
        write(sink, [blocks[2]], 7)
    with live(target, position) as sink:
        write(sink, [blocks[2]], 7)
        sink.catch_up()
        write(sink, [blocks[8]], 7)
    assert scores(files, target) == expected((blocks[:1] + blocks[2:3] + blocks[6::2], 0.5), (blocks[4::4], 7))


@pytest.mark.parametrize("name", LIVE)
def test_what_another_run_added_after_a_crash_stays(files, blocks, name):
    position = crashed(target := files.folder / name, blocks[:1], blocks[1:2])
    with live(target) as other:
        write(other, blocks[8:], 9)
    with live(target, position) as sink:
        write(sink, blocks[1:4])
    assert scores(files, target) == expected((blocks[:2], 0.5), (blocks[8:], 9), (blocks[2:4], 0.5))


@pytest.mark.parametrize("score", [0.5, 7])
@pytest.mark.parametrize("name", ["o.csv", "o.jsonl"])
def test_a_record_that_was_cut_short_anywhere_is_whole_again(files, blocks, name, score):
    position = crashed(target := files.folder / name, blocks[:1], blocks[1:2])
    content = target.read_bytes()
    near_line_ends = (size for size in range(position["size"], len(content)) if b"\n" in content[size - 1 : size + 2])
    for size in {*range(position["size"], len(content), 7), *near_line_ends}:
        target.write_bytes(content[:size])
        with live(target, position) as sink:
            write(sink, blocks[1:3], score)
        reading = files.open(target)
        assert ([int(row["a"]) for row in reading.records], reading.rejected) == ([n // 2 for n in range(9)], [])


@pytest.mark.parametrize("score", [0.5, 7])
def test_a_compressed_member_that_was_cut_short_is_whole_again(files, blocks, score):
    position = crashed(target := files.folder / "o.jsonl.gz", blocks[:1], blocks[1:2])
    os.truncate(target, target.stat().st_size - 20)
    with live(target, position) as sink:
        write(sink, blocks[1:3], score)
    assert scores(files, target) == expected((blocks[:1], 0.5), (blocks[1:3], score))


@pytest.mark.parametrize("other", ["a note", '{"a":"a whole record"}', "x" * 100_000])
@pytest.mark.parametrize("mode", ["a", "w"])
def test_a_last_line_of_someone_else_is_ended_and_never_cut(files, blocks, other, mode):
    position = crashed(target := files.folder / "o.jsonl", blocks[:1], [])
    with target.open(mode) as file:
        file.write(other)
    with live(target, position) as sink:
        write(sink, blocks[1:2])
    assert target.read_text().splitlines()[-4] == other


def compress(path):
    path.with_name(path.name + ".1.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.mark.parametrize("rotate", [lambda path: path.rename(f"{path}.1"), compress])
@pytest.mark.parametrize("name", ["o.csv", "o.jsonl"])
def test_an_output_that_is_rotated_around_a_crash_repeats_nothing(files, blocks, name, rotate):
    position = crashed(target := files.folder / name, blocks[:1], blocks[1:3])
    os.utime(target, ns=(0, position["modified"] + 1))
    rotate(target)
    with live(target, position) as sink:
        write(sink, blocks[1:5])
    assert scores(files, *files.folder.glob(f"{name}.1*"), target) == expected((blocks[:5], 0.5))


@pytest.mark.parametrize("rotate", [lambda path: path.rename(path.with_name("old")), lambda path: path.write_text("")])
def test_a_rotated_live_output_begins_again_with_a_header(files, blocks, rotate):
    with live(target := files.folder / "o.csv") as sink:
        write(sink, blocks[:1])
        rotate(target)
        write(sink, blocks[1:2])
    assert scores(files, target) == expected((blocks[1:2], 0.5))


MODES = ["whole", "resumable", "live"]


@pytest.mark.parametrize("first", MODES)
@pytest.mark.parametrize("second", MODES)
@pytest.mark.parametrize("name", ["o.jsonl", "o.parquet"])
def test_a_second_writer_is_refused_by_any_name(files, blocks, name, first, second):
    target, link = files.folder / name, files.folder / f"link-{name}"
    link.symlink_to(target)
    with open_sink(str(target), to=None, inputs=[], mode=first) as sink:
        write(sink, blocks[:1])
        for path in (target, link):
            with pytest.raises(OddflowError, match=r"another process is writing it|it is a folder"):
                open_sink(str(path), to=None, inputs=[], mode=second)
    assert scores(files, target) == expected((blocks[:1], 0.5))


def test_a_hard_link_is_the_same_output(files):
    (files.folder / "alias.jsonl").hardlink_to(target := files.save("o.jsonl", ""))
    with live(target), pytest.raises(OddflowError, match="another process"):
        live(files.folder / "alias.jsonl")


def test_rejects_have_one_writer_and_keep_what_others_added(files):
    def opened(position):
        rejects = Rejects.beside(None, str(files.rejects))
        rejects.resume(position)
        return rejects

    with opened(None) as rejects:
        position = rejects.position()
        rejects.add("in", 1, "bad", "one")
        with pytest.raises(OddflowError, match="another process"), contextlib.ExitStack() as stack:
            stack.enter_context(opened(None))
    with opened(None) as other:
        other.add("other", 1, "bad", "theirs")
    with files.rejects.open("a") as file:
        file.write('{"file":"in","li')
    with opened(position) as rejects:
        rejects.add("in", 1, "worded anew", "one")
        rejects.add("in", 2, "bad", "two")
    assert [json.loads(line)["record"] for line in files.rejects.read_text().splitlines()] == ["one", "theirs", "two"]
    assert rejects.count == 2
