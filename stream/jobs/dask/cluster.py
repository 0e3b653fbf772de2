"""The connection to Dask."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from oddflow.connectors.storage.locations import shown
from oddflow.core.errors import OddflowError, install_hint
from oddflow.core.log import log
from oddflow.core.settings import Settings

_LOCAL_CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    # Monitors that nobody looks at would take a tenth of a core from the workers.
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.tick.interval": "1s",
    "distributed.worker.memory.monitor-interval": "1s",
    # Dask's own value hands freed pages back at once, and each block then faults them in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 64 << 20,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 32 << 20,
}


@contextlib.contextmanager
def connected(settings: Settings) -> Iterator[Any]:
    """A client of the cluster that the settings name, or of a new local one."""
    try:
        import cryptography  # noqa: F401  (for the keys of a local cluster)
        import dask
        import distributed
    except ImportError:
        raise OddflowError(f"a cluster takes Dask and cryptography; {install_hint('dask')}") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with contextlib.ExitStack() as stack:
        address = settings.scheduler
        if address is None:
            stack.enter_context(dask.config.set(_LOCAL_CONFIG))
            address = stack.enter_context(
                distributed.LocalCluster(
                    n_workers=settings.workers,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    security=True,  # Whoever reaches a Dask port can run code, so even local ones take keys.
                    preload=["oddflow.jobs.dask.preload"],
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                    silence_logs=logging.CRITICAL,
                )
            )
        name = shown(settings.scheduler or "127.0.0.1")
        try:
            client = stack.enter_context(distributed.Client(address, set_as_default=False))
        except OSError, ValueError:
            raise OddflowError(f"cannot reach a Dask scheduler at {name}") from None
        if not client.nthreads():
            log.info("waiting for workers")
        try:
            yield client
        except distributed.KilledWorker:
            raise OddflowError("one partition has killed several workers in turn; they may lack memory") from None
        except distributed.client.FutureCancelledError:
            raise OddflowError(f"lost the Dask scheduler at {name}") from None
