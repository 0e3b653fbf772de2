"""Decide whether records are log lines."""

import pyarrow as pa

from oddflow.errors import UsageError
from oddflow.evidence import Scorer
from oddflow.logs.fields import is_log
from oddflow.settings import Settings


def log_scorer(settings: Settings, warm_up: pa.Table) -> Scorer | None:
    if not is_log(warm_up):
        if settings.pattern:
            raise UsageError("--pattern needs log lines, but these records have no message; add --format log")
        return None
    from oddflow.logs.scorer import LogScorer

    return LogScorer(settings, warm_up)
