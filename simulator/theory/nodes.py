"""The representative agents of a limit, each standing for some of its cohort."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.scenario.behaviour import Behaviour, Parameters
from simulator.scenario.distributions import Distribution
from simulator.scenario.population import draw_parameters
from simulator.scenario.setup import Setup

# Nodes in each continuous dimension, by the number of such dimensions.
_NODES = {1: 256, 2: 64, 3: 20, 4: 10, 5: 7}
_FEWEST_NODES = 4
_MOST_NODES = 200_000
_TAIL = 7.0


class Sample(NamedTuple):
    """How many agents each node stands for, and the nodes' parameters in each segment."""

    agents: Floats
    parameters: list[Parameters]


def quadrature(setup: Setup, cohort: int) -> Sample:
    """Nodes that integrate over the cohort's distributions.

    They are quantile levels, so a node stays the same agent when an event changes a distribution.
    """
    behaviours = [segment.behaviours[cohort] for segment in setup.segments]
    size = float(setup.cohorts[cohort].size)
    levels, weights = _product_rule(behaviours)
    return Sample(size * weights, [each.parameters(levels.__getitem__) for each in behaviours])


def distinct_agents(setup: Setup, cohort: int) -> Sample:
    """Replicate 0's agents. Equal ones share a node, or rounding alone would part them."""
    behaviours = [segment.behaviours[cohort] for segment in setup.segments]
    if not any(behaviour.spread for behaviour in behaviours):
        return quadrature(setup, cohort)
    first, size = setup.cohorts[cohort].first_agent, setup.cohorts[cohort].size
    drawn = (
        draw_parameters(setup, each, range(1), range(first, first + size)) for each in behaviours
    )
    table = np.concatenate(np.broadcast_arrays(*itertools.chain(*drawn)))
    distinct, counts = np.unique(table, axis=1, return_counts=True)
    by_segment = distinct.reshape(len(behaviours), len(Parameters._fields), -1)
    return Sample(counts.astype(float), [Parameters(*rows) for rows in by_segment])


def _product_rule(behaviours: Sequence[Behaviour]) -> tuple[dict[int, Floats], Floats]:
    met: dict[int, list[Distribution]] = {}
    for behaviour in behaviours:
        for dimension, distribution in behaviour.spread.items():
            met.setdefault(dimension, []).append(distribution)
    if not met:
        return {}, np.ones(1)
    continuous = sum(any(each.kind != "choice" for each in found) for found in met.values())
    count = _NODES.get(continuous, 1)
    while True:
        rules = [_rule(found, count) for found in met.values()]
        if math.prod(len(rule[0]) for rule in rules) <= _MOST_NODES or count <= _FEWEST_NODES:
            break
        count = max(count * 3 // 4, _FEWEST_NODES)
    levels, weights = (np.meshgrid(*part, indexing="ij") for part in zip(*rules, strict=True))
    flat = {dimension: grid.ravel() for dimension, grid in zip(met, levels, strict=True)}
    return flat, np.prod(weights, axis=0).ravel()


def _rule(distributions: list[Distribution], count: int) -> tuple[Floats, Floats]:
    """Levels in (0, 1) and weights, repeated between the jumps of any `choice`."""
    kinds = {distribution.kind for distribution in distributions}
    if kinds <= {"choice", "uniform", "loguniform"}:
        points, weights = np.polynomial.legendre.leggauss(1 if kinds == {"choice"} else count)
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
