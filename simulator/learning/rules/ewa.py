"""Experience-weighted attraction learning (Camerer and Ho, 1999), the default rule.

After a step in which strategy j paid, or would have paid, π_j:

    E′ = η(1 - κ)E + 1
    Q′_j = (ηEQ_j + [δ + (1 - δ)·1(chose j)]·π_j) / E′
"""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from simulator.compiled.jit import formula
from simulator.compiled.lanes import Real, fma, where
from simulator.learning.parameters import (
    INTENSITY,
    MEMORY,
    BadParameter,
    Given,
    Parameter,
    Spelling,
    State,
    Weight,
)
from simulator.learning.rule import MeanOutcome, Outcome, Rule


def _kappa_from_rho(rho: Real, eta: Real) -> Real:
    return np.maximum(1 - rho / np.maximum(eta, 1e-300), 0.0)


class EWA(Rule):
    name = "ewa"
    is_released = True
    supports = ("limits", "counts", "likelihood")
    learns_alike_at: ClassVar = {"delta": 1.0}

    lambda_ = INTENSITY
    eta = MEMORY
    delta = Parameter("The weight δ on payoffs not received.", default=1.0, high=1)
    kappa = Parameter(
        "Cumulation κ: attractions are sums at 1, and averages at 0. Required where delta < 1.",
        default=1.0,
        high=1,
        spellings={"rho": Spelling("eta·(1 - kappa), for kappa.", _kappa_from_rho, ("eta",))},
    )
    initial_experience = Parameter("The experience weight at step 0.", default=1.0)

    experience = State("Experience weight E", start="initial_experience")
    retention = Weight("ηE/E′, the weight of the old attraction")
    inverse_experience = Weight("1/E′, the weight of the gain")

    def gain(self, outcome: Outcome) -> Real:
        return where(outcome.chosen, outcome.payoff, self.delta * outcome.payoff)

    def expected_gain(self, mean: MeanOutcome) -> Real:
        return mean_gain(mean.payoff, mean.payoff_if_chosen, mean.probability, self.delta)

    def age(self) -> None:
        aged = age_experience(self.experience, self.eta, self.kappa)
        self.experience, self.retention, self.inverse_experience = aged

    def next_attraction(self, attraction: Real, gain: Real) -> Real:
        return weighted_sum(attraction, gain, self.retention, self.inverse_experience)

    @classmethod
    def check(cls, given: Mapping[str, Given], has_endowment: bool) -> None:
        eta, kappa = given["eta"], given["kappa"]
        least_eta = 1 - eta.greatest if eta.key == "sigma" else eta.least
        if kappa.key == "rho" and kappa.greatest > least_eta + 1e-15:
            cause = f"rho = eta·(1 - kappa) cannot exceed eta, which can be {least_eta:g}"
            raise BadParameter("kappa", cause, "lower rho, or give kappa")
        is_missing = {"game.endowment": not has_endowment, "kappa (or rho)": kappa.is_default}
        missing = [key for key in is_missing if is_missing[key]]
        if given["delta"].least < 1 and missing:
            cause = "with delta below 1 the results depend on the level of payoffs and on kappa"
            raise BadParameter("delta", cause, f"state {' and '.join(missing)}")


# EWA's likelihood has a quicker kernel of its own, whose exact derivatives reuse these three.


@formula
def mean_gain(payoff: Real, payoff_if_chosen: Real, probability: Real, delta: Real) -> Real:
    """The mean of [δ + (1 - δ)·1(chosen)]·π."""
    return delta * payoff + (1.0 - delta) * probability * payoff_if_chosen


@formula
def age_experience(experience: Real, eta: Real, kappa: Real) -> tuple[Real, Real, Real]:
    """E′, and then the weights ηE/E′ and 1/E′ that `weighted_sum` takes."""
    aged = eta * (1.0 - kappa) * experience + 1.0
    inverse_experience = 1.0 / aged
    return aged, eta * experience * inverse_experience, inverse_experience


@formula
def weighted_sum(attraction: Real, gain: Real, retention: Real, inverse_experience: Real) -> Real:
    """Q′ = (ηEQ + gain)/E′."""
    return fma(retention, attraction, inverse_experience * gain)
