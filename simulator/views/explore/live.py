"""A Mesa model that remembers its last steps, with its limit in step beside it."""

import collections
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.engine.mesa.model import EWAModel
from simulator.model.setup import Setup
from simulator.recording.step_records import SHARE
from simulator.scenario.scenario import Scenario
from simulator.theory.kinetic.grid import GridLimit
from simulator.theory.kinetic.particles import ParticleLimit, batch_effort
from simulator.theory.kinetic.solving import fits_the_grid
from simulator.theory.limit import Limit
from simulator.theory.limits import default_limits, new_limit

WINDOW, _MOST_WATCHED = 60, 200
_MOST_KINDS, _LANES, _FEWEST_PARTICLES, _MOST_PARTICLES = 8, 2**17, 256, 2**14


class RecentSteps(NamedTuple):
    """One strategy's last steps, from `first_step` on.

    `limit_shares` always fills the window, so at first it runs ahead of the population. So does
    `sewa_shares`, which is empty unless the sEWA limit is another one.
    """

    first_step: int
    shares: Floats
    limit_shares: Floats
    sewa_shares: Floats
    probabilities: Floats  # [step, agent]


class LiveModel(EWAModel):
    """The scenario's first replicate, which goes on past its last step.

    It follows the first strategy of the largest cohort that has a choice. Each step replaces
    `recent` whole, so another thread may draw it.
    """

    def __init__(self, source: Scenario) -> None:
        super().__init__(source)
        self.datacollector = None  # it would grow for as long as the page is open
        self.source, self.kind = source, default_limits(self.setup)[0]
        self.cohort = cohort = max(
            self.setup.cohorts, key=lambda each: (len(each.strategies) > 1, each.size)
        )
        self.strategy = cohort.strategies[0]
        self._slot = [each is cohort for each, _ in self.setup.slots].index(True)
        self._watched = self.learners[cohort.first_agent :][: min(cohort.size, _MOST_WATCHED)]
        self._limits = [_quick_limit(self.setup, self.kind)]
        if self.kind != "sewa" and self.setup.has_sewa_limit:
            self._limits.append(new_limit(self.setup, "sewa"))
        self._limit_shares = collections.deque(map(self._shares_in_limits, range(WINDOW)), WINDOW)
        self._shares = collections.deque[float](maxlen=WINDOW)
        self._probabilities = collections.deque[list[float]](maxlen=WINDOW)
        self._publish()

    def step(self) -> None:
        """Play a step, and note it."""
        super().step()
        self.running = True
        self._shares.append(self.shares[self.cohort.group, self.strategy])
        self._probabilities.append([agent.probabilities[0] for agent in self._watched])
        if self.steps_played > WINDOW:
            self._limit_shares.append(self._shares_in_limits(self.steps_played - 1))
        self._publish()

    def _shares_in_limits(self, step: int) -> list[float]:
        steps = range(step, step + 1)
        played = (limit.advance(limit.setup.stretch_at(step), steps) for limit in self._limits)
        return [float(records.slots[SHARE, 0, 0, self._slot]) for records in played]

    def _publish(self) -> None:
        by_limit = np.array(self._limit_shares).T
        self.recent = RecentSteps(
            first_step=max(self.steps_played - WINDOW, 0),
            shares=np.array(self._shares),
            limit_shares=by_limit[0],
            sewa_shares=by_limit[1:].ravel(),
            probabilities=np.array(self._probabilities),
        )


def _quick_limit(setup: Setup, kind: str) -> Limit:
    """The limit at step 0, as fine as a screen shows.

    Refining a kinetic limit plays the whole scenario several times, which a slider cannot wait for.
    """
    if kind != "kinetic":
        return new_limit(setup, kind)
    if fits_the_grid(setup, _MOST_KINDS):
        return GridLimit(setup, 1)
    affordable = 2 ** int(np.log2(_LANES / len(setup.slots) / batch_effort(setup.batch)))
    return ParticleLimit(setup, min(max(affordable, _FEWEST_PARTICLES), _MOST_PARTICLES))
