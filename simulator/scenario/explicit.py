"""A scenario with every default written out."""

from typing import Any

from simulator.games.game import DEFAULT_BPR
from simulator.learning.rules import DEFAULT_RULE, RULES
from simulator.scenario.keys import START
from simulator.scenario.resolving import Resolved
from simulator.scenario.spec import DEFAULT_PATHS, Spec
from simulator.scenario.sweep import with_numbers


def explicit_tree(cell: Resolved, *, swept: bool) -> dict[str, Any]:
    """Valid input that gives the same run.

    Groups still inherit, and a default that follows another key still follows it where a sweep or
    an event could change that key.
    """
    tree = _dump(cell.spec)
    game, population, run, record = (tree[key] for key in ("game", "population", "run", "record"))
    game.setdefault("endowment", 0.0)
    if game["kind"] == "two_route":
        game.setdefault("demand", 1.0)
    elif game["kind"] == "congestion" and not swept:
        game.setdefault("strategies", {name: [name] for name in game["resources"]})
    if game["kind"] == "network":
        game.setdefault("paths", DEFAULT_PATHS)
    else:
        for resource in game["resources"].values():
            resource |= {"toll": 0.0, "closed": False} | resource
            if "bpr" in resource:
                resource["bpr"] = DEFAULT_BPR | resource["bpr"]
    learning = population["learning"]
    for name, parameter in RULES[learning.setdefault("rule", DEFAULT_RULE.name)].parameters.items():
        if parameter.default is not None:
            _default(learning, (name, *parameter.spellings), name, float(parameter.default))
    population.setdefault("foregone", "counterfactual")
    _default(population, START, "initial_attractions", 0.0)
    events = (event for event in tree["events"] if swept or event["step"] < run["steps"])
    tree["events"] = [event | {"set": with_numbers(event["set"])} for event in events]
    if run["burn_in"] == "half" and not swept and not tree["events"]:
        run["burn_in"] = run["steps"] // 2
    record |= {name: name in cell.setup.recorded for name in ("trace", "totals", "resources")}
    tree = _dump(Spec.model_validate(tree))  # which puts the keys in the format's order
    groups = tree["population"]["groups"]
    groups[:] = ({"name": g["name"]} | {k: v for k, v in g.items() if v != {}} for g in groups)
    return tree


def _dump(spec: Spec) -> dict[str, Any]:
    return spec.model_dump(by_alias=True, exclude_none=True, exclude={"sweep"})


def _default(section: dict[str, Any], family: tuple[str, ...], key: str, value: float) -> None:
    if section.keys().isdisjoint(family):
        section[key] = value
