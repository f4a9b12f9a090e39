"""The update rules, for one agent or for lanes of agents."""

from simulator.compiled.elementary import exp, log, maximum
from simulator.compiled.jit import formula
from simulator.compiled.lanes import Mask, Real, Row, fma, where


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
    novelty = 1.0 / aged
    return aged, eta * experience * novelty, novelty


@formula
def next_attraction(attraction: Real, gain: Real, memory: Real, novelty: Real) -> Real:
    """Q′ = (ηEQ + gain)/E′ (Camerer and Ho, 1999), where gain is the mean reinforcement."""
    return fma(memory, attraction, novelty * gain)


@formula
def next_log_weight(log_probability: Real, cost: Real, epsilon: Real) -> Real:
    """Linear multiplicative weights, p′ ∝ p(1 - εc), in logs and before `normalise_logs`."""
    return log_probability + log(1.0 - epsilon * cost)


@formula
def normalise_logs(log_weights: Row, size: int) -> None:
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
