"""Compile the kernels that a log needs last, while another process works through those that parse it."""

import numpy as np
import pyarrow as pa

from oddflow.core.settings.logs import LogSettings
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.matching import MATCH
from oddflow.scorers.logs.novelty import Novelty


def compile_last_kernels() -> None:
    no_lines = Batch(pa.array([], pa.string()))
    Novelty(LogSettings()).judge(no_lines, np.zeros(0, MATCH), np.zeros(0, np.int64), np.zeros(0, bool))
