"""A finished run, in memory or in a folder."""

import functools
import html
import os
import warnings
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simulator.errors import InputError, did_you_mean
from simulator.machine import free_memory
from simulator.printing import Text, in_bytes, printable
from simulator.recording import tables
from simulator.recording.columns import arrow_column, to_arrow
from simulator.recording.tables import BINNED
from simulator.scenario.scenario import Scenario
from simulator.scenario.sweep_columns import picked_cells, swept_columns, swept_names
from simulator.storage.folder import REPAIR, Folder

_BYTES_PER_AGENT_ROW = 160


class TableSource(Protocol):
    """Where a run's tables are. It may give more cells and columns than it is asked for."""

    def pieces(
        self, table: str, cells: Collection[int] | None, columns: Collection[str] | None
    ) -> Iterator[pa.Table]: ...


class Run:
    """The tables of a run, as pandas frames that are built when asked for.

    Attributes
    ----------
    scenario
        What was run, with its seed.
    path
        The run's folder, or None.
    metadata
        The seed, the versions of ewasim and its libraries, and any user's agent class.
    """

    def __init__(
        self,
        scenario: Scenario,
        source: TableSource,
        metadata: dict[str, Any],
        path: Path | None = None,
    ) -> None:
        self.scenario, self._source, self.metadata, self.path = scenario, source, metadata, path

    @functools.cached_property
    def trace(self) -> pd.DataFrame:
        """A row for each replicate, step, group and strategy."""
        return self.table("trace")

    @functools.cached_property
    def totals(self) -> pd.DataFrame:
        """A row for each replicate and step."""
        return self.table("totals")

    @functools.cached_property
    def resources(self) -> pd.DataFrame:
        """A row for each replicate, step and resource."""
        return self.table("resources")

    @functools.cached_property
    def panel(self) -> pd.DataFrame:
        """A row for each replicate, step, round and agent that `record.agents` follows."""
        return self.table("panel")

    @functools.cached_property
    def agents(self) -> pd.DataFrame:
        """A row for each replicate and agent, with its parameters."""
        return self.table("agents")

    @functools.cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each replicate, stretch between events, group and strategy."""
        return self.table("summary")

    @property
    def cells(self) -> pd.DataFrame:
        """A row for each cell, with the values of the swept keys."""
        numbers = np.arange(self.scenario.sweep.size)
        return to_arrow({"cell": numbers} | swept_columns(self.scenario, numbers)).to_pandas()

    @property
    def table_names(self) -> list[str]:
        """The tables that this run has."""
        return [*self.scenario.setup().recorded, "agents", "summary"]

    def table(
        self,
        name: str,
        cells: Iterable[int] | int | None = None,
        columns: Iterable[str] | str | None = None,
    ) -> pd.DataFrame:
        """One table, or only some cells and columns of it, which is quicker."""
        wanted = (
            [columns] if isinstance(columns, str) else None if columns is None else list(columns)
        )
        cells = self._cells(cells)
        if name == "cells":
            return self.cells.loc[sorted(cells) if cells else slice(None), wanted or slice(None)]
        if name == "agents":
            self._check_agents_fit(cells)
        pieces = list(self.pieces(name, cells, wanted))
        if not pieces:
            raise InputError(f"no step of {name} was kept", "change record.every or record.last")
        joined = pa.concat_tables(pieces, promote_options="default")
        for column in (column for column in wanted or () if column not in joined.column_names):
            known = next(self.pieces(name, cells)).column_names
            raise InputError(f"{name} has no column '{column}'", did_you_mean(column, known))
        return (joined if wanted is None else joined.select(wanted)).to_pandas(use_threads=False)

    def pieces(
        self,
        name: str,
        cells: Iterable[int] | int | None = None,
        columns: Collection[str] | None = None,
    ) -> Iterator[pa.Table]:
        """The table as Arrow tables in row order, for one too large to hold at once."""
        self._check_name(name)
        chosen = self._cells(cells)
        stored = None if columns is None else {"cell", *columns}
        found = (
            self._agent_pieces(chosen)
            if name == "agents"
            else self._source.pieces(name, chosen, stored)
        )
        for piece in found:
            if chosen is not None and self.scenario.sweep.axes:
                piece = piece.filter(pc.is_in(piece["cell"], pa.array(sorted(chosen), pa.int64())))
            piece = self._with_swept_keys(piece, columns)
            names = piece.column_names
            if columns is None:
                yield piece.drop_columns([each for each in names if each.startswith(BINNED)])
            else:
                yield piece.select([each for each in names if each in columns])

    def _with_swept_keys(self, piece: pa.Table, columns: Collection[str] | None) -> pa.Table:
        if not self.scenario.sweep.axes:
            return piece if columns and "cell" in columns else piece.drop_columns("cell")
        if columns is not None and set(columns).isdisjoint(swept_names(self.scenario)):
            return piece
        for name, values in reversed(
            swept_columns(self.scenario, piece["cell"].to_numpy()).items()
        ):
            if name not in piece.column_names:  # `agents` has each agent's own lambda and so on
                piece = piece.add_column(1, name, arrow_column(values))
        return piece

    def _agent_pieces(self, cells: Collection[int] | None) -> Iterator[pa.Table]:
        """They follow from the scenario and seed, so they are drawn again and never stored."""
        for cell in range(self.scenario.sweep.size) if cells is None else sorted(cells):
            yield from map(to_arrow, tables.agents(self.scenario.setup(cell)))

    def _cells(self, cells: Iterable[int] | int | None) -> set[int] | None:
        return None if cells is None else picked_cells(self.scenario, cells)

    def _check_name(self, name: str) -> None:
        if name not in tables.TABLES:
            raise InputError(f"there is no table '{name}'", did_you_mean(name, tables.TABLES))
        if name not in self.table_names:
            setting = "agents: all, or a number" if name == "panel" else f"{name}: true"
            raise InputError(f"this run did not record {name}", f"run it with record.{setting}")

    def _check_agents_fit(self, cells: Collection[int] | None) -> None:
        setups = map(self.scenario.setup, cells or range(self.scenario.sweep.size))
        needed = _BYTES_PER_AGENT_ROW * sum(setup.agents * setup.replicates for setup in setups)
        if needed > free_memory():
            cause = f"the table of agents needs about {in_bytes(needed)} of memory"
            raise InputError(cause, "pick some cells, or go through Run.pieces('agents')")

    @property
    def title(self) -> str:
        """The run's name, size and seed."""
        setup, cells = self.scenario.setup(), self.scenario.sweep.size
        sizes = {"agent": setup.agents, "step": setup.steps, "replicate": setup.replicates}
        sizes = {"cell": cells} if self.scenario.sweep.axes else sizes
        counts = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in sizes.items())
        return Text(f"{setup.name}: {counts}, seed {self.scenario.seed}")

    def __repr__(self) -> str:
        return printable(f"<Run {self.title}; tables: {', '.join(self.table_names)}>")

    def _repr_html_(self) -> str:
        return f"<p><b>{html.escape(self.title)}</b><br>Tables: {', '.join(self.table_names)}</p>"


def open_run(path: str | os.PathLike[str]) -> Run:
    """Open a stored run. An unfinished or damaged one raises RunFolderError."""
    folder = Folder(Path(path).expanduser())
    folder.check_whole()
    for name in folder.misleading_files():
        found = f"{folder.path / name} is damaged, edited or missing; the tables are sound"
        warnings.warn(f"{found}. {REPAIR}", stacklevel=2)
    metadata = {
        key: folder.manifest[key] for key in ("seed", "versions", "agent_rule", "created", "format")
    }
    # Tables are read later, perhaps from another working directory or by another process.
    given, folder.path = folder.path, folder.path.absolute()
    return Run(folder.scenario(), folder, metadata | {"seed": int(metadata["seed"])}, given)
