"""What a run hands over to be stored."""

from typing import Any, NamedTuple, Protocol, TypeAlias

from numpy.typing import NDArray

NamedArrays: TypeAlias = dict[str, NDArray[Any]]


class NewRows(NamedTuple):
    """The rows that some consecutive replicates add to each table, from `first_step` on.

    Most replicates come whole. A long one comes alone and some steps at a time, so it is not
    `finished` until its last rows. Until then `state` is what it needs to carry on, if its engine
    can say. The arrays of `state` may change once the store's `keep` has returned.
    """

    serial_numbers: range
    cells: range
    first_step: int
    tables: dict[str, Any]
    finished: bool = True
    state: NamedArrays | None = None


class Store(Protocol):
    """Where a run's rows go: a `MemoryStore` or a `FolderWriter`."""

    def keep(self, rows: NewRows) -> None: ...
