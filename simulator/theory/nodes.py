"""The representative agents of a limit, each standing for some of its cohort."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.learning.draws import parameter_draws
from simulator.model.behaviour import FILE_ROW, Behaviour, Parameters
from simulator.model.cohorts import Cohort
from simulator.model.distributions import Distribution, Listed
from simulator.model.population import draw_parameters, stated_start
from simulator.model.setup import Setup

# Nodes in each continuous dimension, by the number of such dimensions.
NODES = {1: 256, 2: 64, 3: 20, 4: 10, 5: 7}
COARSE_NODES = {1: 128, 2: 32, 3: 12, 4: 6, 5: 5}  # which show the error of those
_MANY_NODES = 64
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
    parameters: "list[Parameters] | _WhenAsked"
    numbers: Floats | None = None


class _WhenAsked:
    """Many nodes' parameters in each stretch. Only the latest are kept: events may be many."""

    def __init__(self, behaviours: list[Behaviour], levels: dict[str, Floats]) -> None:
        self._behaviours, self._levels = behaviours, levels
        self._latest: tuple[int, Parameters] = -1, {}

    def __getitem__(self, stretch: int) -> Parameters:
        if (latest := self._latest)[0] != stretch:
            parameters = self._behaviours[stretch].parameters(self._levels.__getitem__)
            latest = self._latest = stretch, parameters
        return latest[1]


def differ(setup: Setup, cohort: int) -> bool:
    """Whether the cohort's agents ever differ in their parameters, or in their starts."""
    spread = any(stretch.behaviours[cohort].distributions for stretch in setup.stretches)
    return spread or setup.cohorts[cohort].start.is_listed


def quadrature(setup: Setup, cohort: int, along: Mapping[int, int] = NODES) -> Sample:
    """Nodes that integrate over the cohort's distributions.

    They are quantile levels, so a node stays the same agent when an event changes a distribution.
    """
    behaviours, members = [s.behaviours[cohort] for s in setup.stretches], setup.cohorts[cohort]
    if not differ(setup, cohort):
        return Sample(
            np.array([float(members.size)]), [each.common_parameters for each in behaviours]
        )
    most = max(_MOST_NODES // len(setup.cohorts), _ENOUGH_NODES)
    levels, weights = _product_grid(setup, cohort, along, most)
    parameters = [each.parameters(levels.__getitem__) for each in behaviours]
    return Sample(members.size * weights, parameters, levels.get(FILE_ROW))


def even_sample(setup: Setup, cohort: int, count: int, trial: int) -> Sample:
    """Equal nodes whose parameters are spread more evenly than random ones, yet without bias.

    Each parameter's levels go round a circle by an irrational step, from a random place that
    depends on `trial`. The nodes are then put in order, so that neighbours are alike.
    """
    members, (met, file_length) = setup.cohorts[cohort], _varying(setup, cohort)
    levels = {}
    for name, prime in zip([*met, FILE_ROW] if file_length else met, _primes(), strict=False):
        start = parameter_draws(0, name, range(trial, trial + 1), range(cohort, cohort + 1))[0]
        around = (start + np.arange(count) * math.sqrt(prime)) % 1
        levels[name] = np.clip(np.abs(2 * around - 1), 1e-12, 1 - 1e-12)  # there and back again
    if levels:
        *first, last = levels.values()
        bands = count ** (1 / len(levels)) / 2
        order = np.lexsort([last, *(np.floor(bands * each) for each in first)])
        levels = {name: each[order] for name, each in levels.items()}
    if file_length:
        taken, shares = _rows(members, setup.agents, file_length)
        levels[FILE_ROW] = taken[np.searchsorted(shares.cumsum()[:-1], levels[FILE_ROW])]
    parameters = _WhenAsked([stretch.behaviours[cohort] for stretch in setup.stretches], levels)
    return Sample(np.full(count, members.size / count), parameters, levels.get(FILE_ROW))


def continuous_parameters(setup: Setup, cohort: int) -> int:
    """How many of the cohort's parameters ever have a continuous distribution."""
    met, _ = _varying(setup, cohort)
    return sum(any(each.kind != "choice" for each in found) for found in met.values())


def needs_quadrature(setup: Setup) -> bool:
    """Whether any parameter has a continuous distribution, which nodes can only approximate."""
    return any(continuous_parameters(setup, cohort) for cohort in range(len(setup.cohorts)))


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


def _primes() -> Iterator[int]:
    return (n for n in itertools.count(2) if all(n % factor for factor in range(2, n)))


def _varying(setup: Setup, cohort: int) -> tuple[dict[str, list[Distribution]], int]:
    """Each parameter's distributions in any stretch, and the rows of a file of agents, or 0."""
    met: dict[str, list[Distribution]] = {}
    listed = [value for value in setup.cohorts[cohort].start.values if isinstance(value, Listed)]
    for stretch in setup.stretches:
        for name, distribution in stretch.behaviours[cohort].distributions.items():
            if isinstance(distribution, Listed):
                listed.append(distribution)
            else:
                met.setdefault(name, []).append(distribution)
    return met, len(listed[0].values) if listed else 0


def _product_grid(
    setup: Setup, cohort: int, along: Mapping[int, int], most: int
) -> tuple[dict[str, Floats], Floats]:
    members, (met, file_length) = setup.cohorts[cohort], _varying(setup, cohort)
    continuous = continuous_parameters(setup, cohort)
    count = along.get(continuous, _FEWEST_NODES if continuous else 1)
    while True:
        grids = {name: _grid(found, count) for name, found in met.items()}
        grids |= {FILE_ROW: _rows(members, setup.agents, file_length)} if file_length else {}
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

        if count < _MANY_NODES:
            scores, weights = np.polynomial.hermite_e.hermegauss(count)
        else:
            scores = np.linspace(-_TAIL, _TAIL, count)
            weights = np.exp(-(scores**2) / 2)
        levels = ndtr(scores)
    jumps = [each.jumps() for each in distributions if each.kind == "choice"]
    edges = np.unique(np.concatenate([[0.0, 1.0], *jumps]))
    widths = np.diff(edges)[:, None]
    return (edges[:-1, None] + widths * levels).ravel(), (widths * weights / weights.sum()).ravel()
