"""The representative agents of a limit, each standing for some of its cohort."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.model.behaviour import FILE_ROW, Behaviour, Parameters
from simulator.model.cohorts import Cohort
from simulator.model.distributions import Distribution, Listed
from simulator.model.population import draw_parameters, stated_start
from simulator.model.setup import Setup

# Nodes in each continuous dimension, by the number of such dimensions.
_NODES = {1: 256, 2: 64, 3: 20, 4: 10, 5: 7}
_FEWEST_NODES = 4
_MOST_NODES, _ENOUGH_NODES = 500_000, 256  # over all cohorts, and for one
MAX_NODES = 10**7
_TAIL = 7.0
_gauss_legendre = functools.cache(np.polynomial.legendre.leggauss)


class Sample(NamedTuple):
    """How many agents each node stands for, and the nodes' parameters in each stretch.

    `numbers` gives an agent of each node, where a file lists the agents' starts.
    """

    agents: Floats
    parameters: list[Parameters]
    numbers: Floats | None = None


def differ(setup: Setup, cohort: int) -> bool:
    """Whether the cohort's agents ever differ in their parameters, or in their starts."""
    spread = any(stretch.behaviours[cohort].distributions for stretch in setup.stretches)
    return spread or setup.cohorts[cohort].start.is_listed


def quadrature(setup: Setup, cohort: int) -> Sample:
    """Nodes that integrate over the cohort's distributions.

    They are quantile levels, so a node stays the same agent when an event changes a distribution.
    """
    behaviours, members = [s.behaviours[cohort] for s in setup.stretches], setup.cohorts[cohort]
    if not differ(setup, cohort):
        return Sample(
            np.array([float(members.size)]), [each.common_parameters for each in behaviours]
        )
    most = max(_MOST_NODES // len(setup.cohorts), _ENOUGH_NODES)
    levels, weights = _product_grid(behaviours, members, setup.agents, most)
    parameters = [each.parameters(levels.__getitem__) for each in behaviours]
    return Sample(members.size * weights, parameters, levels.get(FILE_ROW))


def distinct_agents(setup: Setup, cohort: int) -> Sample:
    """Replicate 0's agents, with one node for those that are equal."""
    if not differ(setup, cohort):
        return quadrature(setup, cohort)
    if (members := setup.cohorts[cohort]).size > MAX_NODES:
        cause = f"the adiabatic limit follows each of {members.size:,} agents that differ"
        raise InputError(cause, f"use at most {MAX_NODES:,}, or the mean_field limit")
    agents = range(members.first_agent, members.first_agent + members.size)
    drawn = [
        draw_parameters(setup, s.behaviours[cohort], range(1), agents) for s in setup.stretches
    ]
    starts = stated_start(members, np.array([agents]))
    table = np.concatenate(
        np.broadcast_arrays(
            *itertools.chain(*map(dict.values, drawn), starts), np.empty((1, len(agents)))
        )[:-1]
    )
    distinct, first, counts = np.unique(table, axis=1, return_index=True, return_counts=True)
    by_stretch = distinct[: -len(starts)].reshape(len(drawn), len(drawn[0]), -1)
    return Sample(
        counts.astype(float),
        [dict(zip(drawn[0], rows, strict=True)) for rows in by_stretch],
        (first + agents.start).astype(np.float64),
    )


def _product_grid(
    behaviours: Sequence[Behaviour], members: Cohort, agents: int, most: int
) -> tuple[dict[str, Floats], Floats]:
    met: dict[str, list[Distribution]] = {}
    listed = [value for value in members.start.values if isinstance(value, Listed)]
    for behaviour in behaviours:
        for name, distribution in behaviour.distributions.items():
            if isinstance(distribution, Listed):
                listed.append(distribution)
            else:
                met.setdefault(name, []).append(distribution)
    continuous = sum(any(each.kind != "choice" for each in found) for found in met.values())
    count = _NODES.get(continuous, _FEWEST_NODES if continuous else 1)
    while True:
        grids = {name: _grid(found, count) for name, found in met.items()}
        grids |= {FILE_ROW: _rows(members, agents, len(listed[0].values))} if listed else {}
        if math.prod(len(each[0]) for each in grids.values()) <= most or count <= _FEWEST_NODES:
            break
        count = max(count * 3 // 4, _FEWEST_NODES)
    if math.prod(len(each[0]) for each in grids.values()) > MAX_NODES:
        fix = "list fewer agents or choices, or draw fewer parameters"
        raise InputError(f"the limit would need over {MAX_NODES:,} kinds of agent", fix)
    levels, weights = (
        np.meshgrid(*part, indexing="ij") for part in zip(*grids.values(), strict=True)
    )
    flat = {name: grid.ravel() for name, grid in zip(grids, levels, strict=True)}
    return flat, np.prod(weights, axis=0).ravel()


def _rows(members: Cohort, agents: int, rows: int) -> tuple[Floats, Floats]:
    """Each row of a file that the cohort takes in any replicate, and that row's share of it."""
    offsets, sessions = np.arange(min(members.size, rows)), np.arange(0, rows, agents)
    shares = -((offsets - members.size) // rows) / members.size / len(sessions)
    taken = np.add.outer(sessions, members.first_agent + offsets.astype(float))
    return taken.ravel(), np.tile(shares, len(sessions))


def _grid(distributions: list[Distribution], count: int) -> tuple[Floats, Floats]:
    """Levels in (0, 1) and weights, repeated between the jumps of any `choice`."""
    kinds = {distribution.kind for distribution in distributions}
    if kinds <= {"choice", "uniform", "loguniform"}:
        points, weights = _gauss_legendre(1 if kinds == {"choice"} else count)
        levels = (points + 1) / 2
    else:  # these quantile functions are steep at the ends, but smooth in the normal score
        from scipy.special import ndtr

        if count < _NODES[2]:
            scores, weights = np.polynomial.hermite_e.hermegauss(count)
        else:
            scores = np.linspace(-_TAIL, _TAIL, count)
            weights = np.exp(-(scores**2) / 2)
        levels = ndtr(scores)
    jumps = [each.jumps() for each in distributions if each.kind == "choice"]
    edges = np.unique(np.concatenate([[0.0, 1.0], *jumps]))
    widths = np.diff(edges)[:, None]
    return (edges[:-1, None] + widths * levels).ravel(), (widths * weights / weights.sum()).ravel()
