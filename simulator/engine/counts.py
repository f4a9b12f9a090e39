"""The `counts` engine: the law of `arrays` at a cost that does not depend on N.

With observed costs, δ = 1 and identical agents, a cohort's attractions stay equal, so only its
counts are random. Those who were on each strategy are dealt out afresh, which also gives the
switch rate its exact law.
"""

from typing import Any, NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, Integers, formula, kernel
from simulator.compiled.lanes import view
from simulator.compiled.team import PROGRESS, stopped
from simulator.engine.contract import Engine, EngineNeeds, seconds_to_find_costs
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import RoundCosts, draw_shocks, new_round_costs, work_out_costs
from simulator.learning.binomial import binomial
from simulator.learning.compiled_self import RuleSelf, agents_of
from simulator.learning.draws import Stream
from simulator.learning.rule import Outcome
from simulator.learning.rule_sets import RuleSet, for_each_rule
from simulator.learning.rules import compiled_with
from simulator.learning.support import supports
from simulator.model.population import first_attractions
from simulator.model.setup import MAX_AGENTS, Setup, Stretch
from simulator.recording.step_records import (
    ATTRACTION,
    COST,
    MIXING,
    PROBABILITY,
    SWITCH_RATE,
    StepRecords,
    add_round,
    close_step,
    measure_potential,
    new_step_records,
    slot_place,
)

_SECONDS_PER_DRAW = 3e-8


class CountsEngine(Engine):
    """One set of attractions, and one state, for each cohort."""

    name = "counts"
    largest_population = MAX_AGENTS

    def __init__(self, setup: Setup, replicates: range, threads: int, agent_class: Any) -> None:
        super().__init__(setup, replicates, threads, agent_class)
        self._rules, behaviours = (
            compiled_with(setup.rules, "counts"),
            setup.stretches[0].behaviours,
        )
        names = list(dict.fromkeys(name for rule in setup.rules for name in rule.state))
        most_values = max(len(rule.value_names()) for rule in setup.rules)
        self._rule_state = np.zeros((len(replicates), len(names), len(behaviours)))
        self._places = np.zeros((len(behaviours), 2 * most_values), np.int64)
        attractions, users = [], []
        for index, (cohort, behaviour) in enumerate(zip(setup.cohorts, behaviours, strict=True)):
            rule, parameters = behaviour.rule, behaviour.common_parameters
            attractions += first_attractions(cohort, rule, parameters)
            users += [cohort.size] + [0] * (len(cohort.strategies) - 1)
            places = list(range(len(parameters)))
            for name, value in rule.first_state(parameters).items():
                self._rule_state[:, names.index(name), index] = value
                places.append(names.index(name) * len(behaviours) + index)
            self._places[index, : 2 * len(places) : 2] = places
        self.state = {
            "attractions": np.tile(np.array(attractions, float), (len(replicates), 1)),
            "users": np.tile(np.array(users, float), (len(replicates), 1)),
            **{name: self._rule_state[:, position] for position, name in enumerate(names)},
        }

    @classmethod
    def needs(cls, setup: Setup, may_bundle: bool) -> EngineNeeds:
        draws = sum(len(cohort.strategies) ** 2 for cohort in setup.cohorts)
        return EngineNeeds(seconds_to_find_costs(setup) + _SECONDS_PER_DRAW * draws, memory=0)

    @classmethod
    def objection(cls, setup: Setup) -> str:
        for rule in setup.rules:
            if not supports(rule, "counts"):
                return f"the counts engine follows no single agent, as the rule {rule.name} needs"
        for stretch in setup.stretches:
            if unmet := _unmet_needs(stretch):
                return (
                    f"the counts engine follows no single agent, so it needs {', and '.join(unmet)}"
                )
        return ""

    def advance(self, stretch: Stretch, steps: range, signals: Integers) -> StepRecords:
        game, behaviours = stretch.game_arrays, stretch.behaviours
        records = new_step_records(game, len(self.replicates), len(steps))
        parameters = np.zeros((len(behaviours), self._places.shape[1] // 2))
        for row, behaviour in zip(parameters, behaviours, strict=True):
            row[: len(behaviour.stated)] = list(behaviour.common_parameters.values())
        cohorts = _Cohorts(
            attractions=self.state["attractions"],
            users=self.state["users"],
            state=self._rule_state,
            parameters=parameters,
            places=self._places,
            rules=np.array([self._rules.position(each.rule) for each in behaviours]),
            chances=np.zeros((2, len(game.slots))),
            gains=np.zeros(len(game.slots)),
        )
        when = np.uint64(self.setup.seed), self.replicates.start, steps.start, self.setup.batch
        _advance(self._rules, *when, game, cohorts, new_round_costs(game), records, signals)
        return records


def _unmet_needs(stretch: Stretch) -> list[str]:
    """Counts are multinomial only while the agents of a cohort keep equal attractions."""
    cohorts, behaviours = stretch.cohorts, stretch.behaviours
    is_unmet = {"foregone: observed": any(cohort.counterfactual for cohort in cohorts)}
    for behaviour in behaviours:
        if behaviour.learns_from_own_choice:
            values = (behaviour.rule.learns_alike_at or {}).items()
            is_unmet[" and ".join(f"{name} = {value:g}" for name, value in values)] = True
    differ = any(each.distributions for each in behaviours)
    is_unmet |= {
        "parameters that are numbers, not distributions": differ
        or any(cohort.start.is_listed for cohort in cohorts),
        "no closed resource": any(resource.closed for resource in stretch.game.resources),
        "record.agents: 0": any(cohort.followed for cohort in cohorts),
    }
    return [need for need in is_unmet if is_unmet[need]]


class _Cohorts(NamedTuple):
    # By replicate.
    attractions: Floats
    users: Floats
    state: Floats
    # By cohort. `parameters` has room for the rule's weights too.
    parameters: Floats
    places: Integers
    rules: Integers
    # By slot.
    chances: Floats  # p, and p given none of the strategies before it
    gains: Floats


@kernel
def _advance(
    rules: RuleSet,
    seed: Any,
    first_replicate: int,
    first_step: int,
    batch: int,
    game: GameArrays,
    cohorts: _Cohorts,
    round_costs: RoundCosts,
    records: StepRecords,
    signals: Integers,
) -> None:
    for replicate in range(len(records.data)):
        stream = Stream(seed, first_replicate + replicate)
        for step in range(records.data.shape[1]):
            record = records.data[replicate, step]
            for index, rule in enumerate(cohorts.rules):
                _weigh(rules, rule, game, cohorts, replicate, index, record)
            stop_round = (first_step + step + 1) * batch
            for round_ in range(stop_round - batch, stop_round):
                if stopped(signals):
                    return
                switches = _deal(
                    game, cohorts.users[replicate], cohorts.chances[1], stream, round_, round_costs
                )
                record[SWITCH_RATE] += switches if round_ else 0.0
                draw_shocks(game, round_costs.extras, stream, round_, 1)
                work_out_costs(game, round_costs)
                measure_potential(game, round_costs)
                add_round(record, game, round_costs)
                signals[PROGRESS] += 1
            close_step(record, game, batch, min(batch, stop_round - 1))
            for index, rule in enumerate(cohorts.rules):
                _learn(rules, rule, game, cohorts, replicate, index, record)


@formula
def _agent(rule: Any, game: GameArrays, cohorts: _Cohorts, replicate: int, index: int) -> RuleSelf:
    """The one agent that stands for a cohort."""
    first, stop = game.cohorts[index].first_slot, game.cohorts[index].stop_slot
    parameters, state = view(0.0, cohorts.parameters[index]), view(0.0, cohorts.state[replicate])
    values = parameters, state, parameters, view(0.0, cohorts.places[index])
    return agents_of(rule, cohorts.attractions[replicate, first:stop], stop - first, *values, 0)


@for_each_rule
def _weigh(
    rule: Any, game: GameArrays, cohorts: _Cohorts, replicate: int, index: int, record: Floats
) -> None:
    cohort, probabilities = game.cohorts[index], cohorts.chances[0]
    first, stop = cohort.first_slot, cohort.stop_slot
    agent = _agent(rule, game, cohorts, replicate, index)
    agent.choose(game.is_open[first:stop], probabilities[first:stop])
    remaining = 0.0
    for slot in range(stop - 1, first - 1, -1):
        place, probability = slot_place(game, slot), probabilities[slot]
        remaining += probability
        cohorts.chances[1, slot] = probability / remaining if remaining else 0.0
        record[place + PROBABILITY] = cohort.size * probability
        record[place + ATTRACTION] = cohort.size * cohorts.attractions[replicate, slot]
        record[place + MIXING] = cohort.size * probability * (1 - probability)


@formula
def _deal(
    game: GameArrays,
    users: Floats,
    chances: Floats,
    stream: Stream,
    round_: int,
    round_costs: RoundCosts,
) -> float:
    """Move from the last round's users to this one's. Returns how many switched."""
    used, switches = 0, 0.0
    for slot in range(len(users)):
        round_costs.slot_users[slot] = 0.0
    for cohort in game.cohorts:
        for origin in range(cohort.first_slot, cohort.stop_slot):
            left = users[origin]
            for slot in range(cohort.first_slot, cohort.stop_slot):
                arrived, used = binomial(stream, round_, used, left, chances[slot])
                round_costs.slot_users[slot] += arrived
                left, switches = left - arrived, switches + (arrived if slot != origin else 0.0)
    for slot in range(len(users)):
        users[slot] = round_costs.slot_users[slot]
    return switches


@for_each_rule
def _learn(
    rule: Any, game: GameArrays, cohorts: _Cohorts, replicate: int, index: int, record: Floats
) -> None:
    """What an agent chose makes no difference here, so each strategy counts as chosen."""
    agent = _agent(rule, game, cohorts, replicate, index)
    for strategy in range(agent.size):
        cost = record[slot_place(game, game.cohorts[index].first_slot + strategy) + COST]
        payoff = game.endowment - cost
        cohorts.gains[strategy] = agent.gain(Outcome(payoff, cost, True, payoff))
    agent.age()
    agent.update(cohorts.gains)
