"""Writing a table as a Stata file: each column's variable, and the rows."""

# Why no library writes the file (measured with pandas 3.1 and pyreadstat 1.3):
# - Both need the whole table in memory. A panel of 4 million rows takes 1.2 s and 0.5 GB here,
#   3.8 s and 2.7 GB with pandas, and 15 s and 1.6 GB with pyreadstat.
# - Both refuse infinity, which a summary's `sorting_threshold` can be.
# - Neither writes characteristics, from which `estimate` learns the strategies' own names.
# - Nor can pandas write just the sections around the rows. It renames a sweep's `case` to `_case`
#   and drops its label, and takes 4 s over 6,000 columns. Before version 3 it also refuses value
#   labels of over 32,000 characters in all, as 2,000 paths of a network have.

import re
from collections.abc import Iterable
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.readers.stata import COLUMN, VARIABLE
from simulator.runs.export.codebook import ColumnDescription
from simulator.runs.export.formats import TableWriter, write_encoded
from simulator.runs.export.shared_schema import LARGEST_SMALL_INTEGER, SharedSchema
from simulator.runs.export.stata_layout import DOUBLE, LONG, StataVariable, around_rows
from simulator.runs.export.stata_names import variable_names

_MOST_VARIABLES, _MOST_VALUE_LABELS = 32_767, 65_536
_LONGEST_LABEL, _LONGEST_STRING, _LONGEST_VALUE_LABEL = 80, 2_045, 32_000
_MISSING_LONG = LARGEST_SMALL_INTEGER + 1
# The missing values `.`, `.i` and `.n` of a double. Nothing from the first on is a number.
_MISSING, _INFINITE, _NEGATIVE_INFINITE = (2.0**1023 * (1 + k / 4096) for k in (0, 9, 14))
_NUMERAL = re.compile(r"-?\d+(\.\d*)?")


class StataWriter(TableWriter):
    """Text becomes labelled codes, or strings where the codes could be taken for the text."""

    def __init__(
        self,
        shared: SharedSchema,
        descriptions: dict[str, ColumnDescription],
        strategies: Iterable[str],
    ) -> None:
        super().__init__(shared, descriptions, strategies)
        if (count := len(descriptions)) > _MOST_VARIABLES:
            cause = f"Stata takes {_MOST_VARIABLES:,} columns, and this table has {count:,}"
            raise InputError(cause, "pick some columns, or use the long layout")
        names = variable_names(descriptions, strategies)
        self._variables = {f.name: self._variable(f, names[f.name]) for f in self.schema}
        self._row = np.dtype([(each.name, each.dtype) for each in self._variables.values()])
        # Each string column's texts by their codes. The last, which is empty, is the missing one.
        self._strings = {
            column: np.array([*self._texts(column), b""], variable.dtype)
            for column, variable in self._variables.items()
            if variable.dtype.kind == "S"
        }

    def write(self, file: IO[bytes], batches: Iterable[pa.RecordBatch]) -> int:
        variables = list(self._variables.values())
        before, _ = around_rows(variables, rows=0)
        file.write(before)  # to be replaced once the rows have been counted
        rows = write_encoded(file, self._encode, batches)
        before, after = around_rows(variables, rows)
        file.write(after)
        file.seek(0)
        file.write(before)
        return rows

    def stored(self, name: str) -> dict[str, Any]:
        variable = self._variables[name]
        stored = super().stored(name) | {"name": variable.name}
        if variable.value_labels:
            stored["values"] = dict(enumerate(stored["values"], 1))
        if stored["type"] == "float":
            stored["missing_codes"] = {".i": "infinity", ".n": "minus infinity"}
        return stored

    def _texts(self, column: str) -> list[bytes]:
        return [text.encode() for text in self.shared.texts[column]]

    def _variable(self, field: pa.Field, name: str) -> StataVariable:
        column, description = field.name, self.descriptions[field.name]
        dtype, display_format, value_labels = self._storage(field)
        was_renamed = description.strategy and name != column
        characteristics = {COLUMN: column, VARIABLE: name} if was_renamed else {}
        label = _label(description)
        return StataVariable(name, label, dtype, display_format, value_labels, characteristics)

    def _storage(self, field: pa.Field) -> tuple[np.dtype, str, list[bytes]]:
        """A column's type, display format and value labels."""
        if pa.types.is_floating(field.type):
            return DOUBLE, "%10.0g", []
        if field.name in self.shared.large:  # they stay below 2^53, so a double holds every digit
            return DOUBLE, "%17.0f", []
        if field.name not in self.shared.texts:
            return LONG, "%12.0g", []
        texts = self._texts(field.name)
        width = max([1, *map(len, texts)])
        has_numerals = any(map(_NUMERAL.fullmatch, self.shared.texts[field.name]))
        is_labelled = len(texts) <= _MOST_VALUE_LABELS and not has_numerals
        if width > (_LONGEST_VALUE_LABEL if is_labelled else _LONGEST_STRING):
            cause = f"a value of '{field.name}' is too long for Stata, at {width:,} bytes"
            raise InputError(cause, "pick the other columns; `cell` tells the cells apart")
        if is_labelled:
            return LONG, f"%{min(max(width, 9), 32)}.0g", texts
        return np.dtype(f"S{width}"), f"%{max(width, 9)}s", []

    def _encode(self, batch: pa.RecordBatch) -> NDArray[np.uint8]:
        rows = np.empty(batch.num_rows, self._row)
        for (name, variable), column in zip(self._variables.items(), batch.columns, strict=True):
            if name in self._strings:
                values = self._strings[name][column.indices.fill_null(-1).to_numpy()]
            elif name in self.shared.texts:  # Arrow's codes start at 0, and ours at 1
                values = column.indices.fill_null(_MISSING_LONG - 1).to_numpy() + 1
            elif variable.dtype == LONG:
                values = column.cast(pa.int32()).fill_null(_MISSING_LONG).to_numpy()
            else:
                values = _with_missing_codes(column.to_numpy(zero_copy_only=False))
            rows[variable.name] = values
        return rows.view(np.uint8)


def _with_missing_codes(values: Floats) -> Floats:
    """The values, with Stata's codes in place of NaN and the infinities."""
    is_number = np.abs(values) < _MISSING
    if is_number.all():
        return values
    cases = [is_number, values > 0, values < 0]
    return np.select(cases, [values, _INFINITE, _NEGATIVE_INFINITE], default=_MISSING)


def _label(description: ColumnDescription) -> str:
    label = description.label
    if "infinite" in description.detail:
        label += " (.i if infinite)"
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
