"""Times whole processes and prints the results as Markdown tables.

Each module beside this one has `run(bench)`, and ends with `main(run)` so that it can also be run alone.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ODDFLOW = str(Path(sys.executable).with_name("oddflow"))

Command = Sequence[str | Path]

# A child's peak memory starts from its parent's, so a bare interpreter stands between us and the command.
_MEASURE = """
import os, subprocess, sys, time
began = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(status, time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_megabytes: float


@dataclass(frozen=True)
class Bench:
    folder: Path
    scale: float
    repeats: int
    only: str | None

    def size(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def wants(self, case: str) -> bool:
        return self.only is None or self.only.lower() in case.lower()

    def input(self, name: str, make: Callable[[Path], object]) -> Path:
        """Return a generated file or folder, making it if an earlier run has not. Put its size in its name."""
        path = self.folder / name
        if not path.exists():
            make(draft := self.folder / f"draft-{name}")
            draft.rename(path)
        return path

    def time(self, command: Command, repeats: int | None = None) -> Timing:
        """Return the median wall time and the highest peak memory of a command."""
        return _summed_up([_time_once(command) for _ in range(repeats or self.repeats)])

    def compare(self, case: str, contenders: Mapping[str, tuple[Command, int]]) -> None:
        """Time each (command, records it handles), oddflow first, and print how many times as fast oddflow is."""
        rows, ours = [], None
        # They take turns, so that a slow minute of the machine slows all of them.
        turns = [[_time_once(command) for command, _ in contenders.values()] for _ in range(self.repeats)]
        for (name, (_, records)), timings in zip(contenders.items(), zip(*turns, strict=True), strict=True):
            timing = _summed_up(timings)
            rate = records / timing.seconds
            ours = ours or rate
            figures = f"{records:,}", f"{timing.seconds:.2f}", f"{rate:,.0f}", f"{timing.peak_megabytes:.0f}"
            rows.append((name, *figures, f"{ours / rate:.2f}x"))
        print_table(case, ("Program", "Records", "Seconds", "Records/s", "Peak MB", "oddflow's speed"), rows)


def python(script: str | Path, *arguments: str | Path) -> Command:
    """Return the command that runs a script of the `peers` folder."""
    return [sys.executable, Path(__file__).with_name("peers") / script, *arguments]


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n", *("| " + " | ".join(map(str, line)) + " |" for line in lines), sep="\n", flush=True)


def main(*parts: Callable[[Bench], None]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", help="run the cases that have this in their name")
    parser.add_argument("--scale", type=float, default=1, help="multiply the size of each input")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the generated inputs here, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for part in parts:
            part(Bench(folder, options.scale, options.repeats, options.only))


def _summed_up(timings: Sequence[Timing]) -> Timing:
    return Timing(statistics.median(t.seconds for t in timings), max(t.peak_megabytes for t in timings))


def _time_once(command: Command) -> Timing:
    os.sync()  # Or this run would pay for writing out the last one's output.
    done = subprocess.run([sys.executable, "-S", "-c", _MEASURE, *command], capture_output=True, text=True)
    if done.returncode or not done.stdout.startswith("0 "):
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return Timing(*map(float, done.stdout.split()[1:]))
