"""Dividing the agents into cohorts, each with its strategies and its start."""

import math
from collections.abc import Iterator

from simulator.games.game import Game, Pair
from simulator.model.cohorts import Cohort, Start, largest_remainder
from simulator.readers.yaml_text import KeyPath
from simulator.scenario import spec
from simulator.scenario.agent_file import KEY, AgentFile
from simulator.scenario.game_section import known_name
from simulator.scenario.keys import START, BadKey

_SUM_TOLERANCE = 1e-6
_GROUPS = ("population", "groups")


def build_cohorts(scenario: spec.Spec, game: Game, listed: AgentFile | None) -> tuple[Cohort, ...]:
    """The population's cohorts, by group and then by pair, or BadKey."""
    population, everything = scenario.population, tuple(game.strategies)
    parts = list(_parts(population, game))
    wanted = scenario.record.agents
    panel_size = min(wanted, population.agents) if isinstance(wanted, int) else population.agents
    panel_sizes = largest_remainder(panel_size, [part.agents for _, part in parts])
    cohorts, first_agent = [], 0
    for (index, (pair, strategies, size)), followed in zip(parts, panel_sizes, strict=True):
        group = population.groups[index]
        own = listed.attractions(strategies, everything) if listed else ()
        start = (
            Start(own, path=KEY)
            if own
            else _start(group, (*_GROUPS, index), strategies, strategies)
        )
        start = start or _start(
            population, ("population",), strategies if pair else everything, strategies
        )
        start = start or Start((0.0,) * len(strategies))
        counterfactual = (group.foregone or population.foregone) != "observed"
        place = group.name, index, first_agent, size, followed
        cohorts.append(Cohort(*place, strategies, counterfactual, start, pair))
        first_agent += size
    return tuple(cohorts)


def _parts(population: spec.PopulationSection, game: Game) -> Iterator[tuple[int, Pair]]:
    """Each group's index, with each of its parts. Groups cut across pairs, and both sizes hold."""
    names, left, by_pair = set(), _group_sizes(population), []
    for pair in game.pairs:
        by_pair.append(largest_remainder(pair.agents, left))
        left = [size - taken for size, taken in zip(left, by_pair[-1], strict=True)]
    for index, group in enumerate(population.groups):
        path = (*_GROUPS, index)
        if group.name in names:
            raise BadKey((*path, "name"), "two groups have this name", "rename one")
        names.add(group.name)
        if not game.pairs:
            yield (
                index,
                Pair(
                    "",
                    _strategies(group, list(game.strategies), (*path, "strategies")),
                    left[index],
                ),
            )
            continue
        _check_fits_a_network(population, ("population",))
        _check_fits_a_network(group, path)
        sizes = ((pair, shared[index]) for pair, shared in zip(game.pairs, by_pair, strict=True))
        yield from ((index, pair._replace(agents=size)) for pair, size in sizes if size)


def _check_fits_a_network(traits: spec.Traits, path: KeyPath) -> None:
    for key in ("strategies", *START):
        value = getattr(traits, key, None)
        if value is not None and not (key == "initial_attractions" and isinstance(value, float)):
            raise BadKey((*path, key), "on a network, each pair has its own paths", "remove it")


def _group_sizes(population: spec.PopulationSection) -> list[int]:
    groups, agents = population.groups, population.agents
    if all(group.share is None and group.agents is None for group in groups):
        sizes = largest_remainder(agents, [1] * len(groups))
    else:
        shares = _shares(groups, agents)
        counted = sum(group.agents or 0 for group in groups)
        free = [share for share, group in zip(shares, groups, strict=True) if not group.agents]
        if counted > agents or (counted < agents and not any(free)):
            cause = f"the groups hold {counted:,} agents, but the population has {agents:,}"
            raise BadKey(_GROUPS, cause, "make them agree, or give one group share: rest")
        parts = iter(largest_remainder(agents - counted, free))
        sizes = [group.agents or next(parts) for group in groups]
    if 0 in sizes:
        cause = f"this group gets none of the {agents:,} agents"
        raise BadKey((*_GROUPS, sizes.index(0)), cause, "raise its share or population.agents")
    return sizes


def _shares(groups: list[spec.GroupSection], agents: int) -> list[float]:
    for index, group in enumerate(groups):
        if (group.share is None) == (group.agents is None):
            cause = "a group needs exactly one of share and agents"
            raise BadKey((*_GROUPS, index), cause, "give it a share, which may be `rest`")
    rests = sum(group.share == "rest" for group in groups)
    if rests > 1:
        raise BadKey(_GROUPS, "more than one group has share: rest", "give the others a number")
    shares = [g.share if isinstance(g.share, float) else (g.agents or 0) / agents for g in groups]
    left = 1 - math.fsum(shares)
    if left < -_SUM_TOLERANCE or (left > _SUM_TOLERANCE and not rests):
        fix = "make them sum to 1 (1/3 is allowed), or give one group share: rest"
        raise BadKey(_GROUPS, f"the shares sum to {1 - left:.7g}", fix)
    return [max(left, 0) if g.share == "rest" else s for g, s in zip(groups, shares, strict=True)]


def _strategies(group: spec.GroupSection, known: list[str], path: KeyPath) -> tuple[str, ...]:
    if group.strategies is None:
        return tuple(known)
    names = tuple(known_name(name, known, "strategy", path) for name in group.strategies)
    if not names or len({*names}) < len(names):
        raise BadKey(path, "the list is empty or repeats a strategy", "list each once")
    return names


def _start(
    traits: spec.Traits, path: KeyPath, listed: tuple[str, ...], wanted: tuple[str, ...]
) -> Start | None:
    """The start stated here for the `listed` strategies, cut down to the `wanted` ones."""
    keys = [key for key in START if getattr(traits, key) is not None]
    if not keys:
        return None
    path, stated, is_split = (*path, keys[-1]), getattr(traits, keys[0]), keys[0] == START[0]
    if len(keys) > 1:
        raise BadKey(path, "initial_split also sets the start", "keep one of the two")
    if isinstance(stated, dict):
        named = {known_name(key, list(listed), "strategy", path): v for key, v in stated.items()}
        stated = [named.get(name, 0.0) for name in listed]
    elif isinstance(stated, float):
        stated = [stated, 1 - stated] if is_split else [stated] * len(listed)
    if len(stated) != len(listed):
        cause = f"{len(stated)} values for {len(listed)} strategies"
        raise BadKey(path, cause, "give one for each, with a point as the decimal mark")
    if is_split and min(stated) <= 0:
        fix = "give every strategy a share above 0, such as 1e-6"
        raise BadKey(path, "a share of 0 or less has no finite attraction", fix)
    if is_split and abs(sum(stated) - 1) > _SUM_TOLERANCE:
        fix = "make them sum to 1 (1/3 is allowed)"
        raise BadKey(path, f"the shares sum to {sum(stated):.7g}", fix)
    by_name = dict(zip(listed, stated, strict=True))
    values = [by_name[name] for name in wanted]
    scale = math.fsum(values) if is_split and len(wanted) < len(listed) else 1.0
    return Start(tuple(math.log(v / scale) if is_split else v for v in values), is_split, path)
