"""The table of templates, and their text."""

import functools
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Ints
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.matching import MATCH, MINER, OVERFLOW, TEMPLATE, Miner, match_lines
from oddflow.scorers.logs.spellings import Spellings
from oddflow.scorers.logs.tokens import VARIABLE
from oddflow.scorers.logs.vocabulary import Records
from oddflow.state.stateful import State, Stateful, by_name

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
    ids: Ints
    texts: pa.Array
    """The text of each line's template, as it stood after that line."""
    wordings: list[str]
    first_words: list[str]
    """For each wording, its template's first line: the word at each position, joined by newlines."""
    before: dict[str, Ints]
    """The id and the wording in each slot before these lines."""

    def identify(self, rows: Ints) -> dict[str, object]:
        """Return the fields of a `FINDING` that name the templates of some lines."""
        return {"column": np.array(self.wordings, object)[self.matches["wording"][rows]], "template": self.ids[rows]}

    def text_of(self, event: int, row: int) -> str:
        """Return the text that an id had after a line, which need not be one of its own."""
        slots = dict.fromkeys(np.flatnonzero(self.before["id"] == event).tolist(), -1)
        for changed in self._reworded[: self._reworded.searchsorted(row, "right")].tolist():
            slots.pop(slot := int(self.matches["slot"][changed]), None)
            if self.ids[changed] == event:
                slots[slot] = changed
        if not slots:
            return WILDCARD
        slot, changed = min(slots.items())
        return self.wordings[int(self.before["wording"][slot] if changed < 0 else self.matches["wording"][changed])]

    @functools.cached_property
    def _reworded(self) -> Ints:
        return np.flatnonzero(self.matches["reworded"])


class Templates(Stateful):
    saved = ("miner", "hints", "texts", "first_words", "fine")
    extras = ("table", "signatures")

    def __init__(self, capacity: int) -> None:
        self.miner = np.zeros(1, MINER)
        self.miner["used"] = self.miner["wordings"] = OVERFLOW + 1
        self.table = np.zeros(capacity + 1, TEMPLATE)
        self.signatures = np.zeros(capacity + 1, np.int64)
        self.hints = np.zeros(_HINTS, np.int32)
        self.texts = [WILDCARD]
        self.first_words = [""]
        self.spellings = Spellings()
        self.fine = True
        """How lines are to be cut for these templates; see `Batch`."""
        self._scratch = np.empty(capacity + 1, np.uint8), np.empty((capacity + 1, 2), np.int64)
        self._text_array = pa.array(self.texts)

    @property
    def used(self) -> int:
        return int(self.miner["used"][0])

    def match(self, batch: Batch, learning: bool) -> Matched:
        matches = np.zeros(len(batch.lines), MATCH)
        before = {name: self.table[name][: self.used].copy() for name in ("id", "wording")}
        tables = Miner(self.miner, self.table, self.signatures, self.hints, *self._scratch)
        match_lines(tables, batch.lines, batch.tokens, learning, matches)
        if self.miner["wordings"][0] > len(self.texts):
            self._reword(batch, matches, before["wording"])
        texts = self._text_array.take(np.ascontiguousarray(matches["wording"]))
        matched = Matched(matches, matches["id"].copy(), texts, self.texts, self.first_words, before)
        if len(self.texts) > 2 * len(self.table):
            self._forget_old_wordings()
        return matched

    def by_count(self) -> list[tuple[int, int, str]]:
        """Return the count, id and text of each event, the commonest first. Its commonest spelling gives the text."""
        known, events = self.table[OVERFLOW + 1 : self.used], dict[int, tuple[int, int, str]]()
        for count, event, wording in known[np.argsort(-known["count"], stable=True)][
            ["count", "id", "wording"]
        ].tolist():
            total, _, text = events.get(event, (0, event, self.texts[wording]))
            events[event] = total + count, event, text
        return sorted(events.values(), key=lambda event: -event[0])

    def state(self) -> State:
        self._forget_old_wordings()
        return super().state() | {name: getattr(self, name)[: self.used].copy() for name in self.extras}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.table[: self.used] = by_name(state["table"], TEMPLATE)
        self.signatures[: self.used] = state["signatures"]
        for slot, (event, wording) in enumerate(self.table[["id", "wording"]][: self.used].tolist()):
            self.spellings.add(slot, self.texts[wording], event)
        self._text_array = pa.array(self.texts)

    def _reword(self, batch: Batch, matches: Records, before: Records) -> None:
        known, latest = len(self.texts), dict[int, int]()
        for row in np.flatnonzero(matches["reworded"]).tolist():
            slot, wild, founded, event, serial = matches[["slot", "wild", "founded", "id", "serial"]][row].item()
            text, words = _render(batch, row, wild)
            self.first_words.append(words if founded else self.first_words[latest.get(slot) or before[slot]])
            latest[slot] = len(self.texts)
            self.texts.append(text)
            if founded and (other := self.spellings.event_of(text, event)) != event:
                matches["id"][row:][matches["serial"][row:] == serial] = event = other
                if self.table["serial"][slot] == serial:
                    self.table["id"][slot] = event
            self.spellings.add(slot, text, event)
        self._text_array = pa.concat_arrays([self._text_array, pa.array(self.texts[known:])])

    def _forget_old_wordings(self) -> None:
        current = self.table["wording"][: self.used].tolist()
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
