"""Reading a table from text, whatever its separator."""

# Arrow parses the rows, and this file finds the header and the separator for it. Left to guess
# them, `pandas.read_csv` fails on a title above the header. On a million rows it also takes 3.3 s
# and 950 MB, against 0.6 s and 450 MB here.

import csv
import dataclasses
import itertools
import json
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from simulator.errors import InputError
from simulator.readers.table_rows import (
    HEADER_WITHIN,
    IsKnown,
    check_size,
    data_rows,
    find_header,
    no_header,
)
from simulator.readers.user_table import UserTable

_MAX_MISSING_CELLS = 5 * 10**7  # those that short rows leave out
_SEPARATORS = ";\t,|"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")


class _TextHeader(NamedTuple):
    """A header's names, separator and row number, and the offset in the text at which it ends."""

    names: list[str]
    separator: str
    row: int
    end: int


def read_text_table(data: bytes, name: str, known: IsKnown) -> UserTable:
    """The table in UTF-8, UTF-16 or UTF-32 text."""
    # Bytes that are not Unicode stay distinct, as escapes, so no two labels can merge.
    text = data.decode(json.detect_encoding(data), "backslashreplace")
    header = _read_header(text, known)
    text = text[header.end :]
    _check_caps(text, header)
    body = _for_arrow(text, header.separator)
    del text  # a copy of a file of gigabytes matters
    has_quoted_hash = body.startswith(b'"# ') or b'\n"# ' in body
    table = data_rows(_parse_rows(body, header), header.names, name, has_quoted_hash)
    return dataclasses.replace(table, separator=header.separator)


def _read_header(text: str, known: IsKnown) -> _TextHeader:
    """Find the line and the separator that give most known columns. Spaces are a last resort."""
    lines = list(itertools.islice(_LINE.finditer(text), HEADER_WITHIN))
    beginnings = [line[0][: csv.field_size_limit()] for line in lines]
    matches = {
        separator: find_header((_cells(each, separator) for each in beginnings), known)
        for separator in _SEPARATORS + " "
    }
    separator = max(_SEPARATORS, key=lambda each: matches[each].known_columns)
    if not matches[separator].known_columns:
        separator = " "
    if not matches[separator].known_columns:
        raise no_header(next((line[0] for line in lines if line[0].strip()), ""))
    top = matches[separator].row
    # A name in quotes may run over several lines, so the header ends where the reader stops.
    start = lines[top].start()
    onward = (line[0] for line in _LINE.finditer(text, start))
    reader = csv.reader(onward, delimiter=separator, skipinitialspace=True)
    names = next(reader)
    header_lines = list(itertools.islice(_LINE.finditer(text, start), reader.line_num))
    return _TextHeader(names, separator, top + 1, header_lines[-1].end())


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _check_caps(body: str, header: _TextHeader) -> None:
    rows, columns = max(body.count("\n"), body.count("\r")), len(header.names)
    check_size(rows, columns)
    if rows * columns > len(body) + _MAX_MISSING_CELLS:
        cause = f"the header has {columns:,} columns, and most rows have far fewer"
        raise InputError(cause, "remove the empty rows and columns", line=header.row)


def _for_arrow(body: str, separator: str) -> bytes:
    """UTF-8 that ends in a line break, and has no spaces between a separator and a quote."""
    if separator == " " or separator + ' "' in body:
        # Spaces before a cell would hide its quotes. Those within the quotes stay.
        padded = rf'(^|{re.escape(separator)})(?: *((?:"[^"]*")+)| +)'
        body = re.sub(padded, r"\1\2", body, flags=re.MULTILINE)
    return (body if body.endswith("\n") else body + "\n").encode()


def _parse_rows(body: bytes, header: _TextHeader) -> pd.DataFrame:
    """Every cell as text, so that numbers keep all their digits and ids their form."""
    uneven: dict[int, str] = {}  # the rows with too few or too many cells, by their numbers

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[header.row + row.number] = row.text
        return "skip"

    columns = [str(position) for position in range(len(header.names))]
    frame = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=columns, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=header.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string())),
    ).to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    numbers = header.row + 1 + np.arange(len(frame) + len(uneven))
    frame.index = numbers[~np.isin(numbers, list(uneven))]
    if not uneven:
        return frame
    evened = [_evened(line, number, header) for number, line in uneven.items()]
    return pd.concat([frame, pd.DataFrame(evened, list(uneven), columns)]).sort_index()


def _evened(line: str, number: int, header: _TextHeader) -> list[str]:
    """A row with as many cells as the header. Only empty cells are added or dropped."""
    cells, width = _cells(line, header.separator), len(header.names)
    if "".join(cells[width:]).strip():
        cause = f"this row has {len(cells)} cells, and the header has {width}"
        fix = f"put quotes round any cell that holds '{header.separator}', such as a decimal comma"
        raise InputError(cause, fix, line=number)
    return (cells + [""] * width)[:width]
