"""The `game` section as a Game."""

from simulator.errors import did_you_mean
from simulator.games.game import Cost, Game, Resource
from simulator.scenario import spec
from simulator.scenario.keys import COST_FORMS, TWO_ROUTES, BadKey, find_name
from simulator.scenario.yaml_text import KeyPath

MAX_STRATEGIES = 2000
_LARGEST_COST_EXPONENT = 100


def build_game(section: spec.Game, agents: int) -> Game:
    """The game that the section describes, or BadKey."""
    if section.kind == "two_route":
        _refuse(section, "strategies")
        if section.b is None:
            raise BadKey(("game", "b"), "two_route needs b", "add b, between 0 and 1")
        slopes = (1 - section.b, section.b)
        costs = {name: Cost.polynomial(0, b) for name, b in zip(TWO_ROUTES, slopes, strict=True)}
        _check_amendments(section, costs)
    else:
        _refuse(section, "b")
        if section.demand is None:
            fix = "add demand: the total load, or `agents` for one unit each"
            raise BadKey(("game", "demand"), "a congestion game needs its demand", fix)
        if not section.resources:
            fix = "add them, like resources: {main: {polynomial: [6, 2]}}"
            raise BadKey(("game", "resources"), "a congestion game needs resources", fix)
        costs = {name: _cost(name, stated) for name, stated in section.resources.items()}
    resources = tuple(_resource(name, cost, section) for name, cost in costs.items())
    demand = float(agents if section.demand == "agents" else section.demand or 1.0)
    return Game(resources, _strategies(section, list(costs)), demand, section.endowment or 0.0)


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


def _refuse(section: spec.Game, *keys: str) -> None:
    for key in keys:
        if getattr(section, key) is not None:
            raise BadKey(("game", key), f"{section.kind} takes no {key}", "remove it")


def _check_amendments(section: spec.Game, costs: dict[str, Cost]) -> None:
    """Where the kind of game fixes the costs, `resources` adds only tolls, shocks and closures."""
    for name, stated in section.resources.items():
        path = ("game", "resources", name)
        if name not in costs:
            raise BadKey(path, f"there is no resource '{name}'", did_you_mean(name, costs))
        if any(getattr(stated, form) for form in COST_FORMS):
            raise BadKey(path, "two_route's costs come from b", "use kind: congestion for others")


def _cost(name: str, stated: spec.Resource) -> Cost:
    if sum(getattr(stated, form) is not None for form in COST_FORMS) != 1:
        fix = "give one of polynomial, bpr and table"
        raise BadKey(("game", "resources", name), "a resource needs exactly one cost", fix)
    if stated.bpr:
        return Cost.bpr(**stated.bpr.model_dump())
    if stated.table:
        return Cost(knots=tuple(stated.table.items()))
    return Cost.polynomial(*stated.polynomial or ())


def _resource(name: str, cost: Cost, section: spec.Game) -> Resource:
    if (stated := section.resources.get(name)) is None:
        return Resource(name, cost)
    shock = (stated.shock.add, stated.shock.probability) if stated.shock else (0.0, 0.0)
    return Resource(name, cost, stated.toll, *shock, stated.closed)


def _strategies(section: spec.Game, resources: list[str]) -> dict[str, tuple[int, ...]]:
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
