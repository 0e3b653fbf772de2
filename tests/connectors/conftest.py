import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pytest

from oddflow.connectors.formats.sniff import decoder_for, sniff_text
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.outputs import open_sink
from oddflow.connectors.sources.inputs import Inputs


@dataclass
class Reading:
    blocks: list
    rejected: list
    notes: str = ""

    @property
    def fields(self):
        return [row for block in self.blocks for row in block.fields.to_pylist()]

    @property
    def records(self):
        return [row for block in self.blocks for row in block.records.to_pylist()]

    @property
    def places(self):
        return [int(place) for block in self.blocks for place in block.places]

    @property
    def lines(self):
        return [row["log_line"] for row in self.records]


class Files:
    """Reads and copies real files in a temporary folder."""

    def __init__(self, folder):
        self.folder = folder
        self.rejects = folder / "kept.rejected.jsonl"

    def save(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def open(self, *paths, format=None, chunk_rows=None, **options):
        with Rejects(self.rejects) as rejects:
            inputs = Inputs(list(map(str, paths)), format=format, chunk_rows=chunk_rows, rejects=rejects, **options)
            blocks = list(inputs)
        return Reading(blocks, self._rejected(), "\n".join(inputs.describe()))

    def read(self, name, content, **options):
        return self.open(self.save(name, content), **options)

    def feed(self, data, size, format):
        """Decode bytes that arrive in pieces, with a new decoder resuming from the last one's position each time."""
        layout, blocks, offset, line = sniff_text(data, "feed", format=format), [], 0, 1
        with Rejects(self.rejects) as rejects:
            for end in range(size, len(data) + size, size):
                decoder = decoder_for(layout)(layout, "feed", rejects, offset=offset, line=line)
                blocks += decoder.feed(data[offset:end])
                offset, line = decoder.offset, decoder.line
            blocks += decoder.finish()
        assert decoder.offset == len(data)
        return Reading(blocks, self._rejected())

    def write(self, blocks, name, to=None, **added):
        target = name and self.folder / name
        with open_sink(target and str(target), to=to, inputs=[]) as sink:
            for block in blocks:
                columns = {name: pa.repeat(value, len(block)) for name, value in added.items()}
                sink.write(block, pa.table(columns or {"anomaly_score": np.full(len(block), 0.5)}))
        return target

    def _rejected(self):
        return [json.loads(line) for line in self.rejects.read_bytes().splitlines()] if self.rejects.exists() else []


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)
