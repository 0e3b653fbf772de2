"""The webhook against real local servers."""

import contextlib
import json
import subprocess
import threading
import urllib.request

import pytest
from jobs.watch.receiving import receiving
from jobs.watch.watching import PATIENCE_SECONDS, free_port, wait_for
from support import program

from oddflow.connectors.sinks import alertmanager, outbox, slack, webhook
from oddflow.connectors.sinks.receiver import Receiver
from oddflow.core.events import Event


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(webhook, "PAUSES", (0.01,))
    monkeypatch.setattr(slack.SlackForm, "gathering_seconds", 0.01)


@pytest.fixture
def server():
    with receiving() as server:
        yield server


def event(number, name="open", **fields):
    return Event(**{"event": name, "incident": number, "kind": "spike", "reason": "x=9"} | fields)


def opened(url, folder=None, format=None, timeout=PATIENCE_SECONDS):
    return contextlib.closing(webhook.Webhook(Receiver(url, format, timeout), folder))


def posted(hook, events):
    hook.send(events)
    hook.drain(PATIENCE_SECONDS, threading.Event())


@pytest.mark.parametrize(("statuses", "accepted"), [([503, 429, *[500] * 20], [1, 2]), ([404], [2]), ([302], [2])])
def test_events_are_retried_in_order_until_accepted_or_refused(server, caplog, statuses, accepted):
    server.statuses = list(statuses)
    with opened(server.url.replace("//", "//me:pw@")) as hook:
        posted(hook, [event(1), event(2)])
    assert [post["incident"] for post in server.accepted] == accepted
    assert (len(server.posts), hook.delivered, hook.dropped) == (
        len(accepted) + len(statuses),
        len(accepted),
        2 - len(accepted),
    )
    assert server.authorization == "Basic bWU6cHc="
    assert ("misses events" in caplog.text) == bool(hook.dropped) and "secret-path" not in caplog.text


def test_a_timeout_brings_another_attempt_and_a_full_outbox_keeps_the_newest(server, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_IN_MEMORY", 10)
    server.awake.clear()
    with opened(server.url, timeout=0.1) as hook:
        hook.send([event(number) for number in range(1, 16)])
        wait_for(lambda: len(server.posts) >= 2)
        assert (hook.waiting, hook.dropped) == (10, 5)
        assert [post["incident"] for post in server.posts[:2]] == [6, 6]
    assert hook.dropped == 15


def test_a_restart_posts_what_waits_and_nothing_twice(server, tmp_path):
    with opened(server.url, tmp_path) as hook:
        posted(hook, [event(1)])
        position = hook.checkpoint()
        posted(hook, [event(2)])
    with opened(f"http://127.0.0.1:{server.server_port}/down", tmp_path) as hook:
        hook.resume(position)
        hook.send([event(2), event(3)])
    with opened(server.url, tmp_path) as hook:
        assert hook.resume(position) == [event(2), event(3)]
        posted(hook, [event(2), event(3), event(4)])
    assert [post["incident"] for post in server.accepted] == [1, 2, 3, 4]


def test_slack_tells_what_where_and_how_to_dismiss_and_mentions_nobody(server, tmp_path, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "web-1")
    (state := tmp_path / "my state").mkdir()
    known = {"key": "a`b", "peak_score": 9.12, "reason": "<!channel>\n& more", "start": "03:12"}
    opening = event(3, source="app.log", line=7, record="ERROR ``` <@U1>\x1b[2J\n\tat here", **known)
    with opened(server.url, state, "slack") as hook:
        posted(hook, [opening, event(3, "close", end="03:15", count=1200, **known)])
    assert [post["text"].split("\n") for post in server.posts] == [
        [
            ":rotating_light: *Incident 3* of `a'b`: `&lt;!channel&gt; &amp; more`",
            "since `03:12`, in `app.log:7`, on `web-1`, score 9.1",
            r"```ERROR ''' &lt;@U1&gt;\x1b[2J",
            "  at here```",
            f"If that was normal: `oddflow dismiss 3 --state '{state}'`",
        ],
        [
            ":white_check_mark: *Incident 3* of `a'b` is over: `&lt;!channel&gt; &amp; more`",
            "`03:12` to `03:15`, 1,200 flagged, worst score 9.1",
        ],
    ]


@pytest.mark.parametrize(("count", "messages"), [(2000, 1), (5000, 3)])
def test_incidents_that_open_together_share_a_slack_message(server, count, messages):
    keys = [f"d{number:04}" for number in range(count)]
    with opened(server.url, format="slack") as hook:
        posted(hook, [event(number, key=key, peak_score=5) for number, key in enumerate(keys, 1)])
    texts = [post["text"] for post in server.posts]
    assert (len(texts), hook.delivered) == (messages, count)
    assert max(map(len, texts)) < 40_000
    assert [word for word in " ".join(texts).split("`") if word.startswith("d")] == keys


def test_slack_never_tells_of_an_opening_before_the_closing_that_preceded_it(server):
    with opened(server.url, format="slack") as hook:
        posted(hook, [event(1), event(1, "close"), event(2)])
    assert [post["text"].split("*")[1] for post in server.posts] == ["Incident 1", "Incident 1", "Incident 2"]


@contextlib.contextmanager
def running_alertmanager(folder, port, receiver):
    """Yields a function that returns the alerts that are firing, by incident."""
    route = {"receiver": "ours", "group_by": ["..."], "group_wait": "100ms", "group_interval": "100ms"}
    config = {"route": route, "receivers": [{"name": "ours", "webhook_configs": [{"url": receiver.url}]}]}
    (folder / "config.yml").write_text(json.dumps(config))
    options = (
        f"--config.file=config.yml --storage.path=. --web.listen-address=127.0.0.1:{port} --cluster.listen-address="
    )

    def firing():
        with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/api/v2/alerts") as answer:
            return {alert["labels"].get("incident"): alert for alert in json.load(answer)}

    command = [program("prometheus-alertmanager"), *options.split()]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: firing() is not None)
            yield firing
        finally:
            process.kill()


def test_alertmanager_fires_keeps_firing_and_resolves(server, tmp_path, monkeypatch):
    monkeypatch.setattr(alertmanager, "REPEAT_SECONDS", 0.2)
    monkeypatch.setattr(alertmanager, "LEAST_FIRING_SECONDS", 1)
    url = f"http://127.0.0.1:{(port := free_port())}"

    def told(status):
        alerts = [alert for post in server.posts for alert in post["alerts"] if alert["status"] == status]
        return {alert["labels"].get("incident") for alert in alerts}

    with running_alertmanager(tmp_path, port, server) as firing, opened(url, tmp_path, "alertmanager") as hook:
        silence = event(None, key="files", kind="silent", start="03:00")
        posted(hook, [event(1, key="pump\n7", record="x is 9"), silence, event(2), event(2, "close")])
        wait_for(lambda: told("resolved") == {"2"})
        assert told("firing") == {"1", "2", None}, "even an incident that was over at once is notified"
        first = firing()["1"]
        assert (first["labels"]["key"], first["annotations"]["description"]) == ("pump\n7", "x is 9")
        wait_for(lambda: firing()["1"]["endsAt"] > first["endsAt"])
    # Both restart, and Alertmanager forgets its alerts.
    with running_alertmanager(tmp_path, port, server) as firing, opened(url, tmp_path, "alertmanager") as hook:
        wait_for(lambda: firing().keys() == {"1", None})
        assert firing()["1"]["startsAt"] == first["startsAt"]
        posted(hook, [event(1, "close", key="pump\n7", kind="shift"), event(None, "close", key="files", start="03:00")])
        wait_for(lambda: firing() == {})
    assert hook.dropped == 0
