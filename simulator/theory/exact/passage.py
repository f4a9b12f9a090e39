"""How long the chain takes to cross a barrier.

A chain that returns to its start whenever it crosses has a stationary law, and the start's mass in
that is one over the mean time.
"""

import dataclasses

import numpy as np
from scipy import sparse

from simulator.compiled.jit import Floats
from simulator.theory.exact.chain import Chain
from simulator.theory.exact.grids import Answer, Attractors, Refined, refine
from simulator.theory.exact.stationary import RAREST, TooRare, stationary
from simulator.theory.exact.transitions import DEEPEST, TIE, TooLarge, transitions

TIME_TOLERANCE = 1e-3  # relative
_FEWEST_VISITS = 1e-9
_DEPTH = 60.0


@dataclasses.dataclass(frozen=True)
class Crossing:
    """The chain from a start, until its log-odds leave the range between two barriers."""

    chain: Chain
    attractors: Attractors
    start: float
    barriers: tuple[float, float]

    @property
    def bounds(self) -> tuple[float, float]:
        """The log-odds that it can have before then."""
        low, high = self.chain.bounds
        spare = high - low if self.chain.eta == 1 else 0.0
        low, high = min(low, self.start - spare), max(high, self.start + spare)
        return max(low, self.barriers[0]), min(high, self.barriers[1])

    @property
    def is_over(self) -> bool:
        """Whether the start is beyond a barrier."""
        return not self.barriers[0] - TIE <= self.start <= self.barriers[1] + TIE

    @property
    def is_endless(self) -> bool:
        """Whether the mean time is infinite, since the barriers are out of reach."""
        if self.chain.eta == 1:
            return False
        low, high = self.chain.bounds
        after = self.chain.eta * self.start + (1 - self.chain.eta) * np.array([low, high])
        return self.barriers[0] <= min(low, after[0]) and max(high, after[1]) <= self.barriers[1]

    def matrix(self, points: Floats) -> sparse.csr_array:
        """Transitions among the points and then the start, to which every crossing leads."""
        inside = (self.attractors.points > self.barriers[0]) & (
            self.attractors.points < self.barriers[1]
        )
        crossed = np.unique(self.attractors.labels[~inside])
        depth = DEEPEST if len(crossed) < self.attractors.count else _DEPTH
        return transitions(self.chain, points, np.r_[points, self.start], depth, self.barriers)

    def mean_time(self) -> Refined:
        """The one value is the logarithm of the mean number of steps."""

        def solve(points: Floats) -> Answer:
            size, matrix = len(points), self.matrix(points)
            # An attractor that is reached too rarely to see could still hold the chain for so long
            # as to rule the mean. A trickle into each one lets the solver notice.
            _, firsts = np.unique(self.attractors.labels, return_index=True)
            traps = np.searchsorted(points[:-1], self.attractors.points[firsts])
            trickle = np.full(len(traps), 1e-300), (np.full(len(traps), size), traps)
            matrix += sparse.csr_array(trickle, matrix.shape)
            regions = np.r_[self.attractors.nearest(points), self.attractors.count]
            masses = stationary(matrix, regions, RAREST)
            if masses[-1] < RAREST:
                raise TooRare
            visits = masses[:-1] / masses[-1]
            if self.chain.eta == 1 and (masses[[0, -2]] * np.isinf(self.barriers)).sum() > 1e-11:
                raise TooLarge
            values, tolerances = -np.log(masses[-1:]), np.array([TIME_TOLERANCE])
            return Answer(values, tolerances, points, visits, visits > _FEWEST_VISITS)

        return refine(solve, *self.bounds, self.chain.lattice, self.start)
