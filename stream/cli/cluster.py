"""`oddflow cluster`."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Literal

import typer
from typer import Option

from oddflow.cli import options
from oddflow.cli.process import prepare_libraries, tell

EXAMPLE = "oddflow cluster customers.csv -o grouped.csv --representatives typical.csv"

_METHODS = (
    "kmeans (default), minibatch-kmeans, birch, gmm, bayesian-gmm, dbscan, agglomerative, mean-shift, "
    "affinity-propagation or spectral."
)


def cluster(
    context: typer.Context,
    inputs: options.Inputs,
    output: options.Output = None,
    method: Annotated[str | None, Option("--method", "--detector", metavar="NAME", help=_METHODS)] = None,
    clusters: Annotated[
        int | None, Option("--clusters", "-k", metavar="K", help="The number of clusters. Default: the best.")
    ] = None,
    max_clusters: Annotated[int | None, Option(metavar="K", help="Try 1 to K clusters. Default: 10.")] = None,
    choose_by: Annotated[
        Literal["silhouette", "elbow", "bic", "aic"] | None, Option(help="Default: silhouette, and bic for gmm.")
    ] = None,
    compare: Annotated[
        bool, Option("--compare", help="Write inertia, silhouette, BIC and AIC for each k in place of records.")
    ] = False,
    distances: Annotated[bool, Option("--distances", help="Add the distance to every centre.")] = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Add the chance of each part of a mixture.")] = False,
    replace: Annotated[bool, Option("--replace", help="Replace each record's numbers by its centre's.")] = False,
    centres: Annotated[str | None, Option(metavar="FILE", help="Write each cluster's size and centre here.")] = None,
    representatives: Annotated[
        str | None, Option(metavar="FILE", help="Write the record nearest each centre here, to be labelled.")
    ] = None,
    labels: Annotated[
        list[str] | None, Option(metavar="FILE", help="Spread the labels in this file's cluster_label. Repeatable.")
    ] = None,
    spread: Annotated[
        float | None, Option(metavar="SHARE", help="Label this share of each cluster, nearest first. Default: 0.75.")
    ] = None,
    label_next: Annotated[str | None, Option(metavar="FILE", help="Write the least certain records here.")] = None,
    next_count: Annotated[int | None, Option(metavar="N", help="How many --label-next lists. Default: 20.")] = None,
    report: Annotated[
        str | None, Option(metavar="FILE.html", help="Draw the elbow, silhouette and BIC charts.")
    ] = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    label: options.Label = None,
    no_scaling: Annotated[bool, Option("--no-scaling", help="Keep the columns' own units, as for pixels.")] = False,
    sample_rows: Annotated[int | None, Option(metavar="N", help="Fit on this many records. Default: 8192.")] = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    to: options.To = None,
    rejects: options.RejectsPath = None,
    config: options.Config = None,
    chunk_rows: options.ChunkRows = None,
    seed: options.Seed = None,
    quiet: options.Quiet = False,
) -> None:
    """Group records, choose the number of groups, and spread a few labels over them."""
    from msgspec.structs import replace as changed

    settings = options.settings_from(context, "cluster")
    settings = changed(settings, scaling=settings.scaling and not no_scaling)
    prepare_libraries(quiet=settings.quiet)
    from oddflow.cli.progress import Progress
    from oddflow.jobs.cluster.job import ClusterJob

    @contextlib.contextmanager
    def watched(job: ClusterJob) -> Iterator[contextlib.AbstractContextManager[object] | None]:
        with Progress(job) as progress:
            yield progress.out_of_the_way

    job = ClusterJob(inputs, settings)
    job.run(watched)
    tell(*job.rejects.describe() if settings.quiet else job.describe())
