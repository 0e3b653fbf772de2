"""What a scorer reports about a run of records."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddflow.core.arrays import Bools, Doubles, Floats, Hashes, Ints

NO_TIME = np.iinfo(np.int64).min

ARRIVAL_TIME = "(time of arrival)"
"""The field that `watch` gives to a broker's messages. It is their time only if they have none of their own."""

SOURCE_FILE = "(source)"
"""The field that `watch` gives to log lines when it follows several files."""

LITERAL_SCORE = 12
"""No sample can vouch for a rarity beyond this, so from here a score keeps its order and grows only slowly."""


def to_scores(rarity: Floats | Doubles) -> Doubles:
    scores = rarity.astype(np.float64)
    extreme = np.flatnonzero(scores > LITERAL_SCORE)
    scores[extreme] = LITERAL_SCORE + 2 * np.log1p((np.minimum(scores[extreme], 1e20) - LITERAL_SCORE) / 2)
    return scores.round(3)


FINDING = np.dtype(
    [
        ("kind", object),  # One word for the incident that it opens, such as `outlier` or `burst`.
        ("column", object),  # The column at fault, or a log's template; None if the record as a whole is.
        ("template", np.int64),  # The id of that template, which outlasts its wording; otherwise 0.
        ("value", float),  # NaN where it is no number.
        ("low", float),  # The range that was expected of `value`; NaN if there is none.
        ("high", float),
        ("partner", object),  # The column from which that range follows, or None.
        ("others", object),  # A tuple of further columns at fault, or None.
        ("reason", object),  # All of that in words, which nothing parses.
    ]
)
type Findings = NDArray[np.void]
"""One `FINDING` for each of some records."""


def findings(kind: str | Sequence[str] | NDArray[np.object_], reasons: Sequence[str], **known: object) -> Findings:
    """`known` gives further fields of `FINDING`, each as one value or as one for each reason."""
    found = np.empty(len(reasons), FINDING)
    found["value"] = found["low"] = found["high"] = np.nan
    found["template"] = 0
    for name, values in ({"kind": kind, "reason": reasons} | known).items():
        found[name] = values
    return found


@dataclass(frozen=True)
class Evidence:
    """One way in which records can be odd. A record's score is its highest rarity, and that one gives the reason."""

    rarity: Floats
    """(rows,) About one normal record in 10^rarity looks this odd; 0 where there is nothing to say."""
    explain: Callable[[Ints], Findings]
    """Called for flagged rows only, before the next `observe`."""
    certain: bool = False
    """A rarity above 0 is flagged whatever the threshold."""


@dataclass(frozen=True)
class Silence:
    """A key stopped reporting, which the record in `row` (of another key) made plain. Its next record ends that."""

    row: int
    key: int
    key_name: str
    since: int
    rarity: float
    reason: str


@dataclass(frozen=True)
class History:
    """The recent course of a measure, oldest first, in at most a few hundred windows. The report draws it."""

    measure: str
    """Such as `records a minute` or `amount is empty`."""
    starts: Ints
    """The time at which each window began; for data without times, the number of its first record."""
    values: Doubles
    low: Doubles
    """The range that was expected in each window; NaN where there was none."""
    high: Doubles
    is_share: bool = False
    """The values lie between 0 and 1, and are shown as percentages."""


@dataclass(frozen=True)
class Onset:
    """A condition of the stream, such as a fall in volume, became plain at the record in `row`.

    That one record is flagged, and an incident of its own stays open until the `Recovery` of the same `subject`.
    A further onset of that subject flags its record too, and joins the incident.
    """

    row: int
    subject: int
    """Any number that no other lasting condition has."""
    rarity: float
    finding: Findings
    """Of length 1."""
    key_name: str | None = None
    since: int = NO_TIME
    """When it began, if that was before the record's own time."""
    is_repeat: bool = False
    """It still lasts. That flags nothing, unless a rule or the threshold kept the earlier onsets quiet."""
    history: History | None = None
    """Its last window is the one, perhaps unfinished, in which the condition became plain."""


@dataclass(frozen=True)
class Recovery:
    row: int
    subject: int
    history: History | None = None


@dataclass
class Observation:
    evidence: list[Evidence]
    times: Ints | None = None
    """(rows,) Event time in nanoseconds since the epoch, or `NO_TIME`."""
    local_times: Ints | None = None
    """(rows,) What the records' own wall clock showed, if their stamps carry offsets."""
    keys: Hashes | None = None
    """(rows,) Records with different keys never share an incident."""
    name_keys: Callable[[Ints], list[str]] | None = None
    """Return the name of the key of each given row."""
    columns: dict[str, pa.Array] = field(default_factory=dict)
    """Further output columns, such as `log_template`."""
    silences: list[Silence] = field(default_factory=list)
    changes: list[Onset | Recovery] = field(default_factory=list)
    numbers: dict[str, Doubles] = field(default_factory=dict)
    """The columns that the scorer has read as numbers, so that nothing reads them twice."""
    complete: set[str] = field(default_factory=set)
    """Those of them that are known to have a number in every row, which spares a wide table many small calls."""
    hashes: dict[str, Hashes] = field(default_factory=dict)
    """Likewise for categories."""
    expected: Callable[[str], tuple[Doubles, Doubles] | None] | None = None
    """Return the low and the high end of what was expected of a column in each row. It stays valid."""

    def share_numbers(self, names: Sequence[str], values: Doubles) -> int:
        """Fill `numbers` and `complete` from (columns, rows) values, and return how many of those are missing."""
        is_gappy = np.isnan(values[: len(names)].min(axis=1, initial=np.inf))
        self.numbers = dict(zip(names, values, strict=False))
        self.complete = set(itertools.compress(names, (~is_gappy).tolist()))
        return int(np.count_nonzero(np.isnan(values[np.flatnonzero(is_gappy)])))

    def highest_rarity(self, count: int) -> Doubles:
        rarity = np.zeros(count)
        for evidence in self.evidence:
            np.fmax(rarity, evidence.rarity, out=rarity)
        return np.minimum(rarity, 1e30, out=rarity)


type Exempt = Callable[[Observation, str | None], Bools]
"""Return the rows that are scored but not learned from: in one column, or with None in all.

It needs only the observation's `times`, `local_times`, `keys` and `name_keys`.
"""
