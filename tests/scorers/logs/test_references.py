"""The kernels against a few lines of plain Python."""

import random
import re
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest
from scorers.logs.log_writer import address, reasons, score

from oddflow.core.settings import Settings
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.spans import Spans, hashed, route_name

EVERYTHING = Settings(threshold=0.5)


def groups_of(labels):
    rows = defaultdict(list)
    for row, label in enumerate(labels):
        rows[label].append(row)
    return sorted(rows.values())


def figures(reason):
    return [int(figure.replace(",", "")) for figure in re.findall(r"\d+(?:,\d{3})*", reason.rpartition("(")[2])]


def word(rng):
    return "".join(rng.choices("hjkmqvwxz", k=6))


def test_tokens_are_the_words_and_numbers_are_what_float_reads():
    rng = random.Random(0)
    values = [word, address, lambda rng: str(rng.randrange(1, 10**6)), lambda rng: f"{rng.uniform(-99, 99):.3f}"]
    lines = [[word(rng), *(rng.choice(values)(rng) for _ in range(rng.randrange(90)))] for _ in range(300)]
    lines.append(["x"] * 1000)  # More tokens to a byte than there is room for at first.
    for chosen in (lines, lines[-1:] * 50):
        batch = Batch(pa.array(["INFO: " + " ".join(parts) for parts in chosen]))
        for row, parts in enumerate(chosen):
            tokens = batch.tokens[batch.lines["first_token"][row] : batch.lines["last_field"][row]]
            assert [batch.message(row)[start:stop].decode() for start, stop in tokens[["start", "stop"]]] == parts
            numbers = [float(part) if re.fullmatch(r"-?\d+(\.\d+)?", part) else np.nan for part in parts]
            np.testing.assert_allclose(tokens["number"], numbers, rtol=1e-6)


def test_templates_group_lines_as_masking_their_digits_does():
    rng = random.Random(0)
    patterns = [" ".join([word(rng), *(f"{word(rng)} {{}}" for _ in range(rng.randint(1, 9)))]) for _ in range(300)]
    lines = [rng.choice(patterns).format(*rng.choices(range(10**5), k=9)) for _ in range(5000)]
    masked, scored = [re.sub(r"\d+", "<*>", line) for line in lines], score(lines)
    assert scored["log_template"].to_pylist() == masked
    assert groups_of(scored["log_template_id"].to_pylist()) == groups_of(masked)


def test_routes_are_hashed_as_they_are_named():
    rng, parts = random.Random(0), ["api", "v2", "v22", "17", "a7", "me@x", "x" * 24, "x" * 25, "", "a?b=1/c"]
    paths = ["GET /" + "/".join(rng.choices(parts, k=rng.randint(1, 3))) + " HTTP/1.1" for _ in range(3000)]
    hashes = hashed([Spans.of_cells(pa.array(paths))], as_route=True)
    assert groups_of(hashes.tolist()) == groups_of(map(route_name, paths))


@pytest.mark.parametrize(
    ("search", "pattern"),
    [
        (lambda spans: spans.after(["host="]), r"(?<![\w.])host=(?=.)([^ =,]*)"),
        (lambda spans: spans.ids("job-", 0), r"(?<![\w.])(job-[\w-]*\d[\w-]*)"),
        (lambda spans: spans.ids("", 4), r"(?<![\w-])([\da-f-]{4})(?![\w-])"),
    ],
)
def test_spans_are_found_where_an_expression_finds_them(search, pattern):
    rng, pieces = random.Random(0), ["host=", "job-", "ab", "12", "x", " ", " ", ",", "."]
    lines = ["".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(5000)]
    spans = search(Spans.of_cells(pa.array(lines)))
    assert [spans.at(row).decode() for row in range(len(lines))] == [
        found[1] if (found := re.search(pattern, line)) else "" for line in lines
    ]


def test_the_counts_of_new_rare_and_flooding_lines_are_true():
    rng = random.Random(0)
    rare = [f"ERROR: {word(rng)} {word(rng)} {word(rng)} failed" for _ in range(20)]
    lines = [rng.choice(rare) if rng.random() < 0.003 else "queue is empty" for _ in range(20_000)]
    lines += rng.choices([rare[0], "queue is empty"], k=200)
    kinds = Counter()
    for row, reason in reasons(score(lines, EVERYTHING)).items():
        kinds[kind := reason.partition(" ")[0]] += 1
        if kind == "new":
            assert lines[row] not in lines[:row] and figures(reason) == [row]
        elif kind == "rare":
            assert figures(reason) == [lines[:row].count(lines[row]), row]
        elif reason.startswith("burst of this error"):
            count, span = figures(reason.partition("(")[0])
            start = row + 1 - span
            assert [count, *figures(reason)] == [
                lines[start : row + 1].count(lines[row]),
                lines[:start].count(lines[row]),
                start,
            ]
    assert min(kinds["new"], kinds["rare"], kinds["burst"]) >= 5


def test_the_sessions_that_are_named_are_those_that_differ():
    rng, usual = random.Random(0), ["was received", "has been stored", "is now committed"]
    odd = [usual[:2], [*usual, usual[2]], [usual[0], "got moved by hand", *usual[1:]]]
    steps = {f"job-{job:05}": odd[job % 3] if job > 3000 and job % 200 == 0 else usual for job in range(6000)}
    timed = [
        (int(job[4:]) + 3 * at + rng.random(), f"{job} {step}") for job in steps for at, step in enumerate(steps[job])
    ]
    found = reasons(score([line for _, line in sorted(timed)], Settings(session=r"job-\d+")))
    assert {reason.split()[0] for reason in found.values()} == {job for job in steps if steps[job] != usual}
    for words in ("rare step", "2 times"):
        counts = [figures(reason)[0] for reason in found.values() if words in reason]
        assert counts == list(range(len(counts)))
