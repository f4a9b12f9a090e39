"""What each file format must do, and the two that Arrow writes itself."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from simulator.runs.export.codebook import ColumnDescription
from simulator.runs.export.shared_schema import SharedSchema
from simulator.storage.parquet import writer_options

_MOST_THREADS = 4  # reading the run cannot keep more of them busy
_Result = TypeVar("_Result")


class TableWriter:
    """Writes one table in one format. `strategies` are all the game's, even if not exported."""

    def __init__(
        self,
        shared: SharedSchema,
        descriptions: dict[str, ColumnDescription],
        strategies: Iterable[str],
    ) -> None:
        self.shared, self.descriptions, self.schema = shared, descriptions, shared.schema

    def write(self, file: IO[bytes], batches: Iterable[pa.RecordBatch]) -> int:
        """Write the whole file, and return its number of rows."""
        raise NotImplementedError

    def stored(self, name: str) -> dict[str, Any]:
        """For the codebook: the column's name, type and possible texts in this format."""
        if name in self.shared.texts:
            return {"name": name, "type": "text", "values": list(self.shared.texts[name])}
        kinds = {pa.float64(): "float", pa.bool_(): "boolean"}
        return {"name": name, "type": kinds.get(self.schema.field(name).type, "integer")}


class ParquetWriter(TableWriter):
    """Parquet, with a row group for each batch."""

    def write(self, file: IO[bytes], batches: Iterable[pa.RecordBatch]) -> int:
        with pq.ParquetWriter(file, self.schema, **writer_options(self.schema)) as writer:
            return sum(rows for rows, _ in on_threads(writer.write_batch, batches, 1))


class FeatherWriter(TableWriter):
    """Feather version 2, which is Arrow's own file format."""

    def write(self, file: IO[bytes], batches: Iterable[pa.RecordBatch]) -> int:
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_file(file, self.schema, options=options) as writer:
            return sum(rows for rows, _ in on_threads(writer.write_batch, batches, 1))


def write_encoded(
    file: IO[bytes], encode: Callable[[pa.RecordBatch], Any], batches: Iterable[pa.RecordBatch]
) -> int:
    """Write each batch's bytes in order, and return the number of rows."""
    total = 0
    for rows, data in on_threads(encode, batches, min(pa.cpu_count(), _MOST_THREADS)):
        file.write(data)
        total += rows
    return total


def on_threads(
    work: Callable[[pa.RecordBatch], _Result], batches: Iterable[pa.RecordBatch], threads: int
) -> Iterator[tuple[int, _Result]]:
    """Each batch's rows and result. Unlike `Executor.map`, it reads only a little ahead."""
    pending: collections.deque[tuple[int, Future[_Result]]] = collections.deque()
    with ThreadPoolExecutor(threads, "ewasim-export") as pool:
        for batch in batches:
            pending.append((batch.num_rows, pool.submit(work, batch)))
            if len(pending) > threads:
                rows, future = pending.popleft()
                yield rows, future.result()
        for rows, future in pending:
            yield rows, future.result()
