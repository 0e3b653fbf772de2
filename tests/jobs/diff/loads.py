"""Made-up loads of orders and made-up builds."""

from pathlib import Path

import numpy as np
import pandas as pd

_STEPS = ("resolving", "linking", "packing", "signing", "indexing", "stripping")


def orders(seed, rows=5000, day=0):
    random = np.random.default_rng(seed)
    moments = pd.Timestamp("2026-05-01") + pd.to_timedelta(day * 86400 + np.sort(random.integers(0, 86400, rows)), "s")
    return pd.DataFrame(
        {
            "placed": moments.strftime("%Y-%m-%dT%H:%M:%S"),
            "ref": [f"R{number:09x}" for number in random.choice(2**35, rows, replace=False)],
            "receipt": day * rows + random.permutation(rows),
            "odometer": day * rows + np.cumsum(random.uniform(0.1, 1.9, rows)),
            "day": day + 1,
            "run_id": f"run-{seed}",
            "total": random.lognormal(3, 1, rows).round(2),
            "items": random.poisson(2, rows) + 1,
            "method": random.choice(["card", "cash", "voucher"], rows, p=[0.8, 0.17, 0.03]),
            "town": [f"town {number}" for number in random.zipf(1.5, rows)],
            "gift": random.random(rows) < 0.1,
            "note": np.where(random.random(rows) < 0.2, "call first", None),
        }
    )


def build(seed, before_end=(), *, status=0, leave_out="\0"):
    """Return the lines of a build. Its times, colours, downloads and order differ with the seed."""
    random = np.random.default_rng(seed)
    work = [f"{step} the {step[:4]} module in {random.integers(90, 200)} ms" for step in _STEPS]
    work += [f"test case_{number} PASSED" for number in range(30)]
    fetched = [f"Downloading https://example.org/{random.integers(999)}.jar (500 kB/s)" for _ in range(seed % 7)]
    lines = [
        f"Started on Tue Jan {seed % 28 + 1} 10:{seed % 60:02}:00 UTC 2027 at {random.integers(2**60):x}",
        "using compiler 14.2.0",
        *fetched,
        "".join(f"\r{share}% |{'█' * (share // 20)}|" for share in range(seed % 5 + 40, 100, 20)),
        "error: no cache yet, going on without it",
        *random.permutation(work),
        "Tests run: 30, Failures: 0, Errors: 0",
        "publishing the package",
        *before_end,
        f"Process completed with exit code {status}.",
    ]
    colour = "\x1b[32m" * (seed % 2)
    return [
        f"2027-01-{seed % 28 + 1:02}T10:00:{row % 60:02}.{random.integers(10**6):06}Z {colour}{line}"
        for row, line in enumerate(lines)
        if leave_out not in line
    ]


def failed_builds():
    """Return the last lines of each tool's build, and those of them that tell the cause."""
    _, *parts = Path(__file__).with_name("failed_builds.txt").read_text().split("\n== ")
    return {
        name: ([line.removeprefix(">>") for line in lines], [line[2:] for line in lines if line.startswith(">>")])
        for name, *lines in map(str.splitlines, parts)
    }


def saved(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path
