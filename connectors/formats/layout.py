"""What was learned from the head of a text file. `msgspec.json` saves and restores it."""

import msgspec

FORMATS = ("csv", "tsv", "jsonl", "parquet", "arrow", "log")
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes", " ": "spaces"}


class Column(msgspec.Struct, frozen=True):
    name: str
    decimal: str = ""
    """The decimal mark of a column of numbers; empty for any other."""
    unit: str = ""
    """What stands beside each number, such as `%` or `$`."""
    plain: bool = False
    """Whether its numbers are spelled as JSON spells them."""
    trailing_minus: bool = False
    guessed: bool = False
    """Whether nothing but the separator told how to read `1,234`."""

    @property
    def is_usual(self) -> bool:
        return not (self.unit or self.decimal == "," or self.trailing_minus)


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
