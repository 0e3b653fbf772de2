"""Short decimals, against Python's own reading of them."""

import math
import random

import numpy as np
import pyarrow as pa
import pytest

from oddflow.features.cells import to_matrix, to_numbers
from oddflow.features.decimals import read_decimals


def test_each_decimal_is_the_nearest_double():
    rng = random.Random(0)

    def digits(most):
        return "".join(rng.choices("0123456789", k=rng.randint(1, most)))

    cells = [f"{rng.choice(['', '-'])}{digits(8)}{rng.choice(['', '.' + digits(7)])}" for _ in range(20_000)]
    cells += ["-0", "-0.0", ".5", "-.5", "5.", "0.00000001", "", None]
    assert read_decimals([pa.array(cells)], matrix := np.empty((1, len(cells)))).all()
    assert list(map(repr, matrix[0].tolist())) == [repr(float(cell) if cell else math.nan) for cell in cells]


@pytest.mark.parametrize(
    "cell", ["-", ".", "-.", "1.2.3", "--1", "1-", "1:", "1/", "+1", " 1", "1e3", "é", "99999999.99999999"]
)
def test_any_other_cell_leaves_only_its_column_to_the_general_way(cell):
    columns = {"before": ["1.5"] * 10_000, "odd": ["2"] * 9998 + [cell, "3"], "after": ["-7"] * 10_000}
    table = pa.table(columns)
    assert read_decimals(table.to_batches()[0].columns, np.empty((3, 10_000))).tolist() == [True, False, True]
    np.testing.assert_array_equal(to_matrix(table, list(columns)), [to_numbers(column) for column in table.columns])
