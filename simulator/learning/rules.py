"""The update rules, for one agent or for lanes of agents.

Every engine and limit reaches them through the formulas that take a `rule`.
"""

from simulator.compiled.elementary import exp, log, maximum
from simulator.compiled.jit import formula
from simulator.compiled.lanes import Mask, Real, Row, fma, where

RULES = ("ewa", "linear_mwu")
EWA, LINEAR_MWU = range(len(RULES))


@formula
def reinforcement(payoff: Real, chosen: Mask, delta: Real) -> Real:
    """[δ + (1 - δ)·1(chosen)]·π: what one round adds to a strategy's attraction."""
    return where(chosen, payoff, delta * payoff)


@formula
def expected_reinforcement(payoff: Real, own_payoff: Real, probability: Real, delta: Real) -> Real:
    """The mean of `reinforcement`, from the mean payoff and the mean payoff when chosen."""
    return delta * payoff + (1.0 - delta) * probability * own_payoff


@formula
def age_experience(experience: Real, eta: Real, kappa: Real) -> tuple[Real, Real, Real]:
    """E′ = η(1 - κ)E + 1, then the weights ηE/E′ and 1/E′ that `next_attraction` takes."""
    aged = eta * (1.0 - kappa) * experience + 1.0
    inverse_experience = 1.0 / aged
    return aged, eta * experience * inverse_experience, inverse_experience


@formula
def next_attraction(attraction: Real, gain: Real, memory: Real, inverse_experience: Real) -> Real:
    """Q′ = (ηEQ + gain)/E′ (Camerer and Ho, 1999), where gain is the mean reinforcement."""
    return fma(memory, attraction, inverse_experience * gain)


@formula
def choice_intensity(rule: int, rate: Real) -> Real:
    """What multiplies the attractions in the logit. The linear rule's attractions are ln p."""
    return 1.0 if rule == LINEAR_MWU else rate


@formula
def round_gain(rule: int, endowment: float, cost: Real, chosen: Mask, delta: Real) -> Real:
    """What an agent notes of a strategy in one round. A step's update takes the mean."""
    return cost if rule == LINEAR_MWU else reinforcement(endowment - cost, chosen, delta)


@formula
def expected_gain(
    rule: int, endowment: float, cost: Real, own_cost: Real, probability: Real, delta: Real
) -> Real:
    """The mean of `round_gain`, from the mean cost and the mean cost when chosen."""
    if rule == LINEAR_MWU:
        return cost
    return expected_reinforcement(endowment - cost, endowment - own_cost, probability, delta)


@formula
def updated(
    rule: int, attraction: Real, gain: Real, rate: Real, memory: Real, inverse_experience: Real
) -> Real:
    """One strategy's attraction after a step, before `finish_update`."""
    if rule == LINEAR_MWU:  # p′ ∝ p(1 - εc)
        return attraction + log(1.0 - rate * gain)
    return next_attraction(attraction, gain, memory, inverse_experience)


@formula
def finish_update(rule: int, attractions: Row, size: int) -> None:
    """What a rule does to all of an agent's attractions together."""
    if rule == LINEAR_MWU:
        _normalise_logs(attractions, size)


@formula
def _normalise_logs(log_weights: Row, size: int) -> None:
    """Shift log weights in place, so that the weights sum to 1."""
    best = log_weights[0]
    for strategy in range(1, size):
        best = maximum(best, log_weights[strategy])
    weight = 0.0
    for strategy in range(size):
        weight += exp(log_weights[strategy] - best)
    log_weight = log(weight)
    for strategy in range(size):
        log_weights[strategy] = (log_weights[strategy] - best) - log_weight
