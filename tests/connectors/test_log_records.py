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
def test_so_are_traces_and_split_lines_that_kubernetes_wrapped(files, size):
    records = [re.sub("(?m)^", "2024-03-05T10:00:00.1Z stderr F ", record) for record in RECORDS]
    records.append("2024-03-05T10:00:00Z stdout P a long\n2024-03-05T10:00:00Z stdout F  line")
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
