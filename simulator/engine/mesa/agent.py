"""The Mesa agent: the place to put a learning rule of your own."""

import operator
import struct
from typing import Any

import mesa
import numpy as np
from numpy.typing import ArrayLike

from simulator.compiled.jit import Floats, Integers
from simulator.engine.mesa import kernels
from simulator.errors import InputError
from simulator.learning.draws import OWN_RULE, uniform
from simulator.learning.rule import Rule
from simulator.learning.rule_sets import rule_set


class EWAAgent(mesa.Agent):
    """One learner. Subclass it, and override `choose`, `choice_probabilities` or `learn`.

    The model makes its agents, so a subclass's `__init__` only passes its arguments on.

    Parameters
    ----------
    model : EWAModel
        The model that it belongs to.
    index : int
        Its number, from 0.
    group : str
        Its group's name.
    strategies : tuple of str
        The names of its strategies.
    attractions : numpy.ndarray
        One for each strategy.
    experience : float
        The experience weight E.

    Attributes
    ----------
    index, group, strategies, attractions, experience
        As above. The last two change as it learns.
    lambda_, eta, delta, kappa, epsilon
        Its parameters. `epsilon` is None unless it follows the linear rule. The parameters and the
        state of any other rule are attributes too, under their own names.
    is_open : numpy.ndarray
        Whether each of its strategies is available.
    probabilities : numpy.ndarray
        What `choice_probabilities` gave at the start of this step.
    choice, cost, payoff
        Its last round's strategy, as a position in `strategies`, and the outcome. They are None
        before the first round, and change only once every agent has chosen.

    Examples
    --------
    >>> import simulator
    >>> class Loyal(simulator.EWAAgent):
    ...     def choose(self):
    ...         return super().choose() if self.choice is None else self.choice
    >>> small = {"population.agents": 10, "run.steps": 5, "run.replicates": 1}
    >>> run = simulator.run("stable", overrides=small, agent_class=Loyal)
    >>> float(run.totals["switch_rate"].max())
    0.0
    """

    # The model sets these once the agent is made.
    lambda_: float
    eta: float
    delta: float
    kappa: float
    epsilon: float | None
    is_open: Any
    probabilities: Floats
    _rule: "AgentRule"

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
        """Work out the mixed strategy for this step: under EWA, the logit of the attractions.

        Returns
        -------
        array_like
            A probability for each strategy, with 0 for those that are closed.
        """
        probabilities, attractions = np.empty(len(self.strategies)), self._checked_attractions()
        rule = self._rule
        if "lambda_" in rule.lacking:  # it is 1 there, unless a subclass has changed it
            attractions = self.lambda_ * attractions
        kernels.fill_probabilities(
            rule.compiled, rule.values_of(self), attractions, self.is_open, probabilities
        )
        return probabilities

    def choose(self) -> int:
        """Pick this round's strategy: by default, a draw from `probabilities`.

        Returns
        -------
        int
            A position in `strategies`.
        """
        when = *self.model.stream, self.index, self.model.round
        return kernels.draw_choice(self.probabilities, self.is_open, *when)

    def learn(self, choices: Integers, costs: Floats) -> None:
        """Update the agent at the end of a step.

        Parameters
        ----------
        choices : numpy.ndarray
            Its choice in each of the step's rounds.
        costs : numpy.ndarray
            What each strategy cost it, or would have, as [round, strategy].
        """
        attractions, rule = self._checked_attractions(), self._rule
        if choices.shape != costs.shape[:1] or costs.shape[1:] != attractions.shape:
            raise InputError(
                "choices and costs do not fit", "pass on arrays of the shapes received"
            )
        played = choices, costs, self.is_open, self.model.game.endowment
        values = rule.values_of(self)
        if not kernels.update(rule.compiled, values, attractions, *played, rule.gains):
            raise InputError("a choice is no position in `strategies`", "pass on those received")
        for position, name in rule.state:
            setattr(self, name, values.item(position))

    def draw(self, number: int = 0) -> float:
        """Get a random number that the seed, replicate, agent, round and `number` determine.

        Parameters
        ----------
        number : int
            From 0 to 255, for a rule that needs several in one round.

        Returns
        -------
        float
            Uniform between 0 and 1.
        """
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


class AgentRule:
    """What a cohort's agents need to call their learning rule's kernels quickly."""

    def __init__(self, rule: type[Rule], strategies: int) -> None:
        self.compiled, self.gains = rule_set(rule), np.empty(strategies)
        self.state = list(enumerate(rule.state, len(rule.parameters)))
        # Any attribute will do for the weights, which need only room, and one more makes a tuple.
        names = [*rule.attributes, *["index"] * (len(rule.weights) + 1)]
        self._read, self._format = operator.attrgetter(*names), f"{len(names)}d"
        self._values: Any = np.empty(len(names))
        # Every agent has these attributes, whatever its rule.
        always = {"lambda_": 1.0, "eta": 1.0, "delta": 1.0, "kappa": 1.0, "epsilon": None}
        self.lacking = {name: always[name] for name in always.keys() - {*rule.attributes}}

    def values_of(self, agent: EWAAgent) -> Floats:
        """The rule's values, read afresh since a subclass may change any. The array is reused."""
        struct.pack_into(self._format, self._values, 0, *self._read(agent))  # only numbers pass
        return self._values
