"""The interface of every detector."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Annotated, ClassVar, Protocol, Self

import numpy as np
import pyarrow as pa
from msgspec import Meta

from oddflow.core.arrays import Floats
from oddflow.state.stateful import Stateful

RIVER_PREFIX = "river:"

type Count = Annotated[int, Meta(ge=1, le=4096)]
type Share = Annotated[float, Meta(gt=0, le=1)]
type Length = Annotated[float, Meta(gt=0, le=1e15)]


class Form(Protocol):
    """What a detector has learned, as arrays for a kernel. Forms of one class can be scored together."""

    @classmethod
    def joined(cls, by_line: Mapping[int, Self], /) -> Self: ...

    def score_into(self, rows: Floats, lines: Floats) -> None:
        """Write the scores of each joined form to its line of a C-contiguous (lines, rows) array."""


class Detector(Stateful, ABC):
    """One method of telling strange rows from ordinary ones. Subclasses are dataclasses whose fields are settings.

    Rows come as C-contiguous float32 of shape (columns, rows): finite, centred, and of about unit spread.
    """

    online: ClassVar[bool] = False
    """An online detector adds newly arrived rows to what it knows. Any other starts afresh on the whole sample."""

    learns_outliers: ClassVar[bool] = False
    """Learns from the whole sample, faults included. It then scores a learned row as if it had been held out."""

    levels_off: bool = False
    """Scores a row that is far out much like one at the edge of the data, so it cannot flag a gross fault."""

    @property
    def wants_raw_values(self) -> bool:
        """Whether rows must come as they were read, neither centred nor scaled, as angles at the origin need."""
        return False

    @abstractmethod
    def learn(self, rows: Floats, random: np.random.Generator) -> None: ...

    @abstractmethod
    def score(self, rows: Floats) -> Floats:
        """Return (rows,) scores, higher for stranger rows. Changes nothing; no row's score depends on another row."""

    def labels(self, rows: Floats) -> pa.Array | None:
        """Return a word for each row, if the method has words for them and they were asked for."""
        return None

    def describe(self) -> str | None:
        """Return what the latest fit chose from the data, for the closing summary."""
        return None


class FormDetector(Detector):
    """A detector that is nothing but its `form` once it has learned, which lets an ensemble score it with others."""

    @abstractmethod
    def form(self) -> Form: ...

    def score(self, rows: Floats) -> Floats:
        self.form().score_into(rows, lines := np.empty((1, rows.shape[1]), np.float32))
        return lines.ravel()
