"""The webhook against a real local server, and the metrics."""

import os
import re
import socket
import subprocess
import threading
import urllib.error
import urllib.request

import pytest
from jobs.watch.receiving import receiving
from jobs.watch.watching import PATIENCE_SECONDS, append, readings
from prometheus_client.parser import text_string_to_metric_families
from support import run

from oddflow.core.settings import load_settings
from oddflow.jobs.watch.outlet import Outlet
from oddflow.state.migrations.version_1.watch import upgrade_watch


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


def test_a_hanging_webhook_stops_no_scoring_and_gets_its_events_after_a_restart(watch, receiver, tmp_path):
    append(tmp_path / "feed.jsonl", readings(1000))
    arguments = "feed.jsonl", "-o", (out := tmp_path / "out.jsonl"), "--state", "state", "--sensitivity", 0.01
    watcher = watch(*arguments, "--webhook", f"{receiver.url}-that-is-down", "--checkpoint-seconds", 0.01)
    watcher.wait_for_log("takes no events: it answered 503")
    receiver.awake.clear()
    append(tmp_path / "feed.jsonl", readings(1000, 1000))
    watcher.wait_for_lines(out, 2000)
    watcher.kill()
    receiver.awake.set()
    watcher = watch(*arguments, "--webhook", receiver.url)
    watcher.wait_for(lambda: len(receiver.accepted) >= 4)
    assert "secret-path" not in watcher.stop()
    assert [(post["event"], post["first_record"]) for post in receiver.accepted] == [
        (event, record) for record in (701, 1701) for event in ("open", "close")
    ]
    assert not any(b"secret-path" in path.read_bytes() for path in (tmp_path / "state").iterdir())


def test_events_that_wait_in_a_version_1_checkpoint_are_kept_and_posted_once(receiver, tmp_path, caplog):
    event = {"event": "open", "incident": 4, "key": None, "kind": "outlier", "count": 1, "reason": "x=9"}
    output = {"file": [], "format": "jsonl", "sink": {}, "is_closed": True, "webhook": [event]}
    for url in (None, receiver.url, receiver.url):
        settings = load_settings(flags={"state": str(tmp_path), "output": os.devnull, "watch": {"webhook": url}})
        outlet = Outlet([], settings, threading.Event())
        with outlet.opened(upgrade_watch({"intake": {}, "output": output})["output"], []):
            outlet.drain()
    assert caplog.text.count("1 events in") == 1
    assert [post | event for post in receiver.accepted] == receiver.accepted and len(receiver.accepted) == 1


def test_a_run_that_dropped_an_alert_fails(receiver):
    receiver.statuses = [400]
    done = run("watch", "-", "--webhook", receiver.url, "--sensitivity", 0.01, input="".join(readings(800)), status=1)
    assert "misses events: it answered 400" in done.stderr and "1 events delivered, 1 given up" in done.stderr


def fetch(url):
    try:
        with urllib.request.urlopen(url, timeout=PATIENCE_SECONDS) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


def metrics_of(watcher):
    """Return the address of a watcher's server, and a function that gives its figures."""
    base = watcher.wait_for(lambda: re.search(r"(http://127\.0\.0\.1:\d+)/metrics", watcher.log))[1]

    def figures():
        families = text_string_to_metric_families(fetch(f"{base}/metrics")[1])
        return {sample.name.removeprefix("oddflow_"): sample.value for each in families for sample in each.samples}

    return base, figures


def test_metrics_count_and_health_follows_the_broker(watch, tmp_path):
    append(tmp_path / "feed.jsonl", [*readings(710), "bad\n"])
    with socket.socket() as deaf:  # Bound but not listening, so it refuses.
        deaf.bind(("127.0.0.1", 0))
        broker = f"mqtt://127.0.0.1:{deaf.getsockname()[1]}/a"
        watcher = watch("feed.jsonl", broker, "--metrics-port", 0, "--state", "state", "--sensitivity", 0.01)
        base, figures = metrics_of(watcher)
        watcher.wait_for(lambda: figures()["records_total"] == 710 and "trying again" in watcher.log)
        expected = {"rejects_total": 1, "anomalies_total": 1, "open_incidents": 1, "warm_up_ratio": 1, "source_up": 0}
        assert figures().items() >= expected.items()
        assert figures()["refits_total"] >= 1 and figures()["checkpoint_age_seconds"] >= 0
        assert [fetch(base + path)[0] for path in ("/healthz", "/livez", "/other")] == [503, 200, 404]
        watcher.stop()


def test_a_slow_sink_slows_the_reader(watch, tmp_path):
    size = (tmp_path / "feed.jsonl").write_text("".join(readings(10_000)) * 100)
    watcher = watch("feed.jsonl", "--metrics-port", 0, stdout=subprocess.PIPE)
    base, figures = metrics_of(watcher)
    for _ in range(2000):
        watcher.process.stdout.readline()
    watcher.wait_for(lambda: figures()["source_idle_seconds"] > 1)
    assert figures()["lag_bytes"] > size / 2
    assert fetch(f"{base}/healthz") == (200, "ok\n")
