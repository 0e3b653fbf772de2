import csv
import datetime
import decimal
import json
import os
import pty
import sys
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oddflow.connectors.formats.columnar import to_block
from oddflow.connectors.sinks.outputs import open_sink
from oddflow.connectors.sinks.terminal import TextEncoder
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.events import Event, events_table
from oddflow.run.loop import as_records

NAMES = ["o.csv", "o.tsv", "o.jsonl", "o.parquet", "o.arrow", "o.arrows", "o.parquet.gz"]
NAMES += ["o.csv.gz", "o.jsonl.zst", "o.csv.bz2", "o.jsonl.xz", "o.csv.lz4"]
SMALL = "a,b\n1,2\n"


def json_blocks(files, *lines):
    return [files.read("in.jsonl", line).blocks[0] for line in lines]


def csv_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def strict_json(text):
    return [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]


@pytest.mark.parametrize("name", NAMES)
def test_cells_survive_every_format(files, name):
    source = files.read("in.csv", 'id,note\n00000007,"a, ""b""\n\tc\\"\n12345678901234567890,=1+1\n')
    copied = files.open(files.write(source.blocks, name)).records
    assert [{"id": row["id"], "note": row["note"]} for row in copied] == source.records
    assert sorted(path.name for path in files.folder.iterdir()) == ["in.csv", name]


@pytest.mark.parametrize("name", ["o.csv", "o.parquet", "o.arrow", "o.csv.gz"])
def test_no_records_still_give_the_columns(files, name):
    (block,) = files.open(files.write(files.read("in.csv", "a,b\n").blocks, name)).blocks
    assert (len(block), block.fields.column_names) == (0, ["a", "b", "anomaly_score"])


@pytest.mark.parametrize("name", ["o.parquet", "o.arrow"])
@pytest.mark.parametrize("rows", [1, 9])
def test_csv_numbers_get_a_type_unless_a_value_would_change(files, name, rows):
    text = "id,n,x,late,money\n007,1,2,1.5,0.5\n008,,-inf,2.5,1.5\n009,3,1e-3,ERR,123456789012345.12345\n"
    written = files.open(files.write(files.read("in.csv", text, chunk_rows=rows).blocks, name)).blocks[0].records
    assert written.drop_columns("anomaly_score").to_pydict() == {
        "id": ["007", "008", "009"],
        "n": [1, None, 3],
        "x": [2.0, -float("inf"), 0.001],
        "late": ["1.5", "2.5", "ERR"],
        "money": ["0.5", "1.5", "123456789012345.12345"],
    }


def test_csv_cells_are_json_numbers_only_where_nothing_changes(files):
    blocks = files.read("in.csv", "id,x,word\n007,1.50,a\n123,,b\n124,ERR,5\n").blocks
    assert files.write(blocks, "o.jsonl").read_text().replace(',"anomaly_score":0.5', "").splitlines() == [
        '{"id":"007","x":1.50,"word":"a"}',
        '{"id":"123","x":null,"word":"b"}',
        '{"id":"124","x":"ERR","word":"5"}',
    ]


def test_json_lines_keep_their_bytes_and_are_strict(files):
    blocks = json_blocks(files, '{ "a": 1.50, "b": "NaN" } \r\n', "{ }", '{"a": NaN, "b": -Infinity}')
    assert files.write(blocks, "o.jsonl").read_text().splitlines() == [
        '{ "a": 1.50, "b": "NaN","anomaly_score":0.5}',
        '{"anomaly_score":0.5}',
        '{"a": null, "b": "-Infinity","anomaly_score":0.5}',
    ]


def test_typed_columns_as_json_and_csv(files):
    table = pa.table(
        {
            "tiny": [1.2e-12, float("nan")],
            "when": pa.array([1, None], pa.timestamp("ns")),
            "day": [datetime.date(2024, 1, 2), None],
            "money": [decimal.Decimal("1.50"), None],
            "bytes": [b"\xff", None],
            "list": [[{"k": "\x00"}, None], None],
            "map": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())),
            "view": pa.array(["v", None], pa.string_view()),
            "nothing": [None, None],
        }
    )
    blocks = [to_block(table, "arrow", "in", 1).slice(row, 1) for row in (0, 1)]
    first, second = strict_json(files.write(blocks, "o.jsonl").read_text())
    assert list(first.values())[:-1] == [
        *(1.2e-12, "1970-01-01 00:00:00.000000001", "2024-01-02", 1.5, "/w=="),
        *([{"k": "\x00"}, None], [{"key": "k", "value": 1}], "v", None),
    ]
    assert set(second.values()) == {None, 0.5}
    assert csv_rows(files.write(blocks, "o.csv"))[0]["money"] == "1.50"
    assert pq.read_table(files.write(blocks, "o.parquet"))["when"].equals(table["when"])


CHANGING = [
    '{"n": 1, "id": 9007199254740993, "flag": true, "x": null}',
    "{}",
    '{"n": 2.50, "id": 0.5, "flag": 3, "x": "a,\\n", "late": {"y": 1}}',
]


@pytest.mark.parametrize("name", ["o.parquet", "o.arrow"])
def test_columnar_output_widens(files, name):
    assert files.open(files.write(json_blocks(files, *CHANGING), name)).records == [
        {"n": 1.0, "id": "9007199254740993", "flag": "true", "x": None, "late.y": None, "anomaly_score": 0.5},
        {"n": None, "id": None, "flag": None, "x": None, "late.y": None, "anomaly_score": 0.5},
        {"n": 2.5, "id": "0.5", "flag": "3", "x": "a,\n", "late.y": 1, "anomaly_score": 0.5},
    ]


def test_csv_output_widens(files):
    assert files.write(json_blocks(files, *CHANGING), "o.csv").read_text() == (
        'n,id,flag,x,late.y,anomaly_score\n1,9007199254740993,true,,,0.5\n,,,,,0.5\n2.50,0.5,3,"a,\n",1,0.5\n'
    )


def test_files_with_other_columns_line_up_by_name(files):
    texts = ["a,b\n1,2\n", "b,a\n3,4\n", "c,a\n5,6\n"]
    blocks = files.open(*(files.save(f"{index}.csv", text) for index, text in enumerate(texts))).blocks
    assert files.write(blocks, "o.csv").read_text() == "a,b,c,anomaly_score\n1,2,,0.5\n4,3,,0.5\n6,,5,0.5\n"
    with pytest.raises(OddflowError, match="'c' appears after the header"):
        files.write(blocks, None, to="csv")


def test_late_keys_on_a_pipe_get_a_column_of_their_own(files, capfd):
    files.write(json_blocks(files, '{"a": 1}', '{"a": 2, "b": "x"}'), None, to="csv")
    assert capfd.readouterr().out == 'a,anomaly_score,late_fields\n1,0.5,\n2,0.5,"{""b"":""x""}"\n'


@pytest.mark.parametrize("name", ["o.csv", "o.jsonl", "o.parquet"])
@pytest.mark.parametrize(
    "content", ["anomaly_score,input_anomaly_score\n7,8\n", '{"anomaly_score":7,"input_anomaly_score":8}']
)
def test_scoring_a_scored_file_keeps_the_old_scores(files, content, name):
    (row,) = files.open(files.write(files.read("in", content).blocks, name)).records
    assert {key: float(value) for key, value in row.items()} == {
        "input_input_anomaly_score": 7,
        "input_anomaly_score": 8,
        "anomaly_score": 0.5,
    }


def test_log_text_and_reasons_are_no_formulas(files):
    blocks = files.read("a.log", "=cmd()\n @SUM(1)\nplain\n", format="log").blocks
    rows = csv_rows(files.write(blocks, "o.csv", anomaly_reason="-x=1"))
    assert [row["log_line"] for row in rows] == ["'=cmd()", "' @SUM(1)", "plain"]
    assert rows[0]["anomaly_reason"] == "'-x=1"
    rows = csv_rows(files.write(json_blocks(files, '{"msg": "=cmd()", "n": -1.5}'), "o.csv", log_template="=cmd()"))
    assert rows == [{"msg": "'=cmd()", "n": "-1.5", "log_template": "'=cmd()"}]


@pytest.mark.parametrize("name", ["o.csv", "o.jsonl.gz", "o.parquet"])
def test_a_failure_leaves_the_old_file_and_nothing_else(files, name):
    def failing():
        yield from files.read("in.csv", SMALL).blocks
        raise KeyboardInterrupt

    old = files.save(name, "old")
    with pytest.raises(KeyboardInterrupt):
        files.write(failing(), name)
    assert old.read_text() == "old"
    assert len(list(files.folder.iterdir())) == 2


def test_links_and_permissions_are_kept(files):
    real = files.save("real.csv", "old")
    real.chmod(0o640)
    (files.folder / "link.csv").symlink_to(real)
    assert files.write(files.read("in.csv", SMALL).blocks, "link.csv").is_symlink()
    assert (real.stat().st_mode & 0o777, len(csv_rows(real))) == (0o640, 1)


def test_a_named_pipe_is_written_not_replaced(files):
    os.mkfifo(pipe := files.folder / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    files.write(files.read("in.csv", SMALL).blocks, "pipe", to="arrow")
    reader.join(30)
    assert pa.ipc.open_stream(received[0]).read_all()["a"].to_pylist() == [1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("to", ["csv", "jsonl", "parquet", "text"])
def test_a_full_disk_is_one_line(files, to):
    with pytest.raises(OddflowError, match=r"^cannot write /dev/full: No space left on device$"):
        files.write(files.read("in.csv", SMALL).blocks, "/dev/full", to=to)


def test_a_closed_pipe_is_left_to_the_caller(files, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as stdout, pytest.raises(BrokenPipeError):
        monkeypatch.setattr(sys, "stdout", stdout)
        files.write(files.read("in.csv", SMALL).blocks, None)


def test_impossible_outputs_are_refused_at_once(files):
    for name, error, message in [
        ("o.xlsx", UsageError, "--to"),
        ("absent/o.parquet", OddflowError, "No such file"),
        ("", OddflowError, "folder"),
    ]:
        with pytest.raises(error, match=message):
            open_sink(str(files.folder / name), to=None, inputs=[])


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_text_and_none_of_the_data_s_control_characters(files, monkeypatch, no_colour):
    blocks = files.read("in.csv", "a,b\x07\n1,\x1b]0;x\x9b\u202e\n").blocks
    monkeypatch.setenv("NO_COLOR", no_colour)
    monkeypatch.setenv("TERM", "xterm")
    screen, device = pty.openpty()
    with os.fdopen(device, "w") as stdout:
        monkeypatch.setattr(sys, "stdout", stdout)
        files.write(blocks, None, anomaly_score=7.125, is_anomaly=True, anomaly_reason="b=\x1b[2J")
    shown = ""
    while shown.count("\n") < 2:
        shown += os.read(screen, 4096).decode()
    os.close(screen)
    assert ("\x1b" in shown) == (not no_colour)
    for ours in ("\x1b[1;31m", "\x1b[1m", "\x1b[0m"):
        shown = shown.replace(ours, "")
    assert shown.split() == ["!", "7.12", "in.csv:2", r"b=\x1b[2J", "a=1", r"b\x07=\x1b]0;x\x9b\u202e"]


def test_places_are_no_longer_than_they_need_be(files):
    paths = [files.save(f"{day}/in.csv", SMALL) for day in ("mon", "tue")]
    (block,) = files.open(*paths).blocks
    added = pa.table({"anomaly_score": [0.5, 0.5]})
    both = TextEncoder(colour=False, width=None, inputs=paths).encode(block, added)
    assert [line.split()[1] for line in both.splitlines()] == [b"mon/in.csv:2", b"tue/in.csv:2"]
    alone = TextEncoder(colour=False, width=None, inputs=paths[:1]).encode(block.slice(0, 1), added[:1])
    assert alone.split() == b"0.50 line 2 a=1 b=2".split()


def test_incidents_and_silences_read_as_sentences():
    known = {"incident": 3, "key": "pump\x07", "kind": "spike", "first_record": 9, "peak_score": 5, "reason": "x=9"}
    silence = {"key": "files", "kind": "silent", "start": "10:00", "reason": "silent: no records for 60 s"}
    events = [
        Event(event="open", source="in.log", line=10, record="x is 9\x1b[2J", **known),
        Event(event="close", last_record=12, count=4, **known),
        Event(event="open", **silence),
        Event(event="close", end="10:05", **silence),
    ]
    shown = TextEncoder(colour=False, width=None).encode(*as_records(events_table(events), "incidents")[:2])
    assert shown.decode().splitlines() == [
        r"!  5.00  incident 3 opened  record 9  pump\x07  x=9",
        r"         in.log:10  x is 9\x1b[2J",
        r"   5.00  incident 3 closed  record 9 to record 12  pump\x07  4 flagged",
        r"!     -  silence opened  10:00  files  silent: no records for 60 s",
        r"      -  silence closed  10:00 to 10:05  files",
    ]


@pytest.mark.parametrize("name", ["o.csv", "o.jsonl", "o.parquet", "o.arrow", "o.txt"])
@pytest.mark.parametrize("content", [SMALL, '{"a": 1, "b": 2}\n'])
@pytest.mark.parametrize("added", [{}, {"cluster": [3]}])
def test_any_columns_may_be_added_or_none(files, name, content, added):
    with open_sink(str(files.folder / name), to=None, inputs=[]) as sink:
        sink.write(files.read("in", content).blocks[0], pa.table(added))
    if name == "o.txt":
        assert ("cluster=3" in (files.folder / name).read_text()) == bool(added)
    else:
        (row,) = files.open(files.folder / name).records
        assert {key: int(value) for key, value in row.items()} == {"a": 1, "b": 2} | dict.fromkeys(added, 3)


@pytest.mark.parametrize(
    ("to", "name", "content", "shown"),
    [
        ("csv", "in.csv", "a,b\x07\n1,\x1b]0;x\x9b\u202e\n", r"1,\x1b]0;x\x9b\u202e,0.5"),
        (
            "jsonl",
            "in.jsonl",
            '{"b": "\\u001b\x7f\x9b\u202e"}\n',
            r'{"b": "\u001b\u007f\u009b\u202e","anomaly_score":0.5}',
        ),
    ],
)
def test_csv_and_json_pass_no_control_characters_to_a_terminal(files, monkeypatch, to, name, content, shown):
    blocks = files.read(name, content).blocks
    screen, device = pty.openpty()
    with os.fdopen(device, "w") as stdout:
        monkeypatch.setattr(sys, "stdout", stdout)
        files.write(blocks, None, to=to)
    text = ""
    while not text.endswith(("0.5\r\n", "}\r\n")):
        text += os.read(screen, 4096).decode()
    os.close(screen)
    assert text.splitlines()[-1] == shown
    assert text.replace("\r\n", "").isprintable()


@pytest.mark.parametrize(
    ("name", "content", "output", "expected"),
    [
        ("in.json", '[{"a": 1.50},\n {"a":\n "x\\ny"}]', "o.json", [{"a": 1.5}, {"a": "x\ny"}]),
        ("in.json", "[]", "o.json", []),
        ("in.jsonl", '{"a": 1}\n{"a": 2}\n', "o.json", [{"a": 1}, {"a": 2}]),
        ("in.csv", SMALL, "o.json", [{"a": 1, "b": 2}]),
        ("in.json", '{"a": 1}\n{"a": 2}\n', "o.json", None),
        ("in.txt", "a\tb\n1.50\tx y\n2\tz\n", "o.txt", None),
        ("in.csv", "a;b\n1,5;x\n2,5;y\n", "o.txt", None),
        ("in.csv", "1,2\n3,4\n5,6\n", "o.dat", None),
        ("in.log", "10:00:00 INFO =up\n10:00:01 ERROR down\n\tat a.B(C.java:1)\n", "o.log", None),
    ],
)
def test_records_can_keep_the_form_of_their_input(files, name, content, output, expected):
    with open_sink(str(files.folder / output), to=None, inputs=[], as_input=True) as sink:
        for block in files.read(name, content, chunk_rows=1).blocks:
            sink.write(block, block.records.select([]))
    written = (files.folder / output).read_text()
    assert written == content if expected is None else json.loads(written) == expected
