"""What rules cost, through the command and the Python API, and how long `inspect` and `dismiss` take."""

import shutil
import sys
from pathlib import Path

import numpy as np
from harness import ODDFLOW, Bench, main, print_table

_THROUGH_PYTHON = "import sys, oddflow; oddflow.score(sys.argv[1], config=sys.argv[2], output=sys.argv[3])"


def service_log(bench: Bench, lines: int) -> Path:
    """One line in a thousand is an error, of many kinds."""

    def make(path: Path) -> None:
        random = np.random.default_rng(0)
        times = np.datetime_as_string(np.datetime64("2026-03-02", "ms") + np.arange(lines) * 50)
        words = ["".join(letters) for letters in random.choice(list("abcdefghij"), (200, 6))]
        with path.open("w") as file:
            for row, (time, number) in enumerate(zip(times, random.integers(10**6, size=lines).tolist(), strict=True)):
                error = f"ERROR {words[number % 200]} subsystem failed"
                file.write(f"{time} {error if row % 1000 == 999 else f'INFO request {number} took {number % 90} ms'}\n")

    return bench.input(f"service-{lines}.log", make)


def rules(bench: Bench, count: int) -> Path:
    """Every other one is an `always` rule, which is sought in every line."""
    text = (f'[[{("mute", "always")[number % 2]}]]\nmatch = "unit-{number} (lost|failed)"\n' for number in range(count))
    return bench.input(f"rules-{count}.toml", lambda path: path.write_text("".join(text)))


def run(bench: Bench) -> None:
    target, sizes = bench.folder / "out.jsonl", (1000, bench.size(200_000), bench.size(2_000_000))
    if bench.wants(case := "Rules on a log: seconds, and peak MB"):
        bench.time([ODDFLOW, "score", service_log(bench, 1000), "-o", target], 1)
        rows = []
        for count in (0, 1, 100, 1000):
            config = rules(bench, count)
            commands = [
                [ODDFLOW, "score", service_log(bench, lines), "-o", target, "--config", config] for lines in sizes
            ]
            commands.append([sys.executable, "-c", _THROUGH_PYTHON, service_log(bench, sizes[-1]), config, target])
            rows.append(
                [count, *(f"{each.seconds:.2f}, {each.peak_megabytes:.0f}" for each in map(bench.time, commands))]
            )
        print_table(case, ("Rules", *(f"{lines:,} lines" for lines in sizes), "The last, from Python"), rows)

    if bench.wants(case := "Inspect and dismiss, seconds"):
        rows = []
        for lines in (10_000, *sizes[1:]):
            shutil.rmtree(state := bench.folder / "state", ignore_errors=True)
            bench.time([ODDFLOW, "score", service_log(bench, lines), "-o", target, "--state", state], 1)
            commands = [ODDFLOW, "inspect", state], [ODDFLOW, "dismiss", "1", "--state", state]
            rows.append([f"{lines:,}", *(f"{bench.time(command).seconds:.2f}" for command in commands)])
        print_table(case, ("Lines behind the state", "inspect", "dismiss"), rows)


if __name__ == "__main__":
    main(run)
