"""Writes the states and models that later releases must open: `PYTHONPATH=tests python -m state.stored_state`.

Run it when the format gets a new version, and keep the folders of the earlier versions. It needs only the installed
command, so it also runs in the environment of an earlier release.
"""

import contextlib
import json
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
from state.samples import BATCH_ARGUMENTS, JOURNALED, PIPELINES, SAMPLES, SAVED, STORED, batch_text

import oddflow

ODDFLOW = Path(sys.executable).with_name("oddflow")


def run_until(has_happened, stop, *arguments):
    with subprocess.Popen([ODDFLOW, *arguments], stderr=subprocess.DEVNULL) as process:
        while not has_happened():
            assert process.poll() is None, arguments
            time.sleep(0.001)
        process.send_signal(stop)


def has_written(count, path=Path("out.jsonl")):
    return lambda: path.exists() and path.read_bytes().count(b"\n") >= count


def checkpoints():
    return sorted(Path("state").glob("checkpoint-*"))


def manifest_of(path):
    with np.load(path) as arrays:
        return json.loads(arrays["manifest"].tobytes())


def pack(target, without):
    """Store the working folder as if it had been /data."""
    for path in checkpoints():
        with np.load(path) as stored:
            arrays = dict(stored)
        manifest = arrays["manifest"].tobytes().replace(bytes(Path.cwd()), b"/data")
        np.savez(path, **arrays | {"manifest": np.frombuffer(manifest, np.uint8)})
    Path(without).unlink()
    with tarfile.open(target, "w:xz") as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path, filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False))


def write_state(sample, target):
    """A checkpoint, a journal and the output, as a kill leaves them."""
    Path(sample.file).write_text(sample.text(SAVED))
    run_until(has_written(SAVED), signal.SIGTERM, "watch", *sample.watch_arguments)
    Path(sample.file).write_text(sample.text(JOURNALED))
    run_until(has_written(JOURNALED), signal.SIGKILL, "watch", *sample.watch_arguments, "--checkpoint-seconds", "1000")
    pack(target, sample.file)


def write_batch(target):
    Path("feed.jsonl").write_text(batch_text())
    run_until(checkpoints, signal.SIGKILL, *BATCH_ARGUMENTS)
    assert manifest_of(checkpoints()[-1])["state"]["phase"] == "running"
    pack(target, "feed.jsonl")


def write_model(sample, target):
    text = sample.text(SAVED, faults=()).encode()
    subprocess.run([ODDFLOW, "fit", "-", "-o", target, "--quiet", *sample.options], input=text, check=True)


def write_pipeline(setting, target):
    kind, value = PIPELINES[setting]
    pipeline = oddflow.Pipeline(**{setting: value})
    pipeline.score(SAMPLES[kind].records(SAVED))
    pipeline.save(target)


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def main():
    with scratch():
        oddflow.Pipeline().save("empty")
        folder = STORED.resolve() / f"version-{manifest_of('empty')['version']}"
    folder.mkdir(exist_ok=True)
    for kind, sample in SAMPLES.items():
        write_model(sample, folder / f"{kind}.model")
        with scratch():
            write_state(sample, folder / f"{kind}.tar.xz")
    for setting in PIPELINES:
        write_pipeline(setting, folder / f"{setting}.pipeline")
    with scratch():
        write_batch(folder / "batch.tar.xz")


if __name__ == "__main__":
    main()
