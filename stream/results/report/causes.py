"""Count the flagged records behind which each column, key, category and log template stands."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Ints
from oddflow.results.report.blame import blamed, blamed_templates
from oddflow.results.report.page import shortened
from oddflow.results.report.ranking import Entries, entries_of
from oddflow.results.report.runs import Run, excerpt
from oddflow.results.report.scored import Scored, text_of
from oddflow.results.report.subject import Subject

_SHOWN = 10
_MOST_COUNTED = 50_000
_LONGEST_NAME = 200
_UNKNOWN = "(not in the file)"

type Cause = tuple[str, str]
"""The title of a panel, and a name in it."""


@dataclass
class _Panel:
    kind: str
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Entries] = field(default_factory=dict)
    """A high record of each name that is shown. A name comes to be shown only in a run in which it has one."""


class Causes:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._panels: dict[str, _Panel] = {}

    @property
    def examples(self) -> dict[Cause, Entries]:
        return {(title, name): entry for title, panel in self._shown() for name, entry in panel.examples.items()}

    def add(self, run: Run) -> None:
        rows = np.flatnonzero(run.scored.flagged)
        if not len(rows):
            return
        flagged = excerpt(run.scored, rows, self._subject.shown_keys + self._subject.telling_categories)
        for kind, title, places, names in self._named(flagged):
            panel, encoded = self._panels.setdefault(title, _Panel(kind)), names.dictionary_encode()
            codes = encoded.indices.fill_null(-1).to_numpy()
            distinct = [shortened(name, _LONGEST_NAME) for name in encoded.dictionary.to_pylist()]
            for name, count in zip(distinct, np.bincount(codes + 1)[1:].tolist(), strict=True):
                panel.counts[name] += count
            if len(panel.counts) > _MOST_COUNTED:
                panel.counts = Counter(dict(_highest(panel.counts, _MOST_COUNTED // 2)))
            leaders = dict(_highest(panel.counts, _SHOWN))
            panel.examples = {name: entry for name, entry in panel.examples.items() if name in leaders}
            for code, name in enumerate(distinct):
                if name in leaders:
                    own = rows[places[codes == code]]
                    best = entries_of(run, own[[np.nan_to_num(run.scored.scores[own]).argmax()]])[0]
                    if name not in panel.examples or best["score"] > panel.examples[name]["score"]:
                        panel.examples[name] = best

    def of(self, record: Scored) -> list[Cause]:
        """Return the causes that stand behind one record."""
        named = self._named(record) if record.flagged[0] else []
        causes = [(title, name) for _, title, _, names in named for name in names.drop_null().to_pylist()]
        return [(title, shortened(name, _LONGEST_NAME)) for title, name in causes]

    def panels(self) -> list[dict[str, Any]]:
        return [
            {"kind": panel.kind, "title": title, "counts": _highest(panel.counts, _SHOWN)}
            for title, panel in self._shown()
        ]

    def _shown(self) -> list[tuple[str, _Panel]]:
        return [(title, panel) for title, panel in self._panels.items() if panel.examples.keys() - {_UNKNOWN}]

    def _named(self, flagged: Scored) -> Iterator[tuple[str, str, Ints, pa.Array]]:
        """Yield the kind and title of each panel, and its names with the rows that have them."""
        subject, each = self._subject, np.arange(len(flagged))
        if subject.is_log:
            yield "template", "Templates", each, blamed_templates(flagged)
            yield "kind", "Kinds", each, pa.array(flagged.findings["kind"], pa.string()).fill_null(_UNKNOWN)
        else:
            places, names = blamed(flagged.findings)
            yield "column", "Columns", places, pa.array(names, pa.string())
        if subject.shown_keys:
            title = shortened(f"Keys ({', '.join(subject.shown_keys)})", _LONGEST_NAME)
            yield "key", title, each, subject.key_names(flagged.fields)
        for name in subject.telling_categories:
            yield "category", shortened(f"Values of {name}", _LONGEST_NAME), each, text_of(flagged.fields, name)


def _highest(counts: Counter[str], most: int) -> list[tuple[str, int]]:
    return heapq.nsmallest(most, counts.items(), key=lambda entry: (-entry[1], entry[0]))
