"""A group's `learning` section, inherited and checked, as a Behaviour."""

from simulator.learning.rules import RULES
from simulator.model.behaviour import DEFAULTS, DIMENSIONS, Behaviour, Stated, Statement
from simulator.readers.yaml_text import KeyPath
from simulator.scenario import spec
from simulator.scenario.keys import BadKey

_POPULATION = ("population", "learning")


def build_behaviour(
    scenario: spec.Spec, group: int, demand: float, listed: dict[int, Stated]
) -> Behaviour:
    """The behaviour of the group with this index, or BadKey. `listed` values replace others."""
    shared, own = scenario.population.learning, scenario.population.groups[group].learning
    own_path = ("population", "groups", group, "learning")
    inherited, mine = _stated(shared, _POPULATION), _stated(own, own_path)
    if own.rule == "linear_mwu":
        inherited = {0: inherited[0]} if 0 in inherited else {}
    merged = inherited | mine | listed
    if 0 not in merged:
        path = own_path if own.model_fields_set else _POPULATION
        raise BadKey(path, "the intensity of choice is missing", "give lambda, epsilon or a")
    stated = Statement._make(merged.get(index, each) for index, each in enumerate(DEFAULTS))
    behaviour = Behaviour(RULES.index(own.rule or shared.rule or "ewa"), stated, demand)
    _check(behaviour, scenario.game)
    return behaviour


def _stated(learning: spec.LearningSection, path: KeyPath) -> dict[int, Stated]:
    found: dict[int, Stated] = {}
    for dimension, family in enumerate(DIMENSIONS if learning.model_fields_set else ()):
        for key in family:
            value = getattr(learning, "lambda_" if key == "lambda" else key)
            if value is None:
                continue
            if dimension in found:
                cause = f"{found[dimension].key} and {key} state the same thing"
                raise BadKey((*path, key), cause, "keep one of the two")
            found[dimension] = Stated(key, value, (*path, key))
    return found


def _check(behaviour: Behaviour, game: spec.GameSection) -> None:
    rate, memory, delta, growth, _ = behaviour.stated
    if rate.key == "a" and game.kind != "two_route":
        raise BadKey(rate.path, "a belongs to two_route games", "give lambda, which is a/demand")
    if behaviour.linear:
        for stated in behaviour.stated[1:]:
            if stated.value != (0 if stated.key in ("sigma", "rho") else 1):
                raise BadKey(stated.path, f"linear_mwu takes no {stated.key}", "remove it")
    elif rate.key == "epsilon" and rate.bounds[1] >= 1:
        raise BadKey(rate.path, "epsilon reaches 1, where lambda is infinite", "keep it below 1")
    least_eta = min(map(behaviour.eta, memory.bounds))
    if growth.key == "rho" and growth.bounds[1] > least_eta + 1e-15:
        cause = f"rho = eta·(1 - kappa) cannot exceed eta, which can be {least_eta:g}"
        raise BadKey(growth.path, cause, "lower rho, or give kappa")
    needed = {"game.endowment": game.endowment is None, "kappa (or rho)": not growth.path}
    if behaviour.has_delta_below_one and any(needed.values()):
        cause = "with delta below 1 the results depend on the level of payoffs and on kappa"
        missing = " and ".join(key for key, is_missing in needed.items() if is_missing)
        raise BadKey(delta.path, cause, f"state {missing}")
