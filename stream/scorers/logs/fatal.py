"""Flag fatal lines before there is a model: a crash loop at the start is the commonest incident of all."""

import numpy as np
import pyarrow as pa

from oddflow.core.evidence import Evidence, findings
from oddflow.core.settings import DEFAULT_THRESHOLD, Settings
from oddflow.scorers.logs.fields import Layout, is_log
from oddflow.scorers.logs.vocabulary import FATAL, SEVERITY_NAMES


def fatal_evidence(settings: Settings, fields: pa.Table) -> Evidence | None:
    """Return certain evidence against the fatal lines among some records, or None if they are no log."""
    if not len(fields) or not is_log(fields):
        return None
    from oddflow.scorers.logs.batch import Batch

    read = Layout(settings, fields).read(fields)
    fatal = Batch(read.text, read.stated).lines["severity"] == FATAL
    return Evidence(
        np.float32(DEFAULT_THRESHOLD) * fatal,
        lambda rows: findings("new", [SEVERITY_NAMES[FATAL]] * len(rows)),
        certain=True,
    )
