"""What is written of the scored records: all, the flagged ones, the highest, or the events of their incidents."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import concatenate
from oddflow.core.arrays import Doubles, Ints
from oddflow.core.events import events_table
from oddflow.core.settings import Settings
from oddflow.run.loop import ScoredBlock, as_records


def selected(scored: Iterable[ScoredBlock], settings: Settings) -> Iterator[ScoredBlock]:
    if settings.incidents:
        return (as_records(events_table(part.events), "incidents") for part in scored)
    parts = (part.flagged() if settings.only_anomalies else part for part in scored)
    return highest(parts, settings.top) if settings.top else parts


def highest(scored: Iterable[ScoredBlock], count: int) -> Iterator[ScoredBlock]:
    """Yield the `count` highest, highest first; of equal scores, the earlier. Holds about twice that many."""
    kept: list[ScoredBlock] = []
    held, bar = 0, -np.inf
    for part in scored:
        rows = np.flatnonzero(ranking_scores(part.verdicts) > bar)
        if len(rows) or not kept:
            rows = rows[best_rows(ranking_scores(part.verdicts)[rows], count)]
            kept.append(part.take(np.sort(rows)))
            held += len(rows)
        if held >= 2 * count:
            kept, held = _pruned(kept, count), count
            bar = min(ranking_scores(part.verdicts).min() for part in kept)
    kept = _joined(kept)
    parts, rows = _ranked(kept, count)
    if not len(rows):
        yield from kept[:1]
    runs = np.flatnonzero(np.diff(parts, prepend=-1, append=-1)).tolist()
    for start, end in itertools.pairwise(runs):
        yield kept[parts[start]].take(rows[start:end])


def ranking_scores(verdicts: pa.Table) -> Doubles:
    return np.asarray(verdicts["anomaly_score"].fill_null(-1))


def best_rows(scores: Doubles, count: int) -> Ints:
    return np.argsort(-scores, kind="stable")[:count]


def _ranked(kept: list[ScoredBlock], count: int) -> tuple[Ints, Ints]:
    """Return the part, and the row within it, of each of the best records."""
    best = best_rows(np.concatenate([[], *(ranking_scores(part.verdicts) for part in kept)]), count)
    starts = np.cumsum([0, *(len(part.block) for part in kept)])
    parts = starts.searchsorted(best, "right") - 1
    return parts, best - starts[parts]


def _pruned(kept: list[ScoredBlock], count: int) -> list[ScoredBlock]:
    kept = _joined(kept)
    parts, rows = _ranked(kept, count)
    return [kept[part].take(np.sort(rows[parts == part])) for part in np.unique(parts)]


def _joined(kept: list[ScoredBlock]) -> list[ScoredBlock]:
    """Join neighbours of one layout, so that the result is written in a few blocks and not record by record."""
    runs: list[list[ScoredBlock]] = []
    for part in kept:
        if runs and part.block.is_like(runs[-1][0].block) and part.verdicts.schema == runs[-1][0].verdicts.schema:
            runs[-1].append(part)
        else:
            runs.append([part])
    return [
        ScoredBlock(concatenate([part.block for part in run]), pa.concat_tables(part.verdicts for part in run))
        for run in runs
    ]
