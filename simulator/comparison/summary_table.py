"""From each replicate's statistics to the rows of the table `summary`."""

from typing import Any

import numpy as np
import pyarrow as pa

from simulator.comparison.summary import Statistics, vocabulary
from simulator.model.setup import Setup
from simulator.recording.columns import Columns, Labels, merge, spread, to_arrow
from simulator.recording.tables import BINNED, slot_labels

_WHOLE_NUMBERS = ("cell", "replicate", "stretch", "from_step", "to_step", "group_size")


def summary_columns(setup: Setup, replicates: range, stretches: list[Statistics]) -> Columns:
    """A row for each replicate, stretch, group and strategy. `summary_table` finishes it."""
    shape = (len(replicates), len(stretches), len(setup.slots))
    names = dict.fromkeys(name for statistics in stretches for name in statistics)
    numeric = [name for name in names if not name.startswith(BINNED)]
    values = np.empty((3 + len(numeric), *shape))
    values[0], values[1] = setup.cell, np.array(replicates)[:, None, None]
    binned = {name: np.full(shape, None) for name in names if name.startswith(BINNED)}
    for index, statistics in enumerate(stretches):
        values[2, :, index] = index
        for row, name in zip(values[3:, :, index], numeric, strict=True):
            row[...] = statistics[name]
        for name, records in binned.items():
            records[:, index] = statistics.get(name)
    flat = values.reshape(len(values), -1)
    slots = {name: spread(texts, shape) for name, texts in slot_labels(setup).items()}
    columns = dict(zip(_WHOLE_NUMBERS, flat[:3], strict=False)) | slots
    columns |= dict(zip(numeric, flat[3:], strict=True))
    return columns | {name: records.ravel() for name, records in binned.items()}


def _typed(columns: Columns) -> Columns:
    """Give the columns their types, once for many cells."""

    def typed(name: str, column: Any) -> Any:
        if words := vocabulary(name):
            return Labels(np.nan_to_num(column, nan=-1).astype(np.int32), words)
        if name.endswith(("_nudged", "_approached")):
            return column == 1
        return column.astype(np.int64) if name in _WHOLE_NUMBERS else column

    return {name: typed(name, column) for name, column in columns.items()}


def summary_table(parts: list[Columns]) -> pa.Table:
    """The table, from the `summary_columns` of some cells and replicates."""
    return to_arrow(_typed(merge(parts)))
