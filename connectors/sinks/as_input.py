"""Records in the form that they came in, for an output whose name leaves the form open."""

import re

import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.columns import packed, whole
from oddflow.connectors.formats.encoders import encode_jsonl
from oddflow.connectors.formats.joining import join
from oddflow.connectors.sinks.delimited import CsvSink
from oddflow.connectors.sinks.sink import FileSink, JsonLinesSink, LineSink
from oddflow.connectors.storage.destination import Destination
from oddflow.connectors.storage.marks import Position


class AsInputSink(FileSink):
    """The first block decides. `is_json` is all that the output's name may say."""

    def __init__(self, destination: Destination, *, is_json: bool) -> None:
        super().__init__(destination)
        self._is_json = is_json
        self._sink: FileSink | None = None

    def _write(self, block: Block, added: pa.Table) -> None:
        self._sink = self._sink or self._sink_for(block)
        self._sink._write(block, added)

    def _pause(self) -> Position:
        return self._sink._pause() if self._sink else {}

    def _finish(self) -> None:
        (self._sink or (_ArraySink if self._is_json else _LogSink)(self._destination))._finish()

    def _sink_for(self, block: Block) -> FileSink:
        destination = self._destination
        if self._is_json:
            # Lines in a `.json` file are a convention of their own, which whoever reads the output will expect.
            is_lines = block.format == "jsonl" and not block.document and len(block)
            keeps_lines = is_lines and not re.search(r"\.(jsonl|ndjson)\b", block.sources[0])
            return (JsonLinesSink if keeps_lines else _ArraySink)(destination)
        if block.separator:
            return CsvSink(destination, block.separator, has_header=block.has_header)
        if block.format not in ("log", "jsonl"):
            return CsvSink(destination, "\t")
        return (_ArraySink if block.document else _LogSink)(destination)


class _ArraySink(LineSink):
    _opening = b"[\n"

    def _write(self, block: Block, added: pa.Table) -> None:
        if len(block):
            self._writer.write(self._opening + bytes(encode_jsonl(block, added))[:-1].replace(b"\n", b",\n"))
            self._opening = b",\n"

    def _finish(self) -> None:
        self._writer.write(b"\n]\n" if self._opening == b",\n" else b"[]\n")
        super()._finish()


class _LogSink(LineSink):
    """Lines of text or of JSON."""

    def _write(self, block: Block, added: pa.Table) -> None:
        if block.format == "log" and len(block):
            self._writer.write(packed(join(whole(block.records[0]), "\n")))
        else:
            self._writer.write(encode_jsonl(block, added))
