"""Find the odd records in data that never ends or does not fit in memory."""

import importlib
from typing import TYPE_CHECKING

from oddflow.core.errors import OddflowError, UsageError

if TYPE_CHECKING:
    from oddflow.api.diffs import diff
    from oddflow.api.functions import fit, score
    from oddflow.api.pipeline import Pipeline
    from oddflow.api.river_detector import RiverDetector
    from oddflow.api.sklearn_detector import SklearnDetector

__all__ = ["OddflowError", "Pipeline", "RiverDetector", "SklearnDetector", "UsageError", "diff", "fit", "score"]

_HOMES = {
    "diff": "diffs",
    "fit": "functions",
    "score": "functions",
    "Pipeline": "pipeline",
    "RiverDetector": "river_detector",
    "SklearnDetector": "sklearn_detector",
}


def __getattr__(name: str) -> object:
    """Import on first use: the command line starts here too, and needs neither river nor scikit-learn."""
    if name not in _HOMES:
        raise AttributeError(f"module 'oddflow' has no attribute {name!r}")
    return getattr(importlib.import_module(f"oddflow.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
