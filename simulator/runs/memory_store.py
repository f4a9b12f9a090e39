"""Keeping the tables of a run that has no folder."""

import operator
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa

from simulator.runs.plan import Task
from simulator.runs.worker import Outcome


class Memory:
    """The store of a run that has no folder."""

    def __init__(self) -> None:
        self._outcomes: dict[tuple[int, int], tuple[range, dict[str, Any]]] = {}

    def keep(self, task: Task, outcome: Outcome) -> None:
        """Hold on to the outcome's tables."""
        self._outcomes[task.units.start, outcome.first_step] = task.cells, outcome.tables

    def pieces(
        self, table: str, cells: Collection[int] | None, columns: Collection[str] | None
    ) -> Iterator[pa.Table]:
        """The table's pieces in order, built now if they were put off."""
        for _, (held, found) in sorted(self._outcomes.items(), key=operator.itemgetter(0)):
            if table in found and (cells is None or any(cell in cells for cell in held)):
                piece = found[table]() if callable(found[table]) else found[table]
                if table == "summary":  # the only one that is dear to build
                    found[table] = piece
                yield piece

    def __getstate__(self) -> dict[str, Any]:
        """A copy gets the tables themselves, since the means to build them cannot be pickled."""
        built = {
            key: (cells, {name: each() if callable(each) else each for name, each in found.items()})
            for key, (cells, found) in self._outcomes.items()
        }
        return {"_outcomes": built}
