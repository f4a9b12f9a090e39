"""The learning rules, one to a file. Every file here is imported, so a rule needs no listing."""

from collections.abc import Collection

from simulator.discovery import subclasses_in
from simulator.learning.declarations import check_declarations
from simulator.learning.parameters import Parameter
from simulator.learning.rule import Rule
from simulator.learning.rule_sets import RuleSet, rule_set
from simulator.learning.rules.ewa import EWA

DEFAULT_RULE: type[Rule] = EWA
_FOUND = sorted(subclasses_in(__name__, Rule), key=lambda rule: rule is not DEFAULT_RULE)
check_declarations(_FOUND)
RULES = {rule.name: rule for rule in _FOUND}


def parameter_of(key: str) -> tuple[str, Parameter]:
    """The name and declaration of the parameter that a key states, in the first rule with it."""
    rule = next(rule for rule in RULES.values() if key in rule.scenario_keys())
    return rule.scenario_keys()[key], rule.parameters[rule.scenario_keys()[key]]


LEARNING_KEYS = tuple(dict.fromkeys(key for rule in RULES.values() for key in rule.scenario_keys()))


def alternative_spellings(key: str) -> tuple[str, ...]:
    """The keys, this one among them, that state the same parameter."""
    name, parameter = parameter_of(key)
    return (name, *parameter.spellings)


def compiled_with(rules: Collection[type[Rule]], feature: str = "") -> RuleSet:
    """The rules to compile into a kernel that is to play these, and may need a `feature` of them.

    The default rule has kernels to itself, so that no other slows it. The released rules share
    theirs, so that no mixture of them needs a further compilation.
    """
    if all(rule is DEFAULT_RULE for rule in rules):
        return rule_set(DEFAULT_RULE)
    able = (rule for rule in RULES.values() if not feature or feature in rule.supports)
    return rule_set(*(rule for rule in able if rule.is_released or rule in rules))
