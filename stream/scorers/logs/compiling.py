"""Compile the kernels that a log needs last, while another process works through those that parse it."""

import numpy as np
import pyarrow as pa

from oddflow.core.settings import Settings
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.fields import LOG_LINE
from oddflow.scorers.logs.novelty import Novelty
from oddflow.scorers.logs.sessions import Sessions
from oddflow.scorers.logs.templates import Templates


def compile_last_kernels() -> None:
    settings, no_lines, learned = Settings(session="id"), Batch(pa.array([], pa.string())), np.zeros(0, bool)
    matched = Templates(1).match(no_lines, True)
    Novelty(settings.logs).judge(no_lines, matched.matches, np.zeros(0, np.int64), learned)
    Sessions(settings).observe(pa.table({LOG_LINE: no_lines.strings}), no_lines, matched, learned)
