"""Putting a table and its codebook in place, whole or not at all."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from simulator.errors import InputError
from simulator.files import replacing
from simulator.recording.tables import TABLES
from simulator.runs.export.codebook import codebook, describe_columns
from simulator.runs.export.csv_file import CsvWriter
from simulator.runs.export.formats import FeatherWriter, ParquetWriter, TableWriter
from simulator.runs.export.selection import Selection
from simulator.runs.export.shared_schema import SchemaOutgrown, SharedSchema
from simulator.runs.export.stata_file import StataWriter
from simulator.storage.manifest import CHECKPOINTS, INPUTS, MANIFEST, MARKERS

_FORMATS: dict[str, type[TableWriter]] = {
    ".csv": CsvWriter,
    ".parquet": ParquetWriter,
    ".feather": FeatherWriter,
    ".dta": StataWriter,
}


def codebook_path(path: Path) -> Path:
    """Where an export's codebook is. Each format has its own, since their names can differ."""
    return path.with_name(f"{path.name}.codebook.json")


def write(selection: Selection, path: Path) -> None:
    """Export in one pass, or in two if a later cell brings columns or labels of its own."""
    _check_place(path)
    shared, pieces = selection.begin()
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        _write(selection, shared, pieces, path)
    except SchemaOutgrown:
        for piece in pieces:
            shared.widen(piece)
        _write(selection, shared, selection.pieces(), path)


def _write(
    selection: Selection, shared: SharedSchema, pieces: Iterable[pa.Table], path: Path
) -> None:
    run, table = selection.run, selection.table
    described = describe_columns(run.scenario, table, shared.schema.names)
    strategies = run.scenario.setup().stretches[0].game.strategies
    writer = _FORMATS[path.suffix.lower()](shared, described, strategies)
    columns = [
        {"column": name, "label": description.label, "detail": description.detail}
        | writer.stored(name)
        for name, description in described.items()
    ]
    with replacing(codebook_path(path)) as book, replacing(path) as file:
        rows = writer.write(file, shared.batches(pieces))
        book.write(codebook(run, table, rows, selection.cells, columns))
        book.flush()  # so that a full disk shows before either file is replaced


def _check_place(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        fix = f"end the name in one of {', '.join(_FORMATS)}"
        raise InputError(f"cannot export to '{path.name}'", fix)
    for taken in filter(Path.is_dir, (path, codebook_path(path))):
        raise InputError(f"{taken} is a folder", "give the file another name")
    for folder in (*path.absolute().parents[:1], *path.resolve().parents):
        reserved = folder.name.lower() in (*TABLES, INPUTS, MARKERS, CHECKPOINTS)
        if reserved and (folder.parent / MANIFEST).is_file():
            cause = f"{folder} holds a run's own files"
            raise InputError(cause, f"export to another folder, such as {folder.parent}")
