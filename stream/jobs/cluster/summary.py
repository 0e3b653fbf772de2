"""What was found, for a person: lines of text, small tables and the report's charts."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from oddflow.connectors.formats.columnar import to_block
from oddflow.connectors.formats.columns import unique_names
from oddflow.connectors.storage.locations import Location
from oddflow.core.arrays import Ints
from oddflow.detectors.partition import NOISE, Quality, silhouettes
from oddflow.detectors.sampling import thinned
from oddflow.jobs.cluster.clustering import Clustering
from oddflow.jobs.cluster.methods import SILHOUETTE_ROWS, Method
from oddflow.run.loop import ScoredBlock

# Kaufman and Rousseeuw (1990) read a mean silhouette below this as no substantial structure.
_WEAK_SILHOUETTE = 0.25


def comparison_table(clustering: Clustering) -> ScoredBlock:
    counts, *measures = zip(*clustering.qualities, strict=True)
    chosen = np.arange(len(counts)) == clustering.chosen
    columns = [counts, *(pa.array(values, pa.float32()) for values in measures), chosen]
    return _as_records(pa.table(columns, ["k", *Quality._fields[1:], "chosen"]))


def comparison_lines(clustering: Clustering) -> list[str]:
    lines = [f"{'k':>5} {'inertia':>13} {'silhouette':>11} {'BIC':>13} {'AIC':>13}"]
    for place, (count, inertia, silhouette, bic, aic) in enumerate(clustering.qualities):
        width = "-" if silhouette is None else f"{silhouette:.3f}"
        mark = "  <" * (place == clustering.chosen and len(clustering.qualities) > 1)
        lines.append(f"{count:5} {inertia:13.6g} {width:>11} {bic:13.6g} {aic:13.6g}{mark}")
    silhouette = clustering.qualities[clustering.chosen].silhouette
    if silhouette is not None and silhouette < _WEAK_SILHOUETTE:
        lines.append(f"the silhouette is under {_WEAK_SILHOUETTE}, so the clusters are not well apart")
    return lines


def centres_table(clustering: Clustering, sizes: Ints) -> ScoredBlock:
    space = clustering.space
    names = ["cluster", "records", *space.numbers, *(f"{name}={value}" for name, value in space.indicators)]
    return _as_records(
        pa.table([range(len(sizes)), sizes, *space.in_own_units(clustering.centres)], unique_names(names))
    )


def draw_report(
    path: str, method: Method, clustering: Clustering, sizes: Ints, records: int, files: Sequence[Location]
) -> None:
    from oddflow.results.report.clusters import Candidate, ClusterCharts, write_cluster_report

    placed = clustering.place_rows(clustering.rows.copy())
    # The very rows on which the candidates were compared, so that the page has one mean silhouette.
    inside = np.flatnonzero(placed.members != NOISE)
    inside = inside[thinned(len(inside), SILHOUETTE_ROWS)]
    widths = np.full(len(placed.members), np.nan)
    if len(measured := silhouettes(placed.rows[:, inside], placed.members[inside])):
        widths[inside] = measured
    candidates = [Candidate(*found) for found in clustering.qualities]
    charts = ClusterCharts(
        method.name, records, candidates, sizes.tolist(), placed.members, widths, placed.rows, method.criterion
    )
    write_cluster_report(path, charts, files)


def _as_records(table: pa.Table) -> ScoredBlock:
    return ScoredBlock(to_block(table, "arrow", "clusters", 1), table.select([]))
