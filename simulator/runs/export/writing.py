"""Putting a table and its codebook in place, whole or not at all."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from simulator.errors import InputError
from simulator.files import replacing
from simulator.recording.tables import TABLES
from simulator.runs.export.codebook import codebook, entries
from simulator.runs.export.csv_file import Csv
from simulator.runs.export.form import Form, Outgrown
from simulator.runs.export.formats import Feather, Format, Parquet
from simulator.runs.export.selection import Selection
from simulator.runs.export.stata_file import Stata
from simulator.storage.manifest import CHECKPOINTS, INPUTS, MANIFEST, MARKERS

_FORMATS: dict[str, type[Format]] = {
    ".csv": Csv,
    ".parquet": Parquet,
    ".feather": Feather,
    ".dta": Stata,
}


def codebook_path(path: Path) -> Path:
    """Where an export's codebook is. Each format has its own, since their names can differ."""
    return path.with_name(f"{path.name}.codebook.json")


def write(selection: Selection, path: Path) -> None:
    """Export in one pass, or in two if a later cell brings columns or labels of its own."""
    _check_place(path)
    form, pieces = selection.begin()
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        _write(selection, form, pieces, path)
    except Outgrown:
        for piece in pieces:
            form.admit(piece)
        _write(selection, form, selection.pieces(), path)


def _write(selection: Selection, form: Form, pieces: Iterable[pa.Table], path: Path) -> None:
    run, table = selection.run, selection.table
    described = entries(run.scenario, table, form.schema.names)
    strategies = run.scenario.setup().stretches[0].game.strategies
    writer = _FORMATS[path.suffix.lower()](form, described, strategies)
    columns = [
        {"column": name, "label": entry.label, "detail": entry.detail} | writer.stored(name)
        for name, entry in described.items()
    ]
    with replacing(codebook_path(path)) as book, replacing(path) as file:
        rows = writer.write(file, form.batches(pieces))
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
