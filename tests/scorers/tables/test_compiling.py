"""What the process that helps a first run compiles."""

import numpy as np
from support import score_table

from oddflow.detectors import birch, fences, forest
from oddflow.scorers.tables import vote
from oddflow.scorers.tables.compiling import compile_last_kernels


def test_it_compiles_the_very_kernels_that_scoring_needs():
    score_table({"x": np.random.default_rng(0).normal(size=300)})
    kernels = vote._combine, fences._rarity, forest._walk, birch._absorb
    needed = [list(kernel.signatures) for kernel in kernels]
    compile_last_kernels()
    assert all(needed)
    assert [kernel.signatures for kernel in kernels] == needed
