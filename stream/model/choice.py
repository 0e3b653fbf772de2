"""Which scorer takes a stream: a log's, a feed's or a table's."""

import pkgutil

import pyarrow as pa

from oddflow.core.errors import OddflowError
from oddflow.core.settings import Settings, require_known
from oddflow.features.roles import Roles, infer_roles
from oddflow.scorers.base import Scorer
from oddflow.scorers.logs.choice import log_scorer
from oddflow.scorers.series.choice import series_scorer
from oddflow.scorers.tables.scorer import TableScorer

_SCORERS = {
    "table": "oddflow.scorers.tables.scorer:TableScorer",
    "series": "oddflow.scorers.series.scorer:SeriesScorer",
    "log": "oddflow.scorers.logs.scorer:LogScorer",
}


def chosen_scorer(settings: Settings, warm_up: pa.Table, table_roles: Roles | None) -> tuple[Scorer, Roles | None]:
    """Return a new scorer and the roles of its columns, which a log lacks. `table_roles` says that it is a table."""
    roles = table_roles
    if roles is None:
        if log := log_scorer(settings, warm_up):
            return log, None
        roles = infer_roles(warm_up, settings)
        require_known("column", settings.series.columns, warm_up.column_names)
        if series := series_scorer(settings, warm_up, roles):
            return series, roles
    if not roles.modelled:
        found = next(iter(roles.describe()), "every column is empty")
        raise OddflowError(f"nothing to model: no numbers, categories or booleans ({found}); try --columns")
    return TableScorer(settings, warm_up, roles), roles


def scorer_named(name: str) -> type[Scorer]:
    kind: type[Scorer] = pkgutil.resolve_name(_SCORERS[name])
    return kind
