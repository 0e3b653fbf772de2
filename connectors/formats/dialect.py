"""Finds the separator, the header and the first record of delimited text."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile, pairwise

from oddflow.connectors.formats import cells
from oddflow.connectors.formats.columns import unique_names
from oddflow.connectors.formats.layout import Layout
from oddflow.connectors.formats.spelling import is_missing, is_number, learn_columns
from oddflow.connectors.limits import MAX_COLUMNS

_DECLARED_SEPARATOR = re.compile(rb'"?sep=([ -~\t])"?\r?\n', re.IGNORECASE)
_MOMENT = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([T ][\d:.,]+ ?(Z|UTC|[AP]M|[-+][\d:]+)?)?|\d\d?:\d\d[\d:.]*")
_UNITS = re.compile(r"[(\[].*[)\]]|[-%$€]|°\w?|[kmµnMG]?(m|g|s|V|A|W|Wh|Pa|Hz|B|l|L|N|bar|rpm|units?)(/\w+)?|[CFKh]")
_NAME = re.compile(r"(?!.*\d:\d\d)[^=]{0,64}")
_MOST_TITLE_LINES = 10
_LONGEST_UNIT = 16
_NEVER_A_NAME = ("NaN", "nan", "NA", "N/A", "#N/A", "null", "NULL")
_CLOCK = re.compile(r"\d:\d\d:\d")
_LEVEL = re.compile(r"\b(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL|debug|info|warn)\b")


@dataclass(frozen=True)
class _Sample:
    """The rows that are not empty, as one separator divides them."""

    separator: str
    rows: list[list[str]]
    lines: list[int]
    next_lines: list[int]
    width: int
    agreement: float

    @property
    def body(self) -> list[list[str]]:
        """The later rows of the usual width, which are records whatever stands above them."""
        usual = [row for row in self.rows if len(row) == self.width]
        return usual[len(usual) // 2 :]

    def value_columns(self) -> list[int]:
        """The columns of numbers or times. A word in one of these gives a header away."""
        columns = ([cell for cell in column if not is_missing(cell)] for column in zip(*self.body[:20], strict=True))
        return [index for index, column in enumerate(columns) if 2 * sum(map(_is_value, column)) > len(column)]


def sniff_table(text: bytes, default_separator: str, *, certain: bool) -> Layout | None:
    """The layout of a table. Unless it is `certain` to be one, None for text that reads more like a log."""
    if not certain and _is_plain_log(text.decode()):
        return None
    declared = _DECLARED_SEPARATOR.match(text)
    if declared:
        sample = _divide(b"\n" + text[declared.end() :], declared[1].decode())
    else:
        sample = _best_division(text, default_separator)
    if not sample.rows:
        return None
    values = sample.value_columns()
    header, first = _find_header(sample, values)
    if not (certain or declared or _is_table(sample, values, header)):
        return None
    return _layout(sample, header, first, values)


def _is_plain_log(text: str) -> bool:
    """With a time and a level in each line, none is a header. That spares a first run compiling the splitter."""
    return all(_LEVEL.search(line) and _CLOCK.search(line) for line in text.split("\n") if line.strip())


def _is_value(cell: str) -> bool:
    return is_number(cell) or bool(_MOMENT.fullmatch(cell))


def _divide(text: bytes, separator: str) -> _Sample:
    split = cells.split(text, separator)
    everything = [[cell.strip() for cell in row] for row in split.to_lists(MAX_COLUMNS + 1)]
    kept = [index for index, row in enumerate(everything) if any(row)]
    rows, lines = [everything[index] for index in kept], (split.lines + 1).tolist()
    # Comments and titles may outnumber the records of a short file, so rows that hold values count for more.
    widths = Counter[int]()
    for row in dropwhile(lambda row: row[0].startswith("#"), rows):
        widths[len(row)] += 4 if any(map(_is_value, row[:4])) else 1
    width = max(widths, key=widths.__getitem__, default=len(rows[0]) if rows else 0)
    agreement = widths[width] / max(widths.total(), 1)
    return _Sample(separator, rows, [lines[i] for i in kept], [lines[i + 1] for i in kept], width, agreement)


def _best_division(text: bytes, default: str) -> _Sample:
    samples = [_divide(text, mark) for mark in dict.fromkeys(default + "\t;|,") if mark.encode() in text]
    best = max((sample for sample in samples if sample.width > 1), key=_merit, default=None)
    if best and best.agreement >= 0.5 and not _cuts_decimal_commas(best):
        return best
    if b" " in text:
        spaced = _divide(text, " ")
        mostly_values = len(spaced.value_columns()) >= max(2, 0.6 * spaced.width)
        if mostly_values and spaced.agreement >= 0.9 and len(spaced.rows[0]) >= spaced.width - 1 > 0:
            return spaced
    return _divide(text, ";" if best and _cuts_decimal_commas(best) else default)


def _merit(sample: _Sample) -> tuple[float, float, int]:
    """A wrong separator gives rows of uneven width, or cells that are fragments of values."""
    whole = len(sample.value_columns()) / sample.width
    stray = sum(mark in cell for cell in sample.body[0] for mark in "\t;|") if sample.separator == "," else 0
    return sample.agreement + 0.3 * whole - 0.2 * bool(stray), sample.separator != ",", sample.width


def _cuts_decimal_commas(sample: _Sample) -> bool:
    """One name above rows such as `3,14`."""
    return (
        (sample.separator, sample.width, len(sample.rows[0])) == (",", 2, 1)
        and not _is_value(sample.rows[0][0])
        and all(row[-1].isdigit() and is_number(",".join(row)) for row in sample.rows[1:])
    )


def _find_header(sample: _Sample, values: list[int]) -> tuple[int | None, int]:
    """The index of the header, if there is one, and of the first record."""
    rows, width = sample.rows, sample.width
    if len(rows) > 1 and len(rows[0]) == width and _counts_up(rows[0]) and not _counts_up(rows[1]):
        return 0, 1

    def is_record(row: list[str]) -> bool:
        held = [row[index] for index in values if index < len(row) and not is_missing(row[index])]
        has_gap = any(row[index] in _NEVER_A_NAME for index in values if index < len(row))
        return len(row) >= width and (bool(held) or has_gap) and all(map(_is_value, held))

    first = next((index for index, row in enumerate(rows) if is_record(row)), len(rows))
    # Of the rows above the records the header has most names; of equals, the first below the last empty line.
    merits = [min(len({cell for cell in row if cell and not _is_value(cell)}), width) for row in rows[:first]]
    candidates = [index for index, merit in enumerate(merits) if len(rows[index]) >= width - 1 and merit]
    if not values:
        candidates = [index for index in candidates if 2 * sum(map(bool, rows[index])) > width][:1]
    gaps = [index for index in candidates if index and sample.lines[index] > sample.next_lines[index - 1]]
    header = max(
        candidates,
        key=lambda index: (len(rows[index]) == width, merits[index], not rows[index][0].startswith("#"), index in gaps),
        default=None,
    )
    if header is not None and (len(rows[header]) >= min(width, 2)):
        return header, header + 1
    return None, next((index for index, row in enumerate(rows) if _is_value(row[0]) or index == first), 0)


def _counts_up(row: list[str]) -> bool:
    """Names such as `0,1,2`, which pandas writes, or `region,2019,2020`."""
    numbers = [int(cell) for cell in row if cell.isascii() and cell.isdigit() and len(cell) <= 4]
    labels_or_years = len(numbers) >= max(2, len(row) - 1) and (numbers[0] == 0 or 1900 < numbers[0] < 2100)
    return labels_or_years and all(later == earlier + 1 for earlier, later in pairwise(numbers))


def _is_table(sample: _Sample, values: list[int], header: int | None) -> bool:
    if sample.agreement < 0.7:
        return False
    if header is not None and all(map(_NAME.fullmatch, sample.rows[header])):
        names = sample.rows[header]
        if values and header <= len(sample.rows) // 2 + 3:
            return sample.width > 1 or all(_is_value(row[0]) or is_missing(row[0]) for row in sample.body[-5:])
        below = {cell for row in sample.rows[header + 1 :] for cell in row}
        return sample.width > 1 and all(re.fullmatch(r"[^\W\d][\w.-]*", name) and name not in below for name in names)
    words = [cell for row in sample.body[-10:] for cell in row if not (_is_value(cell) or is_missing(cell))]
    if any(_LEVEL.search(cell) or _CLOCK.search(cell) for cell in words):
        return False
    has_prose = any(cell.count(" ") > 1 for cell in words)
    return 2 * len(values) > sample.width or (not has_prose and any(map(is_number, sample.body[-1])))


def _layout(sample: _Sample, header: int | None, first: int, values: list[int]) -> Layout:
    names = [] if header is None else sample.rows[header]
    records = [row for row in sample.rows[first:] if len(row) >= sample.width]
    width = sample.width
    while width > 1 and not any(any(row[width - 1 : width]) for row in [names, *records]):
        width -= 1  # A separator at the end of each line.
    if names and len(names) == width - 1 and _has_row_names(records):
        names = ["", *names]
    names = [*names[:width], *[""] * (width - len(names)), *filter(None, names[width:])]
    below = sample.rows[first:]
    units = 0
    while header is not None and units < min(2, len(below) - 1) and _is_units(below[units], below[units + 1 :], values):
        units += 1
    records = [row for row in below[units:] if len(row) >= sample.width]
    samples = [[row[index] for row in records if index < len(row)] for index in range(len(names))]
    top = sample.lines[first if header is None else header]
    has_strays = _holds_records(sample.rows[: first if header is None else header])
    return Layout(
        format="tsv" if sample.separator == "\t" else "csv",
        separator=sample.separator,
        columns=learn_columns(unique_names(names), samples, sample.separator),
        fewest_cells=width,
        header=header is not None,
        title_lines=0 if has_strays else top - 1,
        first_line=top if header is None else sample.next_lines[header + units],
        units_row=bool(units),
        doubtful_lines=tuple(sample.lines[first + row] for row in range(units) if _is_doubtful(below[row], values)),
        last_stray_line=top - 1 if has_strays else 0,
    )


def _has_row_names(records: list[list[str]]) -> bool:
    """R leaves the name of its first column out, and fills it with labels or a count."""
    firsts = [row[0] for row in records]
    return len(set(firsts)) == len(firsts) and all(cell.isdigit() or not is_number(cell) for cell in firsts)


def _holds_records(rows: list[list[str]]) -> bool:
    """Whether the rows above a table are more than titles: many, of one width, or mostly values."""
    filled = [[cell for cell in row if cell] for row in rows if not row[0].startswith("#")]
    widths = Counter(len(row) for row in filled if len(row) > 1)
    pieces = ([piece.strip() for cell in row for piece in re.split("[;\t|]", cell)] for row in filled)
    has_values = any(2 * sum(map(_is_value, row)) > len(row) for row in pieces)
    return has_values or len(filled) > _MOST_TITLE_LINES or max(widths.values(), default=0) >= 3


def _is_units(row: list[str], below: list[list[str]], values: list[int]) -> bool:
    """A row with no number or time, whose words are known units, or else short and never seen again."""
    if not "".join(row).strip("-+="):
        return True
    held = [row[index] for index in values if index < len(row) and not is_missing(row[index])]
    if not held or any(map(_is_value, held)):
        return False
    words = {cell for cell in row if not is_missing(cell)}
    is_unique = max(map(len, words)) <= _LONGEST_UNIT and not any(words.intersection(other) for other in below)
    is_varied = len(set(held)) > 1 or not held[0].isalpha() or len(held[0]) <= 4  # Unlike `offline,offline`.
    return _are_known_units(held) or (is_unique and is_varied)


def _are_known_units(words: list[str]) -> bool:
    return 2 * sum(bool(_UNITS.fullmatch(word)) for word in words) >= len(words)


def _is_doubtful(units: list[str], values: list[int]) -> bool:
    """Whether this row of units is as full as a record, with words that might be states: `pump,offline,timeout`."""
    held = [units[index] for index in values if index < len(units) and not is_missing(units[index])]
    return not any(map(is_missing, units)) and any(map(str.isalnum, held)) and not _are_known_units(held)
