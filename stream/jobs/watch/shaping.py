"""Joins small live blocks for the model, and says where each record came from."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from oddflow.connectors.block import Block, concatenate
from oddflow.connectors.sources.files import FileSource
from oddflow.connectors.sources.source import Source
from oddflow.core.evidence import SOURCE_FILE
from oddflow.core.settings import Settings
from oddflow.run.loop import SOURCE, ScoredBlock, sources_of


class Shaper:
    def __init__(self, settings: Settings, sources: Sequence[Source], *, is_for_people: bool) -> None:
        listing = sources[0].listing if isinstance(sources[0], FileSource) else None
        has_several = len(sources) > 1 or bool(listing and listing.names_several)
        self.only_input = [] if has_several or not listing else list(listing.literal)
        self._names_source = has_several and not is_for_people  # Lines for people begin with their place.
        self._has_several = has_several
        self.named_inputs = [
            *(listing.literal if listing else ()),
            *[Path("-")] * any(each.key == "stdin" for each in sources),
        ]

    def joined(self, blocks: Sequence[Block]) -> Iterator[Block]:
        runs: list[list[Block]] = []
        for block in blocks:
            if runs and block.is_like(runs[-1][0]) and block.fields.num_columns == runs[-1][0].fields.num_columns:
                runs[-1].append(block)
            else:
                runs.append([block])
        for block in map(concatenate, runs):
            if self._has_several and block.format == "log":
                block = dataclasses.replace(block, fields=block.fields.append_column(SOURCE_FILE, sources_of(block)))
            yield block

    def named(self, part: ScoredBlock) -> ScoredBlock:
        if not self._names_source:
            return part
        return part._replace(verdicts=part.verdicts.append_column(SOURCE, sources_of(part.block)))
