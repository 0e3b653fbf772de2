"""Writes the state and models that later releases must open: `PYTHONPATH=tests python -m state.stored_state`.

Run it when the format gets a new version, and keep the folders of the earlier versions.
"""

import shutil
import tempfile
from pathlib import Path

from jobs.watch.watching import FEEDS, Watcher, append
from support import run

from oddflow.state.archive import FORMAT_VERSION

STORED = Path(__file__).with_name("stored")
SAVED_RECORDS, JOURNALED_RECORDS = 1200, 100


def arguments(kind):
    name, _, options = FEEDS[kind]
    return name, "--state", "state", "-o", "out.jsonl", *options


def write_state(kind, target):
    """A checkpoint and a journal, as a kill leaves them."""
    name, lines, _ = FEEDS[kind]
    with tempfile.TemporaryDirectory() as scratch:
        folder, state = Path(scratch), Path(scratch, "state")
        append(folder / name, lines(SAVED_RECORDS))
        watcher = Watcher(folder, "first", arguments(kind), {})
        watcher.wait_for_lines(folder / "out.jsonl", SAVED_RECORDS)
        watcher.stop()
        append(folder / name, lines(JOURNALED_RECORDS, SAVED_RECORDS))
        watcher = Watcher(folder, "second", [*arguments(kind), "--checkpoint-seconds", 1000], {})
        watcher.wait_for_lines(folder / "out.jsonl", SAVED_RECORDS + JOURNALED_RECORDS)
        watcher.kill()
        shutil.make_archive(str(target), "xztar", state)


def write_model(kind, target):
    _, lines, options = FEEDS[kind]
    run("fit", "-", "-o", target.with_suffix(".model"), *options, input="".join(lines(700)))


if __name__ == "__main__":
    for kind in FEEDS:
        write_state(kind, target := STORED / f"version-{FORMAT_VERSION}" / kind)
        write_model(kind, target)
