"""Notice a boolean or a category that leaves the few values which its own key has kept to."""

import math

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Doubles, Hashes, Ints
from oddflow.core.evidence import Evidence, Findings, findings
from oddflow.core.jit import kernel
from oddflow.features.cells import column_or_nulls
from oddflow.scorers.series import tuning
from oddflow.scorers.tables.category import quoted
from oddflow.state.records import PerKey, Records, layout
from oddflow.state.stateful import Stateful

_MOST_VALUES, _BUCKETS = 4, 251
_COMMON = 0.005
_STATES = layout(last="u4", count="i4", values=("u4", _MOST_VALUES), onsets=("u2", _MOST_VALUES))
_SURPRISE = layout(rarity="f4", count="i4", onsets="i4")


class States(Stateful):
    saved = ("memory", "surprises", "counts")

    def __init__(self, name: str) -> None:
        self._name, self.memory = name, PerKey(_STATES)
        self.surprises = np.zeros(1)
        """Of all keys, lately. Where first times are common, it takes more to be surprised."""
        self.counts = np.zeros(_BUCKETS + 1)
        """Of all keys: records by the hash of their value, and lastly in all."""

    def observe(self, arrivals: Records, hashes: Hashes, learns: Bools) -> Records:
        found = np.zeros(len(arrivals), _SURPRISE)
        _follow(arrivals, hashes, learns, self.memory.records, self.surprises, self.counts, found)
        return found

    def evidence(self, fields: pa.Table, found: Records) -> Evidence:
        def explain(rows: Ints) -> Findings:
            texts = quoted(column_or_nulls(fields, self._name), rows, self._name)
            reasons = [
                f"{self._name}={text} ({f'{onsets:,} earlier spells' if onsets > 1 else ('never', 'once')[onsets]}"
                f" in the {count:,} records before)"
                for text, (_, count, onsets) in zip(texts, found[rows].tolist(), strict=True)
            ]
            return findings("category", reasons, column=self._name)

        return Evidence(found["rarity"], explain)


@kernel
def _follow(
    arrivals: Records,
    hashes: Hashes,
    learns: Bools,
    states: Records,
    surprises: Doubles,
    counts: Doubles,
    found: Records,
) -> None:
    for row in range(len(arrivals)):
        state, value = states[arrivals[row].slot], np.uint32(hashes[row])
        if not value:
            continue
        teaches = learns[row] and arrivals[row].learns
        if value != state.last:
            place, known = _MOST_VALUES, 0
            for other in range(_MOST_VALUES - 1, -1, -1):
                known += state.values[other] != 0
                if state.values[other] == value or not state.values[other]:
                    place = other
            if place < _MOST_VALUES:  # A key with more values than that keeps to none.
                onsets, surprise = state.onsets[place], found[row]
                needed = tuning.STEADY_STATE * known * known * known * (1 + onsets) ** 3.0 * (1 + surprises[0])
                # What other keys often say may have been missing from this one by chance.
                share = counts[value % _BUCKETS] / max(counts[_BUCKETS], 1.0)
                by_chance = share > _COMMON and math.exp(-share * state.count / (1 + onsets)) > 10.0**-tuning.FLAGGED
                is_return = onsets and not place  # The way back to the first value is no news.
                if state.count > needed / 10 > 0 and not (is_return or by_chance):
                    surprise.rarity = tuning.FLAGGED + math.log10(state.count / needed)
                    surprise.count, surprise.onsets = state.count, onsets
                if teaches:
                    surprises[0] += surprise.rarity >= tuning.FLAGGED
                    state.values[place], state.onsets[place] = value, min(onsets + 1, 0xFFFF)
            state.last = value
        if teaches:
            state.count = min(state.count + 1, 2**30)
            counts[value % _BUCKETS] += 1
            counts[_BUCKETS] += 1
            surprises[0] *= (1 - 1 / tuning.MEMORY) * (surprises[0] > 1e-9)
