"""Count the flagged records behind which each column, key, category and log template stands."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.results.report.page import shortened
from oddflow.results.report.runs import excerpt
from oddflow.results.report.scored import REASON, TEMPLATE, Scored, text_of
from oddflow.results.report.subject import NamedColumns, Subject

_SHOWN = 10
_MOST_COUNTED = 50_000
_MOST_CATEGORIES = 2
_LONGEST_NAME = 200


class Causes:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._counts: dict[tuple[str, str], Counter[str]] = {}

    def add(self, scored: Scored, named: NamedColumns) -> None:
        subject, rows = self._subject, np.flatnonzero(scored.flagged)
        if not len(rows):
            return
        categories = [] if subject.keys or subject.is_log else subject.categories[:_MOST_CATEGORIES]
        flagged = excerpt(scored, rows, subject.keys + categories)
        reasons = text_of(flagged.words, REASON)
        if subject.is_log:
            self._count("template", "Templates", text_of(flagged.words, TEMPLATE))
            self._count("reason", "Reasons", pc.replace_substring_regex(reasons, r"(: .*| \(.*)$", ""))
        else:
            columns = [name for reason in reasons.to_pylist() for name in named(reason) if name not in subject.keys]
            self._count("column", "Columns", pa.array(columns, pa.string()))
        if subject.keys:
            self._count("key", f"Keys ({', '.join(subject.keys)})", subject.key_names(flagged.fields))
        for name in categories:
            self._count("category", f"Values of {name}", text_of(flagged.fields, name))

    def panels(self) -> list[dict[str, Any]]:
        return [
            {"kind": kind, "title": shortened(title, _LONGEST_NAME), "counts": _highest(counts, _SHOWN)}
            for (kind, title), counts in self._counts.items()
            if counts
        ]

    def _count(self, kind: str, title: str, names: pa.Array) -> None:
        counts = self._counts.setdefault((kind, title), Counter())
        distinct, times = pc.value_counts(names.drop_null()).flatten()
        for name, count in zip(distinct.to_pylist(), times.to_pylist(), strict=True):
            counts[shortened(name, _LONGEST_NAME)] += count
        if len(counts) > _MOST_COUNTED:
            self._counts[kind, title] = Counter(dict(_highest(counts, _MOST_COUNTED // 2)))


def _highest(counts: Counter[str], most: int) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))[:most]
