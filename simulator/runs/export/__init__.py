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
    """Write one table of a run, with no loss of precision, and `<to>.codebook.json` beside it.

    Parameters
    ----------
    run
        A run, or the folder of one.
    table
        `trace`, `totals`, `resources`, `panel`, `agents`, `summary`, `comparison` or `cells`.
    to
        A `.csv`, `.parquet`, `.feather` or `.dta` file. It is replaced only by a complete one.
    layout
        `long` writes the panel as `long_panel` gives it.
    cells, columns
        The ones to keep; all unless given.
    limit
        For `comparison`, the limit to compare with, as in `compare`.

    Returns
    -------
    Path
        The file.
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
    """The panel with a row for each strategy that was available at each choice.

    Apart from `chosen`, every column was settled before the choice. Within a `case_id`,
    P(chosen) ∝ exp(λ·attraction), so a conditional logit on `attraction` estimates λ.

    Parameters
    ----------
    run
        A run, or the folder of one.
    cells, columns
        The ones to keep; all unless given.
    """
    shared, pieces = select(run, "panel", "long", cells, columns).begin()
    names = shared.schema.names
    return pa.concat_tables(piece.select(names) for piece in pieces).to_pandas()
