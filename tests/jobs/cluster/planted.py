"""What the tests of `oddflow cluster` share."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oddflow.core.settings import load_settings
from oddflow.jobs.cluster.job import ClusterJob

CENTRES = np.array([[0, -6], [12, 10], [24, -6]])


def blobs(count, spread=1):
    """Three round groups, numbered from the largest."""
    random = np.random.default_rng(0)
    truth = random.choice(3, count, p=[0.5, 0.3, 0.2])
    x, y = (CENTRES[truth] + random.normal(0, spread, (count, 2))).T
    return pa.table({"x": x, "y": y, "truth": truth})


def clustered(folder, table, own=None, **settings):
    """Return the output and the summary of a job with `own` as its [cluster] table."""
    pq.write_table(table, folder / "in.parquet")
    flags = settings | {"cluster": own or {}, "output": str(folder / "out.parquet")}
    job = ClusterJob([str(folder / "in.parquet")], load_settings(flags=flags))
    job.run()
    return pq.read_table(folder / "out.parquet"), "\n".join(job.describe())
