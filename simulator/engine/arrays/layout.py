"""Where each agent's numbers lie in memory.

Agents go WIDTH to a *block*, with a cohort's last block padded. A *thread chunk* is a run of one
cohort's blocks: the work that a thread takes at once, with partial sums of its own. The chunks
depend on the cohorts alone, so sums are added in the same order however many threads there are.
"""

import functools
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Integers, Structs
from simulator.compiled.lanes import WIDTH

SMALL_POPULATION = 256  # up to here, replicates may be bundled
_BLOCKS_IN_A_CHUNK = 32
_BLOCKS_IN_A_TILE, _ROWS_IN_A_TILE = 16, 48
_MOST_CHUNKS = 256
_CACHE_LINE = 8

# A chunk's partial sums are its switches, then for each strategy its users, p, Q and p(1 - p).
SUMS_PER_STRATEGY = 4

_THREAD_CHUNK = np.dtype(
    [
        (name, "i8")
        for name in (
            "cohort",
            "first_agent",
            "agents",
            "block_in_cohort",
            "tile",  # how many of its agents go through the short loops together
            "followed",  # how many of its agents are in the panel
            # Where its numbers start in each array:
            "attractions",
            "choices",
            "sums",
            "panel",
        )
    ]
)


class CohortShape(NamedTuple):
    """All that the layout needs to know of a cohort."""

    agents: int
    strategies: int
    followed: int


class AgentLayout(NamedTuple):
    """The thread chunks, and the length of each array for one replicate."""

    thread_chunks: Structs
    first_chunks: tuple[int, ...]  # of each cohort
    attractions: int
    choices: int
    sums: int
    panel: int
    most_strategies: int
    most_blocks_in_a_tile: int
    most_rows_in_a_tile: int


def blocks_for(agents: int) -> int:
    """How many blocks hold this many agents."""
    return -(-agents // WIDTH)


def tile_size(strategies: int) -> int:
    """How many agents with this many strategies fit in the fastest cache, with their scratch."""
    return max(1, min(_BLOCKS_IN_A_TILE, _ROWS_IN_A_TILE // strategies)) * WIDTH


@functools.lru_cache(maxsize=32)
def lay_out(cohorts: tuple[CohortShape, ...], width: int) -> AgentLayout:
    """The layout for cohorts of these shapes.

    In a bundle of `width` replicates, each agent counts that many times, and a cohort is one thread
    chunk and one tile.
    """
    thread_chunks, first_chunks = list[tuple[int, ...]](), []
    first_agent = attractions = choices = sums = panel = tile_blocks = tile_rows = 0
    for index, (size, strategies, all_followed) in enumerate(cohorts):
        first_chunks.append(len(thread_chunks))
        blocks = blocks_for(size * width)
        tile = size * width if width > 1 else tile_size(strategies)
        tile_blocks = max(tile_blocks, tile // WIDTH)
        tile_rows = max(tile_rows, tile // WIDTH * strategies)
        pieces = min(
            1 << max(blocks_for(size) // _BLOCKS_IN_A_CHUNK, 1).bit_length() - 1, _MOST_CHUNKS
        )
        for piece in range(pieces):
            first, stop = blocks * piece // pieces, blocks * (piece + 1) // pieces
            agents = min(stop * WIDTH, size * width) - first * WIDTH
            followed = min(max(all_followed - first * WIDTH, 0), agents)
            offsets = attractions, choices, sums, panel
            thread_chunks.append((index, first_agent, agents, first, tile, followed, *offsets))
            first_agent += agents
            attractions += (stop - first) * WIDTH * strategies
            choices += (stop - first) * WIDTH
            sums += (SUMS_PER_STRATEGY * strategies // _CACHE_LINE + 1) * _CACHE_LINE
            panel += blocks_for(followed) * WIDTH
    most = max(cohort.strategies for cohort in cohorts), tile_blocks, tile_rows
    sizes = attractions, choices, sums, panel
    return AgentLayout(np.array(thread_chunks, _THREAD_CHUNK), tuple(first_chunks), *sizes, *most)


def share_out(layout: AgentLayout, threads: int) -> Integers:
    """The chunk at which each thread starts, then the number of chunks, for about equal work."""
    starts = np.append(layout.thread_chunks["attractions"], layout.attractions)
    targets = np.linspace(0, layout.attractions, threads + 1)
    return np.abs(starts - targets[:, None]).argmin(axis=1)


def panel_lanes(layout: AgentLayout) -> Integers:
    """Where the followed agents stand in the panel's padded rows."""
    return np.concatenate(
        [np.arange(chunk["followed"]) + chunk["panel"] for chunk in layout.thread_chunks]
    )
