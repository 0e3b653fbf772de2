"""Joins small live blocks for the model, and says where each record came from."""

import dataclasses
from collections.abc import Iterator, Sequence

import pyarrow as pa

from oddflow.connectors.block import Block, concatenate
from oddflow.connectors.sources.files import FileSource
from oddflow.connectors.sources.source import Source
from oddflow.core.settings import Settings
from oddflow.run.loop import ScoredBlock

SOURCE = "source"


class Shaper:
    def __init__(self, settings: Settings, sources: Sequence[Source], *, is_for_people: bool) -> None:
        listing = sources[0].listing if isinstance(sources[0], FileSource) else None
        has_several = len(sources) > 1 or bool(listing and listing.names_several)
        self.only_input = [] if has_several or not listing else list(listing.literal)
        self._names_source = has_several and not is_for_people  # Lines for people begin with their place.
        self._keys_by_source = SOURCE in settings.key

    def joined(self, blocks: Sequence[Block]) -> Iterator[Block]:
        runs: list[list[Block]] = []
        for block in blocks:
            if runs and block.is_like(runs[-1][0]):
                runs[-1].append(block)
            else:
                runs.append([block])
        for block in map(concatenate, runs):
            if self._keys_by_source and SOURCE not in block.fields.column_names:
                block = dataclasses.replace(block, fields=block.fields.append_column(SOURCE, _sources(block)))
            yield block

    def named(self, part: ScoredBlock) -> ScoredBlock:
        if not self._names_source:
            return part
        return part._replace(verdicts=part.verdicts.append_column(SOURCE, _sources(part.block)))


def _sources(block: Block) -> pa.Array:
    is_one_name = not block.sources.strides[0]
    return pa.repeat(block.sources[0], len(block)) if is_one_name else pa.array(block.sources, pa.string())
