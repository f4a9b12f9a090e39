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
from simulator.storage.manifest import altered_files

_BYTES_PER_AGENT_ROW = 160


class TableSource(Protocol):
    """Where a run's tables are. It may give more cells and columns than it is asked for."""

    def pieces(
        self, table: str, cells: Collection[int] | None, columns: Collection[str] | None
    ) -> Iterator[pa.Table]: ...


class Run:
    """A finished run, as `run` and `open_run` return it.

    Each table is a pandas frame that is built, or read from the folder, when it is first asked for.
    docs/tables.md lists the columns. In a sweep, each table also has `cell` and the swept keys.

    Attributes
    ----------
    trace, totals, resources, panel, agents, summary, cells : pandas.DataFrame
        The tables. Asking for one that the scenario did not record raises InputError.
    table_names : list of str
        The tables that this run has.
    title : str
        The run's name, size and seed.
    scenario : Scenario
        What was run, with its seed.
    path : pathlib.Path or None
        The run's folder, if it has one.
    metadata : dict
        The `seed`, the `versions` of ewasim and its libraries, and as `agent_rule` the name and
        fingerprint of any agent class. A stored run also has `created` and the folder's `format`.

    Examples
    --------
    >>> import simulator
    >>> small = {"population.agents": 100, "run.steps": 50, "run.replicates": 2, "run.seed": 1}
    >>> run = simulator.run("stable", overrides=small)
    >>> run.table_names
    ['trace', 'totals', 'resources', 'agents', 'summary']
    >>> run.summary[["replicate", "strategy"]]
       replicate strategy
    0          0   route1
    1          0   route2
    2          1   route1
    3          1   route2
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
        """One table, or only some cells and columns of it, which is quicker.

        Parameters
        ----------
        name : str
            One of `table_names`, or ``"cells"``.
        cells : int or iterable of int, optional
            The cells of a sweep to keep, by number. All unless given.
        columns : str or iterable of str, optional
            The columns to keep, in this order. All unless given.

        Returns
        -------
        pandas.DataFrame
            A frame of its own, which the run does not keep.

        Examples
        --------
        >>> import simulator
        >>> small = {"population.agents": 100, "run.steps": 50, "run.replicates": 2, "run.seed": 1}
        >>> run = simulator.run("stable", overrides=small | {"sweep": {"game.b": [0.3, 0.4]}})
        >>> run.table("totals", cells=1, columns=["b", "replicate", "step"]).tail(2)
              b  replicate  step
        98  0.4          1    48
        99  0.4          1    49
        """
        if isinstance(columns, str):
            columns = [columns]
        wanted = None if columns is None else list(columns)
        cells = self._cells(cells)
        if name == "cells":
            return self.cells.loc[sorted(cells) if cells else slice(None), wanted or slice(None)]
        if name == "agents":
            self._check_agents_fit(cells)
        pieces = list(self.pieces(name, cells, wanted))
        if not pieces:
            raise InputError(f"no step of {name} was kept", "change record.every or record.last")
        joined = pa.concat_tables(pieces, promote_options="default")
        if wanted is not None:
            for column in wanted:
                if column not in joined.column_names:
                    fix = did_you_mean(column, next(self.pieces(name, cells)).column_names)
                    raise InputError(f"{name} has no column '{column}'", fix)
            joined = joined.select(wanted)
        return joined.to_pandas(use_threads=False)

    def pieces(
        self,
        name: str,
        cells: Iterable[int] | int | None = None,
        columns: Collection[str] | None = None,
    ) -> Iterator[pa.Table]:
        """Go through a table a piece at a time, for one that is too large to hold at once.

        Parameters
        ----------
        name : str
            One of `table_names`.
        cells : int or iterable of int, optional
            The cells of a sweep to keep, by number. All unless given.
        columns : collection of str, optional
            The columns to keep. All unless given.

        Returns
        -------
        iterator of pyarrow.Table
            The table's rows, in order. Where one piece ends and the next begins may differ between
            runs of one scenario.

        Examples
        --------
        >>> import simulator
        >>> small = {"population.agents": 100, "run.steps": 50, "run.replicates": 2, "run.seed": 1}
        >>> run = simulator.run("stable", overrides=small)
        >>> sum(piece.num_rows for piece in run.pieces("trace", columns=["share"]))
        200
        """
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
        """Add the swept keys' columns, which are not stored. Without a sweep, drop `cell`."""
        if not self.scenario.sweep.axes:
            return piece if columns and "cell" in columns else piece.drop_columns("cell")
        if columns is not None and set(columns).isdisjoint(swept_names(self.scenario)):
            return piece
        swept = swept_columns(self.scenario, piece["cell"].to_numpy())
        for name, values in reversed(swept.items()):
            if name not in piece.column_names:  # `agents` has each agent's own lambda and so on
                piece = piece.add_column(1, name, arrow_column(values))
        return piece

    def _agent_pieces(self, cells: Collection[int] | None) -> Iterator[pa.Table]:
        """The table of agents is never stored: it is drawn again from the scenario and seed."""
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
        setup = self.scenario.setup()
        if self.scenario.sweep.axes:
            sizes = {"cell": self.scenario.sweep.size}
        else:
            sizes = {"agent": setup.agents, "step": setup.steps, "replicate": setup.replicates}
        counts = ", ".join(_counted(count, noun) for noun, count in sizes.items())
        return Text(f"{setup.name}: {counts}, seed {self.scenario.seed}")

    def __repr__(self) -> str:
        return printable(f"<Run {self.title}; tables: {', '.join(self.table_names)}>")

    def _repr_html_(self) -> str:
        return f"<p><b>{html.escape(self.title)}</b><br>Tables: {', '.join(self.table_names)}</p>"


def open_run(path: str | os.PathLike[str]) -> Run:
    """Open a run that is stored in a folder, by this release or an earlier one.

    Parameters
    ----------
    path : str or path
        The folder, as it was given to `run` as `out`.

    Returns
    -------
    Run
        The run. Its tables are read, and checked for damage, only when they are asked for.

    Raises
    ------
    RunFolderError
        If the folder holds no run, or one that is unfinished, damaged or mixed up with another.

    Examples
    --------
    >>> import simulator
    >>> small = {"population.agents": 100, "run.steps": 50, "run.replicates": 2, "run.seed": 1}
    >>> _ = simulator.run("stable", out="runs/small", overrides=small)
    >>> simulator.open_run("runs/small").title
    'stable: 100 agents, 50 steps, 2 replicates, seed 1'
    """
    folder = Folder(Path(path).expanduser())
    folder.check_finished()
    for name in altered_files(folder.path, folder.manifest):
        found = f"{folder.path / name} is damaged, edited or missing; the tables are sound"
        warnings.warn(f"{found}. {REPAIR}", stacklevel=2)
    metadata = {
        key: folder.manifest[key] for key in ("seed", "versions", "agent_rule", "created", "format")
    }
    # Tables are read later, perhaps from another working directory or by another process.
    given, folder.path = folder.path, folder.path.absolute()
    return Run(folder.scenario(), folder, metadata | {"seed": int(metadata["seed"])}, given)


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
