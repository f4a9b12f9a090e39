"""A limit's attractors: the one that its own start leads to, and any others beside it."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from simulator.compiled.jit import Floats, kernel
from simulator.model.setup import Setup
from simulator.theory.kinetic.noise import kinetic_noise
from simulator.theory.limit import Limit
from simulator.theory.long_run import LongRun, follow, long_run, papers_map, set_log_odds
from simulator.theory.noise import LinearNoise, linear_noise
from simulator.theory.sewa.attractors import critical_starts

_ORBIT_STEPS, _POINTS, _PROBE_STEPS = 2**14, 2048, 64
_SETTLING_STEPS = 256, 1024, 4096
_MOST_FAVOURED, _RANDOM_STARTS = 8, 16
_FAVOUR = 8.0  # in log-odds
_SAME_SHARE = 1e-4


@dataclasses.dataclass(frozen=True, eq=False)
class LimitAttractor:
    """One attractor of a limit, with what it takes to tell whether a population is on it."""

    long_run: LongRun
    setup: Setup  # of the population

    @property
    def regime(self) -> str:
        """One of REGIMES."""
        return self.long_run.regime

    @property
    def period(self) -> int:
        """1 at a fixed point, and 0 where there is no period."""
        return self.long_run.period

    @functools.cached_property
    def shares(self) -> Floats:
        """One turn of a cycle, or else a piece of the orbit, as [slot, step]."""
        if self.long_run.points is not None:
            return self.long_run.points
        limit = self.long_run.arrived.copy()
        return follow(limit, self.period or min(_ORBIT_STEPS, 16 * limit.steps_at_once))

    @functools.cached_property
    def linear_noise(self) -> LinearNoise:
        """The noise of the scenario's population around it."""
        if self.long_run.arrived.kind == "kinetic":
            return kinetic_noise(self.long_run, self.shares, self.setup)
        return linear_noise(self.long_run)

    @functools.cached_property
    def points(self) -> Floats:
        """Some of `shares`, from all along the orbit and in random order."""
        if self.period:
            return self.shares
        length = self.shares.shape[1]
        steps = np.random.default_rng(0).choice(length, min(_POINTS, length), replace=False)
        return np.array(self.shares[:, steps], order="C")

    @functools.cached_property
    def graininess(self) -> float:
        """The mean square distance between neighbouring `points`, and 0 on a cycle."""
        if self.period:
            return 0.0
        some = min(2 * _PROBE_STEPS, self.points.shape[1] // 2)
        return float(_square_distances(self.points[:, :some], self.points[:, some:]).mean())

    def meets(self, shares: Floats) -> bool:
        """Whether shares [slot, step] of one of the limit's orbits show that it leads here.

        Attractors do not overlap, but one orbit may see parts of a chaotic one that another misses.
        """
        distances = _square_distances(shares, self.points)
        nearest = distances.max() if self.period else np.quantile(distances, 0.25)
        jitter = 25 * np.sum(self.long_run.jitter)
        return bool(nearest < 4 * self.graininess + jitter + _SAME_SHARE**2)


def other_attractors(own: LimitAttractor) -> list[LimitAttractor]:
    """The attractors that other starts lead to, in an order that depends on the limit alone.

    On the paper's map the critical points find them all. Elsewhere the search can miss one with a
    small basin, and a limit with thousands of strategies or kinds of agent is not searched.
    """
    known = [own]
    for destination in _destinations(own.long_run.arrived, known):
        found = LimitAttractor(destination, own.setup)
        probe = found.points[:, :_PROBE_STEPS]
        is_known = any(each.period == found.period and each.meets(probe) for each in known)
        if found.regime != "unclear" and not is_known:
            known.append(found)
    return known[1:]


def _destinations(limit: Limit, known: list[LimitAttractor]) -> Iterator[LongRun]:
    """Where other starts lead, less those that plainly join an attractor which is known by then."""
    if limit.steps_at_once < _SETTLING_STEPS[0]:
        return
    for trial in _starts(limit):
        for steps in _SETTLING_STEPS:
            probe = follow(trial, min(steps, trial.steps_at_once))[:, -_PROBE_STEPS:]
            if any(each.meets(probe) for each in known):
                break
        else:
            yield long_run(trial)


def _starts(limit: Limit) -> Iterator[Limit]:
    """Starts that favour each strategy in turn, and random ones, of which half lie near `limit`."""
    if sewa := papers_map(limit):
        for log_odds in critical_starts(sewa.a, sewa.sigma):  # which are all that it takes there
            trial = limit.copy()
            set_log_odds(trial, log_odds)
            yield trial
        return
    positions = np.concatenate([np.arange(len(c.strategies)) for c in limit.setup.cohorts])
    favoured = np.arange(min(positions.max() + 1, _MOST_FAVOURED))[:, None] == positions
    sizes = np.append(np.full(len(favoured), 0.1), np.geomspace(0.3, _FAVOUR, _RANDOM_STARTS))
    starts = sizes[:, None] * np.random.default_rng(0).standard_normal((len(sizes), len(positions)))
    starts[: len(favoured)] += _FAVOUR * favoured
    for index, log_odds in enumerate(starts):
        trial = limit.copy()
        trial.shift(log_odds, afresh=index < len(favoured) or index % 2 == 0)
        yield trial


def _square_distances(shares: Floats, points: Floats) -> Floats:
    found = np.empty((1, shares.shape[1]))
    series, points = np.array([shares], order="C"), np.array(points, order="C")
    distances_to_set(series, 0, 1, 1, points, np.ones(len(points)), found)
    return found[0]


@kernel
def distances_to_set(
    shares: Floats,
    first: int,
    length: int,
    stride: int,
    points: Floats,
    weights: Floats,
    found: Floats,
) -> None:
    """The mean square distance of shares[replicate, slot, step] from the nearest of some points.

    `found` [replicate, block] gets it for blocks of `length` steps from `first` on, from every
    `stride`-th step, with each slot's square weighted.
    """
    for replicate in range(len(shares)):
        for block in range(found.shape[1]):
            total, steps = 0.0, range(first + block * length, first + (block + 1) * length, stride)
            for step in steps:
                nearest = np.inf
                for point in range(points.shape[1]):
                    square = 0.0
                    for slot in range(len(points)):
                        gap = shares[replicate, slot, step] - points[slot, point]
                        square += weights[slot] * gap**2
                    nearest = min(nearest, square)
                total += nearest
            found[replicate, block] = total / len(steps)
