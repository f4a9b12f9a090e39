"""Grids of log-odds, and their refinement until an answer stops changing."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from simulator.compiled.jit import Floats, Integers
from simulator.theory.exact.chain import Chain
from simulator.theory.exact.stationary import TooRare, closed_classes
from simulator.theory.exact.transitions import TooLarge, cells_of

MAX_POINTS = 600_000
_FIRST_POINTS = 256
_FEWEST_CELLS = 256  # that matter, so that the density has a shape
_SCALE = 4.0  # beyond these log-odds, first grids grow coarser in proportion


class Answer(NamedTuple):
    """What one grid gives."""

    values: Floats
    tolerances: Floats
    points: Floats
    masses: Floats
    matters: NDArray[np.bool_]  # whether each point has a part in the values


class Refined(NamedTuple):
    """The finest grid's answer, and an estimate of each value's error."""

    answer: Answer
    errors: Floats


def spread_points(low: float, high: float, count: int) -> Floats:
    """Points from low to high, closest where the probability is near 1/2."""
    first, last = np.arcsinh(low / _SCALE), np.arcsinh(high / _SCALE)
    points = _SCALE * np.sinh(np.linspace(first, last, count))
    points[[0, -1]] = low, high
    return points


@dataclasses.dataclass(frozen=True)
class Attractors:
    """Where infinitely many agents can end up: points in rising order, and whose each is."""

    points: Floats
    labels: Integers

    @classmethod
    def of(cls, chain: Chain) -> "Attractors":
        """The sets of cells that the limit's map never leaves, on a grid as fine as the noise."""
        count = int(np.clip(256 * chain.draws**0.5, 2**12, 2**20))
        low, high = chain.bounds
        # Lopsided, so that no point sits on the unstable fixed point of a symmetric game.
        points = spread_points(low - 0.0137 * (high - low), high, count)
        cells = cells_of(points, chain.images(points))[0]
        links = np.tile(np.arange(count), 2), np.concatenate([cells, cells + 1])
        labels = np.full(count, -1)
        graph = sparse.csr_array((np.ones(len(links[0])), links), (count, count))
        for label, states in enumerate(closed_classes(graph)):
            labels[states] = label
        return cls(points[labels >= 0], labels[labels >= 0])

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    def nearest(self, points: Floats) -> Integers:
        """The attractor nearest to each point."""
        return self.labels[np.searchsorted((self.points[1:] + self.points[:-1]) / 2, points)]


def refine(
    solve: Callable[[Floats], Answer], low: float, high: float, lattice: float, origin: float
) -> Refined:
    """Halve the cells that matter until the values settle, or a cap is reached.

    If the chain keeps to a `lattice` through `origin`, so do the grids, and the finest is exact.
    Raises TooRare, or TooLarge if there were too few grids to judge an error.
    """

    def snapped(values: Floats) -> Floats:
        if not lattice:
            return values
        ends = np.ceil((low - origin) / lattice - 1e-9), np.floor((high - origin) / lattice + 1e-9)
        steps = np.clip(np.rint((values - origin) / lattice), ends[0], max(ends[1], ends[0] + 1))
        return origin + lattice * steps

    points = np.unique(snapped(spread_points(low, high, _FIRST_POINTS)))
    found, changes = None, list[Floats]()
    while len(points) <= MAX_POINTS:
        try:
            answer = solve(points)
        except TooLarge:
            break
        except TooRare:  # a first grid may step over a narrow way out
            finer = np.union1d(points, snapped((points[1:] + points[:-1]) / 2))
            if found or not len(points) < len(finer) < 16 * _FIRST_POINTS:
                raise
            points = finer
            continue
        if found:
            before = found.answer.values
            differ = answer.values != before  # two infinite exponents do not
            changes.append(
                np.abs(np.subtract(answer.values, before, 0 * answer.tolerances, where=differ))
            )
        found = Refined(answer, _errors(changes) if changes else 0 * answer.tolerances)
        widths, middles = np.diff(points), (points[1:] + points[:-1]) / 2
        matter = np.convolve(answer.matters, np.ones(4))[2:-2] > 0
        halved = matter & (widths > np.maximum(1.5 * lattice, 1e-11 * (1 + np.abs(middles))))
        if not halved.any():
            return Refined(answer, np.zeros_like(answer.values)) if lattice else found
        is_near_lattice = widths[halved].min() < 32 * lattice
        is_settled = len(changes) >= 2 and (found.errors <= answer.tolerances).all()
        if is_settled and halved.sum() >= _FEWEST_CELLS and not is_near_lattice:
            break
        points = np.union1d(points, snapped(middles[halved]))
    if found is None or len(changes) < 2:
        raise TooLarge
    return found


def _errors(changes: list[Floats]) -> Floats:
    """Two grids can agree by chance, so the two changes before the last count too."""
    return np.max([each / n for each, n in zip(changes[::-1], (1, 2, 8), strict=False)], axis=0)
