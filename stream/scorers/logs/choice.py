"""Decide whether records are log lines."""

import pyarrow as pa

from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings
from oddflow.scorers.base import Scorer
from oddflow.scorers.logs.fields import is_log


def log_scorer(settings: Settings, warm_up: pa.Table) -> Scorer | None:
    if not is_log(warm_up):
        if settings.pattern:
            raise UsageError("--pattern needs log lines, but these records have no message; add --format log")
        return None
    from oddflow.scorers.logs.scorer import LogScorer

    return LogScorer(settings, warm_up)
