"""The Mesa agent: the place to put a learning rule of your own."""

import operator
from typing import Any

import mesa
import numpy as np
from numpy.typing import ArrayLike

from simulator.compiled.jit import Floats, Integers
from simulator.engine import one_agent
from simulator.errors import InputError
from simulator.learning.draws import OWN_RULE, uniform
from simulator.learning.rules import LINEAR_MWU


class EWAAgent(mesa.Agent):
    """One learner. Subclass it, and override `choose`, `choice_probabilities` or `learn`.

    Attributes
    ----------
    index, group, strategies
        Its number from 0, its group's name, and the names of its strategies.
    attractions, experience
        Its state.
    lambda_, eta, delta, kappa, epsilon
        Its parameters. `epsilon` is None unless it follows the linear rule.
    is_open
        Whether each of its strategies is available.
    probabilities
        What `choice_probabilities` gave at the start of this step.
    choice, cost, payoff
        Its last round's strategy, as a position in `strategies`, and the outcome. They are None
        before the first round, and change only once every agent has chosen.
    """

    lambda_: float
    eta: float
    delta: float
    kappa: float
    epsilon: float | None
    is_open: Any
    probabilities: Floats
    _rule: int

    def __init__(
        self,
        model: Any,
        index: int,
        group: str,
        strategies: tuple[str, ...],
        attractions: Floats,
        experience: float,
    ) -> None:
        super().__init__(model)
        self.index, self.group, self.strategies = index, group, strategies
        self.attractions, self.experience = attractions, experience
        self.choice: int | None = None
        self.cost: float | None = None
        self.payoff: float | None = None

    def choice_probabilities(self) -> ArrayLike:
        """The mixed strategy for this step: the logit of the attractions."""
        probabilities = np.empty(len(self.strategies))
        one_agent.fill_probabilities(
            self._checked_attractions(), self.lambda_, self.is_open, probabilities
        )
        return probabilities

    def choose(self) -> int:
        """This round's strategy, as a position in `strategies`."""
        when = *self.model.stream, self.index, self.model.round
        return one_agent.draw_choice(self.probabilities, self.is_open, *when)

    def learn(self, choices: Integers, costs: Floats) -> None:
        """Update from a step's choices [round] and costs [round, strategy], foregone ones too."""
        attractions = self._checked_attractions()
        if choices.shape != costs.shape[:1] or costs.shape[1:] != attractions.shape:
            raise InputError(
                "choices and costs do not fit", "pass on arrays of the shapes received"
            )
        rate = self.epsilon if self._rule == LINEAR_MWU else self.lambda_
        parameters: Any = rate, self.eta, self.delta, self.kappa, self.experience
        played = choices, costs, self.is_open, self.model.game.endowment
        self.experience = one_agent.update(
            self._rule, attractions, *played, *map(float, parameters)
        )

    def draw(self, number: int = 0) -> float:
        """A uniform draw fixed by the seed, replicate, agent, round and `number` (0 to 255)."""
        if not 0 <= number <= 255:
            raise InputError(f"there is no draw {number}", "use a number from 0 to 255")
        purpose = OWN_RULE + 256 * operator.index(number)  # a small NumPy integer would overflow
        return uniform(self.model.stream, self.index, self.model.round, purpose)

    def _checked_attractions(self) -> Floats:
        """A copy that compiled code can trust, and that leaves collected values as they were."""
        self.attractions = np.array(self.attractions, float)
        if self.attractions.shape != (len(self.strategies),):
            cause = f"agent {self.index} has attractions of shape {self.attractions.shape}"
            raise InputError(cause, "keep one for each of its strategies")
        return self.attractions
