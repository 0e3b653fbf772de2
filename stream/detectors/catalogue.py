"""Every detector by name. A module is imported when its detector is chosen, so the rest cost no start-up time."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from oddflow.core.settings import checked, require_known
from oddflow.detectors.base import RIVER_PREFIX, Detector

DETECTORS = {
    "iqr": "iqr:Iqr",
    "zscore": "zscore:ZScore",
    "regression": "regression:Regression",
    "mcd": "mcd:Mcd",
    "pca": "pca:Pca",
    "cosine": "cosine:Cosine",
    "knn": "knn:Knn",
    "db-outlier": "db_outlier:DbOutlier",
    "lof": "lof:LocalOutlierFactor",
    "rwr": "rwr:RandomWalk",
    "center-proximity": "center_proximity:CenterProximity",
    "one-class-svm": "one_class_svm:OneClassSvm",
    "isolation-forest": "isolation_forest:IsolationForest",
    "half-space-trees": "half_space_trees:HalfSpaceTrees",
    "online-isolation-forest": "online_isolation_forest:OnlineIsolationForest",
    "kmeans": "kmeans:KMeans",
    "minibatch-kmeans": "minibatch_kmeans:MiniBatchKMeans",
    "birch": "birch:Birch",
    "dbscan": "dbscan:Dbscan",
    "gmm": "gmm:GaussianMixture",
    "bayesian-gmm": "bayesian_gmm:BayesianGaussianMixture",
    "agglomerative": "affinity:Agglomerative",
    "mean-shift": "affinity:MeanShift",
    "affinity-propagation": "affinity:AffinityPropagation",
    "spectral": "affinity:Spectral",
}


def detector_class(name: str) -> type[Detector]:
    require_known("detector", [name], DETECTORS)
    found: type[Detector] = pkgutil.resolve_name(f"oddflow.detectors.{DETECTORS[name]}")
    return found


def is_import_path(name: str) -> bool:
    """Return whether building this detector would run code that is neither ours nor river's."""
    return not name.startswith(RIVER_PREFIX) and (":" in name or "." in name)


def is_external(name: str) -> bool:
    return name.startswith(RIVER_PREFIX) or is_import_path(name)


def build_detector(name: str, tuning: Mapping[str, Any], *, scaling: bool = True) -> Detector:
    """Return a detector that has learned nothing yet, or refuse its name or its settings."""
    if is_external(name):
        from oddflow.detectors.external import External

        return External(name, tuning, raw=not scaling)
    return checked(tuning, detector_class(name), f"tuning.{name}.")
