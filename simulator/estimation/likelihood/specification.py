"""Which parameters are free, and how the optimiser's vector x holds them."""

import dataclasses
import functools
import math
from collections.abc import Mapping

import numpy as np
from scipy import special

from simulator.compiled.jit import Floats, Integers
from simulator.estimation.likelihood.any_rule import LAMBDA, RuleLikelihood
from simulator.estimation.likelihood.priors import Prior
from simulator.learning.rule import Rule

INITIAL_ATTRACTION = "initial_attraction_"  # before a strategy's name
SPREAD = "lambda_spread"  # the standard deviation of ln λ, where λ is random
SHARE = "share"  # of a latent class
_NORMAL_RANGE = 5.5  # standard deviations: all but 4e-8 of the subjects


def base_name(name: str) -> str:
    """A parameter's name without its class: delta for delta[2]."""
    return name.rpartition("[")[0] if name.endswith("]") else name


def allowed_range(rule: type[Rule], name: str) -> tuple[float, float]:
    """The values that a model of this rule allows a parameter."""
    if name.startswith(INITIAL_ATTRACTION):
        return -math.inf, math.inf
    if parameter := rule.parameters.get(base_name(name)):
        return float(parameter.low), float(parameter.high)
    return 0.0, 1.0 if base_name(name) == SHARE else math.inf


@dataclasses.dataclass(frozen=True, eq=False)
class Specification:
    """The model to fit: which parameters are fixed, which have priors, and how subjects differ.

    The optimiser works on a vector x, whose elements are called entries. They are the free
    parameters, once for each class unless `common`, and then the log odds of each later class
    against the first.

    `nodes` is the size of the grid over ln λ, or 1 where λ is not random. The first strategy's
    initial attraction stays 0 unless the user fixes another, since only differences matter.
    """

    likelihood: RuleLikelihood
    strategies: tuple[str, ...]
    fixed: Mapping[str, float]
    priors: Mapping[str, Prior]
    classes: int = 1
    common: tuple[str, ...] = ()
    nodes: int = 1

    @property
    def rule(self) -> type[Rule]:
        """The learning rule."""
        return self.likelihood.rule

    @property
    def across_units(self) -> tuple[str, ...]:
        """The parameters that the groups of `by` share. With classes, `common` is about classes."""
        return self.common if self.classes == 1 else ()

    @functools.cached_property
    def parameters(self) -> list[str]:
        """One class's parameters: the rule's, the initial attractions, and the spread of λ."""
        return [
            *self.likelihood.parameters,
            *(INITIAL_ATTRACTION + name for name in self.strategies),
            SPREAD,
        ]

    @property
    def is_mixture(self) -> bool:
        """Whether subjects differ."""
        return self.classes * self.nodes > 1

    def label(self, name: str, index: int) -> str:
        """What a parameter is called in one class."""
        shared = self.classes == 1 or name in self.common or name in self.fixed
        return name if shared else f"{name}[{index + 1}]"

    @functools.cached_property
    def names(self) -> list[str]:
        """The name of each entry of x."""
        free = [name for name in self.parameters if name not in self.fixed]
        labels = dict.fromkeys(self.label(n, c) for c in range(self.classes) for n in free)
        return [*labels, *(f"log_odds[{c + 1}]" for c in range(1, self.classes))]

    @functools.cached_property
    def positions(self) -> Integers:
        """Each parameter's entry in x, or -1 if it is fixed, as [class, parameter]."""
        places = {name: place for place, name in enumerate(self.names)}
        labels = ([self.label(n, c) for n in self.parameters] for c in range(self.classes))
        return np.array([[places.get(label, -1) for label in row] for row in labels])

    @functools.cached_property
    def free(self) -> Integers:
        """The positions of the parameters whose derivatives are needed."""
        needed = self.positions[0] >= 0
        needed[LAMBDA] |= needed[-1]  # the spread's derivative follows from λ's
        return np.flatnonzero(needed[:-1])

    @functools.cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Standard normal nodes and their log weights.

        An even grid, as a subject's likelihood is too narrow in ln λ for Gauss-Hermite nodes.
        """
        nodes = np.linspace(-1, 1, self.nodes) * (_NORMAL_RANGE if self.nodes > 1 else 0)
        return nodes, special.log_softmax(-(nodes**2) / 2)

    def values(self, x: Floats) -> Floats:
        """Every parameter's value at x, fixed ones too, as [..., class, parameter]."""
        fixed = np.array([self.fixed.get(name, 0.0) for name in self.parameters])
        padded = np.concatenate([x, np.zeros((*x.shape[:-1], 1))], axis=-1)
        return np.where(self.positions >= 0, padded[..., self.positions], fixed)

    def shares(self, x: Floats) -> Floats:
        """Each class's share of the subjects at x, as [..., class]."""
        odds = x[..., x.shape[-1] - self.classes + 1 :]
        return special.softmax(np.concatenate([np.zeros((*x.shape[:-1], 1)), odds], -1), axis=-1)

    def pack(self, values: Floats, shares: Floats | None = None) -> Floats:
        """The x with these `values` and `shares`; equal shares unless given."""
        x = np.zeros((*values.shape[:-2], len(self.names)))
        x[..., self.positions[self.positions >= 0]] = values[..., self.positions >= 0]
        if shares is not None and self.classes > 1:
            x[..., 1 - self.classes :] = np.log(shares[..., 1:] / shares[..., :1])
        return x

    def reported_values(self, x: Floats) -> dict[str, Floats]:
        """What users see: each parameter (its mean over any classes), then each class's own."""
        values, shares = self.values(x), self.shares(x)
        starts = any(self.fixed.get(INITIAL_ATTRACTION + name) != 0 for name in self.strategies)
        means, own = {}, {}
        for index, name in enumerate(self.parameters):
            if (name == SPREAD and self.nodes == 1) or (
                name.startswith(INITIAL_ATTRACTION) and not starts
            ):
                continue
            differs = self.label(name, 0) != name
            means[name] = (
                (values[..., index] * shares).sum(-1) if differs else values[..., 0, index]
            )
            if differs:
                for c in range(self.classes):
                    own[c, self.label(name, c)] = values[..., c, index]
        if self.classes > 1:
            for c in range(self.classes):
                own[c, f"{SHARE}[{c + 1}]"] = shares[..., c]
        return means | {key[1]: own[key] for key in sorted(own, key=lambda key: key[0])}

    def homogeneous(self) -> "Specification":
        """The same model with subjects alike."""
        return Specification(
            self.likelihood, self.strategies, {**self.fixed, SPREAD: 0.0}, self.priors
        )

    def restricted(self, fixed: Mapping[str, float]) -> "Specification":
        """The same model with more parameters fixed."""
        return dataclasses.replace(self, fixed={**self.fixed, **fixed})
