import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest
from scorers.logs.log_writer import LAYOUTS, USERS, Event, as_table, reasons, score, start_model

from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.fields import is_log
from oddflow.scorers.logs.vocabulary import ERROR, FATAL, INFO, REFUSED, TRACE, WARNING

HEADERS = [
    ("", INFO),
    ("Jul  1 09:00:55 laptop-10-105 kernel[0]: ", INFO),
    ("Jul  1 09:00:55 laptop Text Editor[43]: ", INFO),
    ("Jul  1 09:00:55 laptop com.example.agent[1] (com.example.helper[77]): ", INFO),
    ("Jul 11 09:00:55 gateway kernel: [12345.678901] ", INFO),
    ("Jul 11 09:00:55 gateway sshd[9]: error: ", ERROR),
    ("Mär 11 09:00:55 gateway sshd[9]: ", INFO),
    ("<34>Oct 11 22:14:15 gateway su: ", FATAL),
    ("<165>1 2003-10-11T22:14:15.003Z host.example.com app - ID47 - ", INFO),
    ("- 1131566461 2005.11.09 node228 Nov 9 12:01:01 node228/node228 crond(pam_unix)[2915]: ", INFO),
    ("1131566461 2005.11.09 admin Nov 9 12:01:01 local@admin /usr/sbin/monitor[1682]: ", INFO),
    ("1117838579 2005.06.03 R02-M1 2005-06-03-15.42.59.413771 R02-M1 RAS KERNEL FATAL ", FATAL),
    ("134681 node-246 unix.hw state_change.unavailable 1077804742 ", INFO),
    ("2568643 node-70 action start 1074119817 ", INFO),
    ("2015-07-29 17:41:44,747 - WARN  [Peer[myid=1]/0:0:0:0:0:0:0:0:2181:Election@774] - ", WARNING),
    ("2016-09-28 04:30:30, Error                 ", ERROR),
    ("20171223-22:15:29:606|Step_Main|30002312|", INFO),
    ("20171224-0:5:9:6|Step_Main|30002312|", INFO),
    ("2024-03-05 10:00:00.123 | WARNING  | app.jobs:run:12 - ", WARNING),
    ("[10.30 16:49:06] browser.exe - ", INFO),
    ("[10.30 16:49:06] browser.exe *64 - ", INFO),
    ("03-17 16:14:21.262  2227  2227 W ", WARNING),
    ("E0102 15:04:05.123456       1 server.go:12] ", ERROR),
    ("12:00:00.123 [main] ERROR com.example.Pool - ", ERROR),
    ("2024-03-05 10:00:00.123 UTC [77] FATAL:  ", FATAL),
    ("[2024-03-05 10:00:00,123] [ERROR] ", ERROR),
    ("[2024-03-05 10:00:00] production.ERROR: ", ERROR),
    ("2024-03-05T10:00:00.123Z\twarn\t", WARNING),
    ("web_1  | 2024-03-05 10:00:00 INFO ", INFO),
    ("billing  | 2024-03-05 10:00:00 INFO ", INFO),
    ("WARNING: ", WARNING),
    ("[error] ", ERROR),
]


def templates(lines):
    scored = score(lines * 20).slice(len(lines) * 19)
    return scored["log_template"].to_pylist()


@pytest.mark.parametrize(("header", "severity"), HEADERS)
def test_the_header_is_left_out_and_gives_the_level(header, severity):
    batch = Batch(pa.array([header + "queue has 12 items"]))
    assert batch.message(0).lstrip(b" \t|") == b"queue has 12 items"
    assert batch.lines["severity"][0] == severity


@pytest.mark.parametrize(
    "message", ["Error reading file", "backup done at 10:00:00 status OK", "health check status ERROR today", "I am up"]
)
@pytest.mark.parametrize("header", ["", "2024-03-05 10:00:00 ", "2024-03-05 10:00:00 INFO "])
def test_the_message_keeps_its_words(header, message):
    assert Batch(pa.array([header + message])).message(0).strip() == message.encode()


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S.%f%z x",
        "%Y/%m/%d %H:%M:%S,%f %z x",
        '1.2.3.4 - - [%d/%b/%Y:%H:%M:%S.%f %z] "x"',
        "%d-%b-%Y %H:%M:%S.%f INFO x",
        "1:M %d %b %Y %H:%M:%S.%f * x",
        "[%a %b %d %H:%M:%S.%f %Y] [notice] x",
        "%a %b %e %H:%M:%S.%f %Y x",
        "%b %d, %Y %I:%M:%S.%f %p a.B x",
        "%Y%m%d-%H:%M:%S.%f|x",
        'msg="a b c" level=info time="%Y-%m-%d %H:%M:%S.%f"',
        '{"msg": "a b", "@timestamp": "%Y-%m-%dT%H:%M:%S.%f%z"}',
    ],
)
def test_times_agree_with_datetime(spelling):
    rng, epoch = random.Random(0), datetime(1970, 1, 1, tzinfo=UTC)
    moments = [
        (epoch + timedelta(microseconds=rng.randrange(10**12, 4 * 10**15))).astimezone(
            timezone(timedelta(minutes=rng.randrange(-720, 720, 30) * ("%z" in spelling)))
        )
        for _ in range(500)
    ]
    lines = Batch(pa.array([moment.strftime(spelling) for moment in moments])).lines
    assert lines["dated"].all()
    assert lines["time"].tolist() == [(moment - epoch) // timedelta(microseconds=1) * 1000 for moment in moments]


@pytest.mark.parametrize(
    ("line", "severity"),
    [
        ('1.2.3.4 - - [17/May/2015:10:05:03 +0000] "GET / HTTP/1.1" 200 503 "-" "error bot"', INFO),
        ('1.2.3.4 - - [17/May/2015:10:05:03 +0000] "GET /error HTTP/1.1" 404 12', REFUSED),
        ("INFO GET /cart 503 12ms", ERROR),
        ('[web] 2024/03/05 - 10:00:00 | 502 | 1.2ms | GET "/cart"', ERROR),
        ('INFO 200 500 "GET /cart HTTP/1.1"', INFO),
        ("INFO served status_code=500", ERROR),
        ("INFO served 500 items errors=0", INFO),
        ('msg="no luck" user=bob level=error', ERROR),
        ("write failed", WARNING),
        ("caught OSError", WARNING),
        ("node unhealthy", WARNING),
        ("node healthy, available and reachable as expected", INFO),
        ('{"ts":"2024-03-05T10:00:00Z","level":"error","msg":"no luck"}', ERROR),
        ("Mar  5 10:00:00 gateway api[1]: Critical section left", ERROR),
        ("\tat a.b.Pool.take(Pool.java:12)", TRACE),
        ('Mar  5 10:00:00 gateway api[1]:   File "a.py", line 3, in run', TRACE),
        ("INFO ran\nSELECT 1\n  FROM t", INFO),
        ("INFO  at noon", INFO),
    ],
)
def test_the_message_can_raise_the_severity(line, severity):
    assert Batch(pa.array([line])).lines["severity"][0] == severity


@pytest.mark.parametrize(
    ("lines", "template"),
    [
        (["Invalid user oracle from 1.2.3.4", "Invalid user test from a.example.com"], "Invalid user <*> from <*>"),
        (['{"msg":"login ok","user":"ann"}', '{"msg":"login ok","user":"bo b"}'], '{"msg":"login ok","user":"<*>"}'),
        (["job-1c0ffee1 accepted", "job-bcdbaebf accepted"], "<*> accepted"),
        (["GET /a;b=(c),d 200", "GET /e 200"], "GET <*> <*>"),
        (["saw https://a.example/b:c;d=e there", "saw /f?g;h there"], "saw <*> there"),
        (["home folder: ann", "home folder: bob"], "home folder: <*>"),
        (["'ann' has left", "'bob' has left"], "'<*>' has left"),
        ([f"user {name}" for name in USERS], "user <*>"),
        (["stored 5.7 KB at /a/b", "stored 93 B at /c"], "stored <*> at <*>"),
        (["login ok user=ann role=admin", "login ok user=bob role=guest"], "login ok user=<*> role=<*>"),
        ([f"{name} has logged in" for name in ("ann", "bob", "cyd", "dee", "eve", "flo")], "<*> has logged in"),
    ],
)
def test_values_become_wildcards(lines, template):
    assert templates(lines)[-1] == template


@pytest.mark.parametrize(
    "lines",
    [
        ["session opened for user ann", "session closed for user ann"],
        ["user created in db", "user deleted in db"],
        ["Failed to read the file", "Failed to write the file"],
        ["msg=starting port=80", "msg=stopping port=80"],
        ["INFO cache.hit key=12", "INFO cache.miss key=12"],
    ],
)
def test_different_events_keep_different_templates(lines):
    assert len(set(templates(lines))) == len(lines)


@pytest.mark.parametrize(
    "lines",
    [
        ["closed after 403 bytes sent, lifetime <1 sec", "closed after 1190 bytes (1.16 KB) sent, lifetime 00:02"],
        ["job 7 has left the queue", "job 8 has left the queue (second attempt)"],
        ["lock taken by owner=null at 12", "lock taken by owner=Worker{17} at 14"],
        ["db.example.com:80 open through proxy", "localhost:80 open through proxy"],
    ],
)
def test_the_spellings_of_one_event_share_an_id(lines):
    for order in (lines, lines[::-1]):
        assert len(set(score(order * 5)["log_template_id"].to_pylist())) == 1


def test_a_remark_that_tells_of_failure_is_another_event():
    scored = score(["job 7 has left the queue", "job 8 has left the queue (worker crashed)"] * 5)
    assert len(set(scored["log_template_id"].to_pylist())) == 2


@pytest.mark.parametrize(
    ("usual", "failure"),
    [("用户{}登录成功，耗时{}毫秒", "数据库连接失败"), ("注文{}を{}ミリ秒で処理しました", "接続に失敗しました")],  # noqa: RUF001
)
def test_text_without_spaces_has_templates_and_numbers(usual, failure):
    lines = [usual.format(row * 7919 % 1000, 90_000 if row == 2500 else 20 + row % 9) for row in range(3000)]
    scored = score([*lines, failure])
    assert len(scored["log_template_id"].unique()) == 2
    assert list(reasons(scored)) == [2500, 3000]


def test_a_field_past_the_end_of_the_template_is_judged():
    others = " ".join(f"{first}{second}=x" for first in "abcdefgh" for second in "abcde")
    lines = [f"request {others} took={98_000 if row == 700 else 20 + row % 9}" for row in range(800)]
    assert reasons(score(lines)) == {700: "took=98000 (usual 20 to 28)"}


@pytest.mark.parametrize("ignore", [["ring", "ms"], ["ring,ms"]])
def test_ignored_fields_are_not_judged(ignore):
    records = [{"level": "info", "msg": "request done", "ring": "main", "ms": 20 + row % 9} for row in range(900)]
    records[700]["ring"], records[800]["ms"] = "beta", 9_000_000
    assert list(reasons(score(records))) == [700, 800]
    assert reasons(score(records, Settings(ignore=ignore))) == {}


def test_an_id_survives_generalisation_and_is_the_same_in_another_run():
    lines = ["Invalid user oracle from 1.2.3.4", "Invalid user test from 1.2.3.5"] * 20
    scored = score(lines)
    assert scored["log_template"][0].as_py() == "Invalid user oracle from <*>"
    [identifier] = set(scored["log_template_id"].to_pylist())
    assert score(["something else", *lines[1:]])["log_template_id"][-1].as_py() == identifier


def test_any_text_is_scored_and_no_control_character_is_passed_on():
    rng = random.Random(0)
    pieces = [
        *" \t\n\0\r\x1b\x07\x9b\"'[]<>=:|.,-/\\é",
        "12",
        "10:00:00",
        "INFO",
        "a",
        "ms",
        "9" * 400,
        "<3>1 ",
        "level=",
    ]
    lines = ["".join(rng.choices(pieces, k=rng.randrange(30))) for _ in range(20_000)]
    scored = score([*lines, "x" * 2**20, "x " * 2**20, "[" * 2**20, "ERROR " + "\x1b]0;é" * 2**18])
    assert np.isfinite(scored["anomaly_score"]).all()
    written = "".join([*scored["log_template"].unique().to_pylist(), *reasons(scored).values()])
    assert written.isprintable()
    assert max(map(len, scored["log_template"].to_pylist())) < 500


def test_a_pattern_names_the_parts_of_a_line():
    lines = [f"shop eu west ~{20 + row % 9}~ fine ~ order placed" for row in range(600)]
    lines += ["shop eu west ~98000~ fine ~ order placed", "no match at all"]
    settings = Settings(pattern=r"~(?P<latency>\d+)~ \w+ ~ (?P<message>.*)")
    model = start_model(as_table(lines), settings)
    scored = model.score(as_table(lines))
    assert "pattern: no match in 1 of the lines, which were read without it" in model.describe()
    assert reasons(scored) == {600: "latency=98000 (usual 20 to 28)"}
    assert scored["log_template"].to_pylist()[-2:] == ["order placed latency=<*>", "no match at all"]


def test_options_that_do_not_apply_are_named():
    assert "no effect on this log: --ignore" in start_model(as_table(["a line"]), Settings(ignore=["host"])).describe()
    with pytest.raises(UsageError, match="--format log"):
        score([{"x": 1.5}] * 300, Settings(pattern="(?P<message>.*)"))


@pytest.mark.parametrize("pattern", ["(?P<message>", ".*", "(.*)"])
def test_a_bad_pattern_is_named(pattern):
    with pytest.raises(UsageError, match="pattern"):
        score(["a line"] * 50, Settings(pattern=pattern))


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"msg": "started", "level": "info", "took": 3}, True),
        ({"message": "user logged in", "user": "ann"}, True),
        ({"log": "ready\n", "stream": "stdout"}, True),
        ({"event": "ready", "level": "INFO"}, True),
        ({"message": "ok", "temperature": 20.5}, False),
        ({"message": "all good", "temperature": 20.5, "level": 3.2}, False),
        ({"message": "all good", "temperature": 20.5, "level": 3}, False),
        ({"log": 1.5, "x": 2}, False),
        ({"note": "some words of text", "x": 2}, False),
    ],
)
def test_logs_are_told_from_measurements(record, expected):
    assert is_log(as_table([record] * 10)) is expected


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_line_is_parsed_alike_whatever_surrounds_it(seed):
    """The kernels check no bounds, so this is what shows a read outside the line."""
    rng = random.Random(seed)
    message = (
        """GET /a?b=1 HTTP/1.1 503 took 1m2.5s 12 ms password="a \\" b" {"ts":1709632800.1} \\n\\tat a.b(C:1)\n\tat"""
    )
    whole = [header + message for header, _ in HEADERS] + [
        layout(Event(datetime(2024, 3, 5, tzinfo=UTC), "WARN", message)) for layout in LAYOUTS.values()
    ]
    lines = []
    for line in rng.choices(list(map(str, whole)), k=8000):
        first, hole, last = sorted(rng.choices(range(len(line) + 1), k=3))
        lines.append(line[first * rng.randrange(2) : hole] + line[hole + rng.randrange(3) : last])

    def parsed(neighbour):
        batch = Batch(pa.array([text for line in lines for text in (neighbour, line)]))
        found, starts = batch.lines[1::2], batch.records.starts[1::2]
        assert (starts <= found["start"]).all() and (found["start"] + found["read"] <= found["end"]).all()
        tokens = [
            batch.tokens_of(row)[["hash", "start", "stop", "kind", "scale"]].tolist()
            for row in range(1, 2 * len(lines), 2)
        ]
        return list(
            zip((found["start"] - starts).tolist(), found[["time", "severity", "dated"]].tolist(), tokens, strict=True)
        )

    alone = parsed("\0" * 16)
    for neighbour in ("2024-03-05 10:00:00", '":"=\\', "| error ms", "1"):
        assert [line for line, one, other in zip(lines, alone, parsed(neighbour), strict=True) if one != other] == []
