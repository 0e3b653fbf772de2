"""Compile the kernels that a stream will need while its first records are still trickling in."""

import contextlib
import threading

import numpy as np

from oddflow.features.warm_up import WARM_UP_ROWS
from oddflow.model.model import Model

TELLING_ROWS = 32
"""So many records show what kind of data it is."""


def rehearse_in_background(model: Model) -> None:
    """Score the warm-up so far with a model that is then thrown away."""
    records, stand_in = model.warm_up.table(), Model(model.settings)

    def rehearse() -> None:
        with contextlib.suppress(Exception):  # Whatever is wrong, the real model meets it too, and says so.
            stand_in.warm_up.add(records)
            stand_in.start()
            stand_in.score(records.take(np.arange(4 * WARM_UP_ROWS) % len(records)))

    threading.Thread(target=rehearse, name="oddflow-compile", daemon=True).start()
