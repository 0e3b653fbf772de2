"""True incidents, which are runs of one anomalous label within one key: how many were caught, and how late."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Bools, Hashes, Ints
from oddflow.core.errors import OddflowError
from oddflow.core.evidence import NO_TIME
from oddflow.features.timestamps import SECOND
from oddflow.results.evaluation.labels import NORMAL
from oddflow.results.report.counts import Counts

_MOST_OPEN = 1_000_000


@dataclass(frozen=True)
class Delay:
    """From the first record of a true incident to its first flag, over the incidents that were caught."""

    median: float
    mean: float
    max: float


class Episodes:
    def __init__(self) -> None:
        self.count = self.caught = 0
        self.delays_in_records, self.delays_in_seconds = Counts(), Counts()
        # Each open incident is carried into the next block as one record that stands for all of its own.
        self._open = [np.empty(0, kind) for kind in (np.uint64, np.int64, np.int64, bool, np.int64)]

    def add(self, keys: Hashes, labels: Ints, times: Ints, flagged: Bools) -> None:
        carried = len(self._open[0])
        if not carried and not labels.any():
            return
        new = keys, labels, times, flagged, np.ones(len(keys), np.int64)
        columns = [np.concatenate(pair) for pair in zip(self._open, new, strict=True)]
        order = np.argsort(columns[0], kind="stable")
        keys, labels, times, flagged, lengths = (column[order] for column in columns)
        is_new = order >= carried
        ends_key = np.append(keys[1:] != keys[:-1], True)
        begins = np.append(True, ends_key[:-1] | (labels[1:] != labels[:-1]))
        starts = np.flatnonzero(begins)[np.cumsum(begins) - 1]
        passed = np.append(0, np.cumsum(lengths))
        anomalous = labels != NORMAL
        self.count += int(np.count_nonzero(begins & anomalous & is_new))

        hits = np.flatnonzero(flagged & anomalous)
        firsts = hits[np.diff(starts[hits], prepend=-1) != 0]
        fresh = firsts[is_new[firsts]]
        self.caught += len(fresh)
        self.delays_in_records.add((passed[fresh] - passed[starts[fresh]]).astype(np.float64))
        timed = fresh[(times[fresh] != NO_TIME) & (times[starts[fresh]] != NO_TIME)]
        self.delays_in_seconds.add(np.maximum(times[timed] - times[starts[timed]], 0) / SECOND)

        lasts = np.flatnonzero(ends_key & anomalous)
        if len(lasts) > _MOST_OPEN:
            raise OddflowError(f"more than {_MOST_OPEN:,} keys are in a labelled incident at once; is --key right?")
        opened = starts[lasts]
        was_caught = np.isin(opened, starts[firsts])
        self._open = [keys[lasts], labels[lasts], times[opened], was_caught, passed[lasts + 1] - passed[opened]]


def summarised(delays: Counts) -> Delay | None:
    values, counts = delays.table()
    if not len(values):
        return None
    total = int(counts.sum())
    middle = values[counts.cumsum().searchsorted([(total - 1) // 2, total // 2], "right")]
    return Delay(float(middle.mean()), float(values @ counts / total), float(values[-1]))
