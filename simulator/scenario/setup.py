"""One cell of a scenario, checked and resolved: all that an engine or a limit needs."""

import dataclasses
import functools
import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from simulator.errors import InputError
from simulator.games.board import Board, build_board
from simulator.games.game import Game
from simulator.scenario import spec
from simulator.scenario.agent_file import AgentFile, read_agent_file
from simulator.scenario.behaviour import Behaviour, Stated, build_behaviour
from simulator.scenario.cohorts import Cohort, build_cohorts
from simulator.scenario.distributions import Listed
from simulator.scenario.document import Document
from simulator.scenario.events import State, states
from simulator.scenario.feasibility import (
    check_counts_engine,
    check_overrides_matter,
    check_precision,
    check_segment,
    check_starts,
)
from simulator.scenario.game_section import build_game
from simulator.scenario.keys import BadKey, keyword
from simulator.scenario.validation import validate

if TYPE_CHECKING:
    from simulator.scenario.roads import Roads

MAX_ROUNDS = 2**48


@dataclasses.dataclass(frozen=True, eq=False)
class Segment:
    """A stretch between events. Summaries use its steps from `settled_step` on."""

    first_step: int
    settled_step: int
    stop_step: int
    game: Game
    cohorts: tuple[Cohort, ...]
    behaviours: tuple[Behaviour, ...]  # one for each cohort

    @functools.cached_property
    def board(self) -> Board:
        """The game and cohorts packed for kernels."""
        return build_board(self.game, self.cohorts)


@dataclasses.dataclass(frozen=True, eq=False)
class Setup:
    """`spec` is the scenario as it stands before any event."""

    spec: spec.Spec
    cohorts: tuple[Cohort, ...]
    segments: tuple[Segment, ...]
    cell: int = 0
    roads: "Roads | None" = None

    @property
    def seed(self) -> int:
        """The seed, which a loaded scenario always has."""
        assert self.spec.run.seed is not None
        return self.spec.run.seed

    @functools.cached_property
    def slots(self) -> list[tuple[Cohort, str]]:
        """Every strategy of every cohort, in the order of the arrays."""
        return [(cohort, name) for cohort in self.cohorts for name in cohort.strategies]

    @functools.cached_property
    def is_sewa(self) -> bool:
        """Whether all agents are sEWA agents throughout."""
        return all(each.is_sewa for segment in self.segments for each in segment.behaviours)

    @functools.cached_property
    def recorded(self) -> list[str]:
        """The stored tables that have rows for steps."""
        record = self.spec.record
        trace = self.roads is None if record.trace is None else record.trace
        stated = {"trace": trace, "totals": record.totals, "resources": record.resources}
        unless_stated = record.trace is not False
        stated["panel"] = record.agents != 0
        return [
            name for name, wanted in stated.items() if (unless_stated if wanted is None else wanted)
        ]

    @property
    def draws_parameters(self) -> bool:
        """Whether replicates differ in their agents."""
        spreads = (each.spread.values() for s in self.segments for each in s.behaviours)
        values: list[Any] = [each for spread in spreads for each in spread]
        values += [cohort.start.values[0] for cohort in self.cohorts if cohort.start.is_listed]
        agents = self.spec.population.agents
        return any(not isinstance(each, Listed) or len(each.values) > agents for each in values)

    @property
    def keeps_whole_trace(self) -> bool:
        """Whether the trace has every step."""
        record = self.spec.record
        return "trace" in self.recorded and record.every == 1 and record.last is None

    @property
    def has_sewa_limit(self) -> bool:
        """False only where the linear rule's ε is 0 or reaches 1, which no λ matches."""
        behaviours = (each for segment in self.segments for each in segment.behaviours)
        rates = (behaviour.stated.rate for behaviour in behaviours if behaviour.linear)
        return all(r.bounds[0] > 0 and (r.key != "epsilon" or r.bounds[1] < 1) for r in rates)

    def as_sewa(self) -> "Setup":
        """The same game with sEWA agents of the same λ, η and start."""
        if self.is_sewa:
            return self
        if not self.has_sewa_limit:
            raise InputError(
                "the sewa limit needs epsilon between 0 and 1", "use the mean_field limit"
            )
        segments = (
            dataclasses.replace(
                segment, behaviours=tuple(map(Behaviour.as_sewa, segment.behaviours))
            )
            for segment in self.segments
        )
        # The linear rule's attractions are log weights, which sEWA agents would scale by λ.
        cohorts = (
            dataclasses.replace(cohort, start=cohort.start._replace(is_split=True))
            if behaviour.linear
            else cohort
            for cohort, behaviour in zip(self.cohorts, self.segments[0].behaviours, strict=True)
        )
        return dataclasses.replace(self, cohorts=tuple(cohorts), segments=tuple(segments))

    def stretch_number(self, stretch: int) -> int:
        """The segment that a user means, who may count from the end. Raises InputError."""
        count = len(self.segments)
        if not isinstance(stretch, numbers.Integral) or not -count <= stretch < count:
            raise InputError(f"there is no stretch {stretch!r}", f"use 0 to {count - 1}")
        return stretch % count

    def segment_at(self, step: int) -> Segment:
        """The segment that holds the step; the last one goes on for ever."""
        return next((s for s in self.segments if step < s.stop_step), self.segments[-1])


def build_setup(document: Document, cell: int = 0) -> Setup:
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
        segments = tuple(_segments(reached, games, cohorts, listed.stated if listed else {}))
        check_starts(cohorts, segments[0].behaviours)
        for segment in segments if scenario.run.engine == "counts" else ():
            check_counts_engine(segment.game, cohorts, segment.behaviours)
    return Setup(scenario, cohorts, segments, cell, roads)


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


def _games(reached: list[State]) -> tuple["Roads | None", list[Game]]:
    """The network, if there is one, and the game of each state."""
    first, roads, games = reached[0], None, []
    agents, given = first.spec.population.agents, tuple[Any, ...]()
    if first.spec.game.kind == "network":
        from simulator.scenario.roads import read_roads, with_paths  # which loads SciPy

        roads = read_roads(first.spec.game, first.document)
        given = roads.trips.network.resources, roads.demand
    for state in reached:
        with state.document.explaining():
            games.append(build_game(state.spec.game, agents, *given))
    if roads:
        games = with_paths(roads, games, [s.spec.game for s in reached], agents, first.document)
    return roads, games


def _segments(
    reached: list[State], games: list[Game], cohorts: tuple[Cohort, ...], listed: dict[int, Stated]
) -> Iterator[Segment]:
    run, by_group = reached[0].spec.run, list[Behaviour]()
    stops = [*(state.step for state in reached[1:]), run.steps]
    for state, game, stop in zip(reached, games, stops, strict=True):
        with state.document.explaining():
            groups = range(len(state.spec.population.groups))
            fresh = [build_behaviour(state.spec, group, game.demand, listed) for group in groups]
            # λ carries over a change of demand, even where it was stated as a = λD.
            for index, old in enumerate(by_group):
                if fresh[index].stated.rate.path not in state.changed:
                    fresh[index] = dataclasses.replace(fresh[index], demand=old.demand)
            by_group, behaviours = fresh, tuple(fresh[cohort.group_index] for cohort in cohorts)
            check_overrides_matter(state, cohorts, by_group)
            if stop == state.step:  # an event at step 0
                continue
            check_segment(game, cohorts, behaviours)
            check_precision(game, by_group, run.steps)
        burn_in = (state.step + stop) // 2 if isinstance(run.burn_in, str) else run.burn_in
        yield Segment(
            state.step, min(max(burn_in, state.step), stop), stop, game, cohorts, behaviours
        )
