"""Writing a run's tables for other programs, a piece at a time."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from simulator.errors import InputError
from simulator.runs.folder import replacing
from simulator.runs.parquet import writer_options
from simulator.runs.result import Run, open_run

_FORMULA = re.compile(r"\s*[=+\-@]")


def export(run: "Run | str | os.PathLike[str]", table: str, to: str | os.PathLike[str]) -> Path:
    """Write one table of a run to a `.csv` or `.parquet` file, with no loss of precision."""
    run, path = run if isinstance(run, Run) else open_run(run), Path(to).expanduser()
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"cannot export to '{path.name}'", "end the name in .csv or .parquet")
    schema = pa.unify_schemas([piece.schema for piece in run.pieces(table)])
    pieces = _conformed(run.pieces(table), schema)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        if path.suffix.lower() == ".csv":
            for number, piece in enumerate(pieces):
                options = pyarrow.csv.WriteOptions(include_header=not number)
                pyarrow.csv.write_csv(_inert(piece), file, options)
        else:
            with pq.ParquetWriter(file, schema, **writer_options(schema)) as writer:
                for piece in pieces:
                    writer.write_table(piece)
    return path


def _conformed(pieces: Iterable[pa.Table], schema: pa.Schema) -> Iterator[pa.Table]:
    """Cells may differ in their strategies, and so in their columns."""
    for piece in pieces:
        yield pa.concat_tables(
            [schema.empty_table(), piece], promote_options="default"
        ).combine_chunks()


def _inert(piece: pa.Table) -> pa.Table:
    """Put an apostrophe before any name that a spreadsheet would run as a formula."""

    def text(name: str) -> str:
        return f"'{name}" if _FORMULA.match(name) else name

    columns = {}
    for name, column in zip(piece.column_names, piece.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.combine_chunks()
            column = pa.array(map(text, column.dictionary.to_pylist()), pa.string()).take(
                column.indices
            )
        columns[text(name)] = column
    return pa.table(columns)
