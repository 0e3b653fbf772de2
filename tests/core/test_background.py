import itertools
import time

import pytest

from oddflow.core.background import run_ahead


@pytest.mark.parametrize(("weight", "waiting"), [(1, 4), (2, 2), (9, 1)])
def test_fewer_heavy_items_wait(weight, waiting):
    made = []
    items = run_ahead((made.append(number) or number for number in itertools.count()), 4, lambda _: weight)
    assert [next(items) for _ in range(5)] == [0, 1, 2, 3, 4]
    while len(made) < 5 + waiting:
        time.sleep(0.01)
    time.sleep(0.1)
    assert len(made) == 5 + waiting
