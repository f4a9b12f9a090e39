"""Each agent's own parameters and first attractions, drawn alike for every engine and limit."""

from collections.abc import Collection, Iterator

import numpy as np

from simulator.compiled.jit import Floats
from simulator.compiled.lanes import Real
from simulator.learning.draws import parameter_draws
from simulator.learning.rule import Rule
from simulator.model.behaviour import FILE_ROW, Behaviour, Parameters
from simulator.model.cohorts import Cohort
from simulator.model.distributions import Listed
from simulator.model.setup import Setup

_AGENTS_AT_ONCE = 2**18


def draw_parameters(
    setup: Setup,
    behaviour: Behaviour,
    replicates: range,
    agents: range,
    names: Collection[str] | None = None,
) -> Parameters:
    """All parameters, or the named ones. Those that differ are arrays [replicate, agent]."""

    def levels(name: str) -> Floats:
        if name == FILE_ROW:
            return file_rows(setup, replicates, agents)
        return parameter_draws(setup.seed, name, replicates, agents)

    return behaviour.parameters(levels, names)


def draw_eta(setup: Setup, behaviour: Behaviour, replicates: range, agents: range) -> Real:
    """The η by which the agents' costs are discounted. It is 1 under a rule that has none."""
    return draw_parameters(setup, behaviour, replicates, agents, ["eta"]).get("eta", 1.0)


def file_rows(setup: Setup, replicates: range, agents: range) -> Floats:
    """Which row of a file each agent takes, [replicate, agent], before the rows repeat."""
    first_rows = np.arange(replicates.start, replicates.stop) * float(setup.agents)
    return np.add.outer(first_rows, np.arange(agents.start, agents.stop))


def portions(cohort: Cohort) -> Iterator[range]:
    """A cohort's agents in runs short enough that temporary arrays stay small."""
    stop = cohort.first_agent + cohort.size
    for first in range(cohort.first_agent, stop, _AGENTS_AT_ONCE):
        yield range(first, min(first + _AGENTS_AT_ONCE, stop))


def stated_start(cohort: Cohort, rows: Real = None) -> list[Real]:
    """The start of each strategy. `rows` are the agents' `file_rows`, in case a file lists it."""
    return [v.quantile(rows) if isinstance(v, Listed) else v for v in cohort.start.values]


def first_attractions(
    cohort: Cohort, rule: type[Rule], parameters: Parameters, rows: Real = None
) -> list[Real]:
    """Each strategy's attraction at step 0, for agents with these parameters and `file_rows`."""
    return rule(parameters).first_attractions(stated_start(cohort, rows), cohort.start.is_split)
