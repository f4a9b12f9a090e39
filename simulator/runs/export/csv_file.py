"""CSV in which floats stay floats and names stay text.

Arrow's own writer prints 1.0 as 1, so that a column of tolls would read back as integers.
"""

import functools
from collections.abc import Iterable
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from simulator.readers.spreadsheet_text import escaped
from simulator.runs.export.formats import TableWriter, write_encoded

_SAMPLE = 512


class CsvWriter(TableWriter):
    """UTF-8, with commas, quoted text, and nothing where a value is missing."""

    def write(self, file: IO[bytes], batches: Iterable[pa.RecordBatch]) -> int:
        file.write(",".join(map(_quoted, self.schema.names)).encode() + b"\n")
        labels = {
            name: pa.array(map(_quoted, texts), pa.string())
            for name, texts in self.shared.texts.items()
        }
        return write_encoded(file, functools.partial(_lines, labels), batches)

    def stored(self, name: str) -> dict[str, Any]:
        stored = super().stored(name) | {"name": escaped(name)}
        if "values" in stored:
            stored["values"] = list(map(escaped, stored["values"]))
        return stored


def _quoted(text: str) -> str:
    return '"' + escaped(text).replace('"', '""') + '"'


def _lines(labels: dict[str, pa.Array], batch: pa.RecordBatch) -> pa.Buffer:
    fields = [
        labels[name].take(column.indices) if name in labels else _numbers(column)
        for name, column in zip(batch.schema.names, batch.columns, strict=True)
    ]
    # Readers skip an empty line, which is what a lone missing value would be.
    missing = {"null_handling": "replace", "null_replacement": '""' if len(fields) == 1 else ""}
    fields[-1] = pc.binary_join_element_wise(fields[-1], "\n", "", **missing)
    lines = pc.binary_join_element_wise(*fields, ",", **missing)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _numbers(column: pa.Array) -> pa.Array:
    if pa.types.is_boolean(column.type):  # the one spelling that both R and pandas know
        return pc.if_else(column, "TRUE", "FALSE")
    if not pa.types.is_floating(column.type):
        return column.cast(pa.string())
    # Printing takes most of the time. Where values repeat, as costs do, print each only once.
    bits = column.view(pa.int64())
    if 2 * len(bits[-_SAMPLE:].unique()) > _SAMPLE:
        return _floats(column)
    distinct = bits.dictionary_encode()
    return _floats(distinct.dictionary.view(column.type)).take(distinct.indices)


def _floats(column: pa.Array) -> pa.Array:
    """The shortest text that reads back as the same double."""
    texts = column.cast(pa.string())
    if not pc.any(pc.equal(column, pc.floor(column))).as_py():
        return texts
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
    return pc.binary_join_element_wise(texts, pc.if_else(whole, ".0", ""), "")
