"""Which detectors a run uses, and the part that each plays in the default ensemble."""

from collections.abc import Mapping
from typing import NamedTuple

from oddflow.core.settings import Settings, require_known
from oddflow.detectors.base import Detector
from oddflow.detectors.catalogue import DETECTORS, build_detector, is_external


class Seat(NamedTuple):
    weight: float
    tuning: Mapping[str, int] = {}


# Trees cost the most and add the least beside the others, so here they are fewer than when used alone.
DEFAULT_ENSEMBLE = {
    "iqr": Seat(0.3),
    "regression": Seat(0.5),
    "mcd": Seat(3),
    "gmm": Seat(2),
    "pca": Seat(2),
    "minibatch-kmeans": Seat(1),
    "birch": Seat(1),
    "isolation-forest": Seat(0.3, {"trees": 8, "depth": 6, "rows_per_tree": 64}),
    "half-space-trees": Seat(0.2, {"trees": 6, "depth": 6}),
    "online-isolation-forest": Seat(0.1, {"trees": 6}),
}


def chosen_detectors(settings: Settings) -> dict[str, tuple[Detector, float]]:
    """Return each detector that the settings ask for, not yet trained, with its weight in the vote."""
    require_known("detector", [name for name in settings.tuning if not is_external(name)], DETECTORS)
    seats = dict.fromkeys(settings.detector, Seat(1)) or DEFAULT_ENSEMBLE
    chosen = {
        name: (build_detector(name, {**tuning, **settings.tuning.get(name, {})}, scaling=settings.scaling), weight)
        for name, (weight, tuning) in seats.items()
    }
    if all(detector.levels_off for detector, _ in chosen.values()):
        chosen["iqr"] = build_detector("iqr", {}), 0
    return chosen
