"""How scikit-learn is called. It is imported inside each fit, as it takes longer to load than most files to score."""

import contextlib
import functools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from oddflow.core.arrays import Doubles, Floats
from oddflow.core.errors import OddflowError


def samples(rows: Floats | Doubles) -> Doubles:
    """Return (columns, rows) in scikit-learn's layout."""
    return np.ascontiguousarray(rows.T, np.float64)


def seed_from(random: np.random.Generator) -> int:
    return int(random.integers(2**31))


def at_most(count: int, rows: Floats, random: np.random.Generator) -> Floats:
    """Return a random `count` of the rows, in their order, or all if there are no more."""
    if rows.shape[1] <= count:
        return rows
    return rows.take(np.sort(random.choice(rows.shape[1], count, replace=False)), axis=1)


def fitted(estimator: Any, rows: Floats | Doubles, **options: Any) -> Any:
    with _repeatably():
        try:
            return estimator.fit(samples(rows), **options)
        except (ValueError, RuntimeError) as error:
            raise OddflowError(f"cannot fit {type(estimator).__name__}: {str(error).splitlines()[0]}") from error


@contextlib.contextmanager
def _repeatably() -> Iterator[None]:
    # Threads would add up their parts in any order. The warnings are of repeated rows and of stopping early.
    with _thread_pools().limit(limits=1, user_api="openmp"), warnings.catch_warnings(action="ignore"):
        yield


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
