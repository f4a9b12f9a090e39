"""How a group learns: its rule, and each parameter as the scenario states it."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from simulator.compiled.jit import Floats
from simulator.compiled.lanes import Real
from simulator.learning.rule import Rule
from simulator.learning.rules.ewa import EWA
from simulator.model.distributions import Distribution, Listed
from simulator.readers.yaml_text import KeyPath

# By name: a float where agents agree, and an array over agents where they differ.
Parameters = dict[str, Real]

# Values that a file lists go by the agent's row there, in place of a parameter's quantile level.
FILE_ROW = "row of the file"


class Stated(NamedTuple):
    """One parameter under the key that the scenario uses for it. A default has an empty path."""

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


@dataclasses.dataclass(frozen=True, eq=False)
class Behaviour:
    """A learning rule with its parameters, which may be distributions over agents."""

    rule: type[Rule]
    stated: Mapping[str, Stated]  # for each of the rule's parameters, in their order
    demand: float  # the one that `a` refers to

    @functools.cached_property
    def distributions(self) -> dict[str, Distribution | Listed]:
        """The parameters that are stated as distributions, or listed in a file."""
        values = {name: stated.value for name, stated in self.stated.items()}
        return {name: value for name, value in values.items() if not isinstance(value, float)}

    @functools.cached_property
    def varying(self) -> set[str]:
        """The parameters in which agents differ. Stated as ρ, κ differs wherever η does."""
        found = set(self.distributions)
        for name in self.stated:
            if found.intersection(self._needs(name)):
                found.add(name)
        return found

    def parameters(
        self, levels: Callable[[str], Floats], names: Collection[str] | None = None
    ) -> Parameters:
        """The parameters, or the named ones, of agents at some quantile levels of each."""
        found: Parameters = {}
        for name, stated in self.stated.items():
            if names is not None and name not in names:
                continue
            value: Real = stated.value
            if stated.varies:
                value = value.quantile(levels(FILE_ROW if isinstance(value, Listed) else name))
            found[name] = self.converted(name, value, found)
        return found

    @functools.cached_property
    def common_parameters(self) -> Parameters:
        """The parameters of agents that do not differ."""
        assert not self.distributions
        return self.extreme_parameters(greatest=False)

    def extreme_parameters(self, greatest: bool) -> Parameters:
        """The parameters where each is stated at its least, or at its greatest."""
        found: Parameters = {}
        for name, stated in self.stated.items():
            found[name] = self.converted(name, stated.bounds[greatest], found)
        return found

    def converted(self, name: str, value: Real, earlier: Parameters | None = None) -> Real:
        """A parameter, from a value under the scenario's key for it: η from σ, say."""
        spelling = self.rule.parameters[name].spellings.get(self.stated[name].key)
        if spelling is None:
            return value
        known = {"demand": self.demand, **(earlier or {})}
        return spelling.convert(value, *(known[each] for each in spelling.needs))

    def _needs(self, name: str) -> tuple[str, ...]:
        spelling = self.rule.parameters[name].spellings.get(self.stated[name].key)
        return spelling.needs if spelling else ()

    @property
    def learns_from_own_choice(self) -> bool:
        """Whether some agents' gains depend on what they chose, as under EWA with δ < 1."""
        alike_at = self.rule.learns_alike_at
        if alike_at is None:
            return True
        return any(
            self.stated[name].key != name or self.stated[name].bounds != (value, value)
            for name, value in alike_at.items()
        )

    # Every rule is compared with sEWA agents, so these speak of λ and η whatever the rule.

    @property
    def rate_name(self) -> str:
        """The parameter that `lambda` states: λ itself, or the linear rule's ε."""
        return next(iter(self.stated))

    @property
    def rate(self) -> Stated:
        """How that parameter is stated."""
        return self.stated[self.rate_name]

    @property
    def eta_bounds(self) -> tuple[float, float]:
        """The least and the greatest η. A rule without one forgets nothing."""
        if "eta" not in self.stated:
            return 1.0, 1.0
        ends = [self.converted("eta", end) for end in self.stated["eta"].bounds]
        return min(ends), max(ends)

    @property
    def is_ewa(self) -> bool:
        """Whether the rule is the one that noise theory and the sEWA map are for."""
        return self.rule is EWA

    @property
    def is_sewa(self) -> bool:
        """Whether these are EWA agents with δ = κ = E = 1."""
        if not self.is_ewa:
            return False
        kappa = self.stated["kappa"]
        cumulative = kappa.bounds == ((0, 0) if kappa.key == "rho" else (1, 1))
        others = (self.stated[name].bounds for name in ("delta", "initial_experience"))
        return cumulative and all(bounds == (1, 1) for bounds in others)

    @property
    def has_sewa_agents(self) -> bool:
        """False only where the rule has ε in place of λ, and that is 0 or reaches 1."""
        least, greatest = self.rate.bounds
        return self.rate_name == "lambda" or (
            least > 0 and (self.rate.key != "epsilon" or greatest < 1)
        )

    def as_sewa(self) -> "Behaviour":
        """The sEWA agents with the same λ and η."""
        stated = {name: Stated(name, 1.0) for name in EWA.parameters} | {"lambda": self.rate}
        stated["eta"] = self.stated.get("eta", stated["eta"])
        return Behaviour(EWA, stated, self.demand)
