"""From one cell of a scenario to its resolved model."""

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from simulator.games.game import Game
from simulator.model.behaviour import Behaviour, Stated
from simulator.model.cohorts import Cohort
from simulator.model.setup import Setup, Stretch
from simulator.scenario import spec
from simulator.scenario.agent_file import AgentFile, read_agent_file
from simulator.scenario.document import Document
from simulator.scenario.events import ScenarioState, states
from simulator.scenario.feasibility import (
    check_engine_and_limits,
    check_overrides_matter,
    check_precision,
    check_starts,
    check_stretch,
)
from simulator.scenario.game_section import build_game
from simulator.scenario.groups_section import build_cohorts
from simulator.scenario.keys import BadKey, keyword
from simulator.scenario.learning_section import build_behaviour
from simulator.scenario.validation import validate

if TYPE_CHECKING:
    from simulator.model.roads import Roads

MAX_ROUNDS = 2**48


class Resolved(NamedTuple):
    """One cell, as its checked keys before any event, and as the model that they describe."""

    spec: spec.Spec
    setup: Setup


def resolve(document: Document, cell: int = 0) -> Resolved:
    """Check a document that has no sweep left in it. Raises InputError."""
    with document.explaining():
        if listed := read_agent_file(document):
            _check_head_count_is_meant(document)
            population = {"agents": listed.rows} | document.tree["population"]
            document = dataclasses.replace(
                document, tree=document.tree | {"population": population}
            )
        scenario = validate(document.tree)
        _check_sizes(scenario, listed)
        reached = list(states(document, scenario))
        roads, games = _games(reached)
        cohorts = build_cohorts(scenario, games[0], listed)
        stretches = tuple(_stretches(reached, games, cohorts, listed.stated if listed else {}))
        check_starts(cohorts, stretches[0].behaviours)
        setup = _setup(scenario, cell, cohorts, stretches, roads)
        check_engine_and_limits(setup)
    return Resolved(scenario, setup)


def _setup(
    scenario: spec.Spec,
    cell: int,
    cohorts: tuple[Cohort, ...],
    stretches: tuple[Stretch, ...],
    roads: "Roads | None",
) -> Setup:
    run, population = scenario.run, scenario.population
    assert run.seed is not None  # a missing one has been drawn by now
    return Setup(
        name=scenario.name,
        description=scenario.description,
        cell=cell,
        agents=population.agents,
        groups=tuple(group.name for group in population.groups),
        cohorts=cohorts,
        stretches=stretches,
        roads=roads,
        demand_follows_agents=scenario.game.demand == "agents",
        has_counted_groups=any(group.agents for group in population.groups),
        batch=population.batch,
        steps=run.steps,
        replicates=run.replicates,
        seed=run.seed,
        engine=run.engine,
        further_limits=tuple(run.limits),
        recorded=_recorded_tables(scenario.record, on_network=roads is not None),
        record_every=scenario.record.every,
        record_last=scenario.record.last,
    )


def _recorded_tables(record: spec.RecordSection, on_network: bool) -> tuple[str, ...]:
    """A network's trace is so large that it is stored only if asked for."""
    wanted = {
        "trace": not on_network if record.trace is None else record.trace,
        "totals": record.trace is not False if record.totals is None else record.totals,
        "resources": record.trace is not False if record.resources is None else record.resources,
        "panel": record.agents != 0,
    }
    return tuple(name for name, is_wanted in wanted.items() if is_wanted)


def _check_head_count_is_meant(document: Document) -> None:
    """Where each agent is a unit of demand, a file of several sessions would be another game."""
    demand = document.tree["game"]["demand"] if document.has(("game", "demand")) else ""
    if keyword(str(demand)) == "agents" and not document.has(("population", "agents")):
        fix = "give the number who play together; replicates take the file's rows in turn"
        raise BadKey(("population", "agents"), "with demand: agents, this key is required", fix)


def _check_sizes(scenario: spec.Spec, listed: AgentFile | None) -> None:
    run, population = scenario.run, scenario.population
    if isinstance(run.burn_in, int) and run.burn_in >= run.steps:
        cause = f"it leaves none of the {run.steps:,} steps to summarise"
        raise BadKey(("run", "burn_in"), cause, "lower it, or raise run.steps")
    if run.steps * population.batch > MAX_ROUNDS:
        raise BadKey(("run", "steps"), "steps times batch is over 2^48", "lower one of them")
    if listed and population.agents % listed.rows and listed.rows % population.agents:
        cause = f"{population.agents_from} lists {listed.rows:,} agents"
        raise BadKey(("population", "agents"), cause, "give a multiple or a divisor of that")


def _games(reached: list[ScenarioState]) -> tuple["Roads | None", list[Game]]:
    """The network, if there is one, and the game of each state."""
    first, roads, games = reached[0], None, []
    agents, given = first.spec.population.agents, tuple[Any, ...]()
    if first.spec.game.kind == "network":
        from simulator.scenario.network_section import read_roads, with_paths  # which loads SciPy

        roads = read_roads(first.spec.game, first.document)
        given = roads.trips.network.resources, roads.demand
    for state in reached:
        with state.document.explaining():
            games.append(build_game(state.spec.game, agents, *given))
    if roads:
        games = with_paths(roads, games, [s.spec.game for s in reached], agents, first.document)
    return roads, games


def _stretches(
    reached: list[ScenarioState],
    games: list[Game],
    cohorts: tuple[Cohort, ...],
    listed: dict[str, Stated],
) -> Iterator[Stretch]:
    run, by_group = reached[0].spec.run, list[Behaviour]()
    stops = [*(state.step for state in reached[1:]), run.steps]
    for state, game, stop in zip(reached, games, stops, strict=True):
        with state.document.explaining():
            groups = range(len(state.spec.population.groups))
            fresh = [build_behaviour(state.spec, group, game.demand, listed) for group in groups]
            # λ carries over a change of demand, even where it was stated as a = λD.
            for index, old in enumerate(by_group):
                if fresh[index].rate.path not in state.changed:
                    fresh[index] = dataclasses.replace(fresh[index], demand=old.demand)
            by_group, behaviours = fresh, tuple(fresh[cohort.group_index] for cohort in cohorts)
            check_overrides_matter(state, cohorts, listed)
            if stop == state.step:  # an event at step 0
                continue
            check_stretch(game, cohorts, behaviours)
            check_precision(game, by_group, run.steps)
        burn_in = (state.step + stop) // 2 if isinstance(run.burn_in, str) else run.burn_in
        yield Stretch(
            state.step, min(max(burn_in, state.step), stop), stop, game, cohorts, behaviours
        )
