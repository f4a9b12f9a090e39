"""A limit played through a whole scenario: what each replicate is compared with."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from simulator.compiled.jit import Floats, Integers
from simulator.compiled.team import raise_if_stopped
from simulator.model.setup import Setup, Stretch
from simulator.recording.running_sums import RunningSums
from simulator.recording.step_records import MIXING, StepRecords
from simulator.theory.coexistence import LimitAttractor, other_attractors
from simulator.theory.invariant import Invariant, invariant
from simulator.theory.limit import Limit
from simulator.theory.long_run import APERIODIC, LongRun, long_run
from simulator.theory.node_limit import NodeLimit
from simulator.theory.noise import Noise
from simulator.theory.orbit import observe
from simulator.theory.sorting import sorting_threshold

NUDGE = 1e-4
_EXACT = 1e-12
_SAME_MIXING = 0.03
_CHAOTIC_STEPS = 1024
_MOST_VALUES = 2**21


def play(
    limit: Limit, running_sums: RunningSums, stretch: Stretch, signals: Integers | None = None
) -> Iterator[tuple[range, StepRecords]]:
    """Advance a limit through a stretch, in chunks whose derived columns are filled in."""
    mean_eta, chunk = limit.mean_eta(stretch), limit.steps_at_once
    for first in range(stretch.first_step, stretch.stop_step, chunk):
        raise_if_stopped(signals)
        steps = range(first, min(first + chunk, stretch.stop_step))
        records = limit.advance(stretch, steps)
        running_sums.enter(records, stretch, steps, mean_eta)
        yield steps, records


@dataclasses.dataclass(frozen=True)
class LimitPath:
    """The limit over one stretch, and its state at the end.

    `shares` [slot, step] is the exact orbit. Where that rests on something unstable, which no
    population does, `nudged` is set and the running sums holds the orbit of a nearby start.
    `error` is the numerical error of each slot's mean share. `setup` is the population's, whose
    agents can be a multiple of the limit's own.
    """

    shares: Floats
    running_sums: RunningSums
    nudged: bool
    end: Limit
    setup: Setup
    error: Floats | float = 0.0
    known_regime: LongRun | None = None
    is_smoothed: bool = False  # whether jitter around a fixed point or cycle has been averaged out

    @functools.cached_property
    def attractor(self) -> LimitAttractor:
        """Where the limit would end up if the stretch went on."""
        return LimitAttractor(self.known_regime or long_run(self.end), self.setup)

    @property
    def regime(self) -> LongRun:
        """That attractor's regime and period."""
        return self.attractor.long_run

    @functools.cached_property
    def other_attractors(self) -> list[LimitAttractor]:
        """Those that other starts lead to."""
        return other_attractors(self.attractor)

    @property
    def noise(self) -> Noise | str:
        """The linear-noise prediction, or why there is none."""
        noise, obstacle, _ = self.attractor.linear_noise
        return noise if noise and not obstacle else obstacle

    @property
    def summarised(self) -> Floats:
        """The shares [slot, step] that replicates are compared with, after the burn-in."""
        stretch = self.end.stretch
        return self.running_sums.state["shares"][0, :, stretch.settled_step : stretch.stop_step]

    @property
    def mean_shares(self) -> Floats:
        """Their means, which are missing if the burn-in covers the stretch."""
        return self.summarised.sum(axis=1) / (self.summarised.shape[1] or np.nan)

    @property
    def mean_error(self) -> Floats | float:
        """`error`. Under chaos rounding alone decides the path, which only `kinetic` allows for."""
        is_sample = self.regime.regime == "chaos" and self.end.kind != "kinetic"
        return np.nan if is_sample else self.error

    @functools.cached_property
    def habits_are_forming(self) -> bool:
        """Whether a kinetic limit's agents mix otherwise in the summarised steps than in the end.

        The shares can be at rest long before the law of attractions is.
        """
        limit, steps = self.regime.arrived, self.summarised.shape[1]
        if limit.kind != "kinetic" or not steps or not self.regime.period:
            return False
        stretch = self.end.setup.stretches.index(self.end.stretch)
        summarised = self.running_sums.sums(stretch)[1][MIXING].sum() / steps
        later = limit.copy().advance(limit.stretch, range(16 * self.regime.period)).slots[MIXING]
        return bool(abs(later[0].mean(axis=0).sum() - summarised) > _SAME_MIXING * summarised)

    @functools.cached_property
    def distance_from_attractor(self) -> Floats:
        """Each summarised share's mean square distance from the limit's fixed point or cycle."""
        points, shares = self.attractor.shares, self.summarised
        period, steps = points.shape[1], shares.shape[1]
        # The last turn, or as much as there is of it, shows which phase the limit is in.
        last = np.arange(max(steps - period, 0), steps)
        shifted = points[:, (np.arange(period)[:, None] + last) % period]
        shift = ((shifted - shares[:, None, last]) ** 2).sum(axis=(0, 2)).argmin()
        squares = np.zeros(len(points))
        for phase in range(period):
            squares += (
                (shares[:, phase::period] - points[:, [(phase + shift) % period]]) ** 2
            ).sum(1)
        return squares / max(steps, 1)

    @functools.cached_property
    def invariant(self) -> Invariant | None:
        """The shares' distribution on an attractor that has no period, if the limit is there."""
        steps = self.summarised.shape[1]
        if self.regime.regime not in APERIODIC or not steps:
            return None
        found = invariant(self.attractor, steps, self.setup.replicates)
        return found if found.could_give(self.summarised) else None

    @functools.cached_property
    def sorting_thresholds(self) -> list[float]:
        """For each cohort, the N below which its agents specialise."""
        cohorts, end = self.end.setup.cohorts, self.end
        arrived = self.regime.arrived
        assert isinstance(end, NodeLimit) and isinstance(arrived, NodeLimit)
        partial = end.stretch.learns_from_own_choice
        values = end.distinct * max(len(cohort.strategies) for cohort in cohorts) ** 2
        steps = self.regime.period or min(_CHAOTIC_STEPS, _MOST_VALUES // values)
        if (end.distinct > len(cohorts) and not partial) or steps * values > _MOST_VALUES:
            return [np.nan] * len(cohorts)
        if not self.regime.period and (
            self.regime.regime == "unclear" or steps < _CHAOTIC_STEPS // 8
        ):
            return [np.nan] * len(cohorts)
        orbit = observe(arrived.copy(), steps)
        return [sorting_threshold(end, orbit, index) for index in range(len(cohorts))]


def follow_from_start(limit: Limit, signals: Integers | None = None) -> list[LimitPath]:
    """Play a limit that is at step 0 to the end, for one LimitPath for each stretch."""
    running_sums, limit_paths = RunningSums(limit.setup, range(1)), []
    twin: tuple[Limit, RunningSums] | None = None
    for stretch in limit.setup.stretches:
        start = limit.copy(), running_sums.state["discounted"].copy()
        for _ in play(limit, running_sums, stretch, signals):
            pass
        path = running_sums.state["shares"][0, :, stretch.first_step : stretch.stop_step]
        if not twin and (ties := _coincidences(path)) is not None:
            trial = start[0], RunningSums(limit.setup, range(1))
            trial[1].state["discounted"][:] = start[1]
            trial[0].nudge(NUDGE)
            for _ in play(*trial, stretch, signals):
                pass
            nearby = trial[1].state["shares"][0, :, stretch.first_step : stretch.stop_step]
            twin = trial if _departs(nearby, path, ties) else None
        elif twin:
            for _ in play(*twin, stretch, signals):
                pass
        used = twin or (limit, running_sums)
        limit_paths.append(
            LimitPath(path, used[1], twin is not None, used[0].light_copy(), limit.setup)
        )
    return limit_paths


def _coincidences(path: Floats) -> Integers | None:
    """Pairs of slots whose shares never part, or no pairs if the path never moves; else None."""
    if path.shape[1] < 2:
        return None
    if np.abs(path[:, 1:3] - path[:, :1]).max() < _EXACT:
        # A share too small to see may be moving all along.
        hidden = (path[:, 0] < 1e-9) & (path.max(axis=1) > 1e-9)
        return None if hidden.any() else np.zeros((2, 0), np.int64)
    order = np.argsort(path[:, :8].sum(axis=1))
    pairs = np.array([order[:-1], order[1:]])
    for steps in (8, None):  # the first look spares most paths the second
        pairs = pairs[
            :, np.abs(path[pairs[0], :steps] - path[pairs[1], :steps]).max(axis=1) < _EXACT
        ]
    return pairs if pairs.size else None


def _departs(nearby: Floats, path: Floats, ties: Integers) -> bool:
    """Whether the nudge has grown, away from the resting point or the symmetry."""
    late = nearby[:, -max(nearby.shape[1] // 4, 1) :]
    gap = late[ties[0]] - late[ties[1]] if ties.size else late - path[:, :1]
    return bool(np.abs(gap).max() > 10 * NUDGE)
