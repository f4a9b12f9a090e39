"""Which rows and columns of a run are to be exported."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator

import pyarrow as pa

from simulator.errors import InputError, did_you_mean
from simulator.recording import tables
from simulator.runs.export.descriptions import LONG_PANEL
from simulator.runs.export.long_layout import long_pieces
from simulator.runs.export.shared_schema import SharedSchema
from simulator.scenario.fields import word
from simulator.scenario.sweep_columns import picked_cells
from simulator.storage.run import Run, open_run

_DERIVED = ("comparison", "cells")


@dataclasses.dataclass(frozen=True)
class Selection:
    """A checked request for a table of a run. `table` is a key of `descriptions.TABLES`."""

    run: Run
    table: str
    cells: list[int] | None
    columns: list[str] | None
    limit: str | None

    def pieces(self) -> Iterator[pa.Table]:
        """The rows in order, with at least those of the wanted columns that each piece has."""
        if self.table == LONG_PANEL:
            found = long_pieces(self.run, self.cells)
        elif self.table in _DERIVED:
            found = iter([self._derived()])
        else:  # `cell` keeps the rows of a piece that has none of the other columns
            found = self.run.pieces(
                self.table, self.cells, self.columns and {"cell", *self.columns}
            )
        return (piece for piece in found if piece.num_rows)

    def begin(self) -> tuple[SharedSchema, Iterator[pa.Table]]:
        """A schema that has every wanted column, and all the pieces. Later ones may widen it."""
        shared, pieces = SharedSchema(self.columns), self.pieces()
        if (first := next(pieces, None)) is None:
            cause = f"no row of {self.table} was kept"
            raise InputError(cause, "pick other cells, or change the scenario's record section")
        shared.widen(first)
        if not shared.lacking:
            return shared, itertools.chain([first], pieces)
        if self.run.scenario.sweep.axes:  # a later cell may have the column
            for piece in pieces:
                shared.widen(piece)
        if shared.lacking:
            name = shared.lacking[0]
            known = next(dataclasses.replace(self, columns=None).pieces()).column_names
            raise InputError(f"{self.table} has no column '{name}'", did_you_mean(name, known))
        return shared, self.pieces()

    def _derived(self) -> pa.Table:
        from simulator.comparison.comparison import compare

        frame = self.run.cells if self.table == "cells" else compare(self.run, self.limit).table
        whole = pa.Table.from_pandas(frame, preserve_index=False)
        if self.cells is not None and "cell" in frame:
            whole = whole.filter(frame["cell"].isin(self.cells).to_numpy())
        return whole


def select(
    run: "Run | str | os.PathLike[str]",
    table: str,
    layout: str,
    cells: Iterable[int] | int | None,
    columns: Iterable[str] | str | None,
    limit: str | None = None,
) -> Selection:
    """Check what a user asked for. Raises InputError."""
    run = run if isinstance(run, Run) else open_run(run)
    known = (*tables.TABLES, *_DERIVED)
    if table not in known:
        raise InputError(f"there is no table '{table}'", did_you_mean(table, known))
    is_long = word("wide", "long").read(layout) == "long"
    if is_long and table != "panel":
        raise InputError(f"{table} has no long layout", "ask for the table panel")
    if limit is not None and table != "comparison":
        raise InputError(f"a limit does not apply to {table}", "ask for the table comparison")
    if columns is not None:
        columns = list(dict.fromkeys([columns] if isinstance(columns, str) else columns))
        if not columns:
            raise InputError("no columns were picked", "name some, or leave the option out")
    picked = None if cells is None else sorted(picked_cells(run.scenario, cells))
    return Selection(run, LONG_PANEL if is_long else table, picked, columns, limit)
