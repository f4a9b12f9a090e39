"""Tables as dicts of NumPy columns, which cost little to make, and their conversion to Arrow."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class Labels(NamedTuple):
    """A column of text, as positions in `names`. A negative position is missing."""

    codes: NDArray[Any]
    names: tuple[str, ...]


Columns: TypeAlias = dict[str, NDArray[Any] | Labels]


def labels(texts: Sequence[str]) -> Labels:
    """Labels that list their names in order of first appearance."""
    positions = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    return Labels(np.array([positions[text] for text in texts], np.int32), tuple(positions))


def spread(values: Any, shape: tuple[int, ...]) -> Any:
    """Values broadcast to a table's shape, as one flat column."""
    if isinstance(values, Labels):
        return Labels(spread(values.codes, shape), values.names)
    values = np.asarray(values)
    if values.shape == shape:
        return values.ravel()
    column = np.empty(shape, values.dtype)
    column[...] = values
    return column.ravel()


def merge(parts: Sequence[Columns]) -> Columns:
    """The parts one under another. A column that some lack is missing there."""
    if len(parts) == 1:
        return parts[0]
    merged: Columns = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        textual = any(isinstance(part.get(name), Labels) for part in parts)
        pieces: list[Any] = [
            part[name] if name in part else _missing(len(part["cell"]), textual) for part in parts
        ]
        merged[name] = (
            _merge_labels(pieces) if isinstance(pieces[0], Labels) else np.concatenate(pieces)
        )
    return merged


def to_arrow(columns: Columns) -> pa.Table:
    """An Arrow table, in which NaN has become null."""
    return pa.table({name: arrow_column(column) for name, column in columns.items()})


def arrow_column(column: NDArray[Any] | Labels) -> pa.Array:
    """One column of `to_arrow`."""
    if not isinstance(column, Labels):
        return pa.array(column, from_pandas=True)
    codes = pa.array(column.codes.astype(np.int32, copy=False), mask=column.codes < 0)
    return pa.DictionaryArray.from_arrays(codes, pa.array(column.names, pa.string()), safe=False)


def _missing(rows: int, textual: bool) -> NDArray[Any] | Labels:
    return Labels(np.full(rows, -1), ()) if textual else np.full(rows, np.nan)


def _merge_labels(pieces: list[Labels]) -> Labels:
    if all(piece.names == pieces[0].names for piece in pieces):
        return Labels(np.concatenate([piece.codes for piece in pieces]), pieces[0].names)
    everything = labels([name for piece in pieces for name in piece.names])
    moved = np.split(everything.codes, np.cumsum([len(piece.names) for piece in pieces]))
    codes = [np.append(new, -1)[piece.codes] for new, piece in zip(moved, pieces, strict=False)]
    return Labels(np.concatenate(codes), everything.names)
