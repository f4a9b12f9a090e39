"""One set of columns and labels for all the pieces of a table.

Cells may differ in their strategies and limits, so no piece need have them all.
"""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

# The largest value of Stata's `long`; those above it stand for missing values.
LARGEST_SMALL_INTEGER = 2_147_483_620
_TEXT = pa.dictionary(pa.int32(), pa.string())
_BATCH_VALUES = 2**20


class SchemaOutgrown(Exception):
    """A piece has a column, a text or a large integer that the file's schema has no room for."""


class SharedSchema:
    """The columns seen so far, the texts in each, and which hold large whole numbers."""

    def __init__(self, wanted: list[str] | None) -> None:
        self._wanted, self._types = wanted, dict[str, pa.DataType]()
        self.texts: dict[str, dict[str, None]] = {}
        self.large: set[str] = set()
        self._last_seen: dict[str, pa.Array] = {}

    @property
    def schema(self) -> pa.Schema:
        """The columns in the order that was asked for, or else of first appearance."""
        return pa.schema({name: self._types[name] for name in self._wanted or self._types})

    @property
    def lacking(self) -> list[str]:
        """The wanted columns that no piece has had."""
        return [name for name in self._wanted or () if name not in self._types]

    def widen(self, piece: pa.Table) -> bool:
        """Add the piece's columns, texts and large integers, and say whether any were missing."""
        before = self._extent()
        for name, column in zip(piece.column_names, piece.columns, strict=True):
            if self._wanted and name not in self._wanted:
                continue
            is_text = pa.types.is_dictionary(column.type)
            self._types.setdefault(name, _TEXT if is_text else column.type)
            if pa.types.is_integer(column.type):
                ends = pc.min_max(column).as_py().values()
                self.large |= {name for end in ends if abs(end) > LARGEST_SMALL_INTEGER}
            for chunk in column.chunks if is_text else ():
                if not (name in self.texts and chunk.dictionary.equals(self._last_seen[name])):
                    self._last_seen[name] = chunk.dictionary
                    texts = dict.fromkeys(chunk.dictionary.to_pylist())
                    self.texts.setdefault(name, {}).update(texts)
        return self._extent() != before

    def batches(self, pieces: Iterable[pa.Table]) -> Iterator[pa.RecordBatch]:
        """The pieces with this schema, in batches of one size. Raises SchemaOutgrown."""
        schema = self.schema
        labels = {name: pa.array(list(texts), pa.string()) for name, texts in self.texts.items()}
        held, size = schema.empty_table(), max(1024, _BATCH_VALUES // len(schema))
        for piece in pieces:
            if self.widen(piece):
                raise SchemaOutgrown
            columns = [_conformed(piece, field, labels.get(field.name)) for field in schema]
            piece = pa.table(columns, schema=schema)
            held = pa.concat_tables([held, piece]) if held.num_rows else piece
            while held.num_rows >= size:
                yield from held.slice(0, size).combine_chunks().to_batches()
                held = held.slice(size)
        if held.num_rows:
            yield from held.combine_chunks().to_batches()

    def _extent(self) -> int:
        return len(self._types) + len(self.large) + sum(map(len, self.texts.values()))


def _conformed(piece: pa.Table, field: pa.Field, labels: pa.Array | None) -> pa.Array:
    """The piece's column with its texts coded by `labels`, or nulls if it has no such column."""
    if piece.schema.get_field_index(field.name) < 0:
        if labels is None:
            return pa.nulls(piece.num_rows, field.type)
        return pa.DictionaryArray.from_arrays(pa.nulls(piece.num_rows, pa.int32()), labels)
    column = piece[field.name]
    if labels is None:
        return column
    return pa.chunked_array(
        chunk
        if chunk.type == _TEXT and chunk.dictionary.equals(labels)
        else pa.DictionaryArray.from_arrays(
            pc.index_in(chunk.dictionary, labels).take(chunk.indices), labels, safe=False
        )
        for chunk in column.chunks
    )
