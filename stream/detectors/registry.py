"""Which detectors a run uses, and the part that each plays in the default ensemble."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from oddflow.core.errors import OddflowError
from oddflow.core.settings import Settings, require_known
from oddflow.detectors.base import Detector
from oddflow.detectors.catalogue import DETECTORS, build_detector, is_external


class Member(NamedTuple):
    name: str
    weight: float
    tuning: Mapping[str, Any] = {}

    def build(self, settings: Settings) -> Detector:
        if not is_external(self.name):
            return build_detector(self.name, self.tuning)
        if self.name not in settings.detector:  # Only the settings are checked for code that they would run.
            raise OddflowError(f"the model uses the detector {self.name}, which its settings do not name")
        return build_detector(self.name, settings.tuning.get(self.name, {}), scaling=settings.scaling)


# The first voters see broken relations. Few centres see rows that are far out in many columns at once, even where those
# form a group. Trees cost the most and add the least beside the others, so here they are fewer than when used alone.
DEFAULT_ENSEMBLE = (
    Member("iqr", 0.3),
    Member("regression", 0.5),
    Member("mcd", 2),
    Member("gmm", 3),
    Member("pca", 2),
    Member("minibatch-kmeans", 1.5, {"clusters": 8}),
    Member("birch", 1.5, {"max_subclusters": 32}),
    Member("isolation-forest", 0.5, {"trees": 8, "depth": 6, "rows_per_tree": 64}),
    Member("half-space-trees", 0.2, {"trees": 4, "depth": 5}),
    Member("online-isolation-forest", 0.1, {"trees": 6}),
)


def chosen_detectors(settings: Settings) -> list[Member]:
    """Return the detectors that the settings ask for, with all their tuning, so that new defaults change no model."""
    require_known("detector", [name for name in settings.tuning if not is_external(name)], DETECTORS)
    members, can_flag = [], False
    for name, weight, tuning in [Member(name, 1) for name in dict.fromkeys(settings.detector)] or DEFAULT_ENSEMBLE:
        detector = Member(name, weight, {**tuning, **settings.tuning.get(name, {})}).build(settings)
        members.append(Member(name, weight, dataclasses.asdict(detector) if dataclasses.is_dataclass(detector) else {}))
        can_flag |= not detector.levels_off
    return members if can_flag else [*members, Member("iqr", 0)]
