"""A group's learning parameters: inherited, checked, and put in the model's own terms."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.compiled.lanes import Real
from simulator.learning.rules import EWA, LINEAR_MWU
from simulator.model.distributions import Distribution, Listed
from simulator.readers.yaml_text import KeyPath

RATE, MEMORY, GROWTH = ("lambda", "epsilon", "a"), ("eta", "sigma", "phi"), ("kappa", "rho")
# The five ways in which agents can differ. Each has its own draw, whichever way it is spelt.
DIMENSIONS = (RATE, MEMORY, ("delta",), GROWTH, ("initial_experience",))
AGENT = len(DIMENSIONS)  # a further one, whose "level" is the agent's number, for listed values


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
    value: float | Distribution | Listed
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


DEFAULTS = Statement._make(Stated(family[0], 1.0) for family in DIMENSIONS)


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
        kept = DEFAULTS._replace(rate=self.stated.rate, memory=self.stated.memory)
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
