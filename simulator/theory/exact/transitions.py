"""The chain's transition matrix between the points of a grid.

Each outcome of a step is shared between the two points around it, which keeps its mean but adds
variance. Left alone, that would speed up every rare escape. So the outcomes are first drawn towards
their mean by as much as the sharing will spread them.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, gammaln, xlog1py, xlogy

from simulator.compiled.jit import Floats, Integers
from simulator.theory.exact.chain import Chain

MAX_OUTCOMES = 24_000_000  # for one matrix
DEEPEST = 690.0  # exp(-DEEPEST) is near the least double
_OUTCOMES_AT_ONCE = 2**16
_COUNTS = np.arange(64.0)
_STIRLING_RESTS = gammaln(_COUNTS + 1) - xlogy(_COUNTS, _COUNTS) + _COUNTS
TIE = 1e-12  # log-odds this near a barrier are on it, and so have not crossed


class TooLarge(Exception):
    """A grid needs more work than the caps allow."""


class _Counts(NamedTuple):
    """For each source, the counts of the less likely strategy to try: first, first + stride, ..."""

    sources: Floats
    mean: Floats
    first: Floats
    stride: Floats
    number: Integers


def transitions(
    chain: Chain,
    points: Floats,
    sources: Floats,
    depth: float,
    barriers: tuple[float, float] = (-np.inf, np.inf),
) -> sparse.csr_array:
    """A row for each source, with a column for each point and a last one for crossing a barrier.

    Outcomes less likely than exp(-depth) are left out.
    """
    plans = [_plan(chain, points, sources, depth, extras) for _, extras in chain.shocks]
    ends = np.cumsum(sum(plan.number for plan in plans))
    if ends[-1] > MAX_OUTCOMES:
        raise TooLarge
    cuts = np.searchsorted(ends, np.arange(0, ends[-1], _OUTCOMES_AT_ONCE))
    blocks = []
    for first, stop in itertools.pairwise([*np.unique(cuts), len(sources)]):
        parts = []
        for plan, (chance, extras) in zip(plans, chain.shocks, strict=True):
            counts = _Counts._make(each[first:stop] for each in plan)
            rows, columns, weights = _entries(chain, points, counts, depth, extras, barriers)
            parts.append((rows, columns, chance * weights))
        rows, columns, weights = map(np.concatenate, zip(*parts, strict=True))
        places = rows.astype(np.int32), columns.astype(np.int32)
        blocks.append(sparse.csr_array((weights, places), (stop - first, len(points) + 1)))
    matrix = sparse.vstack(blocks, "csr")
    matrix.eliminate_zeros()
    return matrix


def cells_of(points: Floats, values: Floats) -> tuple[Integers, Floats]:
    """The cell of each value, and how far along it the value lies. The end cells take the rest."""
    cells = np.searchsorted(points[1:-1], values)
    left = points[cells]
    return cells, np.clip((values - left) / (points[cells + 1] - left), 0, 1)


def _children(chain: Chain, sources: Floats, counts: Floats, extras: Floats) -> Floats:
    shares = np.where(sources > 0, chain.draws - counts, counts) / chain.draws
    return chain.eta * sources + chain.jumps(shares, extras)


def _plan(chain: Chain, points: Floats, sources: Floats, depth: float, extras: Floats) -> _Counts:
    """Where neighbouring counts land in the same cell, a few can stand for them all."""
    mean = np.maximum(chain.draws * expit(-np.abs(sources)), 1e-305)
    reach = np.sqrt(2 * depth * mean)  # Bernstein's bounds on the binomial's tails
    beyond = np.minimum(reach + 2 * depth / 3, depth / np.maximum(-np.log(mean), 1e-9))
    first = np.maximum(np.floor(mean - reach), 0)
    last = np.minimum(np.ceil(mean + beyond), chain.draws)
    low, middle, high = (_children(chain, sources, each, extras) for each in (first, mean, last))
    spacing = np.maximum(np.abs(middle - low), np.abs(high - middle)) / (last - first) * 2
    width = np.diff(points)[cells_of(points, middle)[0]]
    stride = np.minimum(np.sqrt(mean / 2), width / np.maximum(2 * spacing, 1e-100))
    stride = np.where(mean > 50, np.maximum(np.floor(stride), 1), 1)
    return _Counts(sources, mean, first, stride, ((last - first) // stride + 1).astype(np.int64))


def _entries(
    chain: Chain,
    points: Floats,
    plan: _Counts,
    depth: float,
    extras: Floats,
    barriers: tuple[float, float],
) -> tuple[Integers, Integers, Floats]:
    """The rows, columns and probabilities of some sources, for one outcome of the shocks."""
    rows = np.repeat(np.arange(len(plan.number)), plan.number)
    position = np.arange(len(rows)) - (np.cumsum(plan.number) - plan.number)[rows]
    counts = plan.first[rows] + plan.stride[rows] * position
    logs = _log_binomial(counts, plan.mean[rows], chain.draws) + np.log(plan.stride)[rows]
    kept = logs > -depth
    rows, counts, weights = rows[kept], counts[kept], np.exp(logs[kept])
    weights /= np.bincount(rows, weights)[rows]
    children = _children(chain, plan.sources[rows], counts, extras)
    cells, along = cells_of(points, _drawn_in(points, plan, rows, weights, children))
    if np.isinf(barriers).all():
        shared = np.concatenate([weights * (1 - along), weights * along])
        return np.tile(rows, 2), np.concatenate([cells, cells + 1]), shared
    # A count that stands for several straddles a barrier in proportion.
    further = np.minimum(counts + plan.stride[rows] - 1, chain.draws)
    extent = np.abs(_children(chain, plan.sources[rows], further, extras) - children)
    past = np.maximum(barriers[0] - children, children - barriers[1]) - TIE
    crossing = np.clip(0.5 + past / np.maximum(extent, 1e-100), 0, 1)
    staying = weights * (1 - crossing)
    return (
        np.concatenate([rows, rows, np.arange(len(plan.number))]),
        np.concatenate([cells, cells + 1, np.full(len(plan.number), len(points))]),
        np.concatenate(
            [staying * (1 - along), staying * along, np.bincount(rows, weights * crossing)]
        ),
    )


def _drawn_in(
    points: Floats, plan: _Counts, rows: Integers, weights: Floats, children: Floats
) -> Floats:
    """The children, moved towards their mean so that sharing leaves their variance as it was."""
    cells, along = cells_of(points, children)
    widths = points[cells + 1] - points[cells]
    added = np.bincount(rows, weights * along * (1 - along) * widths**2)
    offsets = children - np.bincount(rows, weights * children)[rows]
    variance = np.bincount(rows, weights * offsets**2)
    # A few rare counts are no bell curve, and moving them would change how far they reach.
    can_absorb = (plan.mean > 4) & (added < 0.75 * variance)
    excess = np.divide(added, variance, out=np.zeros_like(added), where=can_absorb)
    return children - offsets * (1 - np.sqrt(1 - excess))[rows]


def _log_binomial(counts: Floats, mean: Floats, draws: int) -> Floats:
    """ln P(count), in a form whose terms stay small. Log-gammas of 10¹² would lose it."""
    others, surplus = draws - counts, counts - mean
    logs = -xlog1py(counts, surplus / mean) - xlog1py(others, -surplus / (draws - mean))
    whole = _stirling_rest(np.array([float(draws)]))
    return logs + whole - _stirling_rest(counts) - _stirling_rest(others)


def _stirling_rest(counts: Floats) -> Floats:
    """ln k! - (k ln k - k)."""
    large = np.maximum(counts, len(_COUNTS))
    series = 0.5 * np.log(2 * np.pi * large) + (1 / 12 - 1 / (360 * large * large)) / large
    small = np.minimum(counts, len(_COUNTS) - 1).astype(np.int64)
    return np.where(counts < len(_COUNTS), _STIRLING_RESTS[small], series)
