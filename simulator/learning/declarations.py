"""Refusing, on import, a rule whose declarations are incomplete or clash with another's."""

from collections.abc import Iterator, Sequence

from simulator.errors import RuleError
from simulator.learning.parameters import INTENSITY, MEMORY
from simulator.learning.rule import Rule

# A rule's values become columns of tables, attributes of Mesa agents and arrays of checkpoints.
_TAKEN = {
    *("cell", "replicate", "agent", "step", "round", "group", "pair", "rule", "demand"),
    *("choice", "cost", "payoff", "discounted_cost", "attractions", "probabilities", "size"),
    *("index", "strategies", "is_open", "model", "pos", "random", "rng", "draw", "learn"),
    *(
        "share",
        "log_odds",
        "lambda_spread",
        "choices",
        "users",
        "shares",
        "sums",
        "discounted",
        "own_discounted",
    ),
    *dir(Rule),
    *("name", "parameters", "state", "weights", "attributes", "source_hash", "places", "block"),
}
_COLUMN_PREFIXES = ("payoff_", "cost_", "attraction_", "probability_", "initial_attraction")


def check_declarations(rules: Sequence[type[Rule]]) -> None:
    """Raise RuleError for the first fault."""
    for position, rule in enumerate(rules):
        for fault in (*_own_faults(rule), *_clashes(rule, rules[:position])):
            raise RuleError(f"{rule.__module__}.{rule.__name__}: {fault}")


def _own_faults(rule: type[Rule]) -> Iterator[str]:
    name = vars(rule).get("name")
    if not (isinstance(name, str) and name.isidentifier() and name.islower()):
        yield "give it a `name` of lower-case letters and underscores"
    if not rule.overrides("gain"):
        yield "it needs a method `gain`"
    if not (rule.overrides("next_attraction") or rule.overrides("update")):
        yield "it needs a method `next_attraction` or `update`"
    first = next(iter(rule.parameters), None)
    if rule.scenario_keys().get("lambda", "") != first:
        yield "declare `lambda_ = INTENSITY` first, since runs are compared with that λ's sEWA map"
    for value in (*rule.scenario_keys(), *rule.state, *rule.weights):
        if value in _TAKEN or value.startswith(_COLUMN_PREFIXES) or not value.islower():
            yield f"`{value}` is taken or not in lower case: choose another name"
    for value, shared, symbol in (("lambda", INTENSITY, "INTENSITY"), ("eta", MEMORY, "MEMORY")):
        if rule.parameters.get(value, shared) is not shared:
            yield f"`{value}` means the same in every rule: declare it as {symbol}"
    for value, parameter in rule.parameters.items():
        default = parameter.low if parameter.default is None else parameter.default
        if not parameter.low <= default <= parameter.high:
            yield f"the default of `{value}` lies outside its range"
    for value, state in rule.state.items():
        if isinstance(state.start, str) and state.start not in rule.parameters:
            yield f"`{value}` starts at `{state.start}`, which is not one of its parameters"
    for value in rule.weights.keys() - rule.named_by("age"):
        yield f"`age` does not set the weight `{value}`"
    for claim in {*rule.supports} - {"limits", "counts", "likelihood"}:
        yield f"`supports` is a tuple of any of 'limits', 'counts' and 'likelihood', not {claim!r}"


def _clashes(rule: type[Rule], others: Sequence[type[Rule]]) -> Iterator[str]:
    """Groups inherit keys, and sweeps change the rule, so a key must mean one thing in all."""
    for other in others:
        if vars(rule).get("name") == other.name:
            yield f"{other.__name__} has the same name"
        for key in rule.scenario_keys().keys() & other.scenario_keys().keys():
            if _meaning(rule, key) != _meaning(other, key):
                yield f"`{key}` has another default, range or spelling in {other.name}: rename it"
        for one, another in ((rule, other), (other, rule)):
            for value in one.state.keys() & another.scenario_keys().keys():
                yield f"`{value}` is state in {one.name} and a parameter in {another.name}"


def _meaning(rule: type[Rule], key: str) -> tuple[object, ...]:
    name = rule.scenario_keys()[key]
    parameter = rule.parameters[name]
    return parameter.default, parameter.low, parameter.high, {name, *parameter.spellings}
