"""From the options of `estimate` to a `Specification`."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from simulator.errors import InputError, did_you_mean
from simulator.estimation.likelihood import parameter_names
from simulator.estimation.likelihood.any_rule import RuleLikelihood
from simulator.estimation.likelihood.ewa import EWALikelihood
from simulator.estimation.likelihood.priors import Prior
from simulator.estimation.likelihood.specification import (
    INITIAL_ATTRACTION,
    SPREAD,
    Specification,
    allowed_range,
)
from simulator.learning.rules import RULES
from simulator.learning.rules.ewa import EWA
from simulator.learning.support import supports
from simulator.readers.user_table import plain

MAX_CLASSES = 10
_FIRST_NODES = 25  # of the grid over a random λ, which the search refines


def likelihood_of(rule: str) -> RuleLikelihood:
    """The likelihood of the rule that the option `rule` names."""
    if (found := RULES.get(plain(str(rule)))) is None:
        raise InputError(f"there is no rule '{rule}'", did_you_mean(str(rule), RULES), "rule")
    if not supports(found, "likelihood"):
        able = ", ".join(name for name, each in RULES.items() if "likelihood" in each.supports)
        raise InputError(
            f"the rule {found.name} cannot be estimated", f"use one of: {able}", "rule"
        )
    return EWALikelihood(found) if found is EWA else RuleLikelihood(found)


def build_specification(
    likelihood: RuleLikelihood,
    strategies: tuple[str, ...],
    fix: Mapping[str, Any],
    free: list[str],
    priors: Mapping[str, Any],
    classes: int,
    common: list[str],
    random: list[str],
) -> Specification:
    """Check the options of `estimate` that describe the model, and return that model."""
    starts = [INITIAL_ATTRACTION + name for name in strategies]
    known = [*likelihood.parameters, *starts]
    if random:
        known.append(SPREAD)

    under = "" if likelihood.rule is EWA else f" in the rule {likelihood.rule.name}"

    def resolve(stated: str) -> list[str]:
        name = parameter_names.standard_name(stated)
        found = [n for n in known if n == stated] or [n for n in known if plain(n) == name]
        if not found and name != "initial_attractions":
            fix = did_you_mean(stated, [*known, "initial_attractions"])
            raise InputError(f"there is no parameter '{stated}'{under}", fix)
        return found or starts

    stated = parameter_names.fixed_values(
        fix, resolve, functools.partial(allowed_range, likelihood.rule)
    )
    freed = {name for each in free for name in resolve(each)}
    if freed & {*stated} - {*starts}:
        raise InputError(f"{min(freed & {*stated})} is both fixed and free", "choose one")
    if freed >= {*starts} and not {*stated} & {*starts}:
        freed.remove(starts[0])
    defaults = likelihood.fixed_unless_freed | dict.fromkeys(starts, 0.0)
    fixed = {name: value for name, value in defaults.items() if name not in freed} | stated
    if [plain(name) for name in random] not in ([], ["lambda"]):
        raise InputError("only lambda can be random", "use classes for the others", "random")
    if not isinstance(classes, int | np.integer) or not 1 <= classes <= MAX_CLASSES:
        raise InputError(f"it cannot be {classes}", f"give 1 to {MAX_CLASSES}", "classes")
    penalties = {
        name: Prior.parse(name, prior, allowed_range(likelihood.rule, name))
        for key, prior in priors.items()
        for name in resolve(key)
    }
    parameter_names.check_priors(priors)
    for name in penalties.keys() & (stated.keys() | (fixed.keys() - {starts[0]})):
        raise InputError(f"{name} is fixed, so its prior would do nothing", "drop one of the two")
    shared = tuple(name for each in common for name in resolve(each))
    if classes > 1 and all(name in fixed or name in shared for name in known):
        raise InputError("the classes cannot differ in anything", "fix or share fewer parameters")
    fixed |= {} if random else {SPREAD: 0.0}
    return Specification(
        likelihood, strategies, fixed, penalties, classes, shared, _FIRST_NODES if random else 1
    )
