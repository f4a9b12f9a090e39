"""A Mesa model that remembers its last steps, with its limit in step beside it."""

import collections
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.engine.mesa.model import EWAModel
from simulator.recording.step_records import SHARE
from simulator.scenario.scenario import Scenario
from simulator.theory.limits import default_limits, new_limit

WINDOW, _MOST_WATCHED = 60, 200


class RecentSteps(NamedTuple):
    """One strategy's last steps, from `first_step` on.

    `limit_shares` always fills the window, so at first it runs ahead of the population.
    """

    first_step: int
    shares: Floats
    limit_shares: Floats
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
        self._limit = new_limit(self.setup, self.kind)
        self._limit_shares = collections.deque(map(self._limit_share, range(WINDOW)), WINDOW)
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
            self._limit_shares.append(self._limit_share(self.steps_played - 1))
        self._publish()

    def _limit_share(self, step: int) -> float:
        records = self._limit.advance(self._limit.setup.stretch_at(step), range(step, step + 1))
        return float(records.slots[SHARE, 0, 0, self._slot])

    def _publish(self) -> None:
        self.recent = RecentSteps(
            first_step=max(self.steps_played - WINDOW, 0),
            shares=np.array(self._shares),
            limit_shares=np.array(self._limit_shares),
            probabilities=np.array(self._probabilities),
        )
