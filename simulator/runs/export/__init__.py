"""A run's tables for other programs. docs/export.md describes it for users."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa

from simulator.runs.export.selection import select
from simulator.runs.export.writing import codebook_path, write
from simulator.storage.run import Run

__all__ = ["codebook_path", "export", "long_panel"]


def export(
    run: "Run | str | os.PathLike[str]",
    table: str,
    to: str | os.PathLike[str],
    *,
    layout: str = "wide",
    cells: Iterable[int] | int | None = None,
    columns: Iterable[str] | str | None = None,
    limit: str | None = None,
) -> Path:
    """Write one table of a run to a CSV, Parquet, Feather or Stata file.

    Numbers keep all their digits. A codebook, which says what each column means and which run it
    came from, is written beside the file as `<to>.codebook.json`.

    Parameters
    ----------
    run
        A run, or the folder of one.
    table
        `trace`, `totals`, `resources`, `panel`, `agents`, `summary`, `comparison` or `cells`.
    to
        The file to write. Its ending picks the format: `.csv`, `.parquet`, `.feather` or `.dta`.
        If the export fails, an earlier file of that name stays as it was.
    layout
        `wide` writes the table as the run has it. `long` writes the panel as `long_panel` gives it.
    cells
        The numbers of the sweep's cells to keep. By default all.
    columns
        The columns to keep, in this order. By default all.
    limit
        For `comparison`, the limit to compare with, as in `compare`.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> import simulator
    >>> run = simulator.run("stable", overrides={"run.steps": 2, "run.replicates": 1})
    >>> path = simulator.export(run, "trace", "trace.csv", columns=["step", "strategy"])
    >>> print(path.read_text())
    "step","strategy"
    0,"route1"
    0,"route2"
    1,"route1"
    1,"route2"
    """
    path = Path(to).expanduser()
    write(select(run, table, layout, cells, columns, limit), path)
    return path


def long_panel(
    run: "Run | str | os.PathLike[str]",
    *,
    cells: Iterable[int] | int | None = None,
    columns: Iterable[str] | str | None = None,
) -> pd.DataFrame:
    """Give a run's panel of choices in the long layout that a conditional logit needs.

    Each choice is a case, with a row for each strategy that was available. `chosen` marks the one
    that was taken, and every other column was settled before the choice. Within a `case_id`,
    P(chosen) ∝ exp(λ·attraction), so a conditional logit on `attraction` estimates λ.

    Parameters
    ----------
    run
        A run whose scenario sets `record.agents`, or the folder of one.
    cells
        The numbers of the sweep's cells to keep. By default all.
    columns
        The columns to keep, in this order. By default all.

    Returns
    -------
    pandas.DataFrame
        A row for each available strategy of each recorded choice.

    Examples
    --------
    >>> import simulator
    >>> changes = {"run.steps": 2, "run.replicates": 1, "record.agents": 1}
    >>> choices = simulator.long_panel(simulator.run("stable", overrides=changes))
    >>> choices[["case_id", "step", "strategy"]]
       case_id  step strategy
    0        0     0   route1
    1        0     0   route2
    2        1     1   route1
    3        1     1   route2
    >>> choices.groupby("case_id")["chosen"].sum().tolist()
    [1, 1]
    """
    shared, pieces = select(run, "panel", "long", cells, columns).begin()
    held = list(pieces)
    for piece in held:  # cells with different rules have different state
        shared.widen(piece)
    return pa.concat_tables(held, promote_options="default").select(shared.schema.names).to_pandas()
