"""A Mesa model of real agents, with the same choices and attractions as `arrays`."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

import mesa
import numpy as np

from simulator.compiled.jit import Floats, Integers
from simulator.compiled.lanes import Real
from simulator.engine.mesa import kernels
from simulator.engine.mesa.agent import AgentRule, EWAAgent
from simulator.engine.mesa.collector import mend
from simulator.errors import InputError
from simulator.games.round_costs import new_round_costs
from simulator.learning.draws import Stream
from simulator.learning.rule import Rule, attribute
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
    """One replicate of a scenario as a Mesa model, to be stepped and inspected.

    For a seed, it makes the same choices as the default engine.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        The path of a YAML file, the name of an example, or a dict. It cannot have a sweep.
    replicate : int
        Which replicate to play, from 0.
    agent_class : type
        `EWAAgent`, or a subclass with a rule of your own.
    rng : int, optional
        A seed to use in place of the scenario's. This is Mesa's name for one.

    Attributes
    ----------
    learners : list of EWAAgent
        The agents, in order.
    game
        The game as it stands, after the events so far.
    steps_played, round : int
        The number of steps played, and of rounds.
    shares, costs : dict
        The last step's, by (group, strategy).
    datacollector : mesa.DataCollector or None
        It collects after every step: `steps_played`, `shares` and `costs`, unless you set another.

    Examples
    --------
    >>> import simulator
    >>> model = simulator.EWAModel(simulator.load_scenario("stable", {"population.agents": 10}))
    >>> model.step()
    >>> model.steps_played, len(model.learners), sum(model.shares.values())
    (1, 10, 1.0)
    """

    def __init__(
        self,
        scenario: "ScenarioSource | Setup",
        replicate: int = 0,
        agent_class: type[EWAAgent] = EWAAgent,
        *,
        rng: int | None = None,
    ) -> None:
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
        self._in_panel = [c.first_agent + i for c in setup.cohorts for i in range(c.followed)]
        self._widest = max(len(cohort.strategies) for cohort in setup.cohorts)
        self.learners: list[EWAAgent] = []
        for cohort, behaviour, drawn in self._draw(setup.stretches[0]):
            self._make_agents(agent_class, cohort, behaviour.rule, drawn)
        self._stretch = setup.stretches[0]
        self._enter(self._stretch)

    def step(self) -> None:
        """Play one batch of rounds, and let every agent learn from it."""
        if (stretch := self.setup.stretch_at(self.steps_played)) is not self._stretch:
            self._enter(stretch)
        batch, agents = self.setup.batch, self.learners
        panel = batch, columns.panel_columns(self.setup), len(self._in_panel)
        self.records = records = new_step_records(stretch.game_arrays, 1, 1, panel)
        self._weigh()
        choices = np.empty((batch, len(agents)), np.int64)
        costs = np.zeros((batch, len(agents), self._widest))
        for in_batch in range(batch):
            self.round = self.steps_played * batch + in_batch
            self._play(choices[in_batch], costs[in_batch], records.panel[0, in_batch])
        kernels.finish_step(records.data[0, 0], stretch.game_arrays, batch, self.round + 1)
        keys, slots = [(cohort.group, name) for cohort, name in self.setup.slots], records.slots
        self.shares = dict(zip(keys, slots[columns.SHARE, 0, 0].tolist(), strict=True))
        costs_if_open = np.where(stretch.game_arrays.is_open, slots[columns.COST, 0, 0], np.nan)
        self.costs = dict(zip(keys, costs_if_open.tolist(), strict=True))
        self._let_agents_learn(choices, costs)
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
        mend(collector)
        self._collector = collector

    def register_agent(self, agent: mesa.Agent) -> None:
        """Mesa 3.3 numbers agents from a table that keeps every model alive, so do it here.

        :meta private:
        """
        if getattr(mesa.Agent, "_ids", {}).pop(self, None):
            agent.unique_id = self._agents_made = self._agents_made + 1
        super().register_agent(agent)

    def _make_agents(
        self, agent_class: type[EWAAgent], cohort: Cohort, rule: type[Rule], drawn: Parameters
    ) -> None:
        agents = range(cohort.first_agent, cohort.first_agent + cohort.size)
        replicates = range(self.stream.replicate, self.stream.replicate + 1)
        rows = file_rows(self.setup, replicates, agents)[0]
        attractions = _by_agent(first_attractions(cohort, rule, drawn, rows), cohort.size)
        state = {"experience": 1.0} | rule.first_state(drawn)
        for index, own, values in zip(
            agents, attractions, _by_agent(state.values(), cohort.size), strict=True
        ):
            others = dict(zip(state, values, strict=True))
            traits = index, cohort.group, cohort.strategies, np.array(own), others.pop("experience")
            self.learners.append(agent := agent_class(self, *traits))
            for name, value in others.items():
                setattr(agent, name, value)

    def _weigh(self) -> None:
        """Fix every agent's probabilities for the step, and note what it is played with."""
        for agent in self.learners:
            agent.probabilities = cast(Any, agent.choice_probabilities())
            if self._own_probabilities:
                agent.probabilities = np.array(agent.probabilities, float)
                _check_probabilities(agent)
        slots, panel = self.records.slots[:, 0, 0], self.records.panel[0]
        for cohort, behaviour in zip(self.setup.cohorts, self._stretch.behaviours, strict=True):
            size, followed = len(cohort.strategies), cohort.followed
            members = self.learners[cohort.first_agent : cohort.first_agent + cohort.size]
            attractions = np.array([agent.attractions for agent in members], float).T
            probabilities = np.array([agent.probabilities for agent in members]).T
            probabilities *= 1.0 if self._shows_probabilities else np.nan
            slots[columns.PROBABILITY, :size] = probabilities.sum(axis=1)
            slots[columns.ATTRACTION, :size] = attractions.sum(axis=1)
            slots[columns.MIXING, :size] = (probabilities * (1 - probabilities)).sum(axis=1)
            own = panel[:, : BY_STRATEGY + 3 * size, :followed]
            for position, name in enumerate(behaviour.rule.state):
                state = [getattr(agent, name) for agent in members[:followed]]
                panel[:, columns.state_column(position), :followed] = state
            own[:, BY_STRATEGY + columns.ATTRACTIONS :: 3] = attractions[:, :followed]
            own[:, BY_STRATEGY + columns.PROBABILITIES :: 3] = probabilities[:, :followed]
            slots, panel = slots[:, size:], panel[:, :, followed:]

    def _play(self, choices: Integers, costs: Floats, panel: Floats) -> None:
        """One round, which fills in the three arrays."""
        game, record, followed = self._stretch.game_arrays, self.records.data[0, 0], self._in_panel
        choices[:] = picked = [_checked_choice(agent) for agent in self.learners]
        kernels.settle_round(
            game, self._round_costs, self.stream, self.round, choices, costs, record
        )
        paid, switches = costs[np.arange(len(choices)), choices], 0
        for agent, choice, cost in zip(self.learners, picked, paid.tolist(), strict=True):
            switches += agent.choice not in (None, choice)
            agent.choice, agent.cost, agent.payoff = choice, cost, game.endowment - cost
        record[columns.SWITCH_RATE] += switches
        panel[columns.CHOICE], panel[columns.PAID] = choices[followed], paid[followed]
        payoffs = slice(BY_STRATEGY + columns.PAYOFFS, BY_STRATEGY + 3 * self._widest, 3)
        panel[payoffs] = game.endowment - costs[followed].T

    def _let_agents_learn(self, choices: Integers, costs: Floats) -> None:
        """Give each agent its part of choices[round, agent] and costs[round, agent, strategy]."""
        for cohort in self.setup.cohorts:
            members = slice(cohort.first_agent, cohort.first_agent + cohort.size)
            own_choices = choices[:, members].T.copy()
            own_costs = costs[:, members, : len(cohort.strategies)].swapaxes(0, 1).copy()
            for agent, chosen, seen in zip(
                self.learners[members], own_choices, own_costs, strict=True
            ):
                agent.learn(chosen, seen)

    def _draw(self, stretch: Stretch) -> Iterator[tuple[Cohort, Behaviour, Parameters]]:
        """Each cohort, with its behaviour and an array over its agents for each parameter."""
        replicates = range(self.stream.replicate, self.stream.replicate + 1)
        for cohort, behaviour in zip(stretch.cohorts, stretch.behaviours, strict=True):
            agents = range(cohort.first_agent, cohort.first_agent + cohort.size)
            drawn = draw_parameters(self.setup, behaviour, replicates, agents)
            shape = 1, cohort.size
            yield cohort, behaviour, {k: np.broadcast_to(v, shape)[0] for k, v in drawn.items()}

    def _enter(self, stretch: Stretch) -> None:
        self._stretch, self.game, self._round_costs = (
            stretch,
            stretch.game,
            new_round_costs(stretch.game_arrays),
        )
        for cohort, behaviour, drawn in self._draw(stretch):
            is_open = np.array([self.game.is_open(name) for name in cohort.strategies])
            rule = AgentRule(behaviour.rule, len(cohort.strategies))
            names = [attribute(name) for name in drawn]
            by_agent = _by_agent(drawn.values(), cohort.size)
            for index, values in enumerate(by_agent, cohort.first_agent):
                agent = self.learners[index]
                agent.is_open, agent._rule = is_open, rule
                for name, value in (*rule.lacking.items(), *zip(names, values, strict=True)):
                    setattr(agent, name, value)


def _by_agent(values: Iterable[Real], agents: int) -> list[list[float]]:
    """From a float or an array over agents for each value, to a list of values for each agent."""
    return np.transpose([np.broadcast_to(each, agents) for each in values]).tolist()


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
