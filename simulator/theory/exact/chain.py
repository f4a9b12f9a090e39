"""The Markov chain of the log-odds, u′ = ηu + jump(share, shocks), and which scenarios have one."""

import dataclasses
import functools
import math
from fractions import Fraction

import numpy as np
from scipy.special import expit, gammaln, xlog1py, xlogy

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.model.setup import Setup
from simulator.theory.exact.lead import (
    Learners,
    fill_leads,
    fill_slopes,
    learners_of,
    mean_extras,
    why_unlike,
)

MAX_SHOCK_OUTCOMES = 256
FINE_LATTICE = 1e-3  # where on a finer lattice the log-odds lie makes no difference
_LEAST_MEMORY_LOSS = 2.5e-4
_SAMPLED_SHARES = 4097
_LARGEST_DENOMINATOR = 10**6


@dataclasses.dataclass(frozen=True, eq=False)
class Chain:
    """The log-odds u of the first strategy, once experience has settled."""

    learners: Learners
    draws: int  # the choices that make up a step's share: N·B
    shocks: list[tuple[float, Floats]]  # each outcome's probability, and the resources' extras

    @property
    def eta(self) -> float:
        return self.learners.eta

    @property
    def _rate(self) -> float:
        return self.learners.intensity * (1 - self.learners.rho)

    def jumps(self, shares: Floats, extras: Floats) -> Floats:
        """u′ - ηu after each of these shares."""
        fill_leads(self.learners, shares, extras, leads := np.empty(len(shares)))
        return self._rate * leads

    def jump_slopes(self, log_odds: Floats) -> Floats:
        """The jump's derivative in the share, at the expected share and shocks."""
        slopes = np.empty(len(log_odds))
        fill_slopes(self.learners, log_odds, mean_extras(self.learners), slopes)
        return self._rate * slopes

    def images(self, log_odds: Floats) -> Floats:
        """Where the limit's map leads."""
        return self.eta * log_odds + self.jumps(expit(log_odds), mean_extras(self.learners))

    @functools.cached_property
    def _sampled_jumps(self) -> Floats:
        """[outcome of the shocks, share], at all the shares that can occur or an even sample."""
        shares = np.unique(np.rint(np.linspace(0, self.draws, _SAMPLED_SHARES))) / self.draws
        return np.array([self.jumps(shares, extras) for _, extras in self.shocks])

    @property
    def comes_back(self) -> bool:
        """Whether the log-odds are drawn back from far out on either side."""
        if self.eta < 1:
            return True
        drifts = np.array([chance for chance, _ in self.shocks]) @ self._sampled_jumps
        rounding = 1e-13 * np.abs(self._sampled_jumps).max()
        return bool(drifts[0] > rounding and drifts[-1] < -rounding)

    @functools.cached_property
    def bounds(self) -> tuple[float, float]:
        """Log-odds that the chain stays between. With η = 1, the caller must check that it does."""
        low, high = float(self._sampled_jumps.min()), float(self._sampled_jumps.max())
        if self.eta == 1:
            reach = 1e3 * (1 + max(-low, high))
            return -reach, reach
        spare = 0.01 * (high - low) + 1e-9 * (1 + abs(low))  # the sample may miss an extreme
        return (low - spare) / (1 - self.eta), (high + spare) / (1 - self.eta)

    @property
    def lattice(self) -> float:
        """With η = 1 and a `common_jump`, the chain stays on a lattice through its start."""
        return self.common_jump if self.eta == 1 else 0.0

    @functools.cached_property
    def common_jump(self) -> float:
        """The step of which every jump is a multiple, or 0 if there is none worth the name."""
        if self.draws > _LARGEST_DENOMINATOR:
            return 0.0
        shares = np.arange(self.draws + 1) / self.draws
        largest, parts = np.abs(self._sampled_jumps).max(), 1
        for _, extras in self.shocks if largest else ():
            ratios = self.jumps(shares, extras) / largest
            while (misses := np.abs(ratios - np.rint(ratios * parts) / parts)).max() > 1e-13:
                fraction = Fraction(ratios[misses.argmax()]).limit_denominator(_LARGEST_DENOMINATOR)
                parts, before = math.lcm(parts, fraction.denominator), parts
                if parts == before or parts > _LARGEST_DENOMINATOR:
                    return 0.0
        return float(largest / parts)


def chain_of(setup: Setup, number: int) -> Chain:
    """The chain of one stretch. Raises InputError if the agents have none."""
    stretch, needs = setup.stretches[number], "the exact law needs"
    for each in setup.stretches[: number + 1]:
        if unlike := why_unlike(each):
            cause = f"{needs} identical agents on two strategies, but {unlike[0]}"
            raise InputError(cause, unlike[1])
    if stretch.cohorts[0].counterfactual:
        cause = f"{needs} agents that stay alike, but counterfactual costs depend on who chose what"
        raise InputError(cause, "set population.foregone: observed")
    if not all(map(stretch.game.is_open, stretch.cohorts[0].strategies)):
        raise InputError(f"{needs} two open strategies", "take a stretch in which none is closed")
    learners = learners_of(stretch)
    if learners.rho == 1:
        cause = f"{needs} experience that settles, but with eta = 1 and kappa = 0 it grows for ever"
        raise InputError(cause, "lower eta, or raise kappa")
    if setup.batch > 1 and not learners.is_straight:
        cause = (
            f"{needs} a step's mean share to fix its costs, which with a batch takes straight lines"
        )
        raise InputError(cause, "use a batch of 1, or costs that are linear in the load")
    chain = Chain(learners, setup.agents * setup.batch, _shock_outcomes(learners, setup.batch))
    if not chain.comes_back:
        cause = (
            "there is no stationary law: the agents forget nothing, and nothing draws them back "
            "once they all take one strategy"
        )
        raise InputError(cause, "use the rule ewa with eta below 1")
    # So slow a drift across the lattice would be lost in the blur of any grid.
    if 0 < 1 - chain.eta < _LEAST_MEMORY_LOSS and chain.common_jump > FINE_LATTICE:
        cause = "with eta so near 1 the log-odds keep to a lattice for too long to find their law"
        raise InputError(cause, f"use eta = 1, or at most {1 - 2 * _LEAST_MEMORY_LOSS:g}")
    return chain


def _shock_outcomes(learners: Learners, batch: int) -> list[tuple[float, Floats]]:
    """Every way in which the shocks can fall in a batch, with its probability."""
    resources, usual = learners.costs.resources, mean_extras(learners)
    chances = resources["shock_probability"]
    random = np.flatnonzero(learners.sides * resources["shock"] * chances * (1 - chances))
    if (batch + 1) ** len(random) > MAX_SHOCK_OUTCOMES:
        cause = f"a step's shocks can fall in over {MAX_SHOCK_OUTCOMES} ways, the exact law's cap"
        raise InputError(cause, "use a shorter batch, or shocks on fewer resources")
    outcomes = []
    for hits in map(np.array, np.ndindex(*[batch + 1] * len(random))):
        extras = usual.copy()
        extras[random] = resources["toll"][random] + resources["shock"][random] * hits / batch
        logs = gammaln(batch + 1) - gammaln(hits + 1) - gammaln(batch - hits + 1)
        logs += xlogy(hits, chances[random]) + xlog1py(batch - hits, -chances[random])
        outcomes.append((math.exp(logs.sum()), extras))
    return outcomes
