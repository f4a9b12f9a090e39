"""One cell of a scenario, checked and resolved: all that an engine or a limit needs."""

import dataclasses
import functools
from collections.abc import Iterator

from simulator.errors import InputError
from simulator.games.board import Board, build_board
from simulator.games.game import Game
from simulator.scenario import spec
from simulator.scenario.behaviour import Behaviour, build_behaviour
from simulator.scenario.cohorts import Cohort, build_cohorts
from simulator.scenario.document import Document
from simulator.scenario.feasibility import check_counts_engine, check_segment, check_starts
from simulator.scenario.game_section import build_game
from simulator.scenario.keys import BadKey
from simulator.scenario.validation import validate
from simulator.scenario.yaml_text import KeyPath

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
        trace = record.trace is not False
        stated = {"trace": trace, "totals": record.totals, "resources": record.resources}
        stated["panel"] = record.agents != 0
        return [name for name, wanted in stated.items() if (trace if wanted is None else wanted)]

    @property
    def draws_parameters(self) -> bool:
        """Whether replicates differ in their agents."""
        return any(each.spread for segment in self.segments for each in segment.behaviours)

    @property
    def keeps_whole_trace(self) -> bool:
        """Whether the trace has every step."""
        record = self.spec.record
        return record.trace is not False and record.every == 1 and record.last is None

    @property
    def has_sewa_limit(self) -> bool:
        """False only where the linear rule's ε is 0 or reaches 1, which no λ matches."""
        behaviours = (each for segment in self.segments for each in segment.behaviours)
        rates = (behaviour.stated[0] for behaviour in behaviours if behaviour.linear)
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

    def segment_at(self, step: int) -> Segment:
        """The segment that holds the step; the last one goes on for ever."""
        return next((s for s in self.segments if step < s.stop_step), self.segments[-1])


def build_setup(document: Document, cell: int = 0) -> Setup:
    """Check a document that has no sweep left in it. Raises InputError."""
    try:
        scenario = validate(document.tree)
        run, population = scenario.run, scenario.population
        if isinstance(run.burn_in, int) and run.burn_in >= run.steps:
            cause = f"it leaves none of the {run.steps:,} steps to summarise"
            raise BadKey(("run", "burn_in"), cause, "lower it, or raise run.steps")
        if run.steps * population.batch > MAX_ROUNDS:
            raise BadKey(("run", "steps"), "steps times batch is over 2^48", "lower one of them")
        game = build_game(scenario.game, population.agents)
        cohorts = build_cohorts(scenario, game)
        segments = tuple(_segments(document, scenario, game, cohorts))
        check_starts(cohorts, segments[0].behaviours)
        _check_overrides_matter(document, scenario, cohorts, segments[0].behaviours)
        if run.engine == "counts":
            for segment in segments:
                check_counts_engine(segment.game, cohorts, segment.behaviours)
    except BadKey as bad:
        raise document.explain(bad) from None
    return Setup(scenario, cohorts, segments, cell)


def _segments(
    document: Document, scenario: spec.Spec, game: Game, cohorts: tuple[Cohort, ...]
) -> Iterator[Segment]:
    steps, burn_in = scenario.run.steps, scenario.run.burn_in
    shortened = any(path == ("run", "steps") for path, _ in document.overridden)
    for index, event in enumerate(scenario.events):
        if event.step >= steps and not (shortened or document.stored):
            cause = f"the run ends with step {steps - 1:,}, so this never happens"
            raise BadKey(("events", index, "step"), cause, "move it earlier, or raise run.steps")
    starts = sorted({0, *(event.step for event in scenario.events if event.step < steps)})
    behaviours = _behaviours(scenario, game, cohorts)
    for first, stop in zip(starts, [*starts[1:], steps], strict=True):
        changed = _apply_events(document, scenario.events, first)
        try:
            if changed is not document:
                paths = {path for path, _ in changed.overridden[len(document.overridden) :]}
                current = validate(changed.tree)
                game = build_game(current.game, current.population.agents)
                fresh = _behaviours(current, game, cohorts)
                _check_overrides_matter(changed, current, cohorts, fresh)
                # λ carries over a change of demand, even where it was stated as a = λD.
                behaviours = tuple(
                    new
                    if new.stated[0].path in paths
                    else dataclasses.replace(new, demand=old.demand)
                    for new, old in zip(fresh, behaviours, strict=True)
                )
            check_segment(game, cohorts, behaviours)
        except BadKey as bad:
            raise changed.explain(bad) from None
        document = changed
        settled = (
            min(max(burn_in, first), stop) if isinstance(burn_in, int) else (first + stop) // 2
        )
        yield Segment(first, settled, stop, game, cohorts, behaviours)


def _behaviours(
    scenario: spec.Spec, game: Game, cohorts: tuple[Cohort, ...]
) -> tuple[Behaviour, ...]:
    groups = range(len(scenario.population.groups))
    by_group = [build_behaviour(scenario, group, game.demand) for group in groups]
    return tuple(by_group[cohort.group_index] for cohort in cohorts)


def _apply_events(document: Document, events: list[spec.Event], step: int) -> Document:
    changed = document
    for index, event in enumerate(events):
        for key, value in event.set.items() if event.step == step else ():
            where = ("events", index, "set", key)
            known = len(changed.overridden)
            changed = changed.override(key, value, document.line(where))
            for path, _ in changed.overridden[known:]:
                _check_changeable(document, path, where)
    return changed


def _check_changeable(document: Document, path: KeyPath, where: KeyPath) -> None:
    match path:
        case ("game", "b" | "demand" | "endowment"):
            return
        case ("game", "resources", name, _):
            game = document.tree["game"]
            if str(game["kind"]).casefold() != "congestion" or name in game["resources"]:
                return
            raise BadKey(where, f"there is no resource '{name}'", "name one of the game's")
        case ("population", *_, "learning", key) if key not in ("rule", "initial_experience"):
            return
    fix = "events change costs, tolls, shocks, closures, demand and learning parameters"
    raise BadKey(where, "this cannot change during a run", fix)


def _check_overrides_matter(
    document: Document,
    scenario: spec.Spec,
    cohorts: tuple[Cohort, ...],
    behaviours: tuple[Behaviour, ...],
) -> None:
    """An override that every group shadows would give a flat sweep, silently."""
    for path, _ in () if document.stored else document.overridden:
        match path:
            case ("population", "learning", key) if key != "rule":
                if key not in document.tree["population"]["learning"]:
                    continue
                shadowed = all(path != s.path for each in behaviours for s in each.stated)
            case ("population", "initial_split" | "initial_attractions" as key):
                shadowed = key in document.tree["population"] and all(
                    cohort.start.path != path for cohort in cohorts
                )
            case ("population", "foregone"):
                shadowed = all(group.foregone for group in scenario.population.groups)
            case _:
                continue
        if shadowed:
            fix = "change it for a group, under population.groups.<name>"
            raise BadKey(path, "this changes nothing, since every group sets its own", fix)
