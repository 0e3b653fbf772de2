"""Find the id that ties lines into one request or job."""

import re
import zlib
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Ints
from oddflow.core.errors import UsageError
from oddflow.core.secrets import is_secret
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.fields import LOG_LINE, text_of
from oddflow.scorers.logs.spans import Spans, labels_of
from oddflow.state.stateful import Stateful

_NAMES = "request|req|trace|job|task|session|order|transaction|txn|tx|correlation|run|build|block|call|query|id"
_CANDIDATE = re.compile(
    rf"""\b(?=[a-z\d])(?<!\.)(?:(?P<named>(?:{_NAMES})(?:[_.-]?id)?[ =:#"']{{1,4}})(?=([\w-]*\d[\w-]*)))?"""
    r"""(?:(?<![\w-])(?P<hex>[0-9a-f][0-9a-f-]{7,39})(?![\w-])|(?P<prefix>[a-z]{2,16}[_-])[0-9a-f-]*\d[\w-]*)?"""
    r"""(?(named)|(?(hex)|(?(prefix)|(?!))))""",
    re.IGNORECASE | re.ASCII,
)
_FIELD = re.compile(r"[\w.@-]+")
_UNNAMED_GROUP = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|(\()(?!\?)")
_READ_BYTES = 600
_SAMPLE = 2048
_DECISIONS = (256, 512, 1024, _SAMPLE)
_SECOND_SAMPLE, _LATER_SAMPLES = 1 << 15, 1 << 21
_LEAST_IN_ORDER = 8


class SessionIds(Stateful):
    """Samples the log now and then until it finds ids whose lines come in an order, as a user's or a host's do not."""

    saved = ("searching", "rule", "lines", "sample")

    def __init__(self, declared: str | None) -> None:
        self.declared = None if declared == "none" else declared
        self.searching = declared is None
        self.rule: str | None = None
        """What precedes an id or begins it; or, in digits, the length of a hexadecimal one."""
        self.lines = 0
        self.sample: dict[str, dict[str, list[int]]] = {}
        """By rule and by checksum of the id: its first template, its last, its count of lines, its first line."""
        if self.declared and not _FIELD.fullmatch(self.declared):
            _extracted(pa.array([""]), self.declared)

    def describe(self) -> str | None:
        if self.declared or not self.rule:
            return self.declared and f"`{self.declared}`"
        return f"ids of {self.rule} hexadecimal characters" if self.rule.isdigit() else f"`{self.rule}<*>`"

    def read(self, fields: pa.Table, batch: Batch, templates: Ints) -> Spans | None:
        """Return each line's id, or None while there is no rule."""
        if self.declared:
            return self._as_declared(self.declared, fields, batch)
        first = self._search(batch, templates) if self.rule is None and self.searching else 0
        if self.rule is None:
            return None
        found = batch.records.ids("", int(self.rule)) if self.rule.isdigit() else batch.records.ids(self.rule, 0)
        found.stops[:first] = found.starts[:first]
        return found

    def _as_declared(self, declared: str, fields: pa.Table, batch: Batch) -> Spans:
        if not _FIELD.fullmatch(declared):
            return Spans.of_cells(_extracted(batch.strings, declared))
        if declared in fields.column_names or LOG_LINE not in fields.column_names:
            return Spans.of_cells(text_of(fields, declared))
        return batch.records.after(labels_of(declared))

    def _search(self, batch: Batch, templates: Ints) -> int:
        """Return the row from which the rule holds, if one is found."""
        numbers = self.lines + np.arange(len(templates))
        self.lines += len(templates)
        places = np.where(numbers >= _LATER_SAMPLES, numbers % _LATER_SAMPLES, numbers)
        places[(numbers >= _SECOND_SAMPLE) & (numbers < _LATER_SAMPLES)] -= _SECOND_SAMPLE
        for row in np.flatnonzero(places < _SAMPLE).tolist():
            self._note(batch.records.at(row)[:_READ_BYTES].decode("latin-1"), int(templates[row]), int(places[row]))
            if places[row] + 1 in _DECISIONS:
                rules = [rule for rule, ids in self.sample.items() if _are_sessions(list(ids.values()), places[row])]
                self.rule = max(rules, key=self._worth, default=None)
                if self.rule or places[row] + 1 == _SAMPLE:
                    self.sample = {}
                if self.rule:
                    return int(row + 1)
        return 0

    def _note(self, line: str, template: int, place: int) -> None:
        ids: dict[str, str] = {}
        for found in _CANDIDATE.finditer(line):
            before = line[: found.start()]
            if before.endswith(("?", "&")) or is_secret(before.rstrip(" =:\"'")[-20:]):
                continue
            if found["named"]:
                ids.setdefault(found["named"], found[2])
            if found["prefix"]:
                ids.setdefault(found["prefix"], found[0].removeprefix(found["named"] or ""))
            if found["hex"]:
                ids.setdefault(str(len(found["hex"])), found["hex"])
        for rule, value in ids.items():
            known = self.sample.setdefault(rule, {}).setdefault(
                str(zlib.crc32(value.encode())), [template, 0, 0, place]
            )
            known[1:3] = template, known[2] + 1

    def _worth(self, rule: str) -> tuple[int, bool]:
        """Of two rules that cover as many lines, a label is the safer."""
        return sum(lines for _, _, lines, _ in self.sample[rule].values()), not rule.isdigit()


def _are_sessions(ids: list[list[int]], lines: int) -> bool:
    """Their lines come in an order, and new ones keep coming, as the threads of a pool do not."""
    if sum(place > lines / 4 for *_, place in ids) < len(ids) / 4:
        return False
    ends = Counter((first, last) for first, last, *_ in ids)
    ordered = sum(count for (first, last), count in ends.items() if count >= 4 * ends[last, first] + 4)
    return ordered >= max(_LEAST_IN_ORDER, 0.3 * len(ids))


def _extracted(lines: pa.Array, pattern: str) -> pa.Array:
    """Return the first group of a pattern, or all of its match."""
    named = _UNNAMED_GROUP.sub(lambda part: f"(?P<group{part.start()}>" if part[1] else part[0], pattern)
    try:
        return pc.extract_regex(lines, f"(?P<whole_match>{named})").flatten()[:2][-1]
    except pa.ArrowInvalid as error:
        raise UsageError(f"cannot use --session {pattern!r}: {error}") from None
