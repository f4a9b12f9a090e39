"""Opening a file or a frame as a `PanelTable`."""

import dataclasses
import os
import re
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from simulator.errors import InputError
from simulator.estimation.panel.options import (
    BY_STRATEGY,
    ROLES,
    ReadingOptions,
    as_list,
    check_options,
)
from simulator.estimation.panel.row_filter import rows_with
from simulator.estimation.panel.table import PanelTable
from simulator.readers.table_files import read_table
from simulator.readers.user_table import UserTable, plain

PanelSource: TypeAlias = pd.DataFrame | str | os.PathLike[str]

MAX_BYTES = 4 * 10**9
_WIDE = re.compile(r"(\w+)\.(\d+)\.((?:player|group|subsession)\..+)")


def open_table(source: PanelSource, options: ReadingOptions) -> PanelTable:
    """Read a frame or a file, and keep the rows that `where` asks for."""
    check_options(options)
    if isinstance(source, pd.DataFrame):
        table = UserTable.of(source)
    elif isinstance(source, str | os.PathLike):
        table = _read(Path(source).expanduser(), options)
    else:
        raise InputError(f"a {type(source).__name__} is no panel", "give run.panel, or a path")
    table = _stack_rounds(table, as_list((options.get("columns") or {}).get("choice", "choice")))
    table = dataclasses.replace(table, decimal=options.get("decimal"), has_options=True)
    if table.frame.empty:
        raise table.error("it has no rows", "give a row for each agent and step")
    fields = {field.name: getattr(table, field.name) for field in dataclasses.fields(table)}
    return _wanted_rows(PanelTable(**fields, options=options))


def _wanted_rows(table: PanelTable) -> PanelTable:
    where = table.options.get("where") or {}
    kept = [rows_with(table, table.named(name), values) for name, values in where.items()]
    if kept and not np.all(kept, axis=0).any():
        cause = f"no row has the wanted values of {' and '.join(where)} at once"
        raise table.error(cause, "correct or drop one of them")
    return table.take(np.all(kept, axis=0)) if kept else table


def _stack_rounds(table: UserTable, choice: list[str]) -> UserTable:
    """oTree's wide export has columns like app.3.player.choice. Give each round its own rows."""
    if any(plain(column) in map(plain, choice) for column in table.frame):
        return table
    wide = [match for column in table.frame.columns.tolist() if (match := _WIDE.fullmatch(column))]
    apps = sorted({m[1] for m in wide if plain(m[3].removeprefix("player.")) in map(plain, choice)})
    if len(apps) > 1:
        raise table.error(f"the apps {', '.join(apps)} each have a choice", "export one of them")
    rounds: dict[int, dict[str, str]] = {}
    for match in (match for match in wide if match[1] in apps):
        rounds.setdefault(int(match[2]), {})[match[0]] = match[3]
    if not rounds:
        return table
    shared = table.frame.drop(columns=[match[0] for match in wide])
    parts = (
        pd.concat([shared, table.frame[[*names]].rename(columns=names)], axis=1).assign(step=number)
        for number, names in rounds.items()
    )
    return dataclasses.replace(table, frame=pd.concat(parts), codes=None)


def _read(path: Path, options: ReadingOptions) -> UserTable:
    if path.is_dir():
        fix = "give a file or, for a run's folder, simulator.open_run(folder).panel"
        raise InputError("it is a folder", fix, file=str(path))
    if not path.exists():
        raise InputError("there is no such file", "check the path", file=str(path))
    if path.stat().st_size > MAX_BYTES:
        raise InputError("it is over 4 GB", "load a part of it as a frame", file=str(path))
    stated = [name for names in (options.get("columns") or {}).values() for name in as_list(names)]
    names = {*map(plain, stated), *(name for names in ROLES.values() for name in names)}

    def known(name: str) -> bool:
        name = name.removeprefix("player_").removeprefix("subsession_")
        return name in names or (name.isidentifier() and bool(BY_STRATEGY.fullmatch(name)))

    return read_table(path.read_bytes(), str(path), known, options.get("sheet"), has_options=True)
