"""The kernels that find, gather and quote bytes, against plain Python."""

import csv
import io
import json
import random

import numpy as np
import pyarrow as pa
import pytest

from oddflow.connectors.formats.cells import split
from oddflow.connectors.formats.quoting import json_strings, quote_cells
from oddflow.connectors.formats.scanning import any_ends_with, count_of, has_any, places_of, read_only, taken


def texts(seed, rare='",\\\n\r\t\x00é-'):
    """Some are shorter than a vector of bytes, and some longer."""
    rng = random.Random(seed)
    weights = [rng.choice([1, 30, 1000]), *(rng.random() for _ in rare)]
    return ["".join(rng.choices("a" + rare, weights, k=rng.choice([0, 1, 5, 31, 32, 33, 90]))) for _ in range(40)]


@pytest.mark.parametrize("seed", range(20))
def test_bytes_are_found(seed):
    cells = texts(seed)[3:]
    strings, data = pa.array(texts(seed))[3:], "".join(cells).encode()
    expected = [at for at, byte in enumerate(data) if byte == ord(",")]
    assert (places_of(read_only(data), ord(",")).tolist(), count_of(read_only(data), ord(","))) == (
        expected,
        len(expected),
    )
    assert has_any(strings[:4], b"\t-") == any(set(cell) & set("\t-") for cell in cells[:4])
    assert any_ends_with(strings[:9], ord("-")) == any(cell.endswith("-") for cell in cells[:9])


@pytest.mark.parametrize("seed", range(20))
def test_strings_are_taken_in_any_order(seed):
    rng, cells = np.random.default_rng(seed), texts(seed)
    order, absent = rng.permutation(37), rng.random(37) < seed % 2 / 3
    expected = [None if is_absent else cells[3 + index] for index, is_absent in zip(order, absent, strict=True)]
    assert taken(pa.array(cells)[3:], order, absent if absent.any() else None).to_pylist() == expected


@pytest.mark.parametrize("seed", range(20))
def test_json_strings_are_spelled_as_python_spells_them(seed):
    cells = [*texts(seed, '"\\é' if seed % 2 else '"\\\n\x1f\x00é'), None]
    expected = [None if cell is None else json.dumps(cell, ensure_ascii=False) for cell in cells]
    assert json_strings(pa.array(cells)[3:]).to_pylist() == expected[3:]


@pytest.mark.parametrize("seed", range(20))
def test_quoted_cells_are_read_back(seed):
    cells = texts(seed)
    line = ",".join(quote_cells(pa.array(cells), ",").to_pylist()) + "\n"
    assert list(csv.reader(io.StringIO(line, newline=""))) == [cells] == split(line.encode(), ",").to_lists(40)
