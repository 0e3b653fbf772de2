"""Decide whether records are readings of sensors."""

import pyarrow as pa

from oddflow.evidence import Scorer
from oddflow.features.roles import Roles
from oddflow.settings import Settings


def series_scorer(settings: Settings, warm_up: pa.Table, roles: Roles) -> Scorer | None:
    return None
