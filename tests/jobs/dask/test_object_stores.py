import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from support import run

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.outputs import open_sink
from oddflow.connectors.sources.inputs import Inputs
from oddflow.connectors.storage.locations import locate, shown
from oddflow.core.errors import OddflowError, UsageError

VALUES = np.random.default_rng(0).normal(size=(2000, 2))
CSV = ("a,b\n" + "".join(f"{a:.4f},{b:.4f}\n" for a, b in VALUES)).encode()


def read(*names, resume=None):
    return list(Inputs(names, format=None, chunk_rows=None, rejects=Rejects(None), resume=resume))


def records(*names):
    return [row for block in read(*names) for row in block.records.to_pylist()]


def write(sink, blocks):
    for block in blocks:
        sink.write(block, pa.table({"anomaly_score": np.zeros(len(block))}))


@pytest.mark.parametrize("name", ["a b.csv", "a%20.csv.gz", "a.jsonl.zst", "a.parquet", "a.arrow", "a.parquet.gz"])
def test_an_object_holds_what_a_file_would(store, tmp_path, name):
    blocks = read(store.put("in.csv", CSV))
    for target in (store.url(f"out/{name}"), str(tmp_path / name)):
        with open_sink(target, to=None, inputs=[]) as sink:
            write(sink, blocks)
    assert store.get(f"out/{name}") == (tmp_path / name).read_bytes()
    assert records(store.url(f"out/{name}")) == records(str(tmp_path / name))
    assert len(records(store.url("out"))) == len(VALUES)


@pytest.mark.parametrize(
    ("pattern", "found"),
    [("d", [2, 10, 3]), ("d/", [2, 10, 3]), ("d/*.csv", [2, 10]), ("**/?.csv", [2, 3, 4]), ("*/e", [3])],
)
def test_folders_and_globs(store, pattern, found):
    for key, number in {"d/10.csv": 10, "d/2.csv": 2, "d/e/3.csv": 3, "dd/4.csv": 4, "d/_SUCCESS": 5}.items():
        store.put(key, f"n\n{number}\n")
    assert [int(row["n"]) for row in records(store.signed(pattern))] == found


def test_a_failed_run_leaves_no_object(store):
    with pytest.raises(ZeroDivisionError), open_sink(store.url("out.csv"), to=None, inputs=[]) as sink:
        write(sink, read(store.put("in.csv", CSV)))
        raise ZeroDivisionError
    assert store.names() == ["in.csv"]


def test_reading_and_writing_resume(store, tmp_path):
    source = store.put("in.csv", CSV + CSV[4:] * 150)
    blocks, options = read(source), {"to": None, "inputs": [], "mode": "resumable", "spool": tmp_path}
    with pytest.raises(ZeroDivisionError), open_sink(store.signed("out.csv"), **options) as sink:
        write(sink, blocks[:1])
        position = sink.checkpoint()
        write(sink, blocks[1:2])
        raise ZeroDivisionError
    with open_sink(store.signed("out.csv"), resume=position, **options) as sink:
        write(sink, read(store.signed("in.csv"), resume=blocks[0].position))
    assert store.get("out.csv").replace(b",0.0\n", b"\n").split(b"\n")[1:] == store.get("in.csv").split(b"\n")[1:]
    assert not any(secret in json.dumps([position, blocks[0].position]) for secret in store.secrets)
    assert not list(tmp_path.iterdir())


def test_a_feed_becomes_parts(store):
    blocks = read(store.put("in.csv", CSV))
    for _ in range(2):
        with open_sink(store.url("out.parquet"), to=None, inputs=[], mode="live") as sink:
            write(sink, blocks)
    assert len(records(store.url("out.parquet"))) == 2 * len(VALUES)
    with pytest.raises(UsageError, match="cannot grow"):
        open_sink(store.url("out.csv"), to=None, inputs=[], mode="live")


def test_failures_are_named_without_credentials(store):
    store.put("cut.csv.gz", gzip.compress(CSV)[:-100])
    store.put("in.csv", CSV)
    for cause, attempt in {
        "no such file": lambda: read(store.signed("none.csv")),
        "cannot read .*cut.csv.gz.*runcated": lambda: read(store.signed("cut.csv.gz")),
        "cannot open": lambda: read(store.signed("in.csv") + "&token=Secret"),
        "no bucket": lambda: open_sink(store.signed("o.csv", bucket="absent"), to=None, inputs=[]),
        "Protocol not known": lambda: read("nonsense://user:Secret@place/a.csv"),
    }.items():
        with pytest.raises(OddflowError, match=cause) as failure:
            attempt()
        assert not any(secret in str(failure.value) for secret in store.secrets)


@pytest.mark.parametrize(
    ("name", "public"),
    [
        ("s3://id:a/b+c@bucket/k.csv?region=x", "s3://bucket/k.csv"),
        ("sftp://me:p@ss@host:22/k.csv", "sftp://host:22/k.csv"),
        ("https://token@host/k?.csv?sig=1&b=2", "https://host/k?.csv"),
        ("hdfs://host:8020/me@work/k.csv", "hdfs://host:8020/me@work/k.csv"),
        ("zip://k.csv::s3://id:key@bucket/k.zip", "zip://k.csv::s3://bucket/k.zip"),
        ("abfs://box@account.example/k.csv?sig=1", "abfs://box@account.example/k.csv"),
        ("me:you@here.csv?a=1", "me:you@here.csv?a=1"),
    ],
)
def test_what_is_shown_of_a_name(name, public):
    assert shown(name) == public


def test_other_file_systems(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("in.csv", CSV)
    with open_sink("memory://out.parquet", to=None, inputs=[]) as sink:
        write(sink, read(f"zip://in.csv::file://{tmp_path}/a.zip"))
    with open_sink(f"file://{tmp_path}/out.csv", to=None, inputs=[]) as sink:
        write(sink, read("memory://out.parquet"))
    assert len(records(str(tmp_path / "out.csv"))) == len(VALUES)


def test_fit_score_and_report_without_a_local_file(store, tmp_path):
    store.put("in.csv", CSV + b"1,2,3\n99,0\n")
    said = run("fit", store.signed("in.csv"), "-o", store.signed("m.model"), cwd=tmp_path).stderr
    assert f"kept in {store.url('m.model.rejected.jsonl')}" in said
    scoring = ("score", store.signed("in.csv"), "--model", store.signed("m.model"))
    said += run(*scoring, "-o", store.signed("s.csv"), "--state", "s", cwd=tmp_path).stderr
    said += run("report", store.signed("s.csv"), "-o", store.signed("a.html"), cwd=tmp_path).stderr
    assert b"a=99" in store.get("s.csv")
    assert store.get("a.html").lower().startswith(b"<!doctype html")
    kept = [*map(store.get, ("a.html", "s.csv.rejected.jsonl")), *map(Path.read_bytes, (tmp_path / "s").iterdir())]
    assert not any(secret.encode() in text for secret in store.secrets for text in [said.encode(), *kept])


def test_a_delta_table_in_a_bucket(store, tmp_path, monkeypatch):
    for first in (0, 5):
        table = pa.table({"n": [first, first + 1], "site": ["a b", "c"]})
        write_deltalake(tmp_path, table, mode="overwrite", partition_by=["site"])
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        store.put(f"lake/{file.relative_to(tmp_path)}", file.read_bytes())
    assert records(store.url("lake")) == table.to_pylist()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "another")
    assert records(store.signed("lake")) == table.to_pylist()


def test_an_object_too_large_for_s3_is_refused_before_the_upload(store, tmp_path):
    with (vast := tmp_path / "vast").open("wb") as file:
        file.truncate(98 << 30)
    with pytest.raises(OSError, match="at most 97 GiB"):
        locate(store.url("out.csv")).upload(vast)


def test_a_store_that_cannot_rename_copies(tmp_path, monkeypatch):
    """As Azure does without a hierarchical namespace."""

    def refuse(*_):
        raise pa.ArrowNotImplementedError

    monkeypatch.setattr("pyarrow.fs.FSSpecHandler.move", refuse)
    (source := tmp_path / "a.csv").write_bytes(CSV)
    (target := locate(f"memory://{tmp_path.name}/a.csv")).upload(source)
    assert [(file.name, file.size) for file in target.parent.iterdir()] == [("a.csv", len(CSV))]
