"""The file source and its decoding, stepped by hand, so that many orders of events can be tried."""

import contextlib
import gzip
import itertools
import json
import os
import random
import time

import pytest
from jobs.watch.rotation import RotatedLog
from jobs.watch.watching import append, readings, wait_for

from oddflow.connectors.limits import MAX_RECORD_BYTES
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources import pauses
from oddflow.connectors.sources.feeds import Feeds
from oddflow.connectors.sources.files import FileSource
from oddflow.connectors.sources.source import Run


@pytest.fixture
def follow():
    with contextlib.ExitStack() as stack:

        def start(pattern, **options):
            follower = Follower(pattern, stack.enter_context(Rejects(pattern.parent / "x.rejected.jsonl")), **options)
            stack.callback(lambda: follower.source and follower.stop())
            return follower

        yield start


class Follower:
    def __init__(self, pattern, rejects, from_end=False, encoding=None):
        self._pattern, self._from_end, self._encoding, self.rejects = pattern, from_end, encoding, rejects
        self.rows, self._positions = [], {}
        self._feeds = Feeds(None, self.rejects)
        self.source = None
        self.start()

    def start(self):
        self.source = FileSource([str(self._pattern)], from_end=self._from_end, is_ours=lambda _: False)
        self.source.open(json.loads(json.dumps(self._positions)), Run(None, lambda: None))
        saved, self._feeds = json.dumps(self._feeds.state()), Feeds(None, self.rejects, self._encoding)
        self._feeds.restore(json.loads(saved))
        self.read()

    def stop(self):
        self.source.close()
        self.source = None

    def read(self):
        for chunk in self.source.read():
            for block in self._feeds.decode(chunk.feed, chunk):
                self.rows += block.records.to_pylist()
            if chunk.then == "gone":
                self._positions.pop(chunk.feed, None)
            else:
                self._positions[chunk.feed] = chunk.position

    def catch_up(self, count):
        """Return the first field of each record, once there are enough and a further look finds no more."""
        for _ in range(20_000):
            if len(self.rows) >= count:
                break
            self.read()
            time.sleep(0.001)
        self.read()
        return [next(iter(row.values())) for row in self.rows]


def numbers(first, end):
    return list(range(first, end))


@pytest.mark.parametrize("seed", [*range(40), 444, 696, 957, 1031])
def test_random_writes_rotations_and_restarts(tmp_path, follow, seed):
    chance, is_csv = random.Random(seed), seed % 3 == 0
    lines = (f"{number},{number % 7}.5\n" for number in itertools.count()) if is_csv else readings(10**9)
    log = RotatedLog(tmp_path / ("a.csv" if is_csv else "a.jsonl"), lines, chance, "id,volts\n" * is_csv)
    log.write(10)
    follower = follow(tmp_path / chance.choice([log.path.name, "a.*"]))
    for _ in range(40):
        step = chance.choice(["write"] * 5 + ["read"] * 3 + ["rename", "copy", "delete", "compress", "toggle"])
        if step == "write":
            log.write(chance.choice([1, 2, 30, 300, 2000]), may_stop_within_a_line=True)
        elif step == "toggle":
            follower.stop() if follower.source else follower.start()
        elif step == "compress":
            log.compress()
        elif step in ("rename", "copy"):
            log.rotate(step)
        elif follower.source and step == "read":
            follower.read()
        elif follower.source:  # What is deleted must have been read.
            log.write(1)
            follower.catch_up(len(log.written))
            log.rotate(step)
    log.write(10)
    if not follower.source:
        follower.start()
    assert list(map(int, follower.catch_up(len(log.written)))) == numbers(0, len(log.written))
    assert follower.rejects.count == 0


def test_a_deleted_file_is_read_to_its_end(tmp_path, follow):
    append(path := tmp_path / "a.jsonl", readings(5))
    follower = follow(path)
    append(path, readings(5, 5))
    path.unlink()
    append(path, readings(5, 10))
    assert follower.catch_up(15) == numbers(0, 15)


def test_a_writer_may_go_on_in_the_renamed_file(tmp_path, follow):
    append(path := tmp_path / "a.jsonl", readings(5))
    follower = follow(path)
    path.rename(old := tmp_path / "elsewhere.txt")
    append(path, readings(1, 5))
    follower.catch_up(6)
    append(old, readings(1, 6))
    assert follower.catch_up(7) == numbers(0, 7)


def test_a_reused_inode_with_the_same_first_line_is_a_new_file(tmp_path, follow, caplog):
    banner = list(readings(1))
    append(path := tmp_path / "a.jsonl", [*banner, *readings(5, 1)])
    follower = follow(path)
    follower.stop()
    path.write_text("".join([*banner, *readings(20, 6)]))
    follower.start()
    assert follower.catch_up(27) == [*numbers(0, 6), 0, *numbers(6, 26)]
    assert "was replaced or removed" in caplog.text


def test_files_with_the_same_content_are_both_read(tmp_path, follow):
    for name in ("a.jsonl", "b.jsonl"):
        append(tmp_path / name, readings(100))
    assert follow(tmp_path / "*.jsonl").catch_up(200) == numbers(0, 100) * 2


def test_old_generations_are_not_read_unless_asked_for(tmp_path, follow):
    (tmp_path / "a.jsonl.2.gz").write_bytes(gzip.compress("".join(readings(5)).encode()))
    append(tmp_path / "a.jsonl.1", readings(5, 5))
    append(tmp_path / "a.jsonl", readings(5, 10))
    assert follow(tmp_path / "a.jsonl").catch_up(5) == numbers(10, 15)
    assert follow(tmp_path / "a.jsonl*").catch_up(15) == numbers(0, 15)


def test_the_hole_that_truncation_leaves_under_a_writer_is_skipped(tmp_path, follow):
    with (path := tmp_path / "a.jsonl").open("w", buffering=1) as careless:
        careless.writelines(readings(2000))
        follower = follow(path)
        follower.catch_up(2000)
        path.write_text("")
        careless.writelines(readings(5, 2000))
    assert follower.catch_up(2005) == numbers(0, 2005)
    assert follower.rejects.count == 0


def test_a_link_that_is_pointed_at_a_new_file(tmp_path, follow):
    (tmp_path / "pods").mkdir()
    append(first := tmp_path / "pods" / "first", readings(5))
    (link := tmp_path / "a.jsonl").symlink_to(first)
    follower = follow(link)
    append(first, readings(1, 5))
    append(second := tmp_path / "pods" / "second", readings(4, 6))
    link.unlink()
    link.symlink_to(second)
    assert follower.catch_up(10) == numbers(0, 10)


def test_from_end_applies_only_to_the_first_look(tmp_path, follow):
    append(tmp_path / "a.jsonl", [*readings(5), '{"id":'])
    follower = follow(tmp_path / "*.jsonl", from_end=True)
    follower.stop()
    append(tmp_path / "a.jsonl", ["5}\n"])
    append(tmp_path / "b.jsonl", readings(2, 6))
    follower.start()
    assert follower.catch_up(3) == [5, 6, 7]


def test_long_lines_pass_and_an_endless_one_is_rejected(tmp_path, follow):
    long, endless = (f'{{"id":1,"text":"{"x" * size}"}}\n' for size in (5_000_000, MAX_RECORD_BYTES + 3_000_000))
    append(path := tmp_path / "a.jsonl", [*readings(1), long, endless, *readings(1, 2)])
    follower = follow(path)
    assert follower.catch_up(3) == [0, 1, 2]
    assert follower.rejects.count == 1


def test_an_unclosed_quote_costs_one_line(tmp_path, follow):
    rows = [f"{number},ok\n" for number in range(400)]
    append(path := tmp_path / "a.csv", ["id,note\n", *rows[:150], '0,"oops\n', *rows[150:]])
    follower = follow(path)
    assert list(map(int, follower.catch_up(400))) == numbers(0, 400)
    assert follower.rejects.count == 1


@pytest.mark.parametrize(
    ("encoding", "named", "ending"),
    [("utf-8-sig", None, "\r\n"), ("utf-16", None, "\r\n"), ("cp1252", None, "\r"), ("iso2022_jp", "iso2022_jp", "\n")],
)
def test_encodings_byte_by_byte(tmp_path, follow, encoding, named, ending):
    names = [f"{'東京' if named else 'Zürich'} {number}" for number in range(12)]
    follower = follow(path := tmp_path / "a.csv", encoding=named)
    with path.open("wb", buffering=0) as file:
        for byte in ending.join(["place;volts", *(f"{name};1,5" for name in names), ""]).encode(encoding):
            file.write(bytes([byte]))
            follower.read()
    assert follower.catch_up(12) == names


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(pauses, "QUIET_SECONDS", 0)
    monkeypatch.setattr(pauses, "IDLE_SECONDS", 0)


@pytest.mark.parametrize(
    ("name", "text", "count"),
    [
        ("a.log", "INFO up\nFATAL out of memory", 2),
        ("output", "service is starting\n", 1),
        ("a.jsonl", '{"a": 1}\n{"a": 2}', 2),
        ("a.jsonl", '{"a": 1}\n{"a": {"b": 2}', 1),
        ("a.csv", "a,b\n1,2\n3,4", 1),
        ("output", "Time (s),Flow rate\n", 0),
        ("a.log", "INFO up\nINFO ".ljust(4096, "x"), 1),
    ],
    ids=["last words", "first line", "object", "part of an object", "part of a row", "header", "full buffer"],
)
def test_what_counts_as_a_record_once_the_writer_is_idle(tmp_path, follow, impatient, name, text, count):
    append(path := tmp_path / name, [text])
    follower = follow(path)
    for _ in range(4):
        follower.read()
    assert (len(follower.rows), follower.rejects.count) == (count, 0)


@pytest.mark.parametrize("old", ["a.jsonl-20260{}", "a.jsonl-2026-0{}", "old/a.jsonl-2026010{}"])
def test_generations_made_while_stopped(tmp_path, follow, old):
    append(path := tmp_path / "a.jsonl", readings(5))
    follower = follow(path)
    follower.stop()
    (tmp_path / "old").mkdir()
    for number in (1, 2, 3):
        path.rename(tmp_path / old.format(number))
        append(path, readings(5, 5 * number))
    for _ in range(2):
        follower.start()
        assert follower.catch_up(20) == numbers(0, 20)
        follower.stop()


def test_a_state_of_version_1_does_not_read_again_what_it_had_lost_sight_of(tmp_path, follow):
    append(path := tmp_path / "a.jsonl", readings(5, 5))
    follower = follow(path)
    follower.stop()
    del follower._positions["version"]
    (tmp_path / "old").mkdir()
    append(forgotten := tmp_path / "old/a.jsonl.1", readings(5))
    os.utime(forgotten, ns=(0, path.stat().st_mtime_ns - 1))
    follower.start()
    assert follower.catch_up(5) == numbers(5, 10)


def test_a_stack_trace_stays_one_record(tmp_path, follow):
    follower = follow(path := tmp_path / "app.log")
    lines = ["12:00:01 ERROR failed\n", "java.io.IOException: disk\n", "\tat a.B.c(B.java:1)\n", "12:00:02 INFO ok\n"]
    append(path, [*["12:00:00 INFO ok\n"] * 10, *lines])
    wait_for(lambda: len(follower.catch_up(12)) == 12)
    assert follower.catch_up(12)[10:] == ["".join(lines[:3]).rstrip(), lines[3].rstrip()]
