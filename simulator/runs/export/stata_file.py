"""Stata's format 118 (Stata 14 and later), which `help dta` specifies.

Its rows have a fixed width, so they can be streamed; pandas' writer needs them all in memory.
"""

import itertools
import re
import struct
from collections.abc import Iterable
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simulator.errors import InputError
from simulator.readers.stata import COLUMN, VARIABLE
from simulator.runs.export.codebook import ColumnDescription
from simulator.runs.export.formats import TableWriter, write_encoded
from simulator.runs.export.shared_schema import LARGEST_SMALL_INTEGER, SharedSchema
from simulator.runs.export.stata_names import variable_names

_MOST_VARIABLES, _MOST_VALUE_LABELS = 32_767, 65_536
_LONGEST_LABEL, _LONGEST_STRING, _LONGEST_VALUE_LABEL = 80, 2_045, 32_000
_DOUBLE, _LONG = 65_526, 65_528
_MISSING_LONG = LARGEST_SMALL_INTEGER + 1
# The missing values `.`, `.i` and `.n` of a double. Nothing from the first on is a number.
_MISSING, _INFINITE, _NEGATIVE_INFINITE = (2.0**1023 * (1 + k / 4096) for k in (0, 9, 14))
_NUMERAL = re.compile(r"-?\d+(\.\d*)?")


class _Variable(NamedTuple):
    """`texts` are the labels of the codes 1, 2, … of a `long`, or the values of a string."""

    name: str
    dtype: str
    display: str
    texts: tuple[bytes, ...] = ()

    @property
    def is_labelled(self) -> bool:
        return self.dtype == "<i4" and bool(self.texts)


class StataWriter(TableWriter):
    """Text becomes labelled codes, or strings where the codes could be taken for the text."""

    def __init__(
        self, shared: SharedSchema, entries: dict[str, ColumnDescription], strategies: Iterable[str]
    ) -> None:
        super().__init__(shared, entries, strategies)
        if len(entries) > _MOST_VARIABLES:
            cause = f"Stata takes {_MOST_VARIABLES:,} columns, and this table has {len(entries):,}"
            raise InputError(cause, "pick some columns, or use the long layout")
        names = variable_names(entries, strategies)
        self._variables = {f.name: self._variable(f, names[f.name]) for f in self.schema}
        self._row = np.dtype([(v.name, v.dtype) for v in self._variables.values()])
        self._strings = {
            name: np.array([*variable.texts, b""], variable.dtype)
            for name, variable in self._variables.items()
            if variable.dtype.startswith("S")
        }

    def write(self, file: IO[bytes], batches: Iterable[pa.RecordBatch]) -> int:
        file.write(self._around_rows(0)[0])
        rows = write_encoded(file, self._encode, batches)
        before, after = self._around_rows(rows)
        file.write(after)
        file.seek(0)
        file.write(before)
        return rows

    def stored(self, name: str) -> dict[str, Any]:
        variable = self._variables[name]
        stored = super().stored(name) | {"name": variable.name}
        if variable.is_labelled:
            stored["values"] = dict(enumerate(stored["values"], 1))
        if stored["type"] == "float":
            stored["missing_codes"] = {".i": "infinity", ".n": "minus infinity"}
        return stored

    def _variable(self, field: pa.Field, name: str) -> _Variable:
        if pa.types.is_floating(field.type):
            return _Variable(name, "<f8", "%10.0g")
        if field.name in self.shared.large:  # they stay below 2^53, so a double holds every digit
            return _Variable(name, "<f8", "%17.0f")
        if field.name not in self.shared.texts:
            return _Variable(name, "<i4", "%12.0g")
        texts = self.shared.texts[field.name]
        encoded = tuple(text.encode() for text in texts)
        width = max([1, *map(len, encoded)])
        labelled = len(texts) <= _MOST_VALUE_LABELS and not any(map(_NUMERAL.fullmatch, texts))
        if width > (_LONGEST_VALUE_LABEL if labelled else _LONGEST_STRING):
            cause = f"a value of '{field.name}' is too long for Stata, at {width:,} bytes"
            raise InputError(cause, "pick the other columns; `cell` tells the cells apart")
        if labelled:
            return _Variable(name, "<i4", f"%{min(max(width, 9), 32)}.0g", encoded)
        return _Variable(name, f"S{width}", f"%{max(width, 9)}s", encoded)

    def _encode(self, batch: pa.RecordBatch) -> NDArray[np.uint8]:
        rows = np.empty(batch.num_rows, self._row)
        for (name, variable), column in zip(self._variables.items(), batch.columns, strict=True):
            if name in self._strings:
                values = self._strings[name][column.indices.fill_null(-1).to_numpy()]
            elif name in self.shared.texts:
                values = column.indices.fill_null(_MISSING_LONG - 1).to_numpy() + 1
            elif variable.dtype == "<i4":
                values = column.cast(pa.int32()).fill_null(_MISSING_LONG).to_numpy()
            else:
                values = column.to_numpy(zero_copy_only=False)
            if values.dtype.kind == "f" and not (numbers := np.abs(values) < _MISSING).all():
                codes = [values, _INFINITE, _NEGATIVE_INFINITE]
                values = np.select([numbers, values > 0, values < 0], codes, _MISSING)
            rows[variable.name] = values
        return rows.view(np.uint8)

    def _around_rows(self, rows: int) -> tuple[bytes, bytes]:
        """All that stands before the rows, and all that stands after them."""
        variables = list(self._variables.values())
        header = _tagged(
            release=b"118",
            byteorder=b"LSF",
            K=struct.pack("<H", len(variables)),
            N=struct.pack("<Q", rows),
            label=bytes(2),
            timestamp=bytes(1),
        )
        types = [{"<f8": _DOUBLE, "<i4": _LONG}.get(v.dtype) or int(v.dtype[1:]) for v in variables]
        described = _tagged(
            variable_types=struct.pack(f"<{len(types)}H", *types),
            varnames=_padded((v.name for v in variables), 129),
            sortlist=bytes(2 * len(variables) + 2),
            formats=_padded((v.display for v in variables), 57),
            value_label_names=_padded((v.name * v.is_labelled for v in variables), 129),
            variable_labels=_padded(map(_label, self.entries.values()), 321),
            characteristics=b"".join(
                _characteristic(v.name, COLUMN, column) + _characteristic(v.name, VARIABLE, v.name)
                for column, v in self._variables.items()
                if self.entries[column].strategy and v.name != column
            ),
        )
        labels = b"".join(_value_labels(v) for v in variables if v.is_labelled)
        opening = b"".join([b"<stata_dta>", *_tagged(header=b"".join(header))])
        closing = [*_tagged(strls=b"", value_labels=labels), b"</stata_dta>"]
        sizes = [
            len(opening),
            len(b"<map></map>") + 14 * 8,
            *map(len, described),
            len(b"<data></data>") + rows * self._row.itemsize,
            *map(len, closing),
        ]
        places = _tagged(map=struct.pack("<14Q", 0, *itertools.accumulate(sizes)))
        return b"".join([opening, *places, *described, b"<data>"]), b"".join([b"</data>", *closing])


def _tagged(**sections: bytes) -> list[bytes]:
    return [f"<{tag}>".encode() + data + f"</{tag}>".encode() for tag, data in sections.items()]


def _padded(texts: Iterable[str], width: int) -> bytes:
    return b"".join(text.encode().ljust(width, b"\0") for text in texts)


def _label(description: ColumnDescription) -> str:
    label = description.label + " (.i if infinite)" * ("infinite" in description.detail)
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def _characteristic(variable: str, name: str, text: str) -> bytes:
    body = _padded([variable, name], 129) + text.encode() + b"\0"
    return _tagged(ch=struct.pack("<I", len(body)) + body)[0]


def _value_labels(variable: _Variable) -> bytes:
    count = len(variable.texts)
    *starts, size = itertools.accumulate((len(text) + 1 for text in variable.texts), initial=0)
    table = struct.pack(f"<{2 + 2 * count}i", count, size, *starts, *range(1, count + 1))
    table += b"\0".join([*variable.texts, b""])
    return _tagged(lbl=struct.pack("<i", len(table)) + _padded([variable.name], 132) + table)[0]
