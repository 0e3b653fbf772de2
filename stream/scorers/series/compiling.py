"""Compile the kernel that judges a feed, while another process works through those that come before it."""

import numpy as np

from oddflow.scorers.series.baselines import Baselines
from oddflow.scorers.series.layouts import ARRIVAL, CELL


def compile_last_kernels() -> None:
    Baselines(np.zeros((1, 2)), has_peers=False).weigh(np.zeros(0, ARRIVAL), np.zeros((1, 0), CELL), (0, 1))
