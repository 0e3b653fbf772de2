"""Decide whether records are readings of sensors."""

import pyarrow as pa

from oddflow.core.settings import Settings
from oddflow.features.feed import infer_feed
from oddflow.features.roles import Roles
from oddflow.scorers.base import Scorer


def series_scorer(settings: Settings, warm_up: pa.Table, roles: Roles) -> Scorer | None:
    """Return None for a table. For a feed, `roles` is corrected: a key is no category, and a total is a reading."""
    feed = infer_feed(settings, warm_up, roles)
    if feed is None:
        return None
    from oddflow.scorers.series.scorer import SeriesScorer

    return SeriesScorer(settings, warm_up, roles, feed)
