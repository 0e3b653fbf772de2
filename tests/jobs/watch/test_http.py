"""The webhook against a real local server, and the metrics."""

import json
import re
import socket
import subprocess
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from jobs.watch.watching import PATIENCE_SECONDS, append, readings, wait_for
from prometheus_client.parser import text_string_to_metric_families

from oddflow.connectors.sinks.webhook import MOST_WAITING, Webhook


class Receiver(ThreadingHTTPServer):
    """Gives the `statuses` first, then 200. Hangs while `awake` is clear."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.posts, self.statuses, self.awake = [], [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/secret-path"
        self.awake.set()

    def handle_error(self, *_):
        pass


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.authorization = self.headers["Authorization"]
        self.server.awake.wait()
        self.send_response_only(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.send_header("Retry-After", "0")
        self.send_header("Location", "/elsewhere")
        self.end_headers()


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.awake.set()
        server.shutdown()


def test_a_hanging_webhook_stops_no_scoring_and_gets_its_events_after_a_restart(watch, receiver, tmp_path):
    append(tmp_path / "feed.jsonl", readings(1000))
    arguments = "feed.jsonl", "-o", (out := tmp_path / "out.jsonl"), "--state", "state", "--webhook", receiver.url
    receiver.awake.clear()
    watcher = watch(*arguments, "--sensitivity", 0.01, "--checkpoint-seconds", 0.01)
    watcher.wait_for(lambda: receiver.posts)
    append(tmp_path / "feed.jsonl", readings(1000, 1000))
    watcher.wait_for_lines(out, 2000)
    watcher.kill()
    receiver.posts.clear()
    receiver.awake.set()
    watcher = watch(*arguments, "--sensitivity", 0.01)
    watcher.wait_for(lambda: len(receiver.posts) >= 4)
    assert "secret-path" not in watcher.stop()
    assert [(post["event"], post["first_record"]) for post in receiver.posts] == [
        (event, record) for record in (701, 1701) for event in ("open", "close")
    ]
    assert not any(b"secret-path" in path.read_bytes() for path in (tmp_path / "state").iterdir())


@pytest.mark.parametrize(
    ("statuses", "attempts", "delivered"), [([503, 429], 3, 1), ([500] * 9, 5, 0), ([404], 1, 0), ([302], 1, 0)]
)
def test_retries_are_bounded(receiver, caplog, statuses, attempts, delivered):
    receiver.statuses = list(statuses)
    (webhook := Webhook(receiver.url.replace("//", "//me:pw@"), None, PATIENCE_SECONDS)).send([{"incident": 1}])
    webhook.drain(PATIENCE_SECONDS)
    assert (len(receiver.posts), webhook.delivered, webhook.dropped) == (attempts, delivered, 1 - delivered)
    assert receiver.authorization == "Basic bWU6cHc="
    assert ("misses events" in caplog.text) != delivered and "secret-path" not in caplog.text


def test_a_timeout_brings_another_attempt_and_the_queue_keeps_the_newest(receiver):
    receiver.awake.clear()
    (webhook := Webhook(receiver.url, None, 0.5)).send({"incident": number} for number in range(MOST_WAITING + 50))
    assert (len(webhook.waiting()), webhook.dropped) == (MOST_WAITING, 50)
    assert webhook.waiting()[-1] == {"incident": MOST_WAITING + 49}
    wait_for(lambda: len(receiver.posts) >= 2)
    assert receiver.posts[:2] == [{"incident": 0}] * 2
    receiver.awake.set()
    webhook.drain(PATIENCE_SECONDS)


def test_slack_gets_text_that_mentions_nobody(receiver):
    event = {"event": "open", "incident": 3, "key": "a`b", "peak_score": 9.12, "reason": "<!channel>\n& more"}
    (webhook := Webhook(receiver.url, "slack", PATIENCE_SECONDS)).send([event])
    webhook.drain(PATIENCE_SECONDS)
    text = ":rotating_light: Incident 3 opened for `a'b`, score 9.1: `&lt;!channel&gt; &amp; more`"
    assert receiver.posts == [{"text": text}]


def fetch(url):
    try:
        with urllib.request.urlopen(url, timeout=PATIENCE_SECONDS) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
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
