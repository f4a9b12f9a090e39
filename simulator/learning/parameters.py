"""What a learning rule declares: its parameters, its state, and the weights of its update."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from simulator.compiled.lanes import Real


class Spelling(NamedTuple):
    """Another key by which a scenario may state a parameter, such as sigma for 1 - eta.

    `convert` takes the stated value, and then the values that `needs` names: earlier parameters of
    the rule, or the game's `demand`. It returns the parameter.
    """

    description: str
    convert: Callable[..., Real]
    needs: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, eq=False)
class Declared:
    """An attribute of a rule. Within the rule's methods, it holds the agent's own value."""

    description: str

    def __get__(self, agent: object, rule: type) -> Any:
        """An instance has its own values, so this only tells type checkers to expect any."""
        return self


@dataclasses.dataclass(frozen=True, eq=False)
class Parameter(Declared):
    """A number that a scenario states under `learning`, for all agents or as a distribution.

    Without a `default` it is required. It lies from `low` to `high`, in any of its `spellings`.
    """

    default: float | None = None
    low: float = 0
    high: float = math.inf
    spellings: Mapping[str, Spelling] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True, eq=False)
class State(Declared):
    """A number that each agent carries from step to step, besides its attractions.

    `start` is its first value, or the name of the parameter that gives that.
    """

    start: float | str = 0.0


@dataclasses.dataclass(frozen=True, eq=False)
class Weight(Declared):
    """A number that `age` works out for the same step's update of the attractions."""


class Given(NamedTuple):
    """A parameter as a scenario gives it: its key, and its least and greatest value under that."""

    key: str
    least: float
    greatest: float
    is_default: bool


class BadParameter(Exception):
    """A rule's reason to refuse a parameter. The scenario's reader adds the file and the line."""

    def __init__(self, name: str, cause: str, fix: str) -> None:
        super().__init__(name, cause, fix)
        self.name, self.cause, self.fix = name, cause, fix


# The two parameters of the sEWA map, with which runs of every rule are compared.
INTENSITY = Parameter(
    "The intensity of choice λ. Give one of lambda, epsilon and a.",
    spellings={
        "epsilon": Spelling(
            "The learning rate: lambda = -ln(1 - epsilon).", lambda epsilon: -np.log1p(-epsilon)
        ),
        "a": Spelling("two_route only: lambda·demand.", lambda a, demand: a / demand, ("demand",)),
    },
)
MEMORY = Parameter(
    "The share η of its attractions that an agent keeps each step.",
    default=1.0,
    high=1,
    spellings={
        "sigma": Spelling("Memory loss, 1 - eta.", lambda sigma: 1 - sigma),
        "phi": Spelling("Camerer and Ho's name for eta.", lambda phi: phi),
    },
)
