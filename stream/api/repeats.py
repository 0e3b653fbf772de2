"""A fitted model learns nothing, but it follows a stream: its latest readings, and its open incidents."""

from collections.abc import Sequence

import numpy as np

from oddflow.connectors.block import Block
from oddflow.core.evidence import NO_TIME
from oddflow.model.model import Model

_COMPARED_RECORDS = 16


class Repeats:
    """Tells the next records of a stream from ones that are asked about again, for which the model starts afresh."""

    def __init__(self, model: Model) -> None:
        self._fitted = model.state()
        self._opening: str | None = None
        self._middle: int | None = None
        """The median time of the last call. Late records of a stream are not as late as that."""

    def model_for(self, blocks: Sequence[Block], model: Model) -> Model:
        head = blocks[0].fields
        opening = repr(head[:_COMPARED_RECORDS].to_pylist()) if len(head) >= _COMPARED_RECORDS else None
        is_repeat, self._opening = opening is not None and opening == self._opening, opening
        feed = model.scorer and model.scorer.feed
        if feed and feed.direction:
            times = np.concatenate([feed.times(block.fields) for block in blocks])
            if len(times := times[times != NO_TIME] * feed.direction):
                is_repeat |= len(times) > 1 and self._middle is not None and times[0] < self._middle
                self._middle = int(np.sort(times)[len(times) // 2])
        if not is_repeat:
            return model
        fresh = Model(model.settings)
        fresh.restore(self._fitted)
        fresh.judge.dismissals = model.judge.dismissals
        return fresh
