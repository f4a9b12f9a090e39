"""Keeping the tables of a run that has no folder."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import pyarrow as pa

from simulator.storage.new_rows import NewRows


class MemoryStore:
    """Holds each piece of a table as an Arrow table, or as a function that builds one."""

    def __init__(self) -> None:
        self._rows: list[NewRows] = []

    def keep(self, rows: NewRows) -> None:
        """Hold on to the rows' tables."""
        self._rows.append(rows._replace(state=None))

    def pieces(
        self, table: str, cells: Collection[int] | None, columns: Collection[str] | None
    ) -> Iterator[pa.Table]:
        """The table's pieces that hold any of the cells, in row order and with all columns."""
        for rows in sorted(self._rows, key=_row_order):
            wanted = cells is None or any(cell in cells for cell in rows.cells)
            if wanted and table in rows.tables:
                piece = _built(rows.tables[table])
                if table == "summary":  # the only table that is slow to build
                    rows.tables[table] = piece
                yield piece

    def __getstate__(self) -> dict[str, Any]:
        """A copy gets the tables themselves, since what builds them cannot be pickled."""
        copies = []
        for rows in self._rows:
            tables = {name: _built(piece) for name, piece in rows.tables.items()}
            copies.append(rows._replace(tables=tables))
        return {"_rows": copies}


def _row_order(rows: NewRows) -> tuple[int, int]:
    return rows.serial_numbers.start, rows.first_step


def _built(piece: pa.Table | Callable[[], pa.Table]) -> pa.Table:
    return piece() if callable(piece) else piece
