"""The table of templates, and their text."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.matching import MATCH, MINER, OVERFLOW, TEMPLATE, match_lines
from oddflow.scorers.logs.slots import SlotTables
from oddflow.scorers.logs.tokens import VARIABLE
from oddflow.scorers.logs.vocabulary import Records
from oddflow.state.stateful import State

WILDCARD = "<*>"
_HINTS = 1 << 15
_MAX_TEXT, _MAX_WORD = 400, 60
_CONTROLS = re.compile(r"[\x00-\x20\x7f-\x9f]+")
_WILDCARD_RUN = re.compile(r"<\*>(?: <\*>){3,}")


def printable(text: bytes, limit: int = _MAX_TEXT) -> str:
    """Return one line of text without control characters."""
    line = _CONTROLS.sub(" ", text[: limit + 1].decode(errors="ignore")).strip()
    return line + "…" if len(text) > limit else line


@dataclass(frozen=True)
class Matched:
    matches: Records
    texts: pa.Array
    """The text of each line's template, as it stood after that line."""
    wordings: list[str]
    first_words: list[str]
    """For each wording, its template's first line: the word at each position, joined by newlines."""


class Templates(SlotTables):
    saved = ("texts", "first_words")
    tables = ("miner", "table", "signatures", "hints")

    def __init__(self, capacity: int) -> None:
        self.miner = np.zeros(1, MINER)
        self.miner["used"] = self.miner["wordings"] = OVERFLOW + 1
        self.table = np.zeros(capacity + 1, TEMPLATE)
        self.signatures = np.zeros(capacity + 1, np.int64)
        self.hints = np.zeros(_HINTS, np.int32)
        self.texts = [WILDCARD]
        self.first_words = [""]
        self._scratch = np.empty(capacity + 1, np.uint8), np.empty((capacity + 1, 2), np.int64)
        self._text_array = pa.array(self.texts)

    @property
    def used(self) -> int:
        return int(self.miner["used"][0])

    def wordings(self) -> Records:
        """Return the index in `texts` of each template's current text."""
        return self.table["wording"][: self.used].copy()

    def match(self, batch: Batch, learning: bool) -> Matched:
        matches = np.zeros(len(batch.lines), MATCH)
        before = self.wordings()
        tables = self.miner, self.table, self.signatures, self.hints, *self._scratch
        match_lines(*tables, batch.lines, batch.tokens, learning, matches)
        if self.miner["wordings"][0] > len(self.texts):
            self._reword(batch, matches, before)
        matched = Matched(matches, self._text_array.take(matches["wording"]), self.texts, self.first_words)
        if len(self.texts) > 2 * len(self.table):
            self._forget_old_wordings()
        return matched

    def by_count(self) -> list[tuple[int, str]]:
        """Return the count and text of each template, the commonest first."""
        known = self.table[OVERFLOW + 1 : self.used]
        known = known[np.argsort(-known["count"], stable=True)]
        return [(int(row["count"]), self.texts[row["wording"]]) for row in known]

    def state(self) -> State:
        self._forget_old_wordings()
        return super().state()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._text_array = pa.array(self.texts)

    def _reword(self, batch: Batch, matches: Records, before: Records) -> None:
        known, latest = len(self.texts), dict[int, int]()
        for row in np.flatnonzero(matches["reworded"]).tolist():
            slot, wild, founded = matches[["slot", "wild", "founded"]][row].item()
            text, words = _render(batch, row, wild)
            self.first_words.append(words if founded else self.first_words[latest.get(slot) or before[slot]])
            latest[slot] = len(self.texts)
            self.texts.append(text)
        self._text_array = pa.concat_arrays([self._text_array, pa.array(self.texts[known:])])

    def _forget_old_wordings(self) -> None:
        current = self.wordings().tolist()
        self.texts = [self.texts[wording] for wording in current]
        self.first_words = [self.first_words[wording] for wording in current]
        self.table["wording"][: self.used] = range(self.used)
        self.miner["wordings"] = self.used
        self._text_array = pa.array(self.texts)


def _render(batch: Batch, row: int, wild: int) -> tuple[str, str]:
    """Return a line's template, and its word at each position. Variables appear in neither."""
    message, read = batch.message(row), batch.lines["read"][row]
    pieces, words, done = [], {0: b""}, 0
    for start, stop, position, kind in batch.tokens_of(row)[["start", "stop", "position", "kind"]].tolist():
        words[position] = b"" if kind == VARIABLE else message[start:stop][:_MAX_WORD]
        if kind == VARIABLE or wild >> position & 1 or words[position].lstrip(b"-").isdigit():
            pieces += [message[done:start], WILDCARD.encode()]
            done = stop
    pieces += [message[done:read], b"" if message[read : read + 1] in b"\n" else " …".encode()]
    text = printable(b"".join(pieces).lstrip(b" \t|"))
    return _WILDCARD_RUN.sub(WILDCARD, text), b"\n".join(words.values()).decode(errors="ignore")
