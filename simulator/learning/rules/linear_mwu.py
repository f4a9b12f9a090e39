"""Linear multiplicative weights (Palaiopanos, Panageas and Piliouras, 2017, equation 2).

After a step in which strategy j cost c_j, p′_j ∝ p_j·(1 - εc_j). The attractions are ln p.
"""

import math
from typing import ClassVar

import numpy as np

from simulator.compiled.elementary import exp, log, maximum
from simulator.compiled.lanes import Real, Row
from simulator.learning.parameters import BadParameter, Parameter, Spelling
from simulator.learning.rule import MeanOutcome, Outcome, Rule


class LinearMWU(Rule):
    name = "linear_mwu"
    is_released = True
    supports = ("limits", "counts")
    learns_alike_at: ClassVar = {}

    epsilon = Parameter(
        "The learning rate ε.",
        spellings={
            "lambda": Spelling("-ln(1 - epsilon).", lambda intensity: -np.expm1(-intensity)),
            "a": Spelling("lambda·demand.", lambda a, demand: -np.expm1(-a / demand), ("demand",)),
        },
    )

    def intensity(self) -> Real:
        return 1.0

    def gain(self, outcome: Outcome) -> Real:
        return outcome.cost

    def expected_gain(self, mean: MeanOutcome) -> Real:
        return mean.cost

    def update(self, gains: Row) -> None:
        highest = -math.inf
        for j in range(self.size):
            self.attractions[j] += log(1.0 - self.epsilon * gains[j])
            highest = maximum(highest, self.attractions[j])
        total = 0.0
        for j in range(self.size):
            total += exp(self.attractions[j] - highest)
        log_total = log(total)
        for j in range(self.size):  # so that the probabilities sum to 1
            self.attractions[j] = (self.attractions[j] - highest) - log_total

    def first_attractions(self, stated: list[Real], is_split: bool) -> list[Real]:
        log_total = np.logaddexp.reduce(stated, axis=0)
        return [value - log_total for value in stated]

    def check_costs(self, highest_cost: float) -> None:
        if self.epsilon * highest_cost >= 1 - 1e-12:
            product = f"{self.epsilon:g}·{highest_cost:g}"
            cause = f"linear_mwu needs epsilon·cost < 1, but {product} can occur"
            raise BadParameter("epsilon", cause, f"keep epsilon below {1 / highest_cost:.6g}")
