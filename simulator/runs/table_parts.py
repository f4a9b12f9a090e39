"""Collecting the rows of a task's tables, and joining them in the form that the store needs."""

import collections
import enum
import functools
from typing import Any

import pyarrow as pa

from simulator.comparison.summary_table import summary_table
from simulator.recording.columns import Columns, Labels, merge, to_arrow
from simulator.runs.job import Part
from simulator.storage.parquet import encode


class TableForm(enum.Enum):
    """The form in which a task hands over each table."""

    DEFERRED = enum.auto()  # a function that builds it, so that an unread table costs no time
    ARROW = enum.auto()  # an Arrow table
    PARQUET = enum.auto()  # the bytes of a Parquet file, for a run folder


class TableParts:
    """The parts of each table so far. `size` is the bytes of those that have been built."""

    def __init__(self, form: TableForm) -> None:
        self._form = form
        self._parts: dict[str, list[Any]] = collections.defaultdict(list)
        self.size = 0

    def add(self, table: str, part: Part) -> None:
        """Add some rows to a table. They are built at once, unless the form is DEFERRED."""
        if self._form is TableForm.DEFERRED:
            self._parts[table].append(part)
        else:
            columns = part()
            self._parts[table].append(columns)
            self.size += _bytes_of(columns)

    def take_tables(self) -> dict[str, Any]:
        """Each table in one piece. Its parts are let go as soon as it is joined, to save memory."""
        return {name: self._in_form(name, self._parts.pop(name)) for name in list(self._parts)}

    def _in_form(self, table: str, parts: list[Any]) -> Any:
        if self._form is TableForm.DEFERRED:
            return functools.partial(_build_and_join, table, parts)
        joined = _join(table, parts)
        parts.clear()
        return encode(joined) if self._form is TableForm.PARQUET else joined


def _join(table: str, parts: list[Columns]) -> pa.Table:
    return summary_table(parts) if table == "summary" else to_arrow(merge(parts))


def _build_and_join(table: str, parts: list[Part]) -> pa.Table:
    return _join(table, [part() for part in parts])


def _bytes_of(columns: Columns) -> int:
    arrays = (each.codes if isinstance(each, Labels) else each for each in columns.values())
    return sum(array.nbytes for array in arrays)
