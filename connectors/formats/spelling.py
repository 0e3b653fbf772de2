"""Numbers as people write them (`1.234,5`, `(12)`, `40 %`), and their plain spelling for the model."""

import re
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.formats.columns import IN_PADDED_TEXT, normalized, trimmed
from oddflow.connectors.formats.layout import Column
from oddflow.connectors.formats.scanning import any_ends_with, has_any

JSON_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?$"
"""A number that any JSON reader takes back unharmed: no leading zeros, no more digits than a double holds."""

_PLAIN_LINES = re.compile(rf"(?:(?:{JSON_NUMBER[1:-1]})?\n)*+")
_GROUPERS = " '\u00a0\u202f\u2009\u2019"
_IN_SPELLED_NUMBERS = b" ,'(\xc2\xe2\xef"  # The last three begin wider spaces, the minus sign and full-width digits.
_MINUS = "\u2212"
_CURRENCY = "[$€£¥₹]"
_MISSING = re.compile(r"(?i)|[-+]?(nan|inf|infinity)|n/?a|null|none|nil|err|error|missing|[-?.]+|#[\w/]+[!?]?|\\N")


def _digits(decimal: str) -> str:
    group = f"[{_GROUPERS}{',' if decimal == '.' else '.'}]"
    whole = f"(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]+)"
    return f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


_NUMBER = {mark: rf"^(?:[-+{_MINUS}]?{digits}|{digits}-|\({digits}\))$" for mark in ".," for digits in [_digits(mark)]}
_WITH_POINT, _WITH_COMMA = (re.compile(_NUMBER[mark]).match for mark in ".,")
_UNIT = re.compile(rf"{_CURRENCY}|(?<=\d)\s?(?:%|°[CF]?)$|(?<=\d)\s[^\W\d][\w/²³]{{0,5}}$")
_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}")


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_number(cell: str) -> bool:
    if _WITH_POINT(cell):
        return True
    bare = _UNIT.sub("", cell).strip()
    return bool(_WITH_POINT(bare) or _WITH_COMMA(bare)) and not _ADDRESS.fullmatch(bare)


def learn_columns(names: Sequence[str], samples: Sequence[Sequence[str]], separator: str) -> tuple[Column, ...]:
    """Find the columns of numbers and how each is spelled.

    `1,234` reads both ways. The column's other cells decide, then the other columns, then the separator.
    """
    are_plain = [bool(_PLAIN_LINES.fullmatch("\n".join([*sample, ""]))) for sample in samples]
    found = [
        (list(filter(None, sample)), "") if is_plain else _numbers(sample)
        for sample, is_plain in zip(samples, are_plain, strict=True)
    ]
    if all(is_plain or numbers is None for (numbers, _), is_plain in zip(found, are_plain, strict=True)):
        return tuple(
            Column(name, "." * is_plain, plain=is_plain) for name, is_plain in zip(names, are_plain, strict=True)
        )
    votes = [sum(bool(_WITH_COMMA(cell)) - bool(_WITH_POINT(cell)) for cell in numbers or ()) for numbers, _ in found]
    has_commas = any("," in cell for numbers, _ in found for cell in numbers or ())
    usual = sum(votes) or (1 if separator == ";" and has_commas else -1)
    columns = []
    for name, (numbers, unit), vote in zip(names, found, votes, strict=True):
        if numbers is None:
            columns.append(Column(name))
        else:
            decimal = "," if (vote or usual) > 0 else "."
            plain = not unit and all(re.match(JSON_NUMBER, cell) for cell in numbers)
            guessed = not (vote or sum(votes)) and any("," in cell for cell in numbers)
            columns.append(Column(name, decimal, unit, plain, guessed))
    return tuple(columns)


def _numbers(sample: Sequence[str]) -> tuple[list[str] | None, str]:
    """The numbers of a column without their shared unit, or None if it holds mostly other things."""
    present = [cell for cell in sample if not is_missing(cell)]
    numbers = [cell for cell in present if is_number(cell)]
    if 2 * len(numbers) < len(present):
        return None, ""
    units = Counter(found[0].strip() if (found := _UNIT.search(cell)) else "" for cell in numbers)
    unit = next((unit for unit, count in units.items() if count >= 0.9 * len(numbers)), "")
    return [cell.replace(unit, "").strip() for cell in numbers], unit


def is_tidy(cells: pa.Array) -> bool:
    """Whether no cell is padded, or a number in any but the plain spelling."""
    return not (has_any(cells, _IN_SPELLED_NUMBERS + IN_PADDED_TEXT) or any_ends_with(cells, ord("-")))


def tidy(cells: pa.Array, column: Column) -> pa.Array:
    """The cells as a clean file would have them. What is not a number only loses its padding."""
    cells = trimmed(cells)
    if not column.decimal or (column.is_usual and is_tidy(cells)):
        return cells
    bare = trimmed(pc.replace_substring(cells, column.unit, "")) if column.unit else cells
    bare = normalized(bare, "NFKC") if has_any(bare, b"\xef") else bare
    for decimal in (column.decimal, "," if column.decimal == "." else "."):
        matches = pc.match_substring_regex(bare, _NUMBER[decimal])
        cells = pc.if_else(matches, _respell(bare, decimal), cells)
        if matches.false_count == 0:
            break
        bare = pc.if_else(matches, "", bare)
    return cells


def _respell(numbers: pa.Array, decimal: str) -> pa.Array:
    grouper = "," if decimal == "." else "."
    for old, new in {**dict.fromkeys(_GROUPERS + grouper + ")", ""), decimal: ".", _MINUS: "-", "(": "-"}.items():
        if old != new and has_any(numbers, old.encode()[:1]):
            numbers = pc.replace_substring(numbers, old, new)
    if any_ends_with(numbers, ord("-")):
        numbers = pc.replace_substring_regex(numbers, "^(.+)-$", r"-\1")
    return numbers
