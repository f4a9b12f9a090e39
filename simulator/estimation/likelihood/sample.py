"""The data of a fit, packed for the kernel, which runs on it in short pieces on all cores."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from simulator.compiled.jit import Floats, Integers, Structs, kernel
from simulator.compiled.lanes import WIDTH, aligned_zeros
from simulator.compiled.team import usable_cores
from simulator.estimation.likelihood.kernel import (
    COUNT,
    EARNED,
    FIELDS,
    PAYOFF,
    accumulate,
    scratch_size,
)
from simulator.estimation.panel.histories import Histories

_TILE = np.dtype([(name, "i8") for name in ("first", "width", "steps", "offset")])
_PIECE = 5e7  # lane operations between returns to Python, for Ctrl-C: a few hundredths of a second
_WORTH_THREADS = 2e7


class EstimationSample:
    """The subjects' histories, and the unit of each: the subjects of a unit share parameters.

    A pooled fit has one unit, and a fit with `by` has one for each value. The kernel reads the
    histories from `_packed`, in tiles. A tile is [step, strategy, field, subject], for as many
    subjects of about equal length as fit into the lanes of a vector.
    """

    def __init__(self, histories: Histories, unit: Integers) -> None:
        self.histories, self.unit = histories, unit
        self.units = int(unit.max()) + 1
        lengths, strategies = histories.lengths, len(histories.strategies)
        self._members = np.argsort(-lengths, kind="stable")
        tiles, first, offset = [], 0, 0
        while first < len(lengths):
            own = lengths[self._members[first : first + WIDTH]]
            width = int((2 * own >= own[0]).sum())  # so that padding at most doubles the size
            tiles.append((first, width, own[0], offset))
            first, offset = first + width, offset + width * own[0] * strategies * FIELDS
        self._tiles = np.array(tiles, _TILE)
        self._packed = aligned_zeros(offset + WIDTH)  # a narrow tile's spare lanes read past it
        _pack(
            self._tiles,
            self._members,
            histories.starts,
            histories.counts,
            histories.is_open,
            histories.payoffs,
            histories.earned,
            self._packed,
        )

    @functools.cached_property
    def choices(self) -> Floats:
        """Each unit's number of choices."""
        by_subject = np.add.reduceat(self.histories.counts, self.histories.starts[:-1]).sum(axis=1)
        return sum_by_group(by_subject, self.unit, self.units)

    @functools.cached_property
    def scale(self) -> float:
        """A typical difference between payoffs. It lets the search work alike in any currency."""
        payoffs = self.histories.payoffs
        return float((payoffs - payoffs[:, :1]).std() or np.abs(payoffs).mean() or 1.0)

    @property
    def longest(self) -> int:
        """The greatest number of steps that any subject has."""
        return int(self.histories.lengths.max())

    def evaluate(
        self,
        parameters: Floats,
        weights: Floats,
        free: Integers,
        slot: Integers,
        information: bool,
    ) -> Floats:
        """Run the kernel for several tries, with parameters[try, unit] and weights[try, subject].

        The result is [try, slot, output], where `slot` says in which sum each subject counts. The
        outputs are those of `accumulate`. Each try is summed in one order, so the number of threads
        changes no digit.
        """
        strategies, outputs = len(self.histories.strategies), 1 + len(free)
        if information:
            outputs += len(free) * (len(free) + 1) // 2
        out = np.zeros((len(parameters), slot.max() + 1, outputs))
        parameters = np.ascontiguousarray(parameters)
        size = scratch_size(strategies, len(free), outputs)

        def add(tiles: np.ndarray, index: int) -> None:
            accumulate(
                self._packed,
                tiles,
                self._members,
                parameters[index],
                self.unit,
                weights[index],
                free,
                slot,
                out[index],
                aligned_zeros(size),
            )

        tries = np.flatnonzero(weights.any(axis=1))
        work = np.cumsum(self._tiles["steps"]) * float(WIDTH * strategies * (10 + outputs))
        pieces = np.split(self._tiles, np.flatnonzero(np.diff(work // _PIECE)) + 1)
        threads = min(usable_cores(), len(tries)) if work[-1] * len(tries) > _WORTH_THREADS else 1
        with ThreadPoolExecutor(max(threads, 1)) as pool:
            for piece in pieces:
                list((pool.map if threads > 1 else map)(functools.partial(add, piece), tries))
        return out


def sum_by_group(values: Floats, group: Integers, groups: int) -> Floats:
    """Sums over the first axis, by group."""
    out = np.zeros((groups, *values.shape[1:]))
    if groups == 1:
        return out + values.sum(axis=0)
    np.add.at(out, group, values)
    return out


@kernel
def _pack(
    tiles: Structs,
    members: Integers,
    starts: Integers,
    counts: Floats,
    is_open: Any,
    payoffs: Floats,
    earned: Floats,
    data: Floats,
) -> None:
    """Copy the histories into tiles. What lies past a subject's last step stays 0."""
    size = counts.shape[1]
    for tile in tiles:
        for time in range(tile.steps):
            for lane in range(tile.width):
                subject = members[tile.first + lane]
                step = starts[subject] + time
                for j in range(size if step < starts[subject + 1] else 0):
                    at = tile.offset + (time * size + j) * FIELDS * tile.width + lane
                    data[at + COUNT * tile.width] = counts[step, j] if is_open[step, j] else -1.0
                    data[at + PAYOFF * tile.width] = payoffs[step, j]
                    data[at + EARNED * tile.width] = earned[step, j]
