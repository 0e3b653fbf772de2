import bz2
import gzip
import lzma
import os
import queue
import signal
import subprocess
import sys
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.inputs import Inputs
from oddflow.core.errors import OddflowError

TEXT = b"a,b\n" + b"".join(b"%d,%d\n" % (n, n * n) for n in range(2000))
COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, lambda data: pa.compress(data, "zstd", asbytes=True)]
TABLE = pa.table({"n": [1, 2], "s": [{"x": 0.5}, None], "d": pa.array(["u", "v"]).dictionary_encode()})


def serialized(opener, table=TABLE):
    sink = pa.BufferOutputStream()
    with opener(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def through_pipe(files, data):
    os.mkfifo(pipe := files.folder / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(data,), daemon=True).start()
    return files.open(pipe)


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_archives_are_known_by_content_and_may_have_several_members(files, compress):
    data, expected = compress(TEXT[:999]) + compress(TEXT[999:]), files.read("a.csv", TEXT).fields
    assert files.read("unnamed", data).fields == through_pipe(files, data).fields == expected


@pytest.mark.parametrize("make", [*COMPRESSORS, lambda _: serialized(pq.ParquetWriter)])
def test_truncation_is_an_error(files, make):
    with pytest.raises(OddflowError, match=r"cannot read .*cut: it is truncated or damaged"):
        files.read("cut", make(TEXT)[:-20])


@pytest.mark.parametrize("opener", [pq.ParquetWriter, pa.ipc.new_file, pa.ipc.new_stream])
def test_columnar_files_are_flat_for_the_model_and_whole_for_the_output(files, opener):
    for reading in files.read("unnamed", serialized(opener)), through_pipe(files, serialized(opener)):
        assert reading.fields == [{"n": 1, "s.x": 0.5, "d": "u"}, {"n": 2, "s.x": None, "d": "v"}]
        assert (reading.records, reading.places) == (TABLE.to_pylist(), [1, 2])


def test_blocks_are_sized_by_bytes_even_if_the_file_is_tiny(files):
    table = pa.table({"text": pa.repeat("x" * 20_000, 1000)})
    blocks = files.read("a.parquet", serialized(pq.ParquetWriter, table)).blocks
    assert sum(map(len, blocks)) == 1000
    assert max(block.fields.nbytes for block in blocks) < 6 << 20


def test_folders_and_globs_come_in_natural_order_and_share_blocks(files):
    for number in (10, 2, 1):
        files.save(f"in/part-{number}.csv", f"n,m\n{number},0\n")
    files.save("in/.hidden", "x")
    files.save("in/_SUCCESS", "")
    for name in ("in", "in/*.csv", "**/part-*"):
        (block,) = files.open(files.folder / name).blocks
        assert block.fields["n"].to_pylist() == ["1", "2", "10"]
        assert block.take(np.array([2])).place(0).endswith("part-10.csv:2")


def test_chunk_rows_and_progress(files):
    inputs = Inputs([str(files.save("a.csv", TEXT))], format=None, chunk_rows=900, rejects=Rejects(None))
    assert [len(block) for block in inputs] == [900, 900, 200]
    assert inputs.bytes_done == inputs.total_bytes == len(TEXT)


def test_a_taken_block_keeps_nothing_else_alive(files):
    taken = files.read("a.csv", TEXT).blocks[0].take(np.array([5]))
    assert taken.fields.to_pylist() == [{"a": "5", "b": "25"}]
    assert taken.records.get_total_buffer_size() + taken.raw.get_total_buffer_size() < 100


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\ufeff\n \n", "is empty"),
        ("a.xlsx", "PK\x03\x04", "Excel"),
        ("a.parquet", "a,b\n1,2\n", "not Parquet"),
        ("a.json", "[1, 2, 3]", "no JSON objects"),
    ],
)
def test_unreadable_files_name_the_cause(files, name, content, message):
    with pytest.raises(OddflowError, match=message):
        files.read(name, content)


@pytest.mark.parametrize(("name", "message"), [("a", "no such file"), ("*.csv", "no file matches"), ("", "no files")])
def test_missing_files_name_the_cause(files, name, message):
    with pytest.raises(OddflowError, match=message):
        files.open(files.folder / name)


def test_rejects_do_not_outlive_their_run(files):
    assert files.read("a.csv", "a,b\n1,2\n3,4\n5\n").rejected
    files.read("a.csv", "a,b\n1,2\n")
    assert not files.rejects.exists()


def test_rejects_without_a_path_are_private_and_named():
    with Rejects(None) as rejects:
        rejects.add("a.csv", 7, "ragged", "1,2,3")
    assert rejects.path.stat().st_mode & 0o777 == 0o600
    assert rejects.describe() == [f"1 rejected, kept in {rejects.path}", "  a.csv:7: ragged"]
    rejects.path.unlink()


@pytest.mark.parametrize(
    ("first", "second"),
    [(b"a,b\n1,2\n", b"3,4\n"), (b'{"a": 1}\n', b'{"a": 2}\n'), (b"10:00:00 INFO up\n", b"10:00:01 INFO on\n")],
)
def test_a_slow_pipe_gives_each_record_while_it_stays_open(files, first, second):
    os.mkfifo(pipe := files.folder / "pipe")
    inputs, arrived = Inputs([str(pipe)], format=None, chunk_rows=None, rejects=Rejects(None)), queue.Queue()
    threading.Thread(target=lambda: [arrived.put(block) for block in inputs], daemon=True).start()
    with pipe.open("wb", buffering=0) as writer:
        for data in first, second:
            writer.write(data)
            assert len(arrived.get(timeout=30)) == 1


READ_ON_A_THREAD = """
import signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background inherits that it is ignored.
from oddflow.connectors.sources.inputs import Inputs
from oddflow.connectors.rejects import Rejects
inputs = Inputs(["-"], format=None, chunk_rows=None, rejects=Rejects(None))
threading.Thread(target=list, args=(inputs,), daemon=True).start()
try:
    time.sleep(0.2)
    print(flush=True)
    for _ in range(600):  # A signal that comes just before a sleep does not end it.
        time.sleep(0.1)
except KeyboardInterrupt:
    pass
"""


@pytest.mark.parametrize("data", [b'{"a": 1}\n', gzip.compress(TEXT)[:50]], ids=["plain", "gzip"])
def test_the_process_can_end_while_a_thread_waits_on_stdin(data):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", READ_ON_A_THREAD], bufsize=0, **pipes) as process:
        process.stdin.write(data)
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (0, b"")
