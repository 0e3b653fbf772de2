"""A sheet of a workbook as CSV text, so that its titles, header and units are found as in any other table."""

import csv
import datetime
import io
import itertools
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from oddflow.connectors.formats.text import Ending
from oddflow.connectors.limits import BLOCK_CELLS
from oddflow.connectors.storage.locations import Location, open_file
from oddflow.core.errors import OddflowError, UsageError

_MOST_COVER_ROWS = 10


class Sheet:
    """The named sheet, or else the first visible one that is more than a cover, or else the longest."""

    def __init__(self, path: Location, source: str, name: str | None) -> None:
        try:
            with open_file(path) as file, CalamineWorkbook.from_filelike(file) as book:
                sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
                names = [sheet.name for sheet in sheets]
                if name and name not in names:
                    raise UsageError(f"{source} has no sheet {name!r}; choose from {', '.join(map(repr, names))}")
                visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
                opened = (
                    book.get_sheet_by_name(each, load_merged_cells=False) for each in ([name] if name else visible)
                )
                self._sheet = None
                for sheet in opened:
                    if sheet.height > (self._sheet.height if self._sheet else 0):
                        self._sheet = sheet
                    if sheet.height > _MOST_COVER_ROWS:
                        break
        except PasswordError:
            raise OddflowError(f"cannot read {source}: it has a password; save a copy without one") from None
        except CalamineError as error:
            cause = f"it is no sound Excel workbook ({error}); unpack it if it is a zip archive"
            raise OddflowError(f"cannot read {source}: {cause}") from None
        others = f" of {len(names)} (--sheet names another)" * (len(names) > 1 and not name)
        self.note = f"sheet {self._sheet.name!r}{others}" if self._sheet else ""

    def as_csv(self) -> Iterator[tuple[bytes, Ending]]:
        if sheet := self._sheet:
            # In a column of times, midnight comes as a date.
            rows = itertools.islice(sheet.iter_rows(), 1000)
            timed = {index for row in rows for index, cell in enumerate(row) if type(cell) is datetime.datetime}
            everything: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
            for batch in itertools.batched(everything, BLOCK_CELLS // 4 // sheet.width + 1, strict=False):
                text = io.StringIO()
                cells = ([_spelled(cell, index in timed) for index, cell in enumerate(row)] for row in batch)
                csv.writer(text, lineterminator="\n").writerows(cells)
                yield text.getvalue().encode(errors="replace"), "more"
        yield b"", "end"


def _spelled(cell: Any, has_time: bool) -> object:
    match cell:
        case float():
            return repr(cell).removesuffix(".0")
        case bool():
            return "true" if cell else "false"
        case datetime.date() if has_time and not isinstance(cell, datetime.datetime):
            return f"{cell} 00:00:00"
        case datetime.timedelta():
            minutes, seconds = divmod(abs(cell.total_seconds()), 60)
            spelled = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
            return "-" * (cell.days < 0) + spelled
        case CellError():
            return cell.value
    return cell
