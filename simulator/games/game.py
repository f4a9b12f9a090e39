"""A congestion game as plain values."""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

MAX_POWER = 20
MAX_PATHS = 200  # for one pair
MAX_NAME_LENGTH = 200
DEFAULT_BPR = {"b": 0.15, "power": 4.0}


class Term(NamedTuple):
    """coefficient·(load/capacity)^power."""

    coefficient: float
    capacity: float
    power: float


@dataclasses.dataclass(frozen=True)
class Cost:
    """A function of the load: a sum of terms, plus a table that is linear between its knots."""

    terms: tuple[Term, ...] = ()
    knots: tuple[tuple[float, float], ...] = ()
    bpr_arguments: dict[str, float] = dataclasses.field(
        default_factory=dict, compare=False, repr=False
    )

    @classmethod
    def polynomial(cls, *coefficients: float) -> "Cost":
        """From the constant up."""
        return cls(tuple(Term(c, 1.0, power) for power, c in enumerate(coefficients) if c))

    @classmethod
    def bpr(
        cls, free_flow_time: float, capacity: float, b: float, power: float, constant: float = 0.0
    ) -> "Cost":
        """The Bureau of Public Roads' function, plus a constant."""
        terms = (
            Term(free_flow_time, 1.0, 0),
            Term(free_flow_time * b, capacity, power),
            Term(constant, 1.0, 0),
        )
        stated = {
            "free_flow_time": free_flow_time,
            "capacity": capacity,
            "b": b,
            "power": power,
            "constant": constant,
        }
        return cls(tuple(term for term in terms if term.coefficient), bpr_arguments=stated)

    @property
    def can_fall(self) -> bool:
        """Whether more load may lower the cost."""
        dips = any(after < before for (_, before), (_, after) in itertools.pairwise(self.knots))
        return dips or any(term.coefficient * term.power < 0 for term in self.terms)

    @property
    def is_affine(self) -> bool:
        """Whether the cost is a straight line in the load."""
        return not self.knots and all(term.power in (0, 1) for term in self.terms)

    def highest(self, reach: float) -> float:
        """The largest cost at any load from 0 to `reach`."""
        loads = [0.0, reach, *(load for load, _ in self.knots)]
        if any(term.coefficient < 0 for term in self.terms):  # only polynomials can turn
            basis = np.polynomial.Polynomial.basis
            shape = np.sum([basis(int(power)) * c for c, _, power in self.terms])
            loads += list(shape.deriv().roots().real)
        at = np.clip(loads, 0, reach)
        tabled = np.interp(at, *np.transpose(self.knots)) if self.knots else 0 * at
        return float(np.max(sum((c * (at / k) ** power for c, k, power in self.terms), tabled)))


@dataclasses.dataclass(frozen=True)
class Resource:
    """A road, link or market."""

    name: str
    cost: Cost
    toll: float = 0.0
    shock: float = 0.0
    shock_probability: float = 0.0
    closed: bool = False

    @property
    def is_random(self) -> bool:
        """Whether its shock comes in some rounds and not in others."""
        return bool(self.shock) and 0 < self.shock_probability < 1


class Pair(NamedTuple):
    """An origin and a destination on a network, the paths between them, and its agents."""

    name: str
    strategies: tuple[str, ...]
    agents: int


@dataclasses.dataclass(frozen=True)
class Game:
    """`strategies` gives, for each name, the rising indices of the resources that it uses."""

    resources: tuple[Resource, ...]
    strategies: dict[str, tuple[int, ...]]
    demand: float
    endowment: float = 0.0
    pairs: tuple[Pair, ...] = ()

    @property
    def is_random(self) -> bool:
        """Whether shocks make costs vary at the same loads."""
        return any(each.is_random for each in self.resources)

    @property
    def crowding_can_attract(self) -> bool:
        """Whether some cost may fall with its load, so that there can be several equilibria."""
        return any(each.cost.can_fall for each in self.resources)

    def is_open(self, strategy: str) -> bool:
        """Whether none of the strategy's resources is closed."""
        return not any(self.resources[index].closed for index in self.strategies[strategy])
