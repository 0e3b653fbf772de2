"""The next ensemble, fitted on another thread while the current one goes on scoring."""

import copy
from concurrent.futures import ThreadPoolExecutor

from oddflow.core.arrays import Floats, Ints
from oddflow.core.log import log
from oddflow.scorers.tables.ensemble import Ensemble


class Refit:
    def __init__(self, ensemble: Ensemble, sample: Floats, positions: Ints) -> None:
        self._ensemble, self.sample, self.positions = ensemble, sample, positions
        worker = ThreadPoolExecutor(1, "oddflow-refit")
        self._future = worker.submit(self._fit)
        worker.shutdown(wait=False)

    def __reduce__(self) -> tuple[object, ...]:
        return Refit, (self._ensemble, self.sample, self.positions)

    def result(self) -> Ensemble | None:
        """Wait for the new ensemble. None if the fit failed."""
        return self._future.result()

    def _fit(self) -> Ensemble | None:
        successor = copy.deepcopy(self._ensemble)
        try:
            successor.learn(self.sample, self.positions)
        except Exception as error:  # Whatever went wrong, the stream must go on.
            log.warning("a refit failed, so the model before it stays: %s", cause_of(error))
            return None
        return successor


def cause_of(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]
