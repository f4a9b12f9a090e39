"""How tables are written as Parquet."""

from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq


class Encoded(NamedTuple):
    """The bytes of a Parquet file, and how many rows it holds."""

    data: bytes
    rows: int


def writer_options(schema: pa.Schema) -> dict[str, Any]:
    """PyArrow's options. Dictionaries suit labels and indices, but only slow down floats."""
    repetitive = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return {
        "use_dictionary": repetitive,
        "write_statistics": repetitive,
        "compression": "snappy",
        "write_page_checksum": True,
    }


def encode(table: pa.Table) -> Encoded:
    """The table as the bytes of a Parquet file."""
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, **writer_options(table.schema))
    return Encoded(buffer.getvalue().to_pybytes(), table.num_rows)
