"""Confidence intervals: Wald, profile likelihood, and a bootstrap of clusters.

Each gives the low and the high ends as [side, unit, reported parameter].
"""

import dataclasses
import itertools
from typing import Any

import numpy as np
from scipy import optimize, special

from simulator.compiled.jit import Floats, Integers
from simulator.errors import InputError
from simulator.estimation.inference.clustering import critical_t
from simulator.estimation.inference.covariance import Inference
from simulator.estimation.inference.profiles import critical_root, profile_ends
from simulator.estimation.inference.reported import ReportedParameters
from simulator.estimation.likelihood.specification import base_name

_WEIGHTS_AT_ONCE = 2**21
_SIDES = np.array([-1.0, 1.0])[:, None, None]


def wald(reported: ReportedParameters, level: float) -> Floats:
    """The estimate ± t standard errors, widened near a bound and cut to the parameter's range.

    The standard errors hold an entry on its bound, but its true value may lie some way in. So each
    interval also reaches as far as that would drag the estimate. An entry on a bound takes its
    profile interval, and so does κ, whose likelihood is too lopsided for any other.
    """
    inference, estimates = reported.inference, reported.estimates
    margin = critical_t(reported.freedom, level) * reported.held_errors
    squares, own = np.array([margin, margin]) ** 2, np.full((2, *inference.x.shape), np.nan)
    for entry, far in reported.bound_profiles(level).items():
        beyond = inference.pressure[:, entry] / critical_t(
            inference.clustering.freedom[:, entry], level
        )
        for shift, used in zip(reported.values(far.x) - estimates, far.used, strict=True):
            reach = _dragged(margin, _SIDES * shift, used[:, None], beyond[:, None])
            squares += reach**2 - margin**2
        own[..., entry] = np.where(inference.on_bound[:, entry], far.values, np.nan)
    ends = estimates + _SIDES * np.sqrt(np.maximum(squares, 0))
    for entry in inference.problem.kappas:
        inside = ~inference.on_bound[:, entry]
        own[:, inside, entry] = profile_ends(inference, entry, level, inside).values[:, inside]
    ends = _with_kappa_one(ends, reported, level)
    own = reported.placed(own, np.nan)
    ends = np.clip(np.where(np.isnan(own), ends, own), *reported.ranges)
    return np.where(reported.is_fixed | reported.is_flat, np.nan, ends)


def _dragged(margin: Floats, shift: Floats, used: Floats, beyond: Floats) -> Floats:
    """The furthest reach of an interval that shrinks as an entry leaves its bound and shifts it.

    In units of the critical value, the entry starts `beyond` from where the maximum would be
    without the bound. At the whole `shift`, the root of its likelihood ratio is `used`.
    """
    way = np.linspace(0, 1, 201)[:, None, None, None]
    distance = beyond + way * (np.hypot(used, beyond) - beyond)
    reach = shift * way + margin * np.sqrt(np.maximum(1 - distance**2, 0))
    return np.maximum(np.where(distance <= 1, reach, 0).max(axis=0), margin)


def _with_kappa_one(ends: Floats, reported: ReportedParameters, level: float) -> Floats:
    """Take in the intervals of the fit with κ = 1, shrunk by its likelihood ratio.

    The likelihood levels off toward κ = 1, and clustering inflates λ's variance there by another
    factor than along the ridge. So what is measured at the maximum does not hold there.
    """
    inference, problem, x = (
        reported.inference,
        reported.inference.problem,
        reported.inference.x[None],
    )
    for entry in problem.kappas:
        error = np.sqrt(np.abs(inference.covariance[:, entry, entry]))
        near = (
            x[..., entry] + 3 * critical_t(inference.clustering.freedom[:, entry], level) * error
            > 1
        )
        if not (near := near & (x[..., entry] < 1) & (problem.bounds.upper[entry] == 1)).any():
            continue
        found = problem.climb(x, problem.holding(entry, 1.0, x.shape), near)
        ratio = 2 * np.maximum(problem(x, True).value - found.value, 0)
        used = ratio / critical_root(inference, entry, level) ** 2
        left = np.where(near, np.minimum(_corner_allowance(level) - used, 1), 0)[0]
        if (left > 0).any():
            at = problem.by_unit(np.where(near[..., None], found.x, x)[0])
            held = ReportedParameters(
                dataclasses.replace(inference, solution=inference.solution._replace(x=at))
            )
            share = np.sqrt(np.where(left > 0, left, np.nan))[:, None]
            margin = share * critical_t(held.freedom, level) * held.held_errors
            low, high = np.clip(held.estimates + _SIDES * margin, *reported.ranges)
            ends = np.array([np.fmin(ends[0], low), np.fmax(ends[1], high)])
    return ends


def _corner_allowance(level: float) -> float:
    """The critical ratio for λ if κ = 1, over the usual one: 1.10 at 95%.

    Both κ and λ can then err to one side only, so the ratio is χ² with 0, 1 and 2 degrees of
    freedom in the shares ¼, ½ and ¼ (Self and Liang, 1987).
    """

    def excess(ratio: float) -> float:
        return float(special.chdtrc(1, ratio) / 2 + special.chdtrc(2, ratio) / 4 - (1 - level))

    usual = float(special.chdtri(1, 1 - level))
    return optimize.brentq(excess, usual, usual + 10) / usual if excess(usual) > 0 else 1.0


def profile(reported: ReportedParameters, level: float) -> Floats:
    """The values that a likelihood-ratio test, scaled for clustering, does not reject.

    Shares and means over classes are no entries of x, and keep their Wald intervals.
    """
    inference = reported.inference
    ends = np.full((2, *inference.x.shape), np.nan)
    for entry, name in enumerate(inference.problem.names):
        if name in reported.names:
            ends[..., entry] = profile_ends(inference, entry, level).values
    has_classes = inference.model.classes > 1
    ends = reported.placed(ends, wald(reported, level) if has_classes else np.nan)
    rates = np.array([base_name(name) == "lambda" for name in reported.names]) & ~np.isnan(ends)
    return np.where(rates, _with_kappa_one(ends, reported, level), ends)


def bootstrap(reported: ReportedParameters, level: float, draws: int, seed: int) -> Floats:
    """Percentiles of the fits to resampled clusters, widened as t is wider than the normal."""
    inference = reported.inference
    if (inference.clustering.counts < 2).any():
        raise InputError("a fit to one cluster has none to resample", "use profile intervals")
    if draws < 20:
        raise InputError(f"{draws} draws are too few", "use several hundred")
    cluster, stratum = _strata(inference)
    generator, count = np.random.default_rng(seed), np.bincount(stratum)
    first, fits = (np.cumsum(count) - count)[stratum], []
    starts = _starts(inference)
    together = max(1, _WEIGHTS_AT_ONCE // len(cluster))
    for done in range(0, draws, together):
        size = min(together, draws - done), len(stratum)
        picks = first + generator.integers(count[stratum], size=size)
        weights = np.array([np.bincount(row, minlength=size[1])[cluster] for row in picks], float)
        fits.append(_refit(inference, starts, weights))
    values, freedom = reported.values(np.concatenate(fits)), reported.freedom
    # Hesterberg's (2015) expanded percentiles: plain ones are too narrow with few clusters.
    tails = special.ndtr(-critical_t(freedom, level) * np.sqrt((freedom + 1) / freedom))
    ends = np.empty((2, *tails.shape))
    for (unit, name), tail in np.ndenumerate(tails):
        ends[:, unit, name] = np.quantile(values[:, unit, name], [tail, 1 - tail])
    return np.where(reported.is_fixed | reported.is_flat, np.nan, ends)


def _starts(inference: Inference) -> list[tuple[Floats, Any]]:
    """The maximum, and the fit at each end of κ for the problems that do not reject that end.

    Where κ is barely identified, a resample's likelihood can have a peak at both ends.
    """
    problem, x = inference.problem, inference.x[None]
    starts: list[tuple[Floats, Any]] = [(x, True)]
    for entry, end in itertools.product(problem.kappas, (0, 1)):
        held = problem.holding(entry, problem.bounds[end][entry], x.shape)
        found = problem.climb(x, held)
        ratio = 2 * (problem(x, True).value - found.value)
        is_plausible = ratio < critical_root(inference, entry, 0.95) ** 2
        if (is_plausible := is_plausible & (found.x != x)[..., entry]).any():
            starts.append((found.x, is_plausible))
    return starts


def _refit(inference: Inference, starts: list[tuple[Floats, Any]], weights: Floats) -> Floats:
    """The best x for each row of weights."""
    best = np.tile(inference.x, (len(weights), 1, 1))
    height = np.full(best.shape[:2], -np.inf)
    for start, live in starts:
        found = inference.problem.climb(np.tile(start, (len(best), 1, 1)), None, live, weights)
        higher = live & (found.value > height + 1e-6)
        best[higher], height = found.x[higher], np.where(higher, found.value, height)
    return best


def _strata(inference: Inference) -> tuple[Integers, Integers]:
    """What is drawn with each subject, and the stratum that each such thing is drawn from.

    Each unit resamples its own. In a joint fit a cluster that spans units is drawn whole, from
    among those that span the same ones.
    """
    piece, unit, cluster = inference.clustering.membership
    if not inference.problem.is_joint:
        return piece, unit
    spans = np.zeros((cluster.max() + 1, unit.max() + 1), bool)
    spans[cluster, unit] = True
    stratum = np.unique(spans, axis=0, return_inverse=True)[1].ravel()
    if np.bincount(stratum).min() < 2:
        cause = "a cluster is the only one in its set of groups, so it cannot be resampled"
        raise InputError(cause, "use profile intervals")
    order = np.argsort(stratum, kind="stable")
    return np.argsort(order)[inference.cluster_of_subject], stratum[order]
