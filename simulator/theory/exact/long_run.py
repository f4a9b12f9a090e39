"""The chain's stationary law: the share's mean and variance, and the Lyapunov exponent."""

import dataclasses
import math

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, xlogy

from simulator.compiled.jit import Floats
from simulator.theory.exact.chain import Chain
from simulator.theory.exact.grids import Answer, Attractors, Refined, refine
from simulator.theory.exact.stationary import RAREST, TooRare, stationary
from simulator.theory.exact.transitions import DEEPEST, TooLarge, cells_of, transitions

MEAN_TOLERANCE = 2e-5
VARIANCE_TOLERANCE = 2e-4  # relative
EXPONENT_TOLERANCE = 5e-4
_NEGLIGIBLE = 1e-11
_DEPTH = 36.0
_FEWEST_DRAWS = 16


def settle(chain: Chain, attractors: Attractors, origin: float) -> Refined:
    """The values are the mean, the variance and the exponent. Raises TooRare or TooLarge."""
    if attractors.count == 1:
        found = _on_one_attractor(chain, attractors, 0, origin)
    else:
        try:
            found = _across_attractors(chain, attractors, origin)
        except (TooRare, TooLarge):
            found = _on_one_attractor(chain, attractors, _deepest(chain, attractors), origin)
    answer = found.answer._replace(
        values=found.answer.values[:3], tolerances=found.answer.tolerances[:3]
    )
    return Refined(answer, found.errors[:3])


def _on_one_attractor(chain: Chain, attractors: Attractors, label: int, origin: float) -> Refined:
    """The law where one attractor has all the weight. What blur takes to the others is put back."""
    depth, is_own = _DEPTH, attractors.labels == label

    def others(points: Floats) -> Floats:
        cells = cells_of(points, attractors.points[~is_own])[0]
        return np.isin(np.arange(len(points)), [cells, cells + 1]).astype(float)

    def solve(points: Floats) -> Answer:
        nonlocal depth
        matrix, size = transitions(chain, points, points, depth)[:, :-1], len(points)
        if not is_own.all():
            lost, home = others(points), cells_of(points, attractors.points[is_own][:1])[0]
            back = sparse.csr_array((lost, (np.arange(size), home.repeat(size))), matrix.shape)
            matrix = sparse.diags_array(1 - lost) @ matrix + back
            matrix.eliminate_zeros()
        answer = _answer(chain, points, stationary(matrix, np.zeros(size, np.int64), 1 / size))
        depth = min(_DEPTH - math.log(answer.values[1] + RAREST), DEEPEST)
        return answer

    found = refine(solve, *chain.bounds, chain.lattice, origin)
    if found.answer.masses @ others(found.answer.points) > _NEGLIGIBLE:
        raise TooLarge
    return found


def _across_attractors(
    chain: Chain, attractors: Attractors, origin: float, weights_only: bool = False
) -> Refined:
    """The law over several attractors, with the logarithms of their weights as further values.

    A coarse grid's own blur can favour the wrong attractor so much that the first three values
    stand still. The weights show that, since they keep changing until the blur is below the noise.
    """

    def solve(points: Floats) -> Answer:
        regions = attractors.nearest(points)
        masses = stationary(transitions(chain, points, points, DEEPEST)[:, :-1], regions, RAREST)
        weights = np.bincount(regions, masses, attractors.count)
        if weights.min() < RAREST:
            raise TooRare
        answer, logs = _answer(chain, points, masses), np.log(weights)
        tolerances = np.r_[answer.tolerances + weights_only, 0.01 - 0.1 * logs]
        return Answer(np.r_[answer.values, logs], tolerances, points, masses, masses > 0)

    found = refine(solve, *chain.bounds, chain.lattice, origin)
    if (found.errors > found.answer.tolerances)[3:].any():
        raise TooRare
    return found


def _deepest(chain: Chain, attractors: Attractors) -> int:
    """The attractor that has all the weight, as smaller populations show. Raises TooRare if none.

    The logarithm of any other's weight falls in proportion to N, once N is large. So where it is
    seen to do that, and is already negligible, more agents cannot bring it back. Shocks
    could, since they do not fade with N.
    """
    before, draws = np.full(attractors.count, -np.inf), _FEWEST_DRAWS
    while draws < chain.draws and len(chain.shocks) == 1:
        smaller = dataclasses.replace(chain, draws=draws)
        logs = _across_attractors(smaller, attractors, 0.0, weights_only=True).answer.values[3:]
        if (logs < np.minimum(1.6 * before, math.log(_NEGLIGIBLE))).sum() == attractors.count - 1:
            return int(logs.argmax())
        before, draws = logs, 2 * draws
    raise TooRare


def _answer(chain: Chain, points: Floats, masses: Floats) -> Answer:
    if chain.eta == 1 and masses[[0, -1]].sum() > _NEGLIGIBLE:
        raise TooLarge
    (mean, squares), held = _moments(chain, points, masses), masses > 0
    variance = masses @ squares
    values = [mean, variance, masses[held] @ _log_slopes(chain, points)[held]]
    tolerances = [MEAN_TOLERANCE, VARIANCE_TOLERANCE * variance + RAREST, EXPONENT_TOLERANCE]
    matters = (masses > _NEGLIGIBLE) | (masses * squares > 1e3 * _NEGLIGIBLE * variance)
    return Answer(np.array(values), np.array(tolerances), points, masses, matters)


def _moments(chain: Chain, points: Floats, masses: Floats) -> tuple[float, Floats]:
    """The mean share, and the realised share's mean squared distance from it at each point."""
    first, second = expit(points), expit(-points)
    mean = masses @ first
    rarer = first if mean < 0.5 else second  # 1 - p would round a small variance away
    return min(mean, 1.0), (rarer - masses @ rarer) ** 2 + first * second / chain.draws


def _log_slopes(chain: Chain, points: Floats) -> Floats:
    """The mean of ln|∂u′/∂u| around each point, which is finite even where the map turns."""
    middles = (points[1:] + points[:-1]) / 2
    is_exact = np.diff(points) < 1.5 * chain.lattice  # there the chain visits only the points
    left = np.r_[points[0], np.where(is_exact, points[1:], middles)]
    right = np.r_[np.where(is_exact, points[:-1], middles), points[-1]]

    def slopes(log_odds: Floats) -> Floats:
        mixing = expit(log_odds) * expit(-log_odds) if chain.eta else 1.0
        return chain.eta + chain.jump_slopes(log_odds) * mixing

    at_points = slopes(points)
    logs = (_mean_log(slopes(left), at_points) + _mean_log(at_points, slopes(right))) / 2
    if not chain.eta:  # the slope is then a product, whose factor p(1 - p) could underflow
        return logs + log_expit(points) + log_expit(-points)
    # Off a lattice, a slope of exactly 0 is only rounding.
    return logs if chain.lattice else np.maximum(logs, math.log(chain.eta) - 37)


def _mean_log(first: Floats, last: Floats) -> Floats:
    """The mean of ln|s| as s goes evenly from one value to the other."""
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = (xlogy(last, np.abs(last)) - xlogy(first, np.abs(first))) / (last - first) - 1
        is_level = np.abs(last - first) <= 1e-5 * np.abs(first)
        return np.where(is_level, np.log(np.abs(first + last) / 2), mean)
