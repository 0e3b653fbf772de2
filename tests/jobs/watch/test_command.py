"""`oddflow watch` on files and pipes, as a process."""

import json
import signal
import subprocess

import pyarrow.parquet as pq
import pytest
from jobs.watch.watching import append, log_lines, readings, records, unbroken
from support import ROOT, run


def test_scores_are_those_of_score_but_for_the_warm_up():
    lines = list(readings(1500))
    live = [json.loads(line) for line in unbroken(lines).splitlines()]
    batch = [json.loads(line) for line in run("score", "-", input="".join(lines)).stdout.splitlines()]
    assert [record["anomaly_score"] for record in live[:256]] == [None] * 256
    assert live[256:] == batch[256:]
    assert live[700]["is_anomaly"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_records_pass_at_once_and_a_signal_ends_it_well(watch, tmp_path, number):
    feed, out = tmp_path / "feed.jsonl", tmp_path / "out.jsonl"
    watcher = watch(feed, "-o", out)
    watcher.wait_for_log("waiting for")
    append(feed, [*readings(1), "not a record\n", '{"id":1,"vol'])
    watcher.wait_for_lines(out, 1)
    watcher.wait_for_log("warming up")
    watcher.wait_for_log("1 rejected")
    append(feed, ['ts":230,"amps":5}\n', *readings(998, 2)])
    watcher.wait_for_lines(out, 1000)
    assert "1,001 read, 1,000 scored, 1 rejected" in watcher.stop(number)
    assert [record["id"] for record in records(out)] == list(range(1000))
    assert [(each["line"], each["record"]) for each in records(tmp_path / "out.jsonl.rejected.jsonl")] == [
        (2, "not a record")
    ]


def test_files_of_a_folder_keep_their_format_and_name_their_source(watch, tmp_path):
    out = tmp_path / "out.jsonl"
    (tmp_path / "a.csv").write_text("id;volts\n1;230,5\n2;231,5\n")
    watcher = watch(".", "-o", out, "--state", "state")
    watcher.wait_for_lines(out, 2)
    append(tmp_path / "b.jsonl", readings(1, 3))
    watcher.wait_for_lines(out, 3)
    watcher.stop()
    found = [(record["source"], int(record["id"])) for record in records(out)]
    assert found == [("a.csv", 1), ("a.csv", 2), ("b.jsonl", 3)]


def test_a_log_and_readings_side_by_side_each_get_a_model(watch, tmp_path):
    out = tmp_path / "out.jsonl"
    for first in (0, 1000):
        append(tmp_path / "app.log", log_lines(1000, first))
        append(tmp_path / "pump.jsonl", readings(1000, first))
        watcher = watch("app.log", "pump.jsonl", "-o", out, "--state", "state")
        watcher.wait_for_lines(out, 2 * first + 2000)
        watcher.stop()
    flagged = [record for record in records(out) if record["is_anomaly"]]
    assert {700, 1700} <= {record.get("id") for record in flagged}
    assert any("disk failure" in record.get("log_line", "") for record in flagged)
    sources = {(record["anomaly_incident"], record["source"]) for record in flagged}
    assert len(sources) == len(dict(sources))


def test_a_fitted_model_scores_at_once_and_outlives_a_stray_file(watch, tmp_path):
    out, arguments = tmp_path / "out.jsonl", ("in-*", "--model", "pump.model", "-o", "out.jsonl", "--state", "state")
    (tmp_path / "in-2.csv").write_text("a,b\n1,2\n3,4\n")
    for turn in (1, 2):
        append(tmp_path / "history.jsonl", readings(1000, 1000 * turn))
        run("fit", "history.jsonl", "-o", "pump.model", cwd=tmp_path)
        append(tmp_path / "in-1.jsonl", [*readings(1, 700), *readings(50)])
        watcher = watch(*arguments)
        watcher.wait_for_lines(out, 51 * turn + 2)
        assert ("in-2.csv passes unscored" in watcher.stop()) == (turn == 1)
    assert [record["anomaly_incident"] for record in records(out) if record.get("id") == 700] == [1, 2]


def test_from_end_skips_what_is_there_but_knows_its_header(watch, tmp_path):
    feed, out = tmp_path / "feed.csv", tmp_path / "out.csv"
    feed.write_text("id,volts\n" + "".join(f"{number},230.5\n" for number in range(50)))
    watcher = watch(feed, "--from-end", "-o", out)
    watcher.wait_for_log("following")
    append(feed, ["50,231.5\n"])
    watcher.wait_for_lines(out, 2)
    watcher.stop()
    header, row = out.read_text().splitlines()
    assert header.startswith("id,volts,anomaly_score") and row.startswith("50,231.5,")


def test_parquet_appears_in_finished_parts_while_running(watch, tmp_path):
    feed, out = tmp_path / "feed.jsonl", tmp_path / "out.parquet"
    append(feed, readings(100))
    watcher = watch(feed, "-o", out, "--checkpoint-seconds", 0.1, "--state", "state")
    watcher.wait_for(lambda: list(out.glob("part-*")))
    append(feed, readings(900, 100))
    watcher.wait_for(lambda: len(pq.read_table(out)) == 1000)
    watcher.kill()
    append(feed, readings(10, 1000))
    watcher = watch(feed, "-o", out, "--checkpoint-seconds", 0.1, "--state", "state")
    watcher.wait_for(lambda: len(list(out.glob("part-*"))) > 2 and "following" in watcher.log)
    watcher.wait_for(lambda: len(pq.read_table(out)) >= 1010)
    watcher.stop()
    assert pq.read_table(out)["id"].to_pylist() == list(range(1010))


def test_a_feed_that_falls_silent_is_reported_by_the_clock(watch, tmp_path):
    out = tmp_path / "events.jsonl"
    watcher = watch("-", "--incidents", "--silence-seconds", 0.3, "-o", out, stdin=subprocess.PIPE)
    watcher.wait_for_lines(out, 1)
    watcher.process.communicate("".join(readings(1)).encode())
    assert "stdin: silent" in watcher.ended()
    assert [(event["event"], event["kind"]) for event in records(out)[:2]] == [("open", "silent"), ("close", "silent")]


def test_the_ready_config_keeps_the_alerts(tmp_path):
    run("watch", "-", "--config", ROOT / "configs" / "watch.toml", input="".join(log_lines(1000)), cwd=tmp_path)
    assert "disk failure" in records(tmp_path / "alerts.jsonl")[0]["log_line"]


def test_a_reader_that_goes_away_is_no_failure(watch, tmp_path):
    append(tmp_path / "feed.jsonl", readings(5000))
    watcher = watch("feed.jsonl", stdout=subprocess.PIPE)
    assert json.loads(watcher.process.stdout.readline())["id"] == 0
    watcher.process.stdout.close()
    watcher.ended()


def test_an_anomaly_fails_the_run_although_the_reader_went_away(watch, tmp_path):
    append(tmp_path / "feed.jsonl", readings(5000))
    watcher = watch("feed.jsonl", "--fail-on-anomaly", stdout=subprocess.PIPE)
    assert any(json.loads(line)["is_anomaly"] for line in watcher.process.stdout)
    watcher.process.stdout.close()
    watcher.ended(status=3)


def test_the_report_is_rewritten_while_it_runs_and_when_it_stops(watch, tmp_path):
    page, out = tmp_path / "live.html", tmp_path / "out.jsonl"
    append(tmp_path / "app.log", log_lines(1000))
    watcher = watch(".", "--report", page, "-o", out)
    watcher.wait_for(lambda: page.exists() and "sector" in page.read_text())
    append(tmp_path / "app.log", ["2023-11-14 22:30:00 FATAL the reactor is melting\n"])
    watcher.wait_for_lines(out, 1001)
    watcher.stop()
    assert "melting" in page.read_text()
    assert len(records(out)) == 1001, "the page is not read as input"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["feed.jsonl", "-o", "feed.jsonl"], "both read and written"),
        (["ftp://user:secret@localhost/file"], "cannot use ftp://"),
        (["-", "--webhook", "file:///secret"], "must be an http"),
    ],
)
def test_wrong_usage_is_named(tmp_path, arguments, cause):
    append(tmp_path / "feed.jsonl", readings(5))
    message = run("watch", *arguments, status=2, cwd=tmp_path).stderr
    assert cause in message and "secret" not in message
