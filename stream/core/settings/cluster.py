"""The `[cluster]` table of the config file."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

type Clusters = Annotated[int, Meta(ge=1, le=1024)]
type Criterion = Literal["silhouette", "elbow", "bic", "aic"]


class ClusterSettings(Struct, frozen=True, kw_only=True):
    method: str = "kmeans"
    clusters: Clusters | None = None
    max_clusters: Clusters | None = None
    choose_by: Criterion | None = None

    compare: bool = False
    distances: bool = False
    probabilities: bool = False
    replace: bool = False
    centres: str | None = None

    representatives: str | None = None
    labels: list[str] = field(default_factory=list)
    spread: Annotated[float, Meta(gt=0, le=1)] = 0.75
    label_next: str | None = None
    next_count: Annotated[int, Meta(ge=1, le=1000)] = 20
