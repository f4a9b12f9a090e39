"""A Mesa model of real agents, with the same choices and attractions as `arrays`."""

from collections.abc import Iterator
from typing import Any

import mesa
import numpy as np

from simulator.compiled.jit import Floats, Integers
from simulator.engine import mesa_collector, one_agent
from simulator.engine.mesa_agent import EWAAgent
from simulator.errors import InputError
from simulator.games.round_costs import new_round_costs
from simulator.learning.draws import Stream
from simulator.learning.rules import choice_intensity
from simulator.loading import ScenarioSource, load_single
from simulator.model.behaviour import Behaviour, Parameters
from simulator.model.cohorts import Cohort
from simulator.model.population import draw_parameters, file_rows, first_attractions
from simulator.model.setup import Setup, Stretch
from simulator.recording import step_records as columns
from simulator.recording.step_records import BY_STRATEGY, new_step_records

_COLLECTED = ("steps_played", "shares", "costs")
_REPLICATES = 2**32


class EWAModel(mesa.Model):
    """One replicate of a scenario, to be stepped and inspected.

    Attributes
    ----------
    learners
        The agents, in order.
    game
        The game as it stands, after the events so far.
    steps_played, round
        The number of steps played, and of rounds.
    shares, costs
        The last step's, by (group, strategy).
    datacollector
        It collects after every step: `steps_played`, `shares` and `costs`, unless you set another.
    """

    def __init__(
        self,
        scenario: "ScenarioSource | Setup",
        replicate: int = 0,
        agent_class: type[EWAAgent] = EWAAgent,
        *,
        rng: int | None = None,
    ) -> None:
        """`rng` takes the place of the scenario's seed. It is Mesa's name for one."""
        if not isinstance(scenario, Setup):
            scenario = load_single(scenario, None if rng is None else {"run.seed": rng}).setup()
        elif rng is not None:
            raise InputError("a resolved cell has its seed", "pass the scenario itself", "rng")
        if not (isinstance(replicate, int | np.integer) and 0 <= replicate < _REPLICATES):
            fix = f"use a whole number from 0 to {_REPLICATES - 1:,}"
            raise InputError(f"there is no replicate {replicate!r}", fix)
        setup, replicate = scenario, int(replicate)  # NumPy's integers overflow when shifted
        check_agent_class(agent_class)
        super().__init__(rng=setup.seed + (replicate << 64))
        self.setup, self.stream = setup, Stream(np.uint64(setup.seed), replicate)
        self.steps_played = self.round = 0
        self._agents_made = 0
        if not hasattr(self, "datacollector"):  # a subclass may have set its own by now
            self.datacollector = mesa.DataCollector({name: name for name in _COLLECTED})
        self.shares: dict[tuple[str, str], float] = {}
        self.costs: dict[tuple[str, str], float] = {}
        own_choice = agent_class.choose is not EWAAgent.choose
        self._own_probabilities = (
            agent_class.choice_probabilities is not EWAAgent.choice_probabilities
        )
        # Probabilities say nothing of an agent that chooses in some other way.
        self._shows_probabilities = self._own_probabilities or not own_choice
        self._in_panel = [c.first_agent + i for c in setup.cohorts for i in range(c.watched)]
        self._widest = max(len(cohort.strategies) for cohort in setup.cohorts)
        self.learners: list[EWAAgent] = []
        for cohort, behaviour, drawn in self._draw(setup.stretches[0]):
            agents = range(cohort.first_agent, cohort.first_agent + cohort.size)
            numbers = file_rows(setup, range(replicate, replicate + 1), agents)[0]
            starts = first_attractions(cohort, behaviour.rule, drawn.rate, numbers)
            by_agent = np.transpose(np.broadcast_arrays(*starts, drawn.experience))
            for *attractions, experience in by_agent.tolist():
                traits = len(self.learners), cohort.group, cohort.strategies
                self.learners.append(agent_class(self, *traits, np.array(attractions), experience))
        self._stretch = setup.stretches[0]
        self._enter(self._stretch)

    def step(self) -> None:
        """Play one batch of rounds, and let every agent learn from it."""
        if (stretch := self.setup.stretch_at(self.steps_played)) is not self._stretch:
            self._enter(stretch)
        batch, agents = self.setup.batch, self.learners
        panel = batch, BY_STRATEGY + 3 * self._widest, len(self._in_panel)
        self.records = records = new_step_records(stretch.game_arrays, 1, 1, panel)
        self._weigh()
        choices = np.empty((batch, len(agents)), np.int64)
        costs = np.zeros((batch, len(agents), self._widest))
        for in_batch in range(batch):
            self.round = self.steps_played * batch + in_batch
            self._play(choices[in_batch], costs[in_batch], records.panel[0, in_batch])
        one_agent.finish_step(records.data[0, 0], stretch.game_arrays, batch, self.round + 1)
        keys, slots = [(cohort.group, name) for cohort, name in self.setup.slots], records.slots
        self.shares = dict(zip(keys, slots[columns.SHARE, 0, 0].tolist(), strict=True))
        costs_if_open = np.where(stretch.game_arrays.is_open, slots[columns.COST, 0, 0], np.nan)
        self.costs = dict(zip(keys, costs_if_open.tolist(), strict=True))
        for agent in agents:
            own_costs = costs[:, agent.index, : len(agent.strategies)].copy()
            agent.learn(choices[:, agent.index].copy(), own_costs)
        self.round += 1
        self.steps_played += 1
        self.running = self.steps_played < self.setup.steps
        if self.datacollector is not None:
            self.datacollector.collect(self)

    @property
    def datacollector(self) -> Any:
        """What collects after every step, or None for nothing."""
        return self._collector

    @datacollector.setter
    def datacollector(self, collector: Any) -> None:
        mesa_collector.mend(collector)
        self._collector = collector

    def register_agent(self, agent: mesa.Agent) -> None:
        """Mesa 3.3 numbers agents from a table that keeps every model alive, so do it here."""
        if getattr(mesa.Agent, "_ids", {}).pop(self, None):
            agent.unique_id = self._agents_made = self._agents_made + 1
        super().register_agent(agent)

    def _weigh(self) -> None:
        """Fix every agent's probabilities for the step, and note what it is played with."""
        for agent in self.learners:
            agent.probabilities = np.array(agent.choice_probabilities(), float)
            if self._own_probabilities:
                _check_probabilities(agent)
        slots, panel = self.records.slots[:, 0, 0], self.records.panel[0]
        for cohort in self.setup.cohorts:
            size, watched = len(cohort.strategies), cohort.watched
            members = self.learners[cohort.first_agent : cohort.first_agent + cohort.size]
            attractions = np.array([agent.attractions for agent in members], float).T
            probabilities = np.array([agent.probabilities for agent in members]).T
            probabilities *= 1.0 if self._shows_probabilities else np.nan
            slots[columns.PROBABILITY, :size] = probabilities.sum(axis=1)
            slots[columns.ATTRACTION, :size] = attractions.sum(axis=1)
            slots[columns.MIXING, :size] = (probabilities * (1 - probabilities)).sum(axis=1)
            own = panel[:, : BY_STRATEGY + 3 * size, :watched]
            own[:, columns.EXPERIENCE] = [agent.experience for agent in members[:watched]]
            own[:, BY_STRATEGY + columns.ATTRACTIONS :: 3] = attractions[:, :watched]
            own[:, BY_STRATEGY + columns.PROBABILITIES :: 3] = probabilities[:, :watched]
            slots, panel = slots[:, size:], panel[:, :, watched:]

    def _play(self, choices: Integers, costs: Floats, panel: Floats) -> None:
        """One round, which fills in the three arrays."""
        game, record, watched = self._stretch.game_arrays, self.records.data[0, 0], self._in_panel
        choices[:] = picked = [_checked_choice(agent) for agent in self.learners]
        one_agent.settle_round(
            game, self._round_costs, self.stream, self.round, choices, costs, record
        )
        paid, switches = costs[np.arange(len(choices)), choices], 0
        for agent, choice, cost in zip(self.learners, picked, paid.tolist(), strict=True):
            switches += agent.choice not in (None, choice)
            agent.choice, agent.cost, agent.payoff = choice, cost, game.endowment - cost
        record[columns.SWITCH_RATE] += switches
        panel[columns.CHOICE], panel[columns.PAID] = choices[watched], paid[watched]
        panel[BY_STRATEGY + columns.PAYOFFS :: 3] = game.endowment - costs[watched].T

    def _draw(self, stretch: Stretch) -> Iterator[tuple[Cohort, Behaviour, Parameters]]:
        """Each cohort, with its behaviour and an array over its agents for each parameter."""
        replicates = range(self.stream.replicate, self.stream.replicate + 1)
        for cohort, behaviour in zip(stretch.cohorts, stretch.behaviours, strict=True):
            agents = range(cohort.first_agent, cohort.first_agent + cohort.size)
            drawn = draw_parameters(self.setup, behaviour, replicates, agents)
            by_agent = (np.broadcast_to(values, (1, cohort.size))[0] for values in drawn)
            yield cohort, behaviour, Parameters(*by_agent)

    def _enter(self, stretch: Stretch) -> None:
        self._stretch, self.game, self._round_costs = (
            stretch,
            stretch.game,
            new_round_costs(stretch.game_arrays),
        )
        for cohort, behaviour, drawn in self._draw(stretch):
            is_open = np.array([self.game.is_open(name) for name in cohort.strategies])
            for index, values in enumerate(np.transpose(drawn).tolist(), cohort.first_agent):
                agent = self.learners[index]
                rate, agent.eta, agent.delta, agent.kappa, _ = values
                agent.lambda_ = choice_intensity(behaviour.rule, rate)
                agent.epsilon = rate if behaviour.linear else None
                agent.is_open, agent._rule = is_open, behaviour.rule


def check_agent_class(agent_class: Any) -> None:
    """Raise InputError unless it is a subclass of EWAAgent."""
    if not (isinstance(agent_class, type) and issubclass(agent_class, EWAAgent)):
        raise InputError(f"{agent_class!r} is not an agent class", "subclass simulator.EWAAgent")


def _checked_choice(agent: EWAAgent) -> int:
    choice = agent.choose()
    if (
        isinstance(choice, int | np.integer)
        and 0 <= choice < len(agent.strategies)
        and agent.is_open[choice]
    ):
        return int(choice)
    cause = f"{type(agent).__name__}.choose returned {choice!r}"
    raise InputError(cause, f"return the position of an open strategy in {agent.strategies}")


def _check_probabilities(agent: EWAAgent) -> None:
    found = agent.probabilities
    if found.shape != agent.is_open.shape or not (
        found.min() >= 0 and abs(found @ agent.is_open - 1) + found @ ~agent.is_open < 1e-9
    ):
        cause = f"{type(agent).__name__}.choice_probabilities returned {found}"
        raise InputError(cause, "return one for each strategy, summing to 1 over the open ones")
