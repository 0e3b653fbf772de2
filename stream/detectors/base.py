"""The interface of every detector."""

from abc import ABC, abstractmethod
from typing import Annotated, ClassVar, TypeAlias

import numpy as np
from msgspec import Meta

from oddflow.arrays import Floats
from oddflow.state import Stateful

Count: TypeAlias = Annotated[int, Meta(ge=1, le=4096)]
Share: TypeAlias = Annotated[float, Meta(gt=0, le=1)]


class Detector(Stateful, ABC):
    """One method of telling strange rows from ordinary ones. Subclasses are dataclasses whose fields are settings.

    Rows come as C-contiguous float32 of shape (columns, rows): finite, centred, and of about unit spread.
    """

    online: ClassVar[bool] = False
    """An online detector adds newly arrived rows to what it knows. Any other starts afresh on the whole sample."""

    @abstractmethod
    def learn(self, rows: Floats, random: np.random.Generator) -> None: ...

    @abstractmethod
    def score(self, rows: Floats) -> Floats:
        """Return (rows,) scores, higher for stranger rows. Changes nothing; no row's score depends on another row."""
