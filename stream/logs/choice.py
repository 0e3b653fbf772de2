"""Decide whether records are log lines."""

import pyarrow as pa

from oddflow.evidence import Scorer
from oddflow.settings import Settings


def log_scorer(settings: Settings, warm_up: pa.Table) -> Scorer | None:
    return None
