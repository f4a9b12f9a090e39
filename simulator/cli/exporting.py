"""The command that exports tables."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.options import FolderArgument
from simulator.cli.output import JsonFlag, print_json, tell
from simulator.errors import InputError


def export(
    folder: FolderArgument,
    to: Annotated[
        Path, typer.Option(metavar="FILE", help="A .csv, .parquet, .feather or .dta file.")
    ],
    table: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="trace, totals, resources, panel, agents, summary, comparison or cells. "
            "trace unless given, or panel with --layout long.",
        ),
    ] = None,
    layout: Annotated[
        str,
        typer.Option(
            metavar="KIND", help="wide, or long for a panel with a row for each available strategy."
        ),
    ] = "wide",
    cells: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Cells to keep, like 0,4-7.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="Columns to keep, like step,share. Write \\, for a comma within a name.",
        ),
    ] = None,
    limit: Annotated[
        str | None,
        typer.Option(
            metavar="KIND", help="For comparison: sewa, mean_field, adiabatic or kinetic."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write one table of a stored run to a file, with a codebook beside it."""
    from simulator.runs import export as exporting

    default_table = "panel" if layout.lower() == "long" else "trace"
    path = exporting.export(
        folder,
        (table or default_table).lower(),
        to,
        layout=layout,
        cells=_numbers(_items(cells)) if cells else None,
        columns=_items(columns) if columns else None,
        limit=limit,
    )
    if as_json:
        print_json({"file": str(path), "codebook": str(exporting.codebook_path(path))})
    else:
        tell(f"Wrote {path} and {exporting.codebook_path(path)}")


def _items(lists: list[str]) -> list[str]:
    items = (item.strip() for text in lists for item in re.split(r"(?<!\\),", text))
    return [item.replace("\\,", ",") for item in items if item]


def _numbers(items: list[str]) -> Iterator[int]:
    for item in items:
        ends = re.fullmatch(r"(\d{1,18})(?:\s*[-–]\s*(\d{1,18}))?", item)
        if not ends or not (numbers := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            cause = f"'{item}' is neither a cell's number nor a rising range"
            raise InputError(cause, "write it like 0,4-7", "--cells")
        yield from numbers
