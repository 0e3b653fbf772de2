"""The page of `oddflow cluster --report`: how well each number of clusters fits, and how distinct the chosen are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddflow.connectors.storage.locations import Location
from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.results.report.outlier_map import principal_plane
from oddflow.results.report.page import named_inputs, rounded, write_page

_MOST_CLUSTERS = 50
_MOST_BARS = 200
_MOST_POINTS = 3000
_MOST_COLUMNS = 256
_WHY = {
    "silhouette": "has the highest mean silhouette",
    "bic": "has the lowest BIC",
    "aic": "has the lowest AIC",
    "elbow": "lies at the bend of the inertia curve",
}


@dataclass(frozen=True)
class Candidate:
    k: int
    inertia: float | None = None
    silhouette: float | None = None
    bic: float | None = None
    aic: float | None = None


@dataclass(frozen=True)
class ClusterCharts:
    method: str
    records: int
    candidates: Sequence[Candidate]
    sizes: Sequence[int]
    """The records in each cluster, over the whole input."""
    labels: Ints
    """The cluster of each sampled row, or -1 for noise."""
    silhouettes: Doubles
    """The silhouette coefficient of each sampled row; empty where there is only one cluster."""
    rows: Floats | None = None
    """The (columns, rows) sample, scaled."""
    criterion: str | None = None
    """What chose the number of clusters: a measure of `Candidate`, `elbow`, or `given`. None if the method did."""


def write_cluster_report(path: str, charts: ClusterCharts, inputs: Sequence[Location]) -> None:
    sizes = np.asarray(charts.sizes, np.int64)
    largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLUSTERS]).tolist()
    silhouettes = np.asarray(charts.silhouettes if len(charts.silhouettes) else np.full(len(charts.labels), np.nan))
    known = (charts.labels >= 0) & ~np.isnan(silhouettes)
    # The diagram may be of another sample, and the page gives one figure: that by which the number was chosen.
    compared = next((each.silhouette for each in charts.candidates if each.k == len(sizes)), None)
    mean = float(silhouettes[known].mean() if compared is None else compared) if known.any() else None
    data = {
        "k": len(sizes),
        "criterion": charts.criterion,
        "records": int(charts.records),
        "candidates": [
            {name: None if value is None else float(value) for name, value in vars(candidate).items()}
            for candidate in charts.candidates
        ],
        "clusters": [
            {"number": number, "size": int(sizes[number])} | _profile(silhouettes[known & (charts.labels == number)])
            for number in largest
        ],
        "silhouette": mean,
        "map": _map(charts),
    }
    summary = f"{charts.method} put {charts.records:,} records into {len(sizes):,} cluster{'s' * (len(sizes) != 1)}."
    summary += f" {_why(charts)}"
    if len(sizes) > len(largest):
        summary += f" The largest {len(largest)} are drawn."
    write_page(path, ("clusters.html", "clusters.js"), f"Clusters in {named_inputs(inputs)}", summary, data)


def _why(charts: ClusterCharts) -> str:
    if charts.criterion is None:
        return "This method finds the number itself."
    if charts.criterion == "given":
        return "That number was asked for."
    counts = [candidate.k for candidate in charts.candidates]
    return f"Of {min(counts)} to {max(counts)} clusters, that number {_WHY[charts.criterion]} (see --choose-by)."


def _profile(silhouettes: Doubles) -> dict[str, Any]:
    places = np.linspace(0, len(silhouettes) - 1, min(len(silhouettes), _MOST_BARS)).round().astype(np.int64)
    return {
        "sampled": len(silhouettes),
        "mean": float(silhouettes.mean()) if len(silhouettes) else None,
        "silhouettes": np.sort(silhouettes)[::-1][places].astype(np.float64).round(3).tolist(),
    }


def _map(charts: ClusterCharts) -> dict[str, Any] | None:
    if charts.rows is None or len(charts.rows) < 2 or not len(charts.labels):
        return None
    drawn = np.random.default_rng(0).permutation(len(charts.labels))[:_MOST_POINTS]
    values = np.nan_to_num(charts.rows[:_MOST_COLUMNS, drawn]).astype(np.float64)
    low, high = np.quantile(values, [0.005, 0.995], axis=1, keepdims=True)
    values = np.clip(values, 1.25 * low - 0.25 * high, 1.25 * high - 0.25 * low)  # Or one wild row squeezes the rest.
    x, y = principal_plane(values, np.ones(len(drawn)))[0]
    return {"x": rounded(x), "y": rounded(y), "labels": charts.labels[drawn].tolist()}
