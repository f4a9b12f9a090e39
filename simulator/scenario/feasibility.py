"""Checks that need the game, the cohorts and their behaviour together."""

from collections.abc import Mapping, Sequence

import numpy as np

from simulator.engine import DEFAULT_ENGINE, ENGINES
from simulator.errors import InputError
from simulator.games.game import Game
from simulator.model.behaviour import Behaviour, Stated
from simulator.model.cohorts import Cohort
from simulator.model.distributions import Distribution
from simulator.model.population import first_attractions
from simulator.model.setup import Setup
from simulator.scenario.events import ScenarioState
from simulator.scenario.game_section import check_costs
from simulator.scenario.keys import BadKey
from simulator.scenario.learning_section import placing_refusals, statements

_SMALLEST_RATE = 1e-100
_LEVEL_OVER_SPREAD = 1e9  # leaves seven digits


def check_stretch(game: Game, cohorts: Sequence[Cohort], behaviours: Sequence[Behaviour]) -> None:
    """Check that every agent can choose, and that every cost it can meet is usable."""
    users = [0] * len(game.resources)
    for cohort in cohorts:
        for index in {index for name in cohort.strategies for index in game.strategies[name]}:
            users[index] += cohort.size
        if not any(map(game.is_open, cohort.strategies)):
            used = (game.resources[index] for index in game.strategies[cohort.strategies[0]])
            path = ("game", "resources", next(r.name for r in used if r.closed), "closed")
            cause = f"group '{cohort.group}' has no open strategy left"
            raise BadKey(path, cause, "open a resource, or give the group another strategy")
    agents = cohorts[-1].first_agent + cohorts[-1].size
    reach = [game.demand * count / agents for count in users]
    check_costs(game, reach)
    if any(behaviour.rule.overrides("check_costs") for behaviour in behaviours):
        _check_rules_bear_costs(game, reach, cohorts, behaviours)


def _check_rules_bear_costs(
    game: Game, reach: list[float], cohorts: Sequence[Cohort], behaviours: Sequence[Behaviour]
) -> None:
    highest = [
        resource.cost.highest(load)
        + resource.toll
        + (max(resource.shock, 0) if resource.shock_probability else 0)
        for resource, load in zip(game.resources, reach, strict=True)
    ]
    for cohort, behaviour in zip(cohorts, behaviours, strict=True):
        open_ = filter(game.is_open, cohort.strategies)
        cost = max(sum(highest[index] for index in game.strategies[name]) for name in open_)
        with placing_refusals(behaviour):
            behaviour.rule(behaviour.extreme_parameters(greatest=True)).check_costs(cost)


def check_engine_and_limits(setup: Setup) -> None:
    """Check that the engine can play the scenario, and that the limits asked for exist."""
    if cause := ENGINES[setup.engine].objection(setup):
        raise BadKey(("run", "engine"), cause, f"change that, or use engine: {DEFAULT_ENGINE.name}")
    for kind in setup.further_limits:
        try:
            if kind != "sewa":
                setup.check_has_own_limits(kind)
        except InputError as error:
            raise BadKey(("run", "limits"), error.cause, "remove it") from None


def check_precision(game: Game, behaviours: Sequence[Behaviour], steps: int) -> None:
    """Attractions add up payoffs, and a huge common level would round their differences away."""
    levels, spread = [], 0.0
    for cost, toll in ((resource.cost, resource.toll) for resource in game.resources):
        tabled = [value for _, value in cost.knots] or [0.0]
        levels.append(toll + tabled[0] + sum(c for c, _, power in cost.terms if not power))
        rises = (abs(c) * min(game.demand / k, 1e9) ** power for c, k, power in cost.terms if power)
        spread = max(spread, max(tabled) - min(tabled) + sum(rises))
    spread = max(spread, max(levels) - min(levels))
    level = max(abs(game.endowment), *map(abs, levels))
    if level > 1e3 * spread > 0:
        memory = max(each.eta_bounds[1] for each in behaviours)
        if level * min(steps, 1 / max(1 - memory, 1e-300)) > _LEVEL_OVER_SPREAD * spread:
            key = "endowment" if level == abs(game.endowment) else "resources"
            cause = f"payoffs near {level:g} that differ by {spread:g} lose too many digits in sums"
            raise BadKey(
                ("game", key), cause, "lower the level, which changes nothing if delta is 1"
            )


def check_starts(cohorts: Sequence[Cohort], behaviours: Sequence[Behaviour]) -> None:
    """Check that each initial split can be turned into attractions."""
    for cohort, behaviour in zip(cohorts, behaviours, strict=True):
        rate = behaviour.rate
        continuous = isinstance(rate.value, Distribution) and rate.value.kind != "choice"
        least = rate.bounds[1] if continuous else rate.bounds[0]
        if cohort.start.is_split and behaviour.rate_name == "lambda" and least < _SMALLEST_RATE:
            cause = f"with {rate.key} = 0 agents choose evenly, whatever their attractions"
            raise BadKey(cohort.start.path, cause, f"remove the split, or make {rate.key} positive")
        if not behaviour.is_ewa:
            _check_start_is_finite(cohort, behaviour)


def _check_start_is_finite(cohort: Cohort, behaviour: Behaviour) -> None:
    greatest = behaviour.extreme_parameters(greatest=True)
    parameters = {name: np.float64(value) for name, value in greatest.items()}
    with np.errstate(all="ignore"):
        attractions = first_attractions(cohort, behaviour.rule, parameters, np.zeros(1))
    if not np.isfinite(attractions).all():
        cause = f"the rule {behaviour.rule.name} has no finite attractions for this start"
        raise BadKey(cohort.start.path or ("population",), cause, "give initial_attractions")


def check_overrides_matter(
    state: ScenarioState, cohorts: Sequence[Cohort], listed: Mapping[str, Stated]
) -> None:
    """An override that no agent feels would give a flat sweep, silently."""
    document, groups = state.document, state.spec.population.groups
    paths = state.changed or [path for path, _ in document.overridden]
    for path in () if document.stored else filter(document.has, paths):
        match path:
            case ("population", *_, "learning", key) if key != "rule":
                by_group = (statements(state.spec, index, listed) for index in range(len(groups)))
                felt = any(path == stated.path for found in by_group for stated in found)
            case ("population", *_, "initial_split" | "initial_attractions"):
                felt = any(cohort.start.path == path for cohort in cohorts)
            case ("population", "foregone"):
                felt = not all(group.foregone for group in groups)
            case _:
                felt = True
        if not felt:
            cause = "this changes nothing, since every group sets its own or agents_from does"
            raise BadKey(path, cause, "change it there, as in population.groups.<name>.learning")
