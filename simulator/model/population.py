"""The one way from a setup to its agents' parameters and first attractions."""

from collections.abc import Iterator

import numpy as np

from simulator.compiled.jit import Floats
from simulator.compiled.lanes import Real
from simulator.learning.draws import PARAMETER, fill_uniforms
from simulator.learning.rules import LINEAR_MWU, choice_intensity
from simulator.model.behaviour import AGENT, Behaviour, Parameters
from simulator.model.cohorts import Cohort
from simulator.model.distributions import Listed
from simulator.model.setup import Setup

_AGENTS_AT_ONCE = 2**18


def draw_parameters(
    setup: Setup, behaviour: Behaviour, replicates: range, agents: range
) -> Parameters:
    """Floats where the agents agree, and arrays [replicate, agent] where they differ."""

    def levels(dimension: int) -> Floats:
        if dimension == AGENT:
            return file_rows(setup, replicates, agents)
        draws = np.empty((len(replicates), len(agents)))
        seed = np.uint64(setup.seed)
        fill_uniforms(seed, replicates.start, agents.start, PARAMETER + dimension, draws)
        return draws

    return behaviour.parameters(levels)


def file_rows(setup: Setup, replicates: range, agents: range) -> Floats:
    """Which row of a file each agent takes, [replicate, agent], before the rows repeat."""
    first_rows = np.arange(replicates.start, replicates.stop) * float(setup.agents)
    return np.add.outer(first_rows, np.arange(agents.start, agents.stop))


def portions(cohort: Cohort) -> Iterator[range]:
    """A cohort's agents in runs short enough that temporary arrays stay small."""
    stop = cohort.first_agent + cohort.size
    for first in range(cohort.first_agent, stop, _AGENTS_AT_ONCE):
        yield range(first, min(first + _AGENTS_AT_ONCE, stop))


def first_attractions(cohort: Cohort, rule: int, rate: Real, agents: Real = None) -> list[Real]:
    """For each strategy: the stated attraction, or ln(x)/λ. The linear rule keeps ln p.

    `agents` are their `file_rows`, shaped like `rate`, for attractions listed in a file.
    """
    values: list[Real] = [
        v.quantile(agents) if isinstance(v, Listed) else v for v in cohort.start.values
    ]
    if rule == LINEAR_MWU:
        log_total = np.logaddexp.reduce(values, axis=0)
        return [value - log_total for value in values]
    intensity = choice_intensity(rule, rate)
    return [value / intensity for value in values] if cohort.start.is_split else values
