import json
import random
import re

import pytest

JAVA = """10:00:01 ERROR request failed
java.lang.IllegalStateException: no connection
to the database
\tat com.shop.Pool.take(Pool.java:41) ~[shop.jar:1.2]
\tat java.base/java.lang.Thread.run(Unknown Source)
\tSuppressed: java.io.IOException: closed
\t\tat com.shop.Pool.close(Pool.java:9)
Caused by: java.net.ConnectException: refused
after 3 tries
\tat com.shop.Net.open(Net.java:7)
\t... 12 more"""
PYTHON = """10:00:02 ERROR job failed
Traceback (most recent call last):
  File "job.py", line 3, in run
    rows["a"]
    ~~~~^^^^^
KeyError: 'a'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "job.py", line 5, in <module>
    raise Failure
jobs.Failure"""
UNCAUGHT = 'Exception in thread "main" java.lang.Error\n\tat App.main(App.java:1)'
NODE = "10:00:03 crashed\nTypeError: x is not a function\n    at run (/app/a.js:1:2)\n    at /app/b.js:3:4"
ORDINARY = [
    "10:00:04 INFO started",
    "    indented, but a line of its own",
    "\tat noon the job starts",
    "plain words",
    "10:00:05 WARN java.io.IOException: retrying",
]
RECORDS = [JAVA, PYTHON, UNCAUGHT, NODE, *ORDINARY]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("size", [11, 150, 100_000])
def test_traces_are_one_record_and_other_lines_one_each(files, size, ending):
    records = [*RECORDS, *random.Random(size).choices(RECORDS, k=40)]
    reading = files.feed("\n".join(records).replace("\n", ending).encode(), size, "log")
    assert reading.lines == records
    assert reading.places[:3] == [1, 12, 25]


@pytest.mark.parametrize("size", [11, 150, 100_000])
def test_so_are_traces_that_kubernetes_wrapped(files, size):
    records = [re.sub("(?m)^", "2024-03-05T10:00:00.1Z stderr F ", record) for record in RECORDS]
    records = random.Random(size).choices([*records, "2024-03-05T10:00:00Z not wrapped", "stdout"], k=60)
    assert files.feed("\n".join(records).encode(), size, "log").lines == records


@pytest.mark.parametrize("seed", range(10))
def test_even_shuffled_fragments_are_cut_alike_for_any_division(files, seed):
    lines = random.Random(seed).choices("\n".join(RECORDS).split("\n"), k=200)
    data = "\n".join(lines).encode()
    whole = files.feed(data, len(data), "log").lines
    assert files.feed(data, 30, "log").lines == whole
    assert [line for record in whole for line in record.split("\n") if line] == [line for line in lines if line]


def test_exception_names_without_frames_stay_apart(files):
    lines = ["10:00:00 INFO start", "java.io.IOException: one", "ValueError: two", "Caused by: weather"]
    assert files.read("a.log", "\n".join(lines)).lines == lines


def test_no_byte_stops_a_log(files):
    long = "word, " * 500_000
    reading = files.read("a.log", b"\0a b\n\x1b[31mred\x1b[0m\n\xff\x81 bad\n\nform\x0cfeed\n" + long.encode())
    assert reading.lines == ["\0a b", "\x1b[31mred\x1b[0m", "ÿ\ufffd bad", "form\x0cfeed", long]


@pytest.mark.parametrize("count", [1, 3, 150])
@pytest.mark.parametrize(
    "line",
    [
        "2015-10-18 18:01:47,9{n} INFO [main] app.Master: created attempt {n}",
        "2015-10-18 18:01:47,9{n} worker started",
        "2024-01-01 10:00:00|INFO|{n}|42|done",
        "2024-01-01 10:00:00 | ERROR | app.db:connect:{n} - timed out",
        "2024-01-01T10:00:00Z\tinfo\tserver\tlistening",
        "20171223-22:15:29:606|Step_LSC|30002312|onStandStepChanged {n}",
        "2016-09-28 04:30:30, Info                  CBS    Loaded stack {n}",
        'ts=2024-01-01T10:00:00Z level=info msg="done, at last" took={n}',
        '10.0.0.{n} - - [17/May/2015:10:05:03 +0000] "GET / HTTP/1.1" 200 {n} "-" "Mozilla (KHTML, like Gecko)"',
        "Jun 14 15:16:01 host sshd[{n}]: check pass; user unknown",
        "[{n}] started",
        "081109 203615 {n} INFO done",
        "job {n} finished, moving on",
        "backup finished status OK",
        "started, all good",
    ],
)
def test_logs_are_not_taken_for_tables(files, line, count):
    lines = [line.format(n=n) for n in range(count)]
    assert files.read("output.txt", "\n".join(lines)).lines == lines


@pytest.mark.parametrize(
    ("content", "format"),
    [
        ('starting\n{"a": 1}\n{"a": 2}\n', "jsonl"),
        ("time,level,message\n2024-01-01 10:00:00,INFO,it all went well\n2024-01-01 10:00:01,WARN,not so\n", "csv"),
    ],
)
def test_tables_are_not_taken_for_logs_unless_told(files, content, format):
    assert files.read("a.log", content).blocks[0].format == format
    assert files.read("a.log", content, format="log").lines == content.splitlines()


FURTHER_LINES = [
    "\nSELECT id, name\nFROM users\nWHERE at > '2024-01-01 10:00:00'",
    '\n{\n  "retries": 3\n}',
    "\n\ngoroutine 7 [running]:\nmain.save(0x1)\n\t/app/main.go:41 +0x1d\nexit status 2",
    "\nindex out of bounds\nstack backtrace:\n   0: rust_begin_unwind",
]


@pytest.mark.parametrize("size", [37, 100_000])
@pytest.mark.parametrize(
    "header",
    [
        "2024-01-01 10:00:00 INFO",
        "Jun 14 15:16:01 host app:",
        "I0102 15:04:05.1",
        "INFO:root:",
        "[ 12.345678]",
        'time="2024-01-01T10:00:00Z"',
        "\x1b[32m2024-01-01 10:00:00\x1b[0m",
    ],
)
def test_a_line_without_a_header_continues_the_record(files, header, size):
    chance = random.Random(size)
    records = [f"{header} step {n}" + chance.choice(FURTHER_LINES + [""] * 16) for n in range(120)]
    assert files.feed("\n".join(records).encode(), size, "log").lines == records


def test_the_slow_log_of_mysql(files):
    entry = "# Time: 2024-01-01T10:00:{0:02}Z\n# User@Host: app\n# Query_time: 1.{0}\nSET timestamp=1;\nSELECT {0};"
    records = [entry.format(n) for n in range(40)]
    assert files.read("slow.log", "\n".join(records)).lines == records


def test_last_words_and_other_loggers_are_records_of_their_own(files):
    others = ["panic: nil map", "thread 'main' panicked at a.rs:4:5:", "Killed", '{"msg": "up"}', "[error] no route"]
    lines = [line for other in others for line in [*["10:00:00 INFO ok"] * 5, other]]
    assert files.read("a.log", "\n".join(lines)).lines == lines


@pytest.mark.parametrize("size", [500, 100_000])
def test_a_log_that_loses_its_headers_is_still_read_by_line(files, size):
    reading = files.feed(b"10:00:00 INFO ok\n" * 100 + b"plain words\n" * 300, size, "log")
    assert (len(reading.lines), reading.lines[99].count("\n")) == (200, 200)


def test_a_few_times_do_not_make_headers(files):
    lines = [f"10:00:{n:02} stage" if n % 9 == 0 else f"unit{n * 37 % 100}"[::-1] for n in range(60)]
    assert files.read("build.log", "\n".join(lines)).lines == lines


def fragments(seed, size):
    """Messages of two streams, cut at `size` and interleaved, and the messages in the order of their beginnings."""
    chance, written, whole = random.Random(seed), [], []
    left = {"stdout": "", "stderr": ""}
    while len(written) < 60 or any(left.values()):
        stream = chance.choice([name for name in left if left[name] or len(written) < 60])
        if not left[stream]:
            left[stream] = "".join(chance.choices("ab é", k=size * chance.choice([0, 0, 1, 3]))) + "end"
            whole.append((stream, left[stream]))
        part, left[stream] = left[stream][:size], left[stream][size:]
        written.append((stream, part, not left[stream]))
    return written, whole


@pytest.mark.parametrize("seed", range(6))
def test_fragments_of_kubernetes_are_joined_within_their_stream(files, seed):
    written, whole = fragments(seed, 8)
    text = "".join(f"2024-03-05T10:00:00Z {stream} {'PF'[is_last]} {part}\n" for stream, part, is_last in written)
    lines = files.feed(text.encode(), [29, 200, 100_000][seed % 3], "log").lines
    assert lines == [f"2024-03-05T10:00:00Z {stream} F {message}" for stream, message in whole]


@pytest.mark.parametrize("size", [40_000, 10_000_000])
def test_fragments_of_docker_are_joined_within_their_stream(files, size):
    written, whole = fragments(size, 16384)
    entries = ({"log": part + "\n" * is_last, "stream": stream, "time": "t"} for stream, part, is_last in written)
    records = files.feed("\n".join(map(json.dumps, entries)).encode(), size, "jsonl").records
    assert [(record["stream"], record["log"]) for record in records] == [(name, f"{text}\n") for name, text in whole]


def test_the_byte_order_mark_of_syslog_is_no_part_of_the_message(files):
    line = "<34>1 2003-10-11T22:14:15.003Z host su - ID47 - {}login failed"
    assert files.read("a.log", line.format("\ufeff")).lines == [line.format("")]


def test_each_log_record_of_opentelemetry_is_a_record(files):
    def pairs(**values):
        return [{"key": key, "value": value} for key, value in values.items()]

    first = {"timeUnixNano": "5", "severityText": "WARN", "body": {"stringValue": "slow"}, "traceId": "ab"}
    first["attributes"] = pairs(ms={"intValue": "12"}, body={"boolValue": True})
    second = {"observedTimeUnixNano": "6", "body": {"kvlistValue": {"values": pairs(a={"doubleValue": 0.5})}}}
    resource = {
        "resource": {"attributes": pairs(host={"stringValue": "h"})},
        "scopeLogs": [{"logRecords": [first, second]}],
    }
    for indent in (None, 2):
        reading = files.read("a.json", json.dumps({"resourceLogs": [resource]}, indent=indent))
        assert [{name: cell for name, cell in row.items() if cell is not None} for row in reading.fields] == [
            {"timeUnixNano": "5", "severityText": "WARN", "traceId": "ab", "body": "slow", "host": "h", "ms": 12}
            | {"attributes.body": True},
            {"timeUnixNano": "6", "body": '{"a":0.5}', "host": "h"},
        ]
        assert reading.places == [1, 1]


def test_a_message_of_journald_may_be_bytes(files):
    entries = [{"MESSAGE": "[1] plain"}, {"MESSAGE": list("\x1b[31mé".encode())}, {"MESSAGE": None}]
    fields = files.read("a.json", "\n".join(map(json.dumps, entries))).fields
    assert [row["MESSAGE"] for row in fields] == ["[1] plain", "\x1b[31mé", None]
