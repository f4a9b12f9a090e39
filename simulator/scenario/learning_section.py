"""A group's `learning` section, with what it inherits, as a checked Behaviour."""

import contextlib
from collections.abc import Iterator, Mapping

from simulator.learning.parameters import BadParameter, Given
from simulator.learning.rule import Rule, attribute
from simulator.learning.rule_sets import rule_set
from simulator.learning.rules import DEFAULT_RULE, LEARNING_KEYS, RULES, parameter_of
from simulator.learning.support import check_methods
from simulator.model.behaviour import Behaviour, Stated
from simulator.readers.yaml_text import KeyPath
from simulator.scenario import spec
from simulator.scenario.keys import BadKey

_POPULATION = ("population", "learning")


def build_behaviour(
    scenario: spec.Spec, group: int, demand: float, listed: Mapping[str, Stated]
) -> Behaviour:
    """The behaviour of the group with this index, or BadKey."""
    rule = _rule(scenario, group)
    if not rule.is_released:
        check_methods(rule_set(rule))
    found = statements(scenario, group, listed)
    keys = rule.scenario_keys()
    for stated in found:
        if stated.key not in keys and not _is_default(stated):
            raise BadKey(stated.path, f"{rule.name} takes no {stated.key}", "remove it")
    own = {keys[stated.key]: stated for stated in found if stated.key in keys}
    for name, parameter in rule.parameters.items():
        if parameter.default is not None:
            own.setdefault(name, Stated(name, float(parameter.default)))
        elif name not in own:
            raise _missing(scenario, group, rule, name)
    behaviour = Behaviour(rule, {name: own[name] for name in rule.parameters}, demand)
    _check(behaviour, scenario.game)
    return behaviour


def statements(scenario: spec.Spec, group: int, listed: Mapping[str, Stated]) -> list[Stated]:
    """What holds for a group: the population's keys, unless its own or a file's replace them."""
    learning = scenario.population.groups[group].learning
    inherited = _stated(scenario.population.learning, _POPULATION)
    if learning.rule:  # of a population with another rule, it takes only what it can use
        keys = RULES[learning.rule].scenario_keys()
        inherited = {name: each for name, each in inherited.items() if each.key in keys}
    return list((inherited | _stated(learning, _path_of(group)) | dict(listed)).values())


@contextlib.contextmanager
def placing_refusals(behaviour: Behaviour) -> Iterator[None]:
    """Turn a rule's refusal of a parameter into a fault at the key that states it."""
    try:
        yield
    except BadParameter as refusal:
        path = behaviour.stated[refusal.name].path or _POPULATION
        raise BadKey(path, refusal.cause, refusal.fix) from None


def _rule(scenario: spec.Spec, group: int) -> type[Rule]:
    population = scenario.population
    name = population.groups[group].learning.rule or population.learning.rule
    return RULES[name] if name else DEFAULT_RULE


def _path_of(group: int) -> KeyPath:
    return "population", "groups", group, "learning"


def _stated(learning: spec.LearningSection, path: KeyPath) -> dict[str, Stated]:
    found: dict[str, Stated] = {}
    for key in LEARNING_KEYS if learning.model_fields_set else ():
        if (value := getattr(learning, attribute(key))) is None:
            continue
        if (name := parameter_of(key)[0]) in found:
            cause = f"{found[name].key} and {key} state the same thing"
            raise BadKey((*path, key), cause, "keep one of the two")
        found[name] = Stated(key, value, (*path, key))
    return found


def _is_default(stated: Stated) -> bool:
    """Another rule's key is harmless at its default, as where a sweep changes the rule."""
    _, parameter = parameter_of(stated.key)
    if stated.varies:
        return False
    if (spelling := parameter.spellings.get(stated.key)) is None:
        return stated.value == parameter.default
    needed = [parameter_of(key)[1].default if key != "demand" else 1.0 for key in spelling.needs]
    return None not in needed and spelling.convert(stated.value, *needed) == parameter.default


def _missing(scenario: spec.Spec, group: int, rule: type[Rule], name: str) -> BadKey:
    has_own_section = scenario.population.groups[group].learning.model_fields_set
    path = _path_of(group) if has_own_section else _POPULATION
    if name == rule.scenario_keys()["lambda"]:
        return BadKey(path, "the intensity of choice is missing", "give lambda, epsilon or a")
    return BadKey(path, f"the rule {rule.name} needs {name}", f"add {name}")


def _check(behaviour: Behaviour, game: spec.GameSection) -> None:
    rate = behaviour.rate
    if rate.key == "a" and game.kind != "two_route":
        raise BadKey(rate.path, "a belongs to two_route games", "give lambda, which is a/demand")
    if behaviour.rate_name == "lambda" and rate.key == "epsilon" and rate.bounds[1] >= 1:
        raise BadKey(rate.path, "epsilon reaches 1, where lambda is infinite", "keep it below 1")
    given = {
        name: Given(stated.key, *stated.bounds, is_default=not stated.path)
        for name, stated in behaviour.stated.items()
    }
    with placing_refusals(behaviour):
        behaviour.rule.check(given, has_endowment=game.endowment is not None)
