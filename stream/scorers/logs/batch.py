"""A run of log records, parsed into headers and tokens."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.scorers.logs.headers import LINE, read_headers
from oddflow.scorers.logs.tokens import MAX_TOKENS, TOKEN, split_messages
from oddflow.scorers.logs.vocabulary import Records

_ESCAPE = 27
_COLOUR_CODE = r"\x1b\[[0-9;?]*[A-Za-z]"


class Batch:
    def __init__(self, records: pa.Array, stated: Records | None = None) -> None:
        """Parse records. `stated` holds the times and severities that came as fields of their own."""
        self._load(records.fill_null(""))
        if (self.text[self.offsets[0] : self.offsets[-1]] == _ESCAPE).any():
            self._load(pc.replace_substring_regex(records.fill_null(""), _COLOUR_CODE, ""))
        self.lines = np.zeros(len(records), LINE)
        read_headers(self.text, self.offsets, self.lines)
        if stated is not None:
            self.lines["severity"] = np.maximum(self.lines["severity"], stated["severity"])
            for name in ("time", "dated"):
                np.copyto(self.lines[name], stated[name], where=stated["dated"])
        self.tokens = np.empty(min(len(records) * MAX_TOKENS, self.offsets[-1] - self.offsets[0]), TOKEN)
        split_messages(self.text, self.lines, self.tokens)

    def _load(self, records: pa.Array) -> None:
        records = records.cast(pa.large_string())
        _, offsets, text = records.buffers()
        self.offsets = np.frombuffer(offsets, np.int64)[records.offset :][: len(records) + 1].copy()
        self.text = np.frombuffer(text or b"", np.uint8)
        self.text.flags.writeable = False

    def message(self, row: int) -> bytes:
        return self.text[self.lines["start"][row] : self.lines["end"][row]].tobytes()

    def tokens_of(self, row: int) -> Records:
        return self.tokens[self.lines["first_token"][row] : self.lines["last_token"][row]]
