"""Telling a table's rows apart: the header, the data, and titles, comments and empty rows."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simulator.errors import InputError
from simulator.readers.user_table import UserTable, plain

MAX_COLUMNS = 50_000
MAX_CELLS = 10**9
HEADER_WITHIN = 100  # rows

IsKnown = Callable[[str], bool]  # whether the caller reads the column with this plain name


class HeaderMatch(NamedTuple):
    """The row that names most known columns: how many it names, and its position from 0."""

    known_columns: int
    row: int


def check_size(rows: int, columns: int) -> None:
    """Refuse a table past the caps."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        fix = f"keep it to {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise InputError(f"it has {rows:,} rows of {columns:,} columns", fix)


def find_header(rows: Iterable[Sequence[Any]], known: IsKnown) -> HeaderMatch:
    """The first of the rows that name most known columns."""
    counts = [sum(map(known, {plain(cell) for cell in row})) for row in rows] or [0]
    return HeaderMatch(max(counts), counts.index(max(counts)))


def no_header(first_row: str) -> InputError:
    """The error for a table in which no row names a known column."""
    if not first_row.strip():
        return InputError("it is empty", "give a table with a header row")
    cause = f"no row names a column that is needed; the first is {first_row.strip()[:120]!r}"
    return InputError(cause, "put a header row with the columns' names above the data")


def data_rows(
    cells: pd.DataFrame, header: list[str], name: str, has_quoted_hash: bool = False
) -> UserTable:
    """The trimmed cells, without empty rows, comments, or headers that recur in joined files.

    `cells` is emptied, to save memory. `has_quoted_hash` is whether a row starts with `"# `.
    """
    named = [plain(cell) for cell in header if cell.strip()]
    if len(set(named)) == len(named):  # otherwise spaces may be all that tells two names apart
        header = [cell.strip() for cell in header]
    columns, padded = [], {}
    for title, position in zip(header, list(cells), strict=True):
        written = cells.pop(position).astype("string[pyarrow]")
        trimmed = written.str.strip()
        columns.append(trimmed)
        if (trimmed != written).any():
            padded[title] = written
    dropped = (
        _rows_equal_to([""] * len(header), columns)
        | _rows_equal_to(header, columns)
        | _comments(columns, header, has_quoted_hash)
    )
    frame = pd.concat(columns, axis=1).set_axis(header, axis=1)
    return UserTable(frame[~dropped] if dropped.any() else frame, name, padded=padded)


def _rows_equal_to(texts: list[str], columns: list[pd.Series]) -> NDArray[np.bool_]:
    equal = np.ones(len(columns[0]), bool)
    for column, text in zip(columns, texts, strict=True):
        equal &= (column == text.strip()).to_numpy(bool)
        if not equal.any():
            break
    return equal


def _comments(
    columns: list[pd.Series], header: list[str], has_quoted_hash: bool
) -> NDArray[np.bool_]:
    starts_with_hash = columns[0].str.startswith("# ").to_numpy(bool)
    if len(columns) == 1 or not starts_with_hash.any():
        return starts_with_hash
    # A full row that begins like "# 1" is data, if that is in quotes or names a strategy.
    is_strategy = columns[0].isin([title.partition("_")[2].strip() for title in header])
    is_data = (is_strategy | has_quoted_hash) & (columns[1] != "")
    return starts_with_hash & ~is_data.to_numpy(bool)
