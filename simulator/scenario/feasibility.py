"""Checks that need the game, the cohorts and their behaviour together."""

from collections.abc import Sequence

from simulator.games.game import Game
from simulator.model.behaviour import Behaviour
from simulator.model.cohorts import Cohort
from simulator.model.distributions import Distribution
from simulator.scenario.events import State
from simulator.scenario.game_section import check_costs
from simulator.scenario.keys import BadKey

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
    if any(behaviour.linear for behaviour in behaviours):
        _check_linear_rule(game, reach, cohorts, behaviours)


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
        memory = max(each.eta(end) for each in behaviours for end in each.stated.memory.bounds)
        if level * min(steps, 1 / max(1 - memory, 1e-300)) > _LEVEL_OVER_SPREAD * spread:
            key = "endowment" if level == abs(game.endowment) else "resources"
            cause = f"payoffs near {level:g} that differ by {spread:g} lose too many digits in sums"
            raise BadKey(
                ("game", key), cause, "lower the level, which changes nothing if delta is 1"
            )


def check_starts(cohorts: Sequence[Cohort], behaviours: Sequence[Behaviour]) -> None:
    """Check that each initial split can be turned into attractions."""
    for cohort, behaviour in zip(cohorts, behaviours, strict=True):
        rate = behaviour.stated.rate
        continuous = isinstance(rate.value, Distribution) and rate.value.kind != "choice"
        least = rate.bounds[1] if continuous else rate.bounds[0]
        if cohort.start.is_split and not behaviour.linear and least < _SMALLEST_RATE:
            cause = f"with {rate.key} = 0 agents choose evenly, whatever their attractions"
            raise BadKey(cohort.start.path, cause, f"remove the split, or make {rate.key} positive")


def check_counts_engine(
    game: Game, cohorts: Sequence[Cohort], behaviours: Sequence[Behaviour]
) -> None:
    """Counts are multinomial only while the agents of a cohort keep equal attractions."""
    needs = {
        "foregone: observed": any(cohort.counterfactual for cohort in cohorts),
        "delta = 1": any(behaviour.has_delta_below_one for behaviour in behaviours),
        "parameters that are numbers, not distributions": any(b.spread for b in behaviours)
        or any(cohort.start.is_listed for cohort in cohorts),
        "no closed resource": any(resource.closed for resource in game.resources),
        "record.agents: 0": any(cohort.watched for cohort in cohorts),
    }
    if unmet := [need for need, is_unmet in needs.items() if is_unmet]:
        cause = "the counts engine follows no single agent, so it needs " + ", and ".join(unmet)
        raise BadKey(("run", "engine"), cause, "change that, or use engine: arrays")


def _check_linear_rule(
    game: Game, reach: list[float], cohorts: Sequence[Cohort], behaviours: Sequence[Behaviour]
) -> None:
    highest = [
        resource.cost.highest(load)
        + resource.toll
        + (max(resource.shock, 0) if resource.shock_probability else 0)
        for resource, load in zip(game.resources, reach, strict=True)
    ]
    for cohort, behaviour in zip(cohorts, behaviours, strict=True):
        if not behaviour.linear:
            continue
        open_ = filter(game.is_open, cohort.strategies)
        cost = max(sum(highest[index] for index in game.strategies[name]) for name in open_)
        rate = behaviour.stated.rate
        epsilon = behaviour.rate(rate.bounds[1])
        if epsilon * cost >= 1 - 1e-12:
            cause = f"linear_mwu needs epsilon·cost < 1, but {epsilon:g}·{cost:g} can occur"
            raise BadKey(rate.path, cause, f"keep epsilon below {1 / cost:.6g}")


def check_overrides_matter(
    state: State, cohorts: Sequence[Cohort], behaviours: Sequence[Behaviour]
) -> None:
    """An override that no agent feels would give a flat sweep, silently."""
    document, groups = state.document, state.spec.population.groups
    paths = state.changed or [path for path, _ in document.overridden]
    for path in () if document.stored else filter(document.has, paths):
        match path:
            case ("population", *_, "learning", key) if key != "rule":
                felt = any(path == stated.path for each in behaviours for stated in each.stated)
            case ("population", *_, "initial_split" | "initial_attractions"):
                felt = any(cohort.start.path == path for cohort in cohorts)
            case ("population", "foregone"):
                felt = not all(group.foregone for group in groups)
            case _:
                felt = True
        if not felt:
            cause = "this changes nothing, since every group sets its own or agents_from does"
            raise BadKey(path, cause, "change it there, as in population.groups.<name>.learning")
