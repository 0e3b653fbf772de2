import contextlib
import gzip
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import run

from oddflow.connectors.formats.layout import Options
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.settings import load_settings
from oddflow.jobs.dask import partitions
from oddflow.jobs.dask.job import ClusterScoreJob
from oddflow.jobs.fit import FitJob
from oddflow.jobs.score import ScoreJob

DASK = str(Path(sys.executable).with_name("dask"))


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Cluster:
    def __init__(self, folder):
        self.folder, self.file, self.processes = folder, folder / "scheduler.json", []
        self._start("scheduler", "--port", "0")
        wait_for(lambda: self.file.exists() and self.file.read_text().rstrip().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]

    def add_worker(self):
        return self._start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", self.folder)

    def _start(self, *arguments):
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        command = [DASK, *arguments, *local, "--scheduler-file", self.file]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        environment["AWS_EC2_METADATA_DISABLED"] = "true"
        self.processes.append(subprocess.Popen(command, cwd=self.folder, env=environment, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("cluster"))) as cluster:
        cluster.add_worker()
        cluster.add_worker()
        yield cluster


def table(rows, seed):
    """Spikes at both ends make incidents that span partitions."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(3, rows)).round(5)
    values[0, [2, rows // 2, rows - 1 - 27 - seed % 2]] = 40 + seed
    values[1, 5] = np.nan
    return pa.table({**dict(zip("abc", values, strict=True)), "kind": random.choice(["x", "y", "z"], rows)})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    pq.write_table(table(60_000, 0), folder / "0.parquet", row_group_size=2000)
    pa.csv.write_csv(table(170_000, 1), folder / "1.csv")
    with (folder / "1.csv").open("a") as file:
        file.write("ragged\n")
    pa.csv.write_csv(table(3000, 2), text := pa.BufferOutputStream())
    (folder / "2.csv.gz").write_bytes(gzip.compress(text.getvalue().to_pybytes()))
    (folder / "3.csv").touch()
    (folder / "4.jsonl").write_text("oops\n" + "".join(json.dumps(row) + "\n" for row in table(3000, 3).to_pylist()))
    return folder


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr(partitions, "_LEAST_BYTES", 100_000)


def score(source, output, **flags):
    settings = load_settings(flags={"output": str(output), **flags})
    job = (ClusterScoreJob if settings.scheduler else ScoreJob)([str(source)], settings)
    job.run()
    return job


def text_of(folder):
    assert (folder / "_SUCCESS").exists()
    assert {file.name.partition("-")[0] for file in folder.iterdir()} == {"part", "_SUCCESS"}
    return "".join(part.read_text() for part in sorted(folder.glob("part-*")))


def rejects_of(output):
    return Path(f"{output}.rejected.jsonl").read_text()


@pytest.fixture(scope="module")
def two_pass(data, tmp_path_factory):
    output = tmp_path_factory.mktemp("alone") / "out.jsonl"
    return score(data, output, two_pass=True), output


def test_the_result_is_that_of_one_machine_though_a_worker_dies(cluster, data, two_pass, tmp_path, monkeypatch):
    output, add = tmp_path / "out.jsonl", ClusterScoreJob._add

    def add_then_kill(job, summary):
        if job.tally.records > 20_000 and cluster.processes[1].poll() is None:
            cluster.processes[1].kill()
            cluster.processes[1].wait()
        return add(job, summary)

    monkeypatch.setattr(ClusterScoreJob, "_add", add_then_kill)
    job = score(data, output, scheduler=cluster.address)
    assert cluster.processes[1].returncode == -signal.SIGKILL
    assert text_of(output).splitlines() == two_pass[1].read_text().splitlines()
    assert rejects_of(output) == rejects_of(two_pass[1])
    *lines, count = (line.replace(str(output), str(two_pass[1])) for line in job.describe())
    assert lines == two_pass[0].describe()
    assert int(count.split()[-1]) > 12


@pytest.mark.parametrize("flags", [{"top": 7}, {"only_anomalies": True}])
def test_a_model_fitted_on_the_cluster_and_a_selection(cluster, data, two_pass, tmp_path, flags):
    model, output = tmp_path / "m.model", tmp_path / "out.jsonl"
    FitJob([str(data)], load_settings(flags={"output": str(model), "scheduler": cluster.address})).run()
    assert rejects_of(model) == rejects_of(two_pass[1])
    score(data, output, scheduler=cluster.address, model=str(model), **flags)
    flagged = [line for line in two_pass[1].read_text().splitlines() if '"is_anomaly":true' in line]
    if "top" in flags:
        assert output.read_text().splitlines() == sorted(flagged, key=lambda x: -json.loads(x)["anomaly_score"])[:7]
    else:
        assert text_of(output).splitlines() == flagged


def test_a_rerun_replaces_the_parts_and_a_failure_leaves_no_marker(cluster, data, tmp_path):
    output = tmp_path / "out.jsonl"
    score(data / "0.parquet", output, scheduler=cluster.address)
    job = score(data / "2.csv.gz", output, scheduler=cluster.address)
    assert len(text_of(output).splitlines()) == job.tally.records == 3000
    (broken := tmp_path / "in").mkdir()
    pq.write_table(table(1000, 0), broken / "0.parquet")
    pq.write_table(table(1000, 1).drop_columns("b"), broken / "1.parquet")
    with pytest.raises(OddflowError, match="lacks columns"):
        score(broken, output, scheduler=cluster.address)
    assert not (output / "_SUCCESS").exists()


def test_files_with_one_header_share_their_spelling_of_numbers(tmp_path):
    (tmp_path / "0.tsv").write_text("a\tb\n1,5\t1\n2,5\t2\n")
    (tmp_path / "1.tsv").write_text("a\tb\n" + "1,234\t1\n" * 5)
    outlines = [partitions.outline(tmp_path / f"{number}.tsv", number, Options(), 1000) for number in range(2)]
    assert next(partitions.in_sequence(outlines)[1].blocks()).fields["a"][0].as_py() == "1.234"


def test_what_would_be_wrong_is_refused(cluster, data, tmp_path):
    (tmp_path / "a.log").write_text("".join(f"2024-01-01 10:00:{n % 60:02} INFO job {n} done\n" for n in range(300)))
    times = np.datetime64("2024-01-01T00:00:00") + np.arange(1000)
    pq.write_table(table(1000, 0).append_column("at", pa.array(times)), tmp_path / "timed.parquet")
    for cause, source, output, flags in [
        ("a log", tmp_path / "a.log", tmp_path / "out", {}),
        ("series of readings", tmp_path / "timed.parquet", tmp_path / "out", {}),
        ("folder of parts", data, "-", {}),
        ("is a file", data, tmp_path / "timed.parquet", {}),
        ("no part of an output", data, tmp_path, {}),
        ("also an input", data, data, {}),
        ("--incidents", data, tmp_path / "out", {"incidents": True}),
    ]:
        with pytest.raises(UsageError, match=cause):
            score(source, output, scheduler=cluster.address, **flags)
    assert score(tmp_path / "timed.parquet", tmp_path / "out", scheduler=cluster.address, ignore=["at"]).tally.flagged


def test_workers_read_and_write_an_object_store(cluster, data, store):
    store.put("in/0.parquet", (data / "0.parquet").read_bytes())
    job = score(store.signed("in"), store.signed("out.parquet"), scheduler=cluster.address)
    marker, *parts = [name for name in store.names() if name.startswith("out")]
    assert marker == "out.parquet/_SUCCESS"
    assert sum(pq.read_metadata(pa.BufferReader(store.get(part))).num_rows for part in parts) == 60_000
    assert not any(secret in line for secret in store.secrets for line in job.describe())


def test_a_local_cluster(data, tmp_path):
    run("fit", data / "2.csv.gz", "-o", tmp_path / "alone.model")
    run("fit", data / "2.csv.gz", "-o", tmp_path / "cluster.model", "--workers", 2)
    assert (tmp_path / "cluster.model").read_bytes() == (tmp_path / "alone.model").read_bytes()
