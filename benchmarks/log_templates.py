"""How well lines are grouped, on logs written from the logging calls of installed packages.

The wording is the packages' own and the true template of each line is known. The values are made up.
"""

import ast
import importlib.util
import random
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow.parquet as pq
from harness import ODDFLOW, Bench, main, print_table

PACKAGES = ("asyncio", "botocore", "distributed", "fsspec", "multiprocessing", "numba", "tornado", "urllib3")
LINES = 2000

_LEVELS = ("debug", "info", "warning", "error", "exception", "critical")
_FIELD = re.compile(r"%[-#.\d]*[a-z]")
_NAMES = "alpha backup billing default east inbox main orders search staging users web".split()  # noqa: SIM905
_VALUES: list[Callable[[random.Random], object]] = [
    lambda rng: rng.randrange(10 ** rng.randint(1, 6)),
    lambda rng: round(rng.expovariate(1), 3),
    lambda rng: rng.randbytes(8).hex(),
    lambda rng: f"tcp://10.0.0.{rng.randrange(256)}:{rng.randrange(65536)}",
    lambda rng: "/" + "/".join(rng.sample(_NAMES, 3)),
    lambda rng: f"{rng.choice(_NAMES)}-{rng.randrange(20)}",
    lambda rng: rng.choice(_NAMES),
]


def logged_messages(package: str) -> Iterator[str]:
    spec = importlib.util.find_spec(package)
    for path in Path(spec.origin).parent.rglob("*.py") if spec and spec.origin else ():
        for call in ast.walk(ast.parse(path.read_bytes())) if "tests" not in path.parts else ():
            match call:
                case ast.Call(ast.Attribute(attr=level), [ast.Constant(str(text)), *_]) if level in _LEVELS:
                    if re.search("[a-z]{3}", text):
                        yield " ".join(text.split())


def written_log(messages: list[str], rng: random.Random) -> tuple[list[str], list[str]]:
    """Return lines and their true templates. A few messages make up most of the log, and a field keeps its kind."""
    rng.shuffle(messages)
    kinds = defaultdict[tuple[str, int], int](lambda: rng.randrange(len(_VALUES)))

    def value(field: re.Match[str]) -> str:
        kind = kinds[field.string, field.start()] if field[0][-1] in "sr" else 0
        return (repr if field[0][-1] == "r" else str)(_VALUES[kind](rng))

    truth = rng.choices(messages, [1 / rank for rank in range(1, len(messages) + 1)], k=LINES)
    return [_FIELD.sub(value, message) for message in truth], truth


def grouping_accuracy(truth: Sequence[object], found: Sequence[object]) -> float:
    """Return the share of lines whose group holds exactly the lines of their true template."""
    true_groups, found_groups = defaultdict(set), defaultdict(set)
    for line, (template, group) in enumerate(zip(truth, found, strict=True)):
        true_groups[template].add(line)
        found_groups[group].add(line)
    return sum(len(lines) for lines in true_groups.values() if lines == found_groups[found[min(lines)]]) / len(truth)


def run(bench: Bench) -> None:
    if not bench.wants("logs: templates"):
        return
    from drain3.drain import Drain

    rows, log, scored = [], bench.folder / "package.log", bench.folder / "package.parquet"
    for package in PACKAGES:
        if not (messages := sorted(set(logged_messages(package)))):
            continue
        ours = theirs = 0.0
        for seed in range(bench.repeats):
            lines, truth = written_log(messages, random.Random(seed))
            log.write_text("".join(f"2024-03-05 10:00:00,000 INFO {line}\n" for line in lines))
            subprocess.run([ODDFLOW, "score", log, "-o", scored, "--quiet"], check=True)
            ours += grouping_accuracy(truth, pq.read_table(scored)["log_template_id"].to_pylist())
            drain = Drain()
            theirs += grouping_accuracy(truth, [drain.add_log_message(line)[0].cluster_id for line in lines])
        rows.append((package, len(messages), f"{ours / bench.repeats:.3f}", f"{theirs / bench.repeats:.3f}"))
    print_table("Logs: templates", ("Package", "Messages", "oddflow", "Drain3, without headers"), rows)


if __name__ == "__main__":
    main(run)
