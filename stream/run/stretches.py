"""Two passes over a table that can be read only once: each stretch of it is held, fitted and then scored."""

import itertools
from collections.abc import Iterable, Iterator

from oddflow.connectors.block import Block
from oddflow.model.model import Model
from oddflow.run.fitting import fit_model
from oddflow.run.loop import Loop, ScoredBlock
from oddflow.scorers.tables.scorer import TableScorer

_STRETCH_CELLS = 1 << 21
_LEAST_STRETCH_ROWS = 4096


def fitted_in_stretches(blocks: Iterable[Block], loop: Loop) -> Iterator[ScoredBlock]:
    """Feeds and logs are scored in order as usual.

    Each fit also sees records on either side of its stretch, so that a part of the data which the stretch only just
    touches is not taken for a few outliers.
    """
    head = Model(loop.model.settings)
    blocks = head.warm_up.fill(blocks)
    head.start()
    if not (isinstance(head.scorer, TableScorer) and head.roles):
        yield from loop.over(blocks)
        return
    rows = max(_LEAST_STRETCH_ROWS, _STRETCH_CELLS // max(16, len(head.roles.by_column)))
    margins = _cut(blocks, rows // 4)
    before: list[Block] = []
    held = list(itertools.islice(margins, 5))
    while held:
        after = held[4:] if (further := list(itertools.islice(margins, 4))) else []
        stretch = list(itertools.chain(*held[: len(held) - len(after)]))
        model = fit_model(itertools.chain(before, stretch, *after), head.settings)
        model.judge.incidents, model.judge.rules = loop.model.incidents, loop.model.judge.rules
        model.notes.append(f"two passes: each {rows:,} records of the pipe were fitted first")
        loop.model = model
        for block in stretch:
            yield from loop.push(block)
        before, held = held[3] if after else [], after + further


def _cut(blocks: Iterable[Block], rows: int) -> Iterator[list[Block]]:
    """Yield lists of blocks with this many records each, however the stream was cut. The last may have fewer."""
    held: list[Block] = []
    room = rows
    for block in blocks:
        while len(block):
            held.append(part := block.slice(0, room))
            room, block = room - len(part), block.slice(len(part), len(block))
            if not room:
                yield held
                held, room = [], rows
    if held:
        yield held
