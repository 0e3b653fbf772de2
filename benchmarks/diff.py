"""`diff` beside `score` on the same records, from the command and from Python, at three sizes."""

import sys
from functools import partial

from harness import ODDFLOW, Bench, Command, main, print_table
from report import log, table, write

SIZES = 1000, 200_000, 2_000_000
_FROM_PYTHON = "import sys, oddflow; oddflow.diff(*sys.argv[1:])"


def run(bench: Bench) -> None:
    results = []
    for make, suffix in ((table, "csv"), (log, "log")):
        if not bench.wants(f"diff {make.__name__}"):
            continue
        for rows in map(bench.size, SIZES):
            old = bench.input(f"diff-old-{rows}.{suffix}", partial(write, make, rows))
            new = bench.input(f"diff-new-{rows}.{suffix}", partial(write, make, rows, start=rows))
            commands: list[Command] = [
                [ODDFLOW, "diff", old, new],
                [sys.executable, "-c", _FROM_PYTHON, old, new],
                [ODDFLOW, "score", old, new, "--only-anomalies"],
            ]
            timings = [
                bench.time(command, repeats=1 if rows == bench.size(SIZES[-1]) else None) for command in commands
            ]
            figures = (f"{timing.seconds:.2f} s, {timing.peak_megabytes:.0f} MB" for timing in timings)
            results.append((suffix, f"{rows:,}", *figures))
    if results:
        print_table("Comparing two runs", ("Data", "Records a side", "diff", "oddflow.diff", "score, both"), results)


if __name__ == "__main__":
    main(run)
