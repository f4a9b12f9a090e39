"""The data of a fit: the subjects' histories, and which of them share parameters."""

import functools
from typing import Any

import numpy as np

from simulator.compiled.jit import Floats, Integers, Structs, kernel
from simulator.compiled.lanes import WIDTH, aligned_zeros
from simulator.estimation.likelihood.ewa_kernel import (
    COUNT,
    EARNED,
    FIELDS,
    PAYOFF,
)
from simulator.estimation.panel.histories import Histories

_TILE = np.dtype([(name, "i8") for name in ("first", "width", "steps", "offset")])


class EstimationSample:
    """The subjects' histories, and the unit of each: the subjects of a unit share parameters.

    A pooled fit has one unit, and a fit with `by` has one for each value.
    """

    def __init__(self, histories: Histories, unit: Integers) -> None:
        self.histories, self.unit = histories, unit
        self.units = int(unit.max()) + 1

    @functools.cached_property
    def in_tiles(self) -> tuple[Floats, Structs, Integers]:
        """The histories as EWA's kernel reads them, the tiles, and the subjects in their order.

        A tile is [step, strategy, field, subject], for as many subjects of about equal length as
        fit into the lanes of a vector.
        """
        histories = self.histories
        lengths, strategies = histories.lengths, len(histories.strategies)
        members = np.argsort(-lengths, kind="stable")
        listed, first, offset = [], 0, 0
        while first < len(lengths):
            own = lengths[members[first : first + WIDTH]]
            width = int((2 * own >= own[0]).sum())  # so that padding at most doubles the size
            listed.append((first, width, own[0], offset))
            first, offset = first + width, offset + width * own[0] * strategies * FIELDS
        tiles = np.array(listed, _TILE)
        data = aligned_zeros(offset + WIDTH)  # a narrow tile's spare lanes read past it
        fields = histories.counts, histories.is_open, histories.payoffs, histories.earned
        _pack(tiles, members, histories.starts, *fields, data)
        return data, tiles, members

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


def count_outputs(free: int, information: bool) -> int:
    """The log-likelihood, its gradient and, if asked for, the information's lower triangle."""
    return 1 + free + (free * (free + 1) // 2 if information else 0)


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
