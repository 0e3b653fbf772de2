"""A run of log records, parsed into headers and tokens."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.formats.scanning import count_of
from oddflow.core.arrays import Bytes
from oddflow.scorers.logs.headers import LINE, read_headers
from oddflow.scorers.logs.spans import Spans
from oddflow.scorers.logs.tokens import MAX_FIELDS, TOKEN, split_messages
from oddflow.scorers.logs.vocabulary import Records

_ESCAPE = 27
_BYTES_A_TOKEN = 5  # Few logs have fewer.
_COLOUR_CODE = r"\x1b\[[0-9;?]*[A-Za-z]"


class Batch:
    def __init__(self, records: pa.Array, stated: Records | None = None, *, fine: bool = True) -> None:
        """Parse records. `stated` holds the times and severities that came as fields of their own.

        `fine` cuts numbers out of Chinese and Japanese text, takes host:port for an address, and a word before a pipe
        for a container. Without it, lines still match the templates of version 1.
        """
        self.strings = records
        self.records = Spans.of_cells(records)
        if len(records) and count_of(self.text[self.records.starts[0] : self.records.stops[-1]], _ESCAPE):
            self.strings = pc.replace_substring_regex(records, _COLOUR_CODE, "")
            self.records = Spans.of_cells(self.strings)
        self.lines = np.zeros(len(records), LINE)
        if len(records):
            read_headers(self.records, self.lines, fine)
        if stated is not None:
            self.lines["severity"] = np.maximum(self.lines["severity"], stated["severity"])
            for name in ("time", "offset", "dated"):
                np.copyto(self.lines[name], stated[name], where=stated["dated"])
        size, done, count = int((self.records.stops - self.records.starts).sum()), 0, len(records)
        self.tokens = np.empty(size // _BYTES_A_TOKEN + MAX_FIELDS, TOKEN)
        while count and (done := split_messages(self.text, self.lines, self.tokens, fine, done)) < count:
            self.tokens = np.resize(self.tokens, 2 * len(self.tokens))

    @property
    def text(self) -> Bytes:
        return self.records.text

    def message(self, row: int) -> bytes:
        return self.text[self.lines["start"][row] : self.lines["end"][row]].tobytes()

    def tokens_of(self, row: int) -> Records:
        """Return the tokens that make a line's template."""
        return self.tokens[self.lines["first_token"][row] : self.lines["last_token"][row]]
