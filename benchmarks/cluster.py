"""`oddflow cluster` beside scikit-learn with the whole file in memory."""

from harness import ODDFLOW, Bench, main, python
from tables import numbers


def run(bench: Bench) -> None:
    for suffix, full in (("parquet", 10_000_000), ("csv", 3_000_000), ("csv", 5000)):
        rows = bench.size(full)
        if bench.wants(case := f"Cluster, k = 8, {rows:,} rows of 10 columns, {suffix}"):
            source, target = numbers(bench, rows, suffix=suffix), bench.folder / f"out.{suffix}"
            bench.time([ODDFLOW, "cluster", numbers(bench, 1000, suffix=suffix), "-o", target], 1)  # Compiles.
            contenders = {
                "oddflow": ([ODDFLOW, "cluster", source, "-k", "8", "-o", target], rows),
                "MiniBatchKMeans script": (python("kmeans_script.py", source, target, "MiniBatchKMeans", "8"), rows),
            }
            bench.compare(case, contenders)


if __name__ == "__main__":
    main(run)
