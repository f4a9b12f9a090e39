"""The one reader of users' tables: text with any separator, Excel, Stata, Parquet and Feather.

>>> table = read_table(data, "agents.csv", lambda column: column in ("lambda", "eta"))
>>> table.numbers(table.find("lambda"))  # doctest: +SKIP

Importing this module imports pandas.
"""

import csv
import dataclasses
import io
import itertools
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from simulator.errors import InputError, did_you_mean
from simulator.readers.option_text import option
from simulator.readers.stata import read_stata
from simulator.readers.user_table import UserTable, plain

MAX_COLUMNS = 50_000
MAX_CELLS = 10**9
MAX_WORKBOOK_BYTES = 2 * 10**9  # unpacked
_MAX_MISSING_CELLS = 5 * 10**7  # those that short rows leave out
_HEADER_WITHIN = 100  # rows
_SEPARATORS = ";\t,|"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")
_STATA = re.compile(rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00")

Known = Callable[[str], bool]


def read_table(
    data: bytes, name: str, known: Known, sheet: str | None = None, has_options: bool = False
) -> UserTable:
    """Read a table as people save it. The content decides the format, not the name.

    Parameters
    ----------
    data, name
        The file's content, and what messages call it.
    known
        Whether a column's `plain` name is one that the caller reads. The header is the row with
        most of these, and titles above it are passed over.
    sheet
        The sheet of a workbook. It is needed only if several have a header.
    has_options
        Whether the user can name a sheet, so that a message may say to.

    Returns
    -------
    UserTable
        Its `frame` has no empty rows, and the file's own row numbers as its index.
    """
    try:
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _workbook(data, name, known, sheet, has_options)
        if data.startswith(b"PAR1"):
            stated = pyarrow.parquet.read_metadata(pa.BufferReader(data))
            _check_size(stated.num_rows, stated.num_columns)
            return _from_arrow(pyarrow.parquet.read_table(pa.BufferReader(data)), name)
        if data.startswith(b"ARROW1"):
            from pyarrow.dataset import IpcFileFormat

            file = IpcFileFormat().make_fragment(pa.py_buffer(data))
            _check_size(file.count_rows(), len(file.physical_schema))
            return _from_arrow(file.to_table(), name)
        if _STATA.match(data):
            return read_stata(data, name)
        return _text(data, name, known)
    except InputError as error:
        raise InputError(error.cause, error.fix, error.key, name, error.line) from None
    except MemoryError:
        raise InputError("it does not fit in memory", "give a part of it", file=name) from None
    except Exception as error:  # each format's library has its own kinds, for a damaged file
        fix = "save it again as CSV, Excel, Stata, Parquet or Feather"
        raise InputError(f"it cannot be read as a table: {error}", fix, file=name) from None


def _from_arrow(table: pa.Table, name: str) -> UserTable:
    table.validate(full=True)  # Arrow trusts a file's offsets, and damaged ones crash the process
    return UserTable.of(table.to_pandas(split_blocks=True, self_destruct=True), name)


def _check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        fix = f"keep it to {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise InputError(f"it has {rows:,} rows of {columns:,} columns", fix)


def _best_header(rows: Iterable[Sequence[Any]], known: Known) -> tuple[int, int]:
    """How many known columns the best row has, and its position."""
    scores = [sum(map(known, {plain(cell) for cell in row})) for row in rows]
    return (max(scores), scores.index(max(scores))) if scores else (0, 0)


def _no_header(first_row: str) -> InputError:
    if not first_row.strip():
        return InputError("it is empty", "give a table with a header row")
    cause = f"no row names a column that is needed; the first is {first_row.strip()[:120]!r}"
    return InputError(cause, "put a header row with the columns' names above the data")


def _workbook(
    data: bytes, name: str, known: Known, sheet: str | None, has_options: bool
) -> UserTable:
    parts = zipfile.ZipFile(io.BytesIO(data)).infolist() if data.startswith(b"PK") else []
    if sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
        raise InputError("it unpacks to over 2 GB", "save it as CSV")
    with pd.ExcelFile(io.BytesIO(data), engine="calamine") as book:
        names = [str(each) for each in book.sheet_names]
        if sheet is not None and sheet not in names:
            raise InputError(f"there is no sheet '{sheet}'", did_you_mean(sheet, names))
        options: dict[str, Any] = {"header": None, "dtype": object, "na_filter": False}
        grids = {
            each: pd.read_excel(book, each, **options) for each in ([sheet] if sheet else names)
        }
    found = {each: _best_header(g.to_numpy()[:_HEADER_WITHIN], known) for each, g in grids.items()}
    most = max(score for score, _ in found.values())
    best = [each for each, (score, _) in found.items() if score == most]
    if not most:
        raise _no_header(" ".join(map(str, grids[best[0]].to_numpy()[:1].ravel())))
    if len(best) > 1:
        cause = f"the sheets {', '.join(best)} each hold such a table"
        named = "name the one to read: " + " or ".join(option("sheet", each) for each in best[:5])
        raise InputError(cause, named if has_options else "save the one to read alone")
    grid, top = grids[best[0]].astype(str), found[best[0]][1]
    return _tidy(grid.iloc[top + 1 :].set_axis(grid.index[top + 1 :] + 1), [*grid.iloc[top]], name)


def _text(data: bytes, name: str, known: Known) -> UserTable:
    header, separator, first_row, body = _split(data, known)
    quotes_remarks = body.startswith(b'"# ') or b'\n"# ' in body
    table = _tidy(_records(body, separator, len(header), first_row), header, name, quotes_remarks)
    return dataclasses.replace(table, separator=separator)


def _split(data: bytes, known: Known) -> tuple[list[str], str, int, bytes]:
    """The header, the separator, and the number and the UTF-8 text of the rows after it."""
    # Bytes that are not Unicode stay distinct, as escapes, so no two labels can merge.
    text = data.decode(json.detect_encoding(data), "backslashreplace")
    lines = [line for _, line in zip(range(_HEADER_WITHIN), _LINE.finditer(text), strict=False)]
    starts = [line[0][: csv.field_size_limit()] for line in lines]
    found = {
        mark: _best_header((_cells(start, mark) for start in starts), known)
        for mark in _SEPARATORS + " "
    }
    separator = max(_SEPARATORS, key=lambda mark: found[mark][0])
    separator = separator if found[separator][0] else " "
    if not found[separator][0]:
        raise _no_header(next((line[0] for line in lines if line[0].strip()), ""))
    top = found[separator][1]
    header, end = _header(text, lines[top].start(), separator)
    body = text[end:]
    del text, lines  # a copy of a file of gigabytes matters
    rows = max(body.count("\n"), body.count("\r"))
    _check_size(rows, len(header))
    if rows * len(header) > len(body) + _MAX_MISSING_CELLS:
        cause = f"the header has {len(header):,} columns, and most rows have far fewer"
        raise InputError(cause, "remove the empty rows and columns", line=top + 1)
    if separator == " " or separator + ' "' in body:
        # Spaces before a cell would hide its quotes. Those within the quotes stay.
        padded = rf'(^|{re.escape(separator)})(?: *((?:"[^"]*")+)| +)'
        body = re.sub(padded, r"\1\2", body, flags=re.MULTILINE)
    return header, separator, top + 2, (body if body.endswith("\n") else body + "\n").encode()


def _header(text: str, start: int, separator: str) -> tuple[list[str], int]:
    """The row that starts here, and where it ends. A name in quotes may run over several lines."""
    lines, ends = itertools.tee(_LINE.finditer(text, start))
    reader = csv.reader((line[0] for line in lines), delimiter=separator, skipinitialspace=True)
    header = next(reader)
    return header, next(itertools.islice(ends, reader.line_num - 1, None)).end()


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _records(body: bytes, separator: str, width: int, first_row: int) -> pd.DataFrame:
    """Every cell as text, so that numbers keep all their digits and ids their form."""
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1 + first_row] = row.text
        return "skip"

    names = [str(position) for position in range(width)]
    frame = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    ).to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    numbers = first_row + np.arange(len(frame) + len(ragged))
    frame.index = np.delete(numbers, np.array(list(ragged), int) - first_row)
    if not ragged:
        return frame
    rows = []
    for number, line in ragged.items():
        cells = _cells(line, separator)
        if "".join(cells[width:]).strip():
            cause = f"this row has {len(cells)} cells, and the header has {width}"
            fix = f"put quotes round any cell that holds '{separator}', such as a decimal comma"
            raise InputError(cause, fix, line=number)
        rows.append((cells + [""] * width)[:width])
    return pd.concat([frame, pd.DataFrame(rows, list(ragged), names)]).sort_index()


def _tidy(
    cells: pd.DataFrame, header: list[str], name: str, quotes_remarks: bool = False
) -> UserTable:
    """Drop empty rows, comments, and headers that recur where files were joined."""
    named = [plain(cell) for cell in header if cell.strip()]
    if len({*named}) == len(named):  # otherwise spaces may be all that tells two names apart
        header = [cell.strip() for cell in header]
    columns, padded = [], {}
    for title, position in zip(header, list(cells), strict=True):
        written = cells.pop(position).astype("string[pyarrow]")
        columns.append(written.str.strip())
        if (columns[-1] != written).any():
            padded[title] = written

    def everywhere(texts: list[str]) -> Any:
        same = np.ones(len(cells), bool)
        for column, text in zip(columns, texts, strict=True):
            same &= same.any() and (column == text.strip()).to_numpy(bool)
        return same

    remark = columns[0].str.startswith("# ").to_numpy(bool)
    if remark.any() and len(columns) > 1:
        # A full row that begins like "# 1" is data, if that is in quotes or names a strategy.
        is_name = columns[0].isin([cell.partition("_")[2].strip() for cell in header])
        remark = remark & ~((is_name | quotes_remarks) & (columns[1] != "")).to_numpy(bool)
    kept = ~(everywhere([""] * len(header)) | everywhere(header) | remark)
    frame = pd.concat(columns, axis=1).set_axis(header, axis=1)
    return UserTable(frame if kept.all() else frame[kept], name, padded=padded)
