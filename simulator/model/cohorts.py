"""Cohorts: the runs of agents that share their group, their strategies and their start."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from simulator.model.distributions import Listed
from simulator.readers.yaml_text import KeyPath

# In these parts, decimals and simple fractions are whole, so ties that doubles blur stay ties.
_PARTS = 720_720 * 10**8


class Start(NamedTuple):
    """The logarithms of the first step's probabilities if `is_split`, else attractions."""

    values: tuple[float | Listed, ...]
    is_split: bool = False
    path: KeyPath = ()

    @property
    def is_listed(self) -> bool:
        """Whether a file gives each agent its own."""
        return isinstance(self.values[0], Listed)


@dataclasses.dataclass(frozen=True)
class Cohort:
    """Consecutive agents of one group and, on a network, one pair.

    The panel follows the first `followed` of them.
    """

    group: str
    group_index: int
    first_agent: int
    size: int
    followed: int
    strategies: tuple[str, ...]
    counterfactual: bool
    start: Start
    pair: str = ""


def largest_remainder(total: int, weights: Sequence[float]) -> list[int]:
    """Whole parts of a total in proportion to the weights, with ties to the first."""
    if len(weights) == 1 or total == 0:
        return [total] * len(weights)
    if not all(isinstance(weight, int) for weight in weights):
        scale = _PARTS / math.fsum(weights)
        weights = [round(weight * scale) for weight in weights]
    whole = int(sum(weights))
    parts = [divmod(int(weight) * total, whole) for weight in weights]
    sizes = [size for size, _ in parts]
    for index in sorted(range(len(parts)), key=lambda i: -parts[i][1])[: total - sum(sizes)]:
        sizes[index] += 1
    return sizes
