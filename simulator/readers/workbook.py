"""Reading a table from an Excel or OpenDocument workbook."""

import io
import zipfile
from typing import Any

import pandas as pd

from simulator.errors import InputError, did_you_mean
from simulator.readers.option_text import option
from simulator.readers.table_rows import HEADER_WITHIN, IsKnown, data_rows, find_header, no_header
from simulator.readers.user_table import UserTable

MAX_UNPACKED_BYTES = 2 * 10**9


def read_workbook(
    data: bytes, name: str, known: IsKnown, sheet: str | None, has_options: bool
) -> UserTable:
    """The table on the named sheet, or else on the one whose header has most known columns."""
    sheets = _read_sheets(data, sheet)
    headers = {title: find_header(rows[:HEADER_WITHIN], known) for title, rows in sheets.items()}
    most = max(header.known_columns for header in headers.values())
    best = [title for title, header in headers.items() if header.known_columns == most]
    rows, top = sheets[best[0]], headers[best[0]].row
    if not most:
        raise no_header(" ".join(rows[0]) if rows else "")
    if len(best) > 1:
        cause = f"the sheets {', '.join(best)} each hold such a table"
        named = "name the one to read: " + " or ".join(option("sheet", each) for each in best[:5])
        raise InputError(cause, named if has_options else "save the one to read alone")
    cells = pd.DataFrame(rows, index=pd.RangeIndex(1, len(rows) + 1))
    return data_rows(cells.iloc[top + 1 :], rows[top], name)


def _read_sheets(data: bytes, only: str | None) -> dict[str, list[list[str]]]:
    """The rows of each sheet as text, by its title."""
    from python_calamine import SheetTypeEnum, load_workbook

    if data.startswith(b"PK"):
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise InputError("it unpacks to over 2 GB", "save it as CSV")
    sheets = {}
    with load_workbook(io.BytesIO(data)) as book:
        titles = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if only is not None and only not in titles:
            raise InputError(f"there is no sheet '{only}'", did_you_mean(only, titles))
        for title in [only] if only else titles:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)  # so that rows keep their numbers
            sheets[title] = [[_text(cell) for cell in row] for row in rows]
    return sheets


def _text(cell: Any) -> str:
    """A workbook stores every number as a float, so the label 7 arrives as 7.0."""
    is_whole = isinstance(cell, float) and cell.is_integer()
    return str(int(cell) if is_whole else cell)
