"""Logs, parsed, scored and written to Parquet, against Drain3 only parsing them.

To add a real log, repeated to a million lines, set LOG to its path and LOG_FIELDS to the number of its header fields.
"""

import gzip
import itertools
import json
import os
import random
import string
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from harness import ODDFLOW, Bench, Command, main, print_table, python

Writer = Callable[[random.Random, datetime], str]

_VOCABULARY = random.Random(0)
WORDS = ["".join(_VOCABULARY.choices(string.ascii_lowercase, k=_VOCABULARY.randint(3, 9))) for _ in range(5000)]
MESSAGES = [
    " ".join(
        _VOCABULARY.sample(WORDS, 3)
        + _VOCABULARY.sample([*_VOCABULARY.sample(WORDS, 5), "{id}", "{ms} ms", "from {ip}", "size={size}"], 6)
    )
    for _ in range(200)
]
STEPS = ("was received from the queue", "passed all checks", "has been stored on disk", "is now committed")
JOB_NUMBERS = itertools.count(0x11000000)
POPULARITY = list(itertools.accumulate(1 / rank for rank in range(1, len(MESSAGES) + 1)))


def address(rng: random.Random) -> str:
    return f"10.{rng.randrange(256)}.{rng.randrange(256)}.{rng.randrange(256)}"


def message(rng: random.Random) -> str:
    [pattern] = rng.choices(MESSAGES, cum_weights=POPULARITY)
    return pattern.format(id=rng.randbytes(8).hex(), ms=rng.randint(20, 90), ip=address(rng), size=rng.randrange(9999))


def application(rng: random.Random, now: datetime) -> str:
    return f"{now:%F %T},{now.microsecond // 1000:03} INFO [pool-{rng.randrange(8)}] com.example.Api: {message(rng)}"


def access(rng: random.Random, now: datetime) -> str:
    request = f"GET /{rng.choice(WORDS)}/{rng.randrange(9999)}?q={rng.choice(WORDS)} HTTP/1.1"
    agent = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36"
    return f'{address(rng)} - - [{now:%d/%b/%Y:%T %z}] "{request}" 200 {rng.randrange(99999)} "-" "{agent}"'


def json_log(rng: random.Random, now: datetime) -> str:
    return json.dumps({"time": now.isoformat(), "level": "info", "msg": message(rng), "took": rng.randint(5, 50)})


def stormy(rng: random.Random, now: datetime) -> str:
    """Fails for 10 seconds in every 50, each time in a new way, so about a fifth of the lines need a reason."""
    storm, second = divmod(int(now.timestamp()), 50)
    failure = " ".join(random.Random(storm).sample(WORDS, 5))
    return f"{now:%F %T},000 ERROR [pool-1] com.example.Db: {failure}" if second >= 40 else application(rng, now)


def jobs(rng: random.Random, now: datetime) -> str:
    """Each call gives one line for each step, of jobs that began a hundred apart."""
    number = next(JOB_NUMBERS)
    header = f"{now:%F %T},{now.microsecond // 1000:03} INFO [pool-{rng.randrange(8)}] com.example.Jobs:"
    return "\n".join(f"{header} job-{number - 100 * at:x} {step}" for at, step in enumerate(STEPS))


def random_words(rng: random.Random, _: datetime) -> str:
    return " ".join(rng.choices(WORDS, k=rng.randint(4, 12)))


# The writer, its header fields, and how many lines oddflow and Drain3 get. Its time is quadratic on random words.
CASES: dict[str, tuple[Writer, int, int, int]] = {
    "application log": (application, 5, 1_000_000, 400_000),
    "sessions": (jobs, 5, 1_000_000, 400_000),
    "access log": (access, 5, 1_000_000, 400_000),
    "JSON log": (json_log, 5, 1_000_000, 400_000),
    "storms of errors": (stormy, 5, 1_000_000, 400_000),
    "random words": (random_words, 0, 300_000, 5000),
}


def generated(writer: Writer) -> Iterator[str]:
    rng, now = random.Random(1), datetime(2024, 3, 5, tzinfo=UTC)
    while True:
        now += timedelta(seconds=rng.expovariate(100))
        yield from writer(rng, now).splitlines()


def write(lines: Iterator[str], count: int, path: Path) -> None:
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in itertools.islice(lines, count))


def log_file(bench: Bench, writer: Writer, count: int) -> Path:
    return bench.input(f"{writer.__name__}-{count}.log", partial(write, generated(writer), count))


def score(bench: Bench, log: Path, suffix: str = "parquet") -> Command:
    return [ODDFLOW, "score", log, "-o", bench.folder / f"scored.{suffix}", "--quiet"]


def compare(bench: Bench, case: str, fields: int, ours: tuple[Path, int], theirs: tuple[Path, int]) -> None:
    drain = python("drain3_parse.py", theirs[0], str(fields))
    bench.compare(f"Logs: {case}", {"oddflow": (score(bench, ours[0]), ours[1]), "Drain3": (drain, theirs[1])})


def run(bench: Bench) -> None:
    for writer in (jobs, access, json_log):  # Compiles the kernels.
        bench.time(score(bench, log_file(bench, writer, 5000)), repeats=1)
    for case, (writer, fields, *counts) in CASES.items():
        if bench.wants(f"logs: {case}"):
            compare(bench, case, fields, *((log_file(bench, writer, n), n) for n in map(bench.size, counts)))

    if "LOG" in os.environ and bench.wants("logs: real"):
        source, count = Path(os.environ["LOG"]), bench.size(1_000_000)
        text = gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
        lines = itertools.cycle(text.decode(errors="replace").splitlines())
        real = bench.input(f"{source.stem}-{count}.log", partial(write, lines, count)), count
        compare(bench, f"real lines of {source.name}", int(os.environ.get("LOG_FIELDS", "0")), real, real)

    if bench.wants("logs: growth"):
        counts = [bench.size(count) for count in (20_000, 100_000, 1_000_000)]
        rows = []
        for count, suffix in itertools.product(counts, ("jsonl", "parquet")):
            timing = bench.time(score(bench, log_file(bench, jobs, count), suffix))
            rows.append((f"{count:,}", suffix, f"{timing.seconds:.2f}", f"{timing.peak_megabytes:.0f}"))
        print_table("Logs: growth with sessions", ("Lines", "Output", "Seconds", "Peak MB"), rows)


if __name__ == "__main__":
    main(run)
