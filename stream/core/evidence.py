"""What a scorer reports about a run of records, and the interface that tables, series and logs share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Doubles, Floats, Hashes, Ints
from oddflow.state.stateful import Stateful

NO_TIME = np.iinfo(np.int64).min

LITERAL_SCORE = 12
"""No sample can vouch for a rarity beyond this, so from here a score keeps its order and grows only slowly."""


def to_scores(rarity: Floats | Doubles) -> Doubles:
    scores = rarity.astype(np.float64)
    extreme = np.flatnonzero(scores > LITERAL_SCORE)
    scores[extreme] = LITERAL_SCORE + 2 * np.log1p((np.minimum(scores[extreme], 1e20) - LITERAL_SCORE) / 2)
    return scores.round(3)


@dataclass(frozen=True)
class Evidence:
    """One way in which records can be odd. A record's score is its highest rarity, and that one gives the reason."""

    kind: str | Callable[[Ints], list[str]]
    """One word for the incident that this opens, such as `outlier` or `burst`, or a way to get it for given rows."""
    rarity: Floats
    """(rows,) About one normal record in 10^rarity looks this odd; 0 where there is nothing to say."""
    explain: Callable[[Ints], list[str]]
    """Return a reason for each of the given rows. Called for flagged rows only, before the next `observe`."""
    certain: bool = False
    """A rarity above 0 is flagged whatever the threshold."""

    def kinds(self, rows: Ints) -> list[str]:
        return [self.kind] * len(rows) if isinstance(self.kind, str) else self.kind(rows)


@dataclass
class Observation:
    evidence: list[Evidence]
    times: Ints | None = None
    """(rows,) Event time in nanoseconds since the epoch, or `NO_TIME`."""
    keys: Hashes | None = None
    """(rows,) Records with different keys never share an incident."""
    columns: dict[str, pa.Array] = field(default_factory=dict)
    """Further output columns, such as `log_template`."""


class Scorer(Stateful, ABC):
    """Scores one kind of data. Built from the settings and the warm-up records, which it then observes as well.

    The model's state includes their `essence`, so a restart builds the same scorer and restores what it learned.
    """

    @abstractmethod
    def observe(self, fields: pa.Table) -> Observation:
        """Score the next records and learn from them. The result must not depend on how the stream is cut."""

    def essence(self, warm_up: pa.Table) -> pa.Table:
        """Return the least of the warm-up from which this scorer can be built again. Only that is saved."""
        return warm_up

    def gauges(self) -> dict[str, int]:
        """Return whichever apply of `keys`, `templates` and `refits`. Other threads call this."""
        return {}

    def freeze(self) -> None:
        """Stop learning. The records that follow are another stream, judged against what is normal now."""
        raise NotImplementedError

    @abstractmethod
    def describe(self) -> list[str]:
        """Return lines for the closing summary: what was inferred, and what was capped or evicted."""
