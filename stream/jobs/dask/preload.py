"""What each worker of a local cluster runs as it starts. Workers would otherwise load the model one after another."""

import atexit
import gc
import os

from oddflow.jobs.dask import tasks  # noqa: F401
from oddflow.scorers.tables import reasons, running  # noqa: F401


def dask_setup(worker: object) -> None:
    gc.freeze()
    atexit.register(os._exit, 0)  # Its parts are on disk by then, and unloading the libraries takes most of a second.
