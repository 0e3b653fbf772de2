"""The interface that the scorers of tables, series and logs share."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import pyarrow as pa

from oddflow.core.evidence import Exempt, Observation
from oddflow.core.settings import Settings
from oddflow.features.feed import Feed
from oddflow.features.roles import Roles
from oddflow.state.stateful import State, Stateful


class Scorer(Stateful, ABC):
    """Scores one kind of data. A new one is built from the warm-up records, which it then observes as well."""

    name: ClassVar[str]
    """`table`, `series` or `log`, in stored state."""
    feed: Feed | None = None
    """The time and the keys of records that are followed in order."""

    @classmethod
    @abstractmethod
    def restored(cls, settings: Settings, roles: Roles | None, state: State) -> Self:
        """Return the scorer whose `state()` this is. That holds every decision, so nothing is inferred or fitted."""

    def prepare(self, fields: pa.Table) -> None:
        """Do the part of `observe` that depends on nothing learned. An earlier thread may call this."""

    @abstractmethod
    def observe(self, fields: pa.Table, exempt: Exempt | None = None) -> Observation:
        """Score the next records and learn from them. The result must not depend on how the stream is cut."""

    @abstractmethod
    def freeze(self) -> None:
        """Stop learning. The records that follow are another stream, judged against what is normal now."""

    def forget_pace(self) -> None:
        """The records that follow are another share of the stream, so what no longer comes has not stopped."""

    @abstractmethod
    def describe(self) -> list[str]:
        """Return lines for the closing summary: what was inferred, and what was capped or evicted."""

    def inspect(self, key: str | None) -> dict[str, Any]:
        """Return what has been learned, as JSON values for people to read. `key` is a glob that narrows it."""
        return {}

    def gauges(self) -> dict[str, int]:
        """Return whichever apply of `keys`, `templates` and `refits`. Other threads call this."""
        return {}
