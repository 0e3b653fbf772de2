"""`watch --state` through kills, damage and changes of mind."""

import os
import random
import resource
import shutil
import subprocess

import numpy as np
import pytest
from jobs.watch.kills import KILLED_FEEDS, kill_and_compare
from jobs.watch.watching import append, readings, records, unbroken
from support import run

from oddflow.core.errors import OddflowError
from oddflow.state.journal import Journal
from oddflow.state.store import Store

USUAL = ("feed.jsonl", "-o", "out.jsonl", "--state", "state")


@pytest.mark.parametrize("kind", KILLED_FEEDS)
def test_kills_and_rotations_change_nothing(watch, tmp_path, kind):
    outcome = kill_and_compare(watch, tmp_path, kind, 3, seed=len(kind))
    assert len(outcome.lines) > 1000 and outcome.events and outcome.dismissals
    assert outcome.lines == outcome.expected_lines
    assert outcome.events == outcome.expected_events


def test_a_restart_repeats_how_several_files_were_interleaved(watch, tmp_path):
    out, arguments = tmp_path / "out.jsonl", ("in-*.jsonl", *USUAL[1:], "--checkpoint-seconds", 1000)
    watcher = watch(*arguments)
    for turn in range(6):
        append(tmp_path / f"in-{turn % 2}.jsonl", readings(100, 100 * turn))
        watcher.wait_for_lines(out, 100 * turn + 100)
    watcher.kill()
    before = out.read_bytes()
    out.write_bytes(before[:1234])  # As a power cut may leave it.
    (tmp_path / "in-0.jsonl").unlink()
    watcher = watch(*arguments)
    watcher.wait_for_lines(out, 600)
    watcher.stop()
    assert out.read_bytes() == before


def test_new_records_are_not_taken_for_equal_ones_that_others_appended(watch, tmp_path):
    feed, out = tmp_path / "feed.jsonl", tmp_path / "out.jsonl"
    append(feed, readings(10))
    watcher = watch(*USUAL)
    watcher.wait_for_lines(out, 10)
    watcher.kill()
    for path in (out, feed):
        append(path, readings(5, 10))
    watcher = watch(*USUAL)
    watcher.wait_for_lines(out, 20)
    watcher.stop()
    assert [record["id"] for record in records(out)] == [*range(15), *range(10, 15)]


@pytest.fixture(scope="module")
def stopped_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    run("watch", "-", *USUAL[1:], input="".join(readings(600)), cwd=folder)
    return folder


@pytest.fixture
def resume(stopped_once, tmp_path):
    """Runs on a copy of the state and the output that 600 records have left."""
    shutil.copytree(stopped_once, tmp_path, dirs_exist_ok=True)
    more = "".join(readings(400, 600))
    return lambda *options, **how: run("watch", "-", *USUAL[1:], *options, input=more, cwd=tmp_path, **how).stderr


def checkpoints(folder):
    return sorted((folder / "state").glob("checkpoint-*"))


def test_a_damaged_checkpoint_falls_back_to_the_one_before(resume, tmp_path):
    newest = checkpoints(tmp_path)[-1]
    newest.write_bytes(newest.read_bytes()[:-100])
    assert f"{newest.name} is damaged" in resume()
    assert (tmp_path / "out.jsonl").read_text() == unbroken(readings(1000))


@pytest.mark.parametrize("harm", [lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_without_a_sound_checkpoint_it_refuses_to_start_over(resume, tmp_path, harm):
    for path in checkpoints(tmp_path):
        harm(path)
    assert "cannot resume" in resume(status=1)
    assert len(records(tmp_path / "out.jsonl")) == 600


def test_changed_settings_are_named_and_others_apply(resume, tmp_path):
    assert 'ignore was unset and is now ["amps"]; seed was 0 and is now 3' in resume(
        "--seed", 3, "--ignore", "amps", status=2
    )
    append(tmp_path / "out.jsonl", ['{"id":"written by someone else"}\n'])
    resume("--only-anomalies", "--sensitivity", 0.01)
    assert [record["id"] for record in records(tmp_path / "out.jsonl")[599:]] == [599, "written by someone else", 700]


def test_a_second_process_is_refused(watch, tmp_path):
    watch(*USUAL).wait_for_log("waiting for")
    assert "in use by another process" in run("watch", *USUAL, status=1, cwd=tmp_path).stderr


@pytest.mark.parametrize("limit", [20_000, 150_000])
def test_a_full_disk_is_named_and_costs_nothing(watch, tmp_path, limit):
    """A cap on the size of files fails a write in the middle, as a full disk does."""
    append(tmp_path / "feed.jsonl", lines := list(readings(2000)))
    expected = unbroken(lines)
    watcher = watch(*USUAL, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert "oddflow: cannot write" in watcher.ended(status=1)
    watcher = watch(*USUAL)
    watcher.wait_for_lines(tmp_path / "out.jsonl", 2000)
    watcher.stop()
    assert (tmp_path / "out.jsonl").read_text() == expected


def test_stdout_gets_every_record_at_least_once(watch, tmp_path):
    append(tmp_path / "feed.jsonl", lines := list(readings(3000)))
    watcher = watch("feed.jsonl", "--state", "state", stdout=subprocess.PIPE, text=True)
    seen = [watcher.process.stdout.readline() for _ in range(500)]
    watcher.kill()
    with (out := tmp_path / "rest").open("w") as rest:
        watcher = watch("feed.jsonl", "--state", "state", stdout=rest)
    watcher.wait_for(lambda: '"id":2999' in out.read_text())
    watcher.stop()
    assert {*seen, *out.read_text().splitlines(True)} == set(unbroken(lines).splitlines(True))


def damaged(content, chance):
    at = chance.choice(
        [chance.randrange(len(content)), chance.randrange(200), len(content) - 1 - chance.randrange(200)]
    )
    flipped = bytes([content[at] ^ 1 << chance.randrange(8)])
    return content[:at] + chance.choice([flipped + content[at + 1 :], b"", bytes(64) + content[at + 64 :]])


def test_no_damage_to_a_checkpoint_passes_for_other_state(tmp_path):
    state = {"large": np.arange(5000.0), "small": np.arange(3), "text": "abc"}
    with Store(str(tmp_path)) as store:
        store.save(0, state).result()
        path, chance, refused = store.path("checkpoint", 0), random.Random(0), 0
        content = path.read_bytes()
        for _ in range(600):
            path.write_bytes(damaged(content, chance))
            try:
                np.testing.assert_equal(store.load(), state)
            except OddflowError:
                refused += 1
    assert refused > 400


def replayed(store, more=None):
    journal = Journal(store, is_only_copy=True)
    entries = list(journal.replay(0))
    for entry in more or []:
        journal.begin(max(store.numbers("journal")) + 1) if entry is None else journal.append(entry)
    journal.close()
    return entries


def test_journals_follow_on_after_a_crash_within_an_entry(tmp_path, caplog):
    with Store(str(tmp_path)) as store:
        replayed(store, [b"whole", b"cut short"])
        os.truncate(path := store.path("journal", 0), path.stat().st_size - 3)
        assert replayed(store, [None, b"later"]) == [b"whole"]
        assert replayed(store) == [b"whole", None, b"later"]
    assert not caplog.text


def test_a_damaged_journal_gives_a_true_beginning_and_a_warning(tmp_path, caplog):
    chance = random.Random(0)
    entries = [*(chance.randbytes(chance.randrange(1, 100)) for _ in range(20)), None, b"later"]
    with Store(str(tmp_path)) as store:
        replayed(store, entries)
        first, second = (store.path("journal", number) for number in (0, 1))
        contents = first.read_bytes(), second.read_bytes()
        for _ in range(500):
            caplog.clear()
            first.write_bytes(damaged(contents[0], chance))
            second.write_bytes(contents[1])
            found = replayed(store)
            assert found == entries[: len(found)]
            assert found == entries or "is damaged" in caplog.text


def test_a_large_backlog_is_read_again_and_not_journaled(watch, tmp_path):
    size = (tmp_path / "feed.jsonl").write_text(text := "".join(readings(10_000)) * 50)
    watcher = watch(*USUAL, "--checkpoint-seconds", 1000)
    watcher.wait_for_lines(out := tmp_path / "out.jsonl", 1)
    watcher.kill()
    assert sum(path.stat().st_size for path in (tmp_path / "state").iterdir()) < size / 4
    watcher = watch(*USUAL)
    expected = unbroken([text])
    watcher.wait_for(lambda: out.stat().st_size >= len(expected))
    watcher.stop()
    assert hash(out.read_text()) == hash(expected)
