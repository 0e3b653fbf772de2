"""The lines of one request or job, among those of all the others."""

import re

import numpy as np
import pyarrow.compute as pc

from oddflow.core.arrays import Ints
from oddflow.results.report.scored import Scored, text_of


def session_of(record: Scored) -> str:
    """Return the id of the session for which a line was flagged, if it was for one."""
    return next((found["partner"] or "" for found in record.findings if found["kind"] == "session"), "")


def rows_of(session: str, lines: Scored, start: int, stop: int) -> Ints:
    fields, whole_word = lines.fields[start:stop], rf"(^|\W){re.escape(session)}(\W|$)"
    found = np.zeros(len(fields), bool)
    for name in fields.column_names:
        found |= np.asarray(pc.match_substring_regex(text_of(fields, name), whole_word).fill_null(False))
    return start + np.flatnonzero(found)
