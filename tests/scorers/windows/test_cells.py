"""The small kernels, beside plain Python."""

import numpy as np
import pyarrow as pa

from oddflow.core.evidence import NO_TIME
from oddflow.scorers.windows.dates import far_times, first_range
from oddflow.scorers.windows.ids import Ids
from oddflow.scorers.windows.optional import OptionalColumns
from oddflow.scorers.windows.repeats import Repeats

YEAR = 365 * 86_400 * 10**9


def test_repeats_are_those_of_a_set_until_they_are_forgotten():
    values, seen = np.random.default_rng(0).integers(3000, size=5000).astype(np.uint64), set()
    expected = np.array([value in seen or seen.add(value) for value in values.tolist()], bool) & (values != 0)
    found = Repeats().observe(values)
    assert not (found & ~expected).any()
    assert found.sum() > 0.99 * expected.sum()

    small, distinct = Repeats(2**12), np.arange(1, 2**12 + 1, dtype=np.uint64)
    assert not small.observe(distinct).any()
    assert 0.3 < small.observe(distinct).mean() < 0.45


def test_ids_are_read_as_python_reads_them():
    texts = ["A-17", "", "a-17", "ü 9", "A-17", "71-A", "x" * 300]
    ids = Ids.of(pa.chunked_array([["skipped", *texts[:3]], [*texts[3:], None]])[1:])
    assert ids.lengths.tolist() == [len(text.encode()) for text in texts] + [0]
    assert ids.digits.tolist() == [sum(map(str.isdigit, text)) for text in texts] + [0]
    assert [ids.hashes.tolist().index(value) for value in ids.hashes.tolist()] == [*map(texts.index, texts), 1]
    assert ids.classes[0] == ids.classes[2] == ids.classes[5] != ids.classes[3]


def test_times_may_move_to_another_year_but_not_to_1970():
    now = 55 * YEAR
    times = np.array([now, now + YEAR // 2, NO_TIME, now + YEAR, *[0] * 100, *[now + 9 * YEAR] * 100, now])
    far = far_times(times, first_range(np.full(10, now)))
    assert far.tolist() == [False] * 4 + [True] * 163 + [False] * 38


def test_a_key_lacks_only_what_it_has_had():
    random = np.random.default_rng(0)
    keys, empty, had = random.integers(1, 40, 400).astype(np.uint64), random.random(400) < 0.8, set()
    expected = [key in had if is_empty else bool(had.add(key)) for key, is_empty in zip(keys, empty, strict=True)]
    OptionalColumns().excuse({"a": empty}, keys)
    assert empty.tolist() == expected
