"""The detectors by name, and the part that each plays in the default ensemble."""

from collections.abc import Mapping
from typing import NamedTuple

from oddflow.detectors.base import Detector
from oddflow.detectors.birch import Birch
from oddflow.detectors.gmm import GaussianMixture
from oddflow.detectors.half_space_trees import HalfSpaceTrees
from oddflow.detectors.iqr import Iqr
from oddflow.detectors.isolation_forest import IsolationForest
from oddflow.detectors.mcd import Mcd
from oddflow.detectors.minibatch_kmeans import MiniBatchKMeans
from oddflow.detectors.online_isolation_forest import OnlineIsolationForest
from oddflow.detectors.regression import Regression
from oddflow.settings import Settings, checked, require_known

DETECTORS: dict[str, type[Detector]] = {
    "iqr": Iqr,
    "regression": Regression,
    "mcd": Mcd,
    "gmm": GaussianMixture,
    "minibatch-kmeans": MiniBatchKMeans,
    "birch": Birch,
    "isolation-forest": IsolationForest,
    "half-space-trees": HalfSpaceTrees,
    "online-isolation-forest": OnlineIsolationForest,
}


class Seat(NamedTuple):
    weight: float
    tuning: Mapping[str, int] = {}


# Trees cost the most and add the least beside the others, so here they are fewer than when used alone.
DEFAULT_ENSEMBLE = {
    "iqr": Seat(0.3),
    "regression": Seat(0.5),
    "mcd": Seat(3),
    "gmm": Seat(2),
    "minibatch-kmeans": Seat(1),
    "birch": Seat(1),
    "isolation-forest": Seat(0.3, {"trees": 8, "depth": 6, "rows_per_tree": 64}),
    "half-space-trees": Seat(0.2, {"trees": 6, "depth": 6}),
    "online-isolation-forest": Seat(0.1, {"trees": 6}),
}


def chosen_detectors(settings: Settings) -> dict[str, tuple[Detector, float]]:
    """Return each detector that the settings ask for, not yet trained, with its weight in the vote."""
    require_known("detector", [*settings.detector, *settings.tuning], DETECTORS)
    seats = dict.fromkeys(settings.detector, Seat(1)) or DEFAULT_ENSEMBLE
    return {
        name: (checked({**tuning, **settings.tuning.get(name, {})}, DETECTORS[name], f"tuning.{name}."), weight)
        for name, (weight, tuning) in seats.items()
    }
