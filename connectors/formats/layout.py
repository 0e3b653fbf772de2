"""What was learned from the head of a text file. `msgspec.json` saves and restores it."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from oddflow.core.errors import UsageError

FORMATS = ("csv", "tsv", "jsonl", "parquet", "arrow", "log")
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes", " ": "spaces"}


@dataclass(frozen=True)
class Options:
    """What the user said of the inputs."""

    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise UsageError(f"unknown input format {self.format!r}; choose from {', '.join(FORMATS)}")
        try:
            b"\n\n\n\n".decode(self.encoding or "utf-8", "backslashreplace")
        except LookupError, ValueError:
            raise UsageError(f"unknown encoding {self.encoding!r}; use a name such as shift_jis or cp1251") from None


class Column(msgspec.Struct, frozen=True):
    name: str
    decimal: str = ""
    """The decimal mark of a column of numbers; empty for any other."""
    unit: str = ""
    """What stands beside each number, such as `%` or `$`."""
    plain: bool = False
    """Whether its numbers are spelled as JSON spells them."""
    guessed: bool = False
    """Whether nothing but the separator told how to read `1,234`."""

    @property
    def is_usual(self) -> bool:
        return not (self.unit or self.decimal == ",")


class Layout(msgspec.Struct, frozen=True):
    format: str
    separator: str = ""
    columns: tuple[Column, ...] = ()
    fewest_cells: int = 0
    """Rows with fewer cells are ragged."""
    header: bool = False
    title_lines: int = 0
    first_line: int = 1
    """Where the records begin, below any titles, header and units."""
    units_row: bool = False
    document: str = ""
    """For JSON that is not one object a line: `array` or `objects`."""
    last_stray_line: int = 0
    """Where the lines above the table end, if they hold records and so are no mere titles."""
    doubtful_lines: tuple[int, ...] = ()
    """Rows below the header that are taken for units, but might be records."""
    has_headers: bool = False
    """Whether the records of a log begin with a time or a level, so that a line without one continues a record."""

    def renumbered(self, number: Callable[[int], int]) -> Layout:
        """For text that has further empty lines."""
        stray = self.last_stray_line and number(self.last_stray_line)
        first, doubtful = number(self.first_line), tuple(map(number, self.doubtful_lines))
        return msgspec.structs.replace(self, first_line=first, last_stray_line=stray, doubtful_lines=doubtful)

    def describe(self) -> str:
        notes = {
            self.format: not self.document,
            f"JSON {self.document}": self.document,
            f"separated by {_SEPARATOR_NAMES.get(self.separator, self.separator)}": len(self.columns) > 1,
            "decimal commas": any(column.decimal == "," for column in self.columns),
            "1,234 read as 1234": any(column.guessed and column.decimal == "." for column in self.columns),
            "no header": self.columns and not self.header,
            f"{self.title_lines} title line{'s' * (self.title_lines > 1)} skipped": self.title_lines,
            "a row of units skipped": self.units_row,
        }
        return ", ".join(note for note, applies in notes.items() if applies)
