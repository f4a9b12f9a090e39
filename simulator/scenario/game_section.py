"""The `game` section as a Game."""

from collections.abc import Sequence

from simulator.errors import did_you_mean
from simulator.games.game import DEFAULT_BPR, Cost, Game, Resource
from simulator.readers.yaml_text import KeyPath
from simulator.scenario import spec
from simulator.scenario.keys import COST_FORMS, TWO_ROUTES, BadKey, find_name

MAX_STRATEGIES = 2000
_LARGEST_COST_EXPONENT = 100
_OWN_KEYS = {
    "two_route": ("b",),
    "congestion": ("strategies",),
    "network": ("net", "trips", "nodes", "paths", "toll_factor", "distance_factor"),
}


def build_game(
    section: spec.GameSection, agents: int, links: Sequence[Resource] = (), trips: float = 1.0
) -> Game:
    """The game that the section describes, or BadKey.

    A network brings its `links` and its total `trips`, and gets its strategies afterwards.
    """
    for kind, keys in _OWN_KEYS.items():
        for key in keys if kind != section.kind else ():
            if getattr(section, key) is not None:
                raise BadKey(("game", key), f"{section.kind} takes no {key}", "remove it")
    given = {link.name: link for link in links}
    if section.kind == "two_route":
        if section.b is None:
            raise BadKey(("game", "b"), "two_route needs b", "add b, between 0 and 1")
        slopes = zip(TWO_ROUTES, (1 - section.b, section.b), strict=True)
        given = {name: Resource(name, Cost.polynomial(0, slope)) for name, slope in slopes}
    elif section.kind == "congestion":
        if section.demand is None:
            fix = "add demand: the total load, or `agents` for one unit each"
            raise BadKey(("game", "demand"), "a congestion game needs its demand", fix)
        if not section.resources:
            fix = "add them, like resources: {main: {polynomial: [6, 2]}}"
            raise BadKey(("game", "resources"), "a congestion game needs resources", fix)
    for name, stated in section.resources.items():
        if section.kind != "congestion" and name not in given:
            raise BadKey(
                ("game", "resources", name),
                f"there is no resource '{name}'",
                did_you_mean(name, given),
            )
        given[name] = _resource(name, stated, given.get(name), section.kind)
    demand = float(agents if section.demand == "agents" else section.demand or trips)
    strategies = {} if links else _strategies(section, list(given))
    return Game(tuple(given.values()), strategies, demand, section.endowment or 0.0)


def check_costs(game: Game, reach: list[float]) -> None:
    """Check that each cost is defined and finite up to the largest load that its resource gets."""
    for resource, load in zip(game.resources, reach, strict=True):
        path, knots = ("game", "resources", resource.name), resource.cost.knots
        if knots and (knots[0][0] > 0 or knots[-1][0] < load * (1 - 1e-12)):
            cause = (
                f"it spans loads {knots[0][0]:g} to {knots[-1][0]:g}, but 0 to {load:g} can occur"
            )
            raise BadKey((*path, "table"), cause, "add the cost at the missing load")
        for term in resource.cost.terms:
            if term.power and load / term.capacity > 10 ** (
                _LARGEST_COST_EXPONENT / max(term.power, 1)
            ):
                cause = f"the cost overflows at a load of {load:g}"
                raise BadKey(path, cause, "measure the demand in larger units")


def known_name(name: str, known: list[str], what: str, path: KeyPath) -> str:
    """The known name that the user means, or BadKey."""
    if (found := find_name(name, known)) is None:
        raise BadKey(path, f"there is no {what} '{name}'", did_you_mean(name, known))
    return found


def _resource(
    name: str, stated: spec.ResourceSection, given: Resource | None, kind: str
) -> Resource:
    """What is stated, over what the kind of game gives."""
    path = ("game", "resources", name)
    forms = sum(getattr(stated, form) is not None for form in COST_FORMS)
    if forms and kind == "two_route":
        raise BadKey(path, "two_route's costs come from b", "use kind: congestion for others")
    if forms > 1 or not (forms or given):
        raise BadKey(
            path, "a resource needs exactly one cost", f"give one of {', '.join(COST_FORMS)}"
        )
    if stated.bpr:
        arguments = (given.cost.bpr_arguments if given else DEFAULT_BPR) | stated.bpr.model_dump(
            exclude_none=True
        )
        for key in {"free_flow_time", "capacity"} - arguments.keys():
            raise BadKey((*path, "bpr", key), "this key is required", f"add {key}")
        cost = Cost.bpr(**arguments)
    elif stated.table:
        cost = Cost(knots=tuple(stated.table.items()))
    else:
        cost = given.cost if given and not forms else Cost.polynomial(*stated.polynomial or ())
    toll = (given.toll if given else 0.0) if stated.toll is None else stated.toll
    shock = (stated.shock.add, stated.shock.probability) if stated.shock else (0.0, 0.0)
    closed = bool(given and given.closed) if stated.closed is None else stated.closed
    return Resource(name, cost, toll, *shock, closed)


def _strategies(section: spec.GameSection, resources: list[str]) -> dict[str, tuple[int, ...]]:
    positions = {name: index for index, name in enumerate(resources)}
    stated = (
        {name: [name] for name in resources} if section.strategies is None else section.strategies
    )
    if not 0 < len(stated) <= MAX_STRATEGIES:
        fix = f"give from 1 to {MAX_STRATEGIES:,}"
        raise BadKey(("game", "strategies"), f"there are {len(stated):,} strategies", fix)
    strategies = {}
    for name, used in stated.items():
        path = ("game", "strategies", name)
        names = (r if r in positions else known_name(r, resources, "resource", path) for r in used)
        strategies[name] = tuple(sorted({positions[resource] for resource in names}))
    return strategies
