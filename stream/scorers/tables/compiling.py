"""Compile the kernels that a table needs last, while another process works through the earlier ones."""

import numpy as np

from oddflow.detectors.birch import Birch
from oddflow.detectors.fences import Fences
from oddflow.detectors.isolation_forest import IsolationForest
from oddflow.detectors.registry import DEFAULT_ENSEMBLE
from oddflow.scorers.tables.vote import Vote


def compile_last_kernels() -> None:
    """Tails are made up here, since fitting them would wait for a kernel that the other process is compiling."""
    random = np.random.default_rng(0)
    rows, line = random.random((1, 16), np.float32), np.ones(1, np.float32)
    fences, vote, forest = Fences(), Vote(list(DEFAULT_ENSEMBLE[:1]), np.inf), IsolationForest(1)
    fences.quartiles, fences.tails = np.zeros((1, 3), np.float32), np.ones((1, 2, 5))
    vote.norms, vote.calibration.tail = np.ones((1, 2), np.float32), fences
    vote.calibration.knots = vote.calibration.rarities = line
    vote.rarity(rows, line)
    fences.rarest(rows)
    forest.learn(rows, random)
    forest.score(rows)
    Birch().learn(rows, random)
