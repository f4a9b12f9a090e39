"""The kinetic limit of any agents, as a sample of them."""

from typing import Self

import numpy as np

from simulator.compiled.jit import Floats
from simulator.games.round_costs import new_round_costs
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import StepRecords, new_step_records
from simulator.theory.kinetic.law import Conditions, KineticLimit
from simulator.theory.kinetic.particle_draws import new_draws
from simulator.theory.kinetic.particle_steps import advance_particles
from simulator.theory.node_limit import NodeLimit
from simulator.theory.nodes import Sample, even_sample

KEPT_PARTICLES = 16_384


def batch_effort(batch: int) -> int:
    """About how many times longer a step of particles takes than with a batch of one."""
    return 1 + min(batch, 64) // 3


class ParticleLimit(KineticLimit, NodeLimit):
    """`count` particles for each cohort. Limits with other values of `trial` are independent."""

    def __init__(self, setup: Setup, count: int, trial: int = 0, own_weight: bool = False) -> None:
        self.count, self.trial, self.own_weight, self._step = count, trial, own_weight, 0
        super().__init__(setup, "kinetic")

    def _sample(self, cohort: int) -> Sample:
        return even_sample(self.setup, cohort, self.count, self.trial)

    def _play(self, stretch: Stretch, steps: int, conditions: Conditions) -> StepRecords:
        self._move_to(stretch)
        game = stretch.game_arrays
        records, round_costs = new_step_records(game, 1, steps), new_round_costs(game)
        sizes = self.count, self._shape.strategies, conditions.batch
        draws = new_draws(self.trial, self._step, *sizes, by_state=not len(conditions.costs))
        advance_particles(
            self._rules, self.nodes, draws, game, round_costs, conditions, records.data[0]
        )
        self._step += steps
        return records

    def resized(self, count: int, trial: int = 0) -> Self:
        """An even selection of the limit's particles, or copies of them, as another trial."""
        twin = type(self)(self.setup, count, trial, self.own_weight)
        twin._move_to(self.stretch)
        twin._step, taken = self._step, np.arange(count) * self.count // count
        taken += trial % max(self.count // count, 1)
        for cohort in range(len(self.setup.cohorts)):
            attractions = self.node_attractions(cohort)[taken]
            target = twin._by_node(twin.nodes.attractions, cohort).swapaxes(1, 2)
            target[:] = attractions.reshape(target.shape)
        for source, target in (
            (self.nodes.values, twin.nodes.values),
            (self._intensities, twin._intensities),
        ):
            target.reshape(-1, count)[:] = source.reshape(-1, self.count)[:, taken]
        return twin

    def light_copy(self) -> Self:
        return (
            self.resized(KEPT_PARTICLES, self.trial) if self.count > KEPT_PARTICLES else self.copy()
        )

    @property
    def effort(self) -> int:
        """About how many times longer a step takes than with a batch of one."""
        return batch_effort(self.setup.batch)

    @property
    def steps_at_once(self) -> int:
        return max(1, 32_000_000 // (len(self.nodes.attractions) * self.effort))

    def choice_products(self, cohort: int) -> Floats:
        twin = self.copy()
        twin.advance(self.stretch, range(1))
        probabilities = twin.node_probabilities(cohort)
        return probabilities.T @ probabilities / self.count
