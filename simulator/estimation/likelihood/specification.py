"""Which parameters are free, and how the optimiser's vector x holds them."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from simulator.compiled.jit import Floats, Integers
from simulator.errors import InputError, did_you_mean
from simulator.estimation.likelihood.priors import Prior
from simulator.readers.numbers import parse_number
from simulator.readers.user_table import plain

CORE = ("lambda", "eta", "delta", "kappa", "initial_experience")
START, SPREAD, SHARE = "initial_attraction_", "lambda_spread", "share"
FRACTIONS = ("eta", "delta", "kappa", SHARE)
MAX_CLASSES = 10
_NORMAL_RANGE = 5.5  # standard deviations: all but 4e-8 of the subjects


def family(name: str) -> str:
    """A parameter's name without its class: delta for delta[2]."""
    return name.rpartition("[")[0] if name.endswith("]") else name


def limits(name: str) -> tuple[float, float]:
    """The values that the model allows a parameter."""
    if name.startswith(START):
        return -math.inf, math.inf
    return (0.0, 1.0) if family(name) in FRACTIONS else (0.0, math.inf)


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """x holds the free parameters, by class where they differ, then the classes' log odds.

    `nodes` is the size of the grid over ln λ, or 1 where λ is not random. The first strategy's
    initial attraction stays 0 unless the user fixes another, since only differences matter.
    """

    strategies: tuple[str, ...]
    fixed: Mapping[str, float]
    priors: Mapping[str, Prior]
    classes: int = 1
    common: tuple[str, ...] = ()
    nodes: int = 1

    @property
    def across_units(self) -> tuple[str, ...]:
        """What the groups of `by` share. With classes, `common` speaks of those."""
        return self.common if self.classes == 1 else ()

    @functools.cached_property
    def parameters(self) -> list[str]:
        """One class's parameters: the kernel's, then the standard deviation of ln λ."""
        return [*CORE, *(START + name for name in self.strategies), SPREAD]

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
        """The entries of x."""
        free = [name for name in self.parameters if name not in self.fixed]
        labels = dict.fromkeys(self.label(n, c) for c in range(self.classes) for n in free)
        return [*labels, *(f"log_odds[{c + 1}]" for c in range(1, self.classes))]

    @functools.cached_property
    def positions(self) -> Integers:
        """[class, parameter]: the place in x, or -1 if fixed."""
        places = {name: place for place, name in enumerate(self.names)}
        labels = ([self.label(n, c) for n in self.parameters] for c in range(self.classes))
        return np.array([[places.get(label, -1) for label in row] for row in labels])

    @functools.cached_property
    def free(self) -> Integers:
        """The kernel's parameters whose derivatives are needed."""
        needed = self.positions[0] >= 0
        needed[0] |= needed[-1]
        return np.flatnonzero(needed[:-1])

    @functools.cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Standard normal nodes and their log weights.

        An even grid, as a subject's likelihood is too narrow in ln λ for Gauss-Hermite nodes.
        """
        nodes = np.linspace(-1, 1, self.nodes) * (_NORMAL_RANGE if self.nodes > 1 else 0)
        return nodes, special.log_softmax(-(nodes**2) / 2)

    def values(self, x: Floats) -> Floats:
        """[..., class, parameter]."""
        fixed = np.array([self.fixed.get(name, 0.0) for name in self.parameters])
        padded = np.concatenate([x, np.zeros((*x.shape[:-1], 1))], axis=-1)
        return np.where(self.positions >= 0, padded[..., self.positions], fixed)

    def shares(self, x: Floats) -> Floats:
        """[..., class]."""
        odds = x[..., x.shape[-1] - self.classes + 1 :]
        return special.softmax(np.concatenate([np.zeros((*x.shape[:-1], 1)), odds], -1), axis=-1)

    def pack(self, values: Floats, shares: Floats | None = None) -> Floats:
        """The x with these `values` and `shares`; equal shares unless given."""
        x = np.zeros((*values.shape[:-2], len(self.names)))
        x[..., self.positions[self.positions >= 0]] = values[..., self.positions >= 0]
        if shares is not None and self.classes > 1:
            x[..., 1 - self.classes :] = np.log(shares[..., 1:] / shares[..., :1])
        return x

    def report(self, x: Floats) -> dict[str, Floats]:
        """What users see: each parameter (its mean over any classes), then each class's own."""
        values, shares = self.values(x), self.shares(x)
        starts = any(self.fixed.get(START + name) != 0 for name in self.strategies)
        means, own = {}, {}
        for index, name in enumerate(self.parameters):
            if (name == SPREAD and self.nodes == 1) or (name.startswith(START) and not starts):
                continue
            differs = self.label(name, 0) != name
            means[name] = (
                (values[..., index] * shares).sum(-1) if differs else values[..., 0, index]
            )
            for c in range(self.classes * differs):
                own[c, self.label(name, c)] = values[..., c, index]
        for c in range(self.classes * (self.classes > 1)):
            own[c, f"{SHARE}[{c + 1}]"] = shares[..., c]
        return means | {key[1]: own[key] for key in sorted(own, key=lambda key: key[0])}

    def homogeneous(self) -> "Model":
        """The same model with subjects alike."""
        return Model(self.strategies, {**self.fixed, SPREAD: 0.0}, self.priors)

    def restricted(self, fixed: Mapping[str, float]) -> "Model":
        """The same model with more parameters fixed."""
        return dataclasses.replace(self, fixed={**self.fixed, **fixed})


def build_model(
    strategies: tuple[str, ...],
    fix: Mapping[str, Any],
    free: list[str],
    priors: Mapping[str, Any],
    classes: int,
    common: list[str],
    random: list[str],
) -> Model:
    """Check the user's options."""
    starts = [START + name for name in strategies]
    known = [*CORE, *starts, *[SPREAD] * bool(random)]

    def resolve(stated: str) -> list[str]:
        name = {"phi": "eta", "sigma": "eta"}.get(plain(stated), plain(stated))
        if name == "rho":
            raise InputError("rho = eta·(1 - kappa) can only be fixed", "name eta or kappa", stated)
        found = [n for n in known if n == stated] or [n for n in known if plain(n) == name]
        if not found and name != "initial_attractions":
            fix = did_you_mean(stated, [*known, "initial_attractions"])
            raise InputError(f"there is no parameter '{stated}'", fix)
        return found or starts

    stated = _fixed_values(fix, resolve)
    freed = {name for each in free for name in resolve(each)}
    if freed & {*stated} - {*starts}:
        raise InputError(f"{min(freed & {*stated})} is both fixed and free", "choose one")
    if freed >= {*starts} and not {*stated} & {*starts}:
        freed.remove(starts[0])
    defaults = {"initial_experience": 1.0, **dict.fromkeys(starts, 0.0)}
    fixed = {name: value for name, value in defaults.items() if name not in freed} | stated
    if [plain(name) for name in random] not in ([], ["lambda"]):
        raise InputError("only lambda can be random", "use classes for the others", "random")
    if not isinstance(classes, int | np.integer) or not 1 <= classes <= MAX_CLASSES:
        raise InputError(f"it cannot be {classes}", f"give 1 to {MAX_CLASSES}", "classes")
    penalties = {
        name: Prior.parse(name, prior, limits(name))
        for key, prior in priors.items()
        for name in resolve(key)
    }
    if any(plain(key) == "sigma" for key in priors):
        raise InputError("it cannot have a prior", "give one for eta = 1 - sigma", "sigma")
    for name in penalties.keys() & (stated.keys() | (fixed.keys() - {starts[0]})):
        raise InputError(f"{name} is fixed, so its prior would do nothing", "drop one of the two")
    shared = tuple(name for each in common for name in resolve(each))
    if classes > 1 and all(name in fixed or name in shared for name in known):
        raise InputError("the classes cannot differ in anything", "fix or share fewer parameters")
    fixed |= {} if random else {SPREAD: 0.0}
    return Model(strategies, fixed, penalties, classes, shared, 25 if random else 1)


def _fixed_values(fix: Mapping[str, Any], resolve: Any) -> dict[str, float]:
    fixed: dict[str, float] = {}
    for key, stated in fix.items():
        try:
            value = parse_number(stated.item() if isinstance(stated, np.generic) else stated)
        except InputError as error:
            raise InputError(error.cause, error.fix, key) from None
        is_sigma = plain(key) == "sigma"
        for name in ["rho"] if plain(key) == "rho" else resolve(key):
            low, high = (0, 1) if name == "rho" else limits(name)
            if not low <= value <= high:
                raise InputError(
                    f"it cannot be {value:g}", f"keep it from {low:g} to {high:g}", key
                )
            if name in fixed:
                raise InputError(f"{name} is fixed twice", "keep one of the two", key)
            fixed[name] = 1 - value if is_sigma else value
    rho = fixed.pop("rho", None)
    return fixed if rho is None else fixed | _from_rho(rho, fixed)


def _from_rho(rho: float, fixed: Mapping[str, float]) -> dict[str, float]:
    """What Camerer and Ho's ρ = η(1 - κ) says of whichever of η and κ is not fixed."""
    eta, kappa = fixed.get("eta"), fixed.get("kappa")
    if eta is None and kappa is None:
        if rho == 0:  # η = 0 would do too, but κ has no effect there, so κ = 1 includes it
            return {"kappa": 1.0}
        if rho == 1:
            return {"eta": 1.0, "kappa": 0.0}
        cause = f"rho = eta·(1 - kappa) = {rho:g} ties kappa to eta, which the fit cannot do"
        raise InputError(cause, "fix eta or kappa as well, or fix kappa in place of rho", "rho")
    most = (1.0 if eta is None else eta) * (1 - (kappa or 0.0))
    if rho > most + 1e-9 or (None not in (eta, kappa) and rho < most - 1e-9):
        stated = " and ".join(f"{n} = {fixed[n]:g}" for n in ("eta", "kappa") if n in fixed)
        cause = f"rho = eta·(1 - kappa) cannot be {rho:g} with {stated}"
        raise InputError(cause, "drop rho, or change the values", "rho")
    if kappa is None:
        return {"kappa": max(1 - rho / most, 0.0) if most else 1.0}
    return {"eta": min(rho / most, 1.0)} if eta is None and most else {}
