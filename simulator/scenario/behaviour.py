"""A group's learning parameters: inherited, checked, and put in the model's own terms."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.compiled.lanes import Real
from simulator.learning.rules import EWA, LINEAR_MWU, RULES
from simulator.scenario import spec
from simulator.scenario.distributions import Distribution, Listed
from simulator.scenario.keys import GROWTH, MEMORY, RATE, BadKey
from simulator.scenario.yaml_text import KeyPath

# The five ways in which agents can differ. Each has its own draw, whichever way it is spelt.
DIMENSIONS = (RATE, MEMORY, ("delta",), GROWTH, ("initial_experience",))
AGENT = len(DIMENSIONS)  # a further one, whose "level" is the agent's number, for listed values
_POPULATION = ("population", "learning")


class Parameters(NamedTuple):
    """Each is a float, or an array over agents. `rate` is λ, or ε under the linear rule."""

    rate: Real
    eta: Real
    delta: Real
    kappa: Real
    experience: Real


class Stated(NamedTuple):
    """One parameter as the scenario spells it. A default has an empty path."""

    key: str
    value: spec.Parameter
    path: KeyPath = ()

    @property
    def varies(self) -> bool:
        """Whether agents differ in it."""
        return not isinstance(self.value, float)

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value that it takes."""
        return (self.value,) * 2 if isinstance(self.value, float) else self.value.within


class Statement(NamedTuple):
    """How each of DIMENSIONS is stated. `memory` gives η, and `growth` gives κ."""

    rate: Stated
    memory: Stated
    delta: Stated
    growth: Stated
    experience: Stated


_DEFAULTS = Statement._make(Stated(family[0], 1.0) for family in DIMENSIONS)


@dataclasses.dataclass(frozen=True)
class Behaviour:
    """`rule` is a position in RULES, and `demand` is the one that `a` refers to."""

    rule: int
    stated: Statement
    demand: float

    @functools.cached_property
    def spread(self) -> dict[int, Distribution | Listed]:
        """The dimensions in which the agents differ."""
        values = (stated.value for stated in self.stated)
        return {i: value for i, value in enumerate(values) if not isinstance(value, float)}

    @property
    def is_ewa(self) -> bool:
        """Whether the rule is the one that noise theory and the sEWA map are for."""
        return self.rule == EWA

    @property
    def linear(self) -> bool:
        """Whether the rule is linear multiplicative weights, whose rate is ε."""
        return self.rule == LINEAR_MWU

    @property
    def has_delta_below_one(self) -> bool:
        """Whether some agents weigh foregone payoffs less than those received."""
        return self.stated.delta.bounds[0] < 1

    @property
    def is_sewa(self) -> bool:
        """Whether δ = κ = E = 1 under the exponential rule."""
        _, _, delta, growth, experience = self.stated
        cumulative = growth.bounds == ((0, 0) if growth.key == "rho" else (1, 1))
        return self.is_ewa and cumulative and delta.bounds == experience.bounds == (1, 1)

    @functools.cached_property
    def common_parameters(self) -> Parameters:
        """The parameters of agents that do not differ."""
        assert not self.spread
        return self.parameters(np.zeros)

    def as_sewa(self) -> "Behaviour":
        """The sEWA agents with the same λ and η."""
        kept = _DEFAULTS._replace(rate=self.stated.rate, memory=self.stated.memory)
        return Behaviour(EWA, kept, self.demand)

    def parameters(self, levels: Callable[[int], Floats]) -> Parameters:
        """The parameters of agents at the given quantile levels in each dimension."""
        values: list[Real] = [stated.value for stated in self.stated]
        for dimension, distribution in self.spread.items():
            level = levels(AGENT if isinstance(distribution, Listed) else dimension)
            values[dimension] = distribution.quantile(level)
        rate, eta, delta, kappa, experience = Parameters(*values)
        eta = self.eta(eta)
        if self.stated.growth.key == "rho":
            kappa = np.maximum(1 - kappa / np.maximum(eta, 1e-300), 0.0)
        return Parameters(self.rate(rate), eta, delta, kappa, experience)

    def eta(self, stated: Real) -> Real:
        """η from a value in the scenario's spelling."""
        return 1 - stated if self.stated.memory.key == "sigma" else stated

    def rate(self, stated: Real) -> Real:
        """λ, or ε under the linear rule, from a value in the scenario's spelling."""
        key = self.stated.rate.key
        if key == "epsilon":
            return stated if self.linear else -np.log1p(-stated)
        intensity = stated / self.demand if key == "a" else stated
        return -np.expm1(-intensity) if self.linear else intensity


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
    stated = Statement._make(merged.get(index, each) for index, each in enumerate(_DEFAULTS))
    behaviour = Behaviour(RULES.index(own.rule or shared.rule or "ewa"), stated, demand)
    _check(behaviour, scenario.game)
    return behaviour


def _stated(learning: spec.Learning, path: KeyPath) -> dict[int, Stated]:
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


def _check(behaviour: Behaviour, game: spec.Game) -> None:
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
