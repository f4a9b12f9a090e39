"""The command that exports tables."""

from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.options import FolderArgument
from simulator.cli.output import tell


def export(
    folder: FolderArgument,
    to: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .parquet file.")],
    table: Annotated[
        str,
        typer.Option(metavar="NAME", help="trace, totals, resources, panel, agents or summary."),
    ] = "trace",
) -> None:
    """Write one table of a stored run to a file."""
    import simulator

    tell(f"Wrote {simulator.export(folder, table.lower(), to)}")
