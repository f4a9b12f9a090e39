"""Where each agent's numbers lie in memory.

Agents go WIDTH to a block, with a cohort's last block padded. A span is a run of one cohort's
blocks: the unit of work for a thread, with partial sums of its own. Spans depend on the cohorts
alone, so sums are added in the same order however many threads there are.
"""

import functools
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Integers, Records
from simulator.compiled.lanes import WIDTH

_BLOCKS_IN_A_SPAN = 32
_MOST_SPANS = 256
_CACHE_LINE = 8

# A span's partial sums are its switches, then for each strategy its users, p, Q and p(1 - p).
SUMS_PER_STRATEGY = 4

_SPAN = np.dtype(
    [
        (name, "i8")
        for name in (
            "cohort",
            "first_agent",
            "agents",
            "block_in_cohort",
            "watched",  # how many of its agents the panel follows
            # Where its numbers start in each array:
            "attractions",
            "choices",
            "experience",
            "sums",
            "panel",
            "experience_stride",  # 0 where the span's agents share one row of experience
        )
    ]
)


class CohortShape(NamedTuple):
    """All that the layout needs to know of a cohort."""

    agents: int
    strategies: int
    watched: int
    own_experience: bool


class Layout(NamedTuple):
    """The spans, and the length of each array for one replicate."""

    spans: Records
    first_spans: tuple[int, ...]  # of each cohort
    attractions: int
    choices: int
    experience: int
    sums: int
    panel: int
    most_strategies: int


def blocks_for(agents: int) -> int:
    """How many blocks hold this many agents."""
    return -(-agents // WIDTH)


@functools.lru_cache(maxsize=32)
def lay_out(cohorts: tuple[CohortShape, ...]) -> Layout:
    """The layout for cohorts of these shapes."""
    spans, first_spans = list[tuple[int, ...]](), []
    first_agent = attractions = choices = experience = sums = panel = 0
    for index, cohort in enumerate(cohorts):
        first_spans.append(len(spans))
        blocks = blocks_for(cohort.agents)
        pieces = min(1 << max(blocks // _BLOCKS_IN_A_SPAN, 1).bit_length() - 1, _MOST_SPANS)
        for piece in range(pieces):
            first, stop = blocks * piece // pieces, blocks * (piece + 1) // pieces
            agents = min(stop * WIDTH, cohort.agents) - first * WIDTH
            watched = min(max(cohort.watched - first * WIDTH, 0), agents)
            offsets = attractions, choices, experience, sums, panel
            spans.append(
                (index, first_agent, agents, first, watched, *offsets, cohort.own_experience)
            )
            first_agent += agents
            attractions += (stop - first) * WIDTH * cohort.strategies
            choices += (stop - first) * WIDTH
            experience += (stop - first if cohort.own_experience else 1) * WIDTH
            sums += (SUMS_PER_STRATEGY * cohort.strategies // _CACHE_LINE + 1) * _CACHE_LINE
            panel += blocks_for(watched) * WIDTH
    most = max(cohort.strategies for cohort in cohorts)
    sizes = attractions, choices, experience, sums, panel
    return Layout(np.array(spans, _SPAN), tuple(first_spans), *sizes, most)


def share_out(layout: Layout, workers: int) -> Integers:
    """The span at which each worker starts, then the number of spans, for about equal work."""
    starts = np.append(layout.spans["attractions"], layout.attractions)
    targets = np.linspace(0, layout.attractions, workers + 1)
    return np.abs(starts - targets[:, None]).argmin(axis=1)


def panel_lanes(layout: Layout) -> Integers:
    """Where the watched agents stand in the panel's padded rows."""
    return np.concatenate([np.arange(span["watched"]) + span["panel"] for span in layout.spans])
