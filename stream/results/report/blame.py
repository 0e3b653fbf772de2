"""Which columns a flagged record is blamed on, and what may be said of it when --ignore hides some."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Ints
from oddflow.core.evidence import Findings
from oddflow.results.report.runs import column_names, excerpt
from oddflow.results.report.scored import REASON, TEMPLATE, Scored, text_of
from oddflow.results.report.subject import Subject

WITHHELD = "(the reason is withheld: it tells of an ignored column)"

_WORD = re.compile(r"\w+")
_SHORTEST_TELLING_WORD = 3
_LONGEST_NAME_SOUGHT = 24  # A reason may cut a long name short.


def name_finder(names: Sequence[str]) -> Callable[[str], list[str]]:
    """Return a function that lists the names which stand in a text as words of their own, in their order there."""
    either = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True))) or "(?!)"
    pattern = re.compile(rf"(?<![\w.])(?:{either})(?!\w|\.\w)")
    return lambda text: list(dict.fromkeys(pattern.findall(text)))


def blamed(findings: Findings) -> tuple[Ints, list[str]]:
    """Return each column at fault, with the place of its finding."""
    pairs = [
        (place, name)
        for place, (column, others) in enumerate(zip(findings["column"], findings["others"], strict=True))
        if column is not None
        for name in dict.fromkeys((column, *(others or ())))
    ]
    return np.array([place for place, _ in pairs], np.int64), [name for _, name in pairs]


def blamed_templates(lines: Scored) -> pa.Array:
    """A line that has stopped, or a step that is missing, is noticed on some other line, which is not to blame."""
    named = np.full(len(lines), None)
    named[lines.flagged] = np.where(lines.findings["template"] != 0, lines.findings["column"], np.array(None))
    return pc.coalesce(pa.array(named, pa.string()), text_of(lines.words, TEMPLATE).cast(pa.string()))


def with_columns(scored: Scored, subject: Subject) -> Scored:
    """A record whose finding is lost, as in a scored file, is blamed on the columns whose names its reason holds."""
    places = np.flatnonzero(np.equal(scored.findings["column"], np.array(None)))
    if subject.is_log or not len(places):
        return scored
    named = name_finder(
        [name for name in filter(subject.shows, column_names(scored)) if name not in subject.placing_columns]
    )
    reasons = text_of(excerpt(scored, np.flatnonzero(scored.flagged)[places], []).words, REASON)
    findings = scored.findings.copy()
    for place, names in zip(places.tolist(), map(named, reasons.fill_null("").to_pylist()), strict=True):
        if names:
            findings["column"][place], findings["others"][place] = names[0], tuple(names[1:])
    return replace(scored, findings=findings)


def without_ignored(scored: Scored, subject: Subject) -> Scored:
    """Drop the ignored columns, and every reason, range and word of a template that could give one away."""
    names = [name for name in scored.fields.column_names if not subject.shows(name)]
    if not names:
        return scored
    words, findings = scored.words, scored.findings.copy()
    if TEMPLATE in words.column_names:
        words = _replaced(words, TEMPLATE, _masked_templates(scored, names))
    # Findings come from a model that ignored these columns too, and so knew of none but its keys.
    suspect = np.equal(findings["kind"], np.array(None)) | bool(set(names) & set(subject.keys))
    places = np.flatnonzero(suspect)
    rows, reasons = np.flatnonzero(scored.flagged)[places], text_of(words, REASON)
    cells = zip(*(text_of(scored.fields, name).take(rows).fill_null("").to_pylist() for name in names), strict=True)
    texts = reasons.take(rows).fill_null("").to_pylist()
    tells = np.array([_tells(text, names, values) for text, values in zip(texts, cells, strict=True)], bool)
    findings["low"][places[tells]] = findings["high"][places[tells]] = np.nan
    withheld = np.zeros(len(scored), bool)
    withheld[rows[tells]] = True
    words = _replaced(words, REASON, pc.if_else(withheld, WITHHELD, reasons))
    return replace(scored, fields=scored.fields.drop_columns(names), words=words, findings=findings)


def _tells(reason: str, names: Sequence[str], cells: Sequence[str]) -> bool:
    if name_finder(names)(reason) or any(name[:_LONGEST_NAME_SOUGHT] in reason for name in names if len(name) > 2):
        return True
    words = set(_WORD.findall(reason.casefold()))
    return any(
        word in words and (len(word) >= _SHORTEST_TELLING_WORD or not word.isdecimal())
        for cell in cells
        for word in _WORD.findall(cell.casefold())
    )


def _masked_templates(scored: Scored, names: Sequence[str]) -> pa.Array:
    """A template's words are in every line that has it, so one line shows which of them come from ignored fields."""
    encoded = text_of(scored.words, TEMPLATE).dictionary_encode()
    codes, firsts = np.unique(encoded.indices.fill_null(-1).to_numpy(), return_index=True)
    cells = [text_of(scored.fields, name).take(firsts[codes >= 0]).fill_null("").to_pylist() for name in names]

    def masked(template: str, *values: str) -> str:
        hidden = set(_WORD.findall(" ".join([*names, *values]).casefold()))
        return _WORD.sub(lambda word: "<*>" if word[0].casefold() in hidden else word[0], template)

    return pa.array(map(masked, encoded.dictionary.to_pylist(), *cells, strict=True), pa.string()).take(encoded.indices)


def _replaced(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return pa.table({other: table[other] for other in table.column_names} | {name: column})
