"""The statistics of each replicate, from every one of its steps."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, kernel
from simulator.deviations.ledger import LAST_SWITCH, POOLED_MIXING, SWITCH_STEPS, Ledger
from simulator.deviations.observed import LOCKED_IN, NOWHERE, Series, observe_regimes
from simulator.deviations.reference import Stretch
from simulator.games.nash import is_pure_nash
from simulator.games.prices import new_prices
from simulator.scenario import frames
from simulator.scenario.setup import Segment
from simulator.scenario.spec import LIMITS
from simulator.theory.long_run import REGIMES
from simulator.theory.noise import OBSTACLES, Noise

DIVERGED = 0.1
SORTED = 0.2  # the specialisation from which agents count as specialists
# The summary's stored column of `invariant.RECORD`s. Users' tables leave it out.
BINNED = "_binned"
_FEWEST_FROZEN_ROUNDS = 20  # a few agents often go that long without a switch by chance
PREDICTIONS = ("holds", *OBSTACLES)
Statistics = dict[str, Any]  # each value broadcasts to [replicate, slot]

_MEANS = {
    "mean_probability": frames.PROBABILITY,
    "mean_mixing": frames.MIXING,
    "mean_cost": frames.COST,
    "mean_discounted_cost": frames.DISCOUNTED_COST,
    "mean_perturbed_cost": frames.PERTURBED_COST,
}
_PREDICTED = (
    "predicted_mean_share",
    "predicted_variance",
    "predicted_noise_variance",
    "predicted_autocorrelation",
)
PATH_STATISTICS = ("wasserstein", "divergence_step")
LIMIT_STATISTICS = (
    "mean_share",
    "variance",
    "mean_discounted_cost",
    "social_cost",
    "revenue",
    *PATH_STATISTICS,
    "regime",
    "period",
    "nudged",
    BINNED,
)


class Paths(NamedTuple):
    """The shares [replicate, slot, step], and those of one stretch's summarised steps, sorted."""

    shares: Floats
    ordered: Floats

    @classmethod
    def of(cls, shares: Floats, segment: Segment) -> "Paths":
        return cls(shares, np.sort(shares[:, :, _window(segment)[0]]))


def vocabulary(column: str) -> tuple[str, ...] | None:
    """The words that a column's codes stand for, if it holds codes."""
    if column.endswith("_regime"):
        return REGIMES
    return {"limit": LIMITS, "prediction": PREDICTIONS}.get(column)


def limit_column(statistic: str, kind: str = "") -> str:
    """A statistic's column for the main limit, or for the named one beside it."""
    if statistic == BINNED:
        return f"{BINNED}_{kind}" if kind else BINNED
    if kind:
        return f"{kind}_{statistic}"
    return statistic if statistic in PATH_STATISTICS else f"limit_{statistic}"


def summarise(
    ledger: Ledger, limits: Mapping[str, list[Stretch]], own_rule: bool = False
) -> list[Statistics]:
    """The statistics of each stretch. The first of the limits is the main one."""
    main, by_stretch = next(iter(limits)), []
    for index, segment in enumerate(ledger.setup.segments):
        found = _own_statistics(ledger, index)
        found |= _regimes(ledger, limits[main][index], found, own_rule)
        found["limit"] = LIMITS.index(main)
        paths = Paths.of(ledger.state["shares"], segment)
        for kind, stretches in limits.items():
            compared = against(stretches[index], index, paths)
            prefix = "" if kind == main else kind
            found |= {limit_column(name, prefix): value for name, value in compared.items()}
        by_stretch.append(
            found | _predictions(limits[main][index], ledger, segment, own_rule, found["variance"])
        )
    return by_stretch


def against(stretch: Stretch, index: int, paths: Paths | None) -> Statistics:
    """A limit's own statistics and, given the replicates' paths, its distances from them."""
    segment = stretch.ledger.setup.segments[index]
    window, steps = _window(segment)
    mean, variance, _ = _moments(stretch.ledger, segment)
    totals, by_slot = stretch.ledger.sums(index)
    found = {
        "mean_share": mean,
        "variance": variance,
        "mean_discounted_cost": by_slot[frames.DISCOUNTED_COST] / steps,
        "social_cost": totals[frames.SOCIAL_COST] / steps,
        "revenue": totals[frames.REVENUE] / steps,
        "wasserstein": np.nan,
        "divergence_step": np.nan,
        "regime": REGIMES.index(stretch.regime.regime),
        "period": stretch.regime.period or np.nan,
        "nudged": stretch.nudged,
    }
    if paths is not None:
        shares = paths.shares
        found["wasserstein"] = _wasserstein(paths, stretch, window)
        if stretch.invariant:
            found[BINNED] = stretch.invariant.records(shares, window, stretch.summarised)
        found["divergence_step"] = first = np.full(shares.shape[:2], np.nan)
        _find_divergence(shares, np.ascontiguousarray(stretch.path), segment.first_step, first)
    return found


def _wasserstein(paths: Paths, stretch: Stretch, window: slice) -> Floats:
    """Over whole turns of a cycle, or the distance would depend on the phase that it is in."""
    steps, period = window.stop - window.start, stretch.regime.period
    spare = steps % period if 0 < period <= steps else 0
    ordered = np.sort(paths.shares[:, :, window][..., spare:]) if spare else paths.ordered
    gaps = np.sort(stretch.summarised[None, :, spare:])
    # One replicate may be so long that a further copy would matter.
    gaps = np.subtract(ordered, gaps, out=gaps if len(ordered) == 1 else None)
    return np.abs(gaps, out=gaps).sum(axis=2) / (steps - spare or np.nan)


def _window(segment: Segment) -> tuple[slice, float]:
    """The summarised steps and their number, which is NaN if the burn-in covers them all."""
    steps = segment.stop_step - segment.settled_step
    return slice(segment.settled_step, segment.stop_step), steps or np.nan


def _own_statistics(ledger: Ledger, index: int) -> Statistics:
    segment = ledger.setup.segments[index]
    _, steps = _window(segment)
    mean, variance, autocorrelation = _moments(ledger, segment)
    totals, by_slot = ledger.sums(index)
    means = by_slot / steps
    pooled, switch_steps = means[POOLED_MIXING], totals[SWITCH_STEPS]
    sizes = np.array([cohort.size for cohort, _ in ledger.setup.slots], float)
    lock_in_step, nash = _lock_in(ledger, index)
    return {
        "from_step": segment.settled_step,
        "to_step": segment.stop_step - 1,
        "group_size": sizes,
        "mean_share": mean,
        "variance": variance,
        "autocorrelation": autocorrelation,
        **{name: means[column] for name, column in _MEANS.items()},
        "specialisation": np.maximum(
            1 - means[frames.MIXING] / np.where(pooled > 1e-12, pooled, np.nan), 0
        ),
        "social_cost": totals[frames.SOCIAL_COST] / steps,
        "revenue": totals[frames.REVENUE] / steps,
        "switch_rate": totals[frames.SWITCH_RATE] / np.where(switch_steps, switch_steps, np.nan),
        "lock_in_step": lock_in_step[:, None],
        "nash": nash[:, None],
    }


def _regimes(ledger: Ledger, stretch: Stretch, found: Statistics, own_rule: bool) -> Statistics:
    """The columns that say what each replicate does in the long run."""
    segment, mean, variance = stretch.end.segment, found["mean_share"], found["variance"]
    draws = found["group_size"] * ledger.setup.spec.population.batch
    mixing = found["mean_mixing"]
    # A user's own rule may report no probabilities, and the shares then give the sampling noise.
    mixing = np.where(np.isnan(mixing), mean * (1 - mean) - variance, mixing)
    sampling = (np.maximum(mixing, 0) + 1 / draws) / draws
    # More agents do not bring these to the limit, so its other attractors say little of them.
    other_rule = own_rule or any(each.has_delta_below_one for each in segment.behaviours)
    unlike = (found["specialisation"] > SORTED).any(axis=1) | other_rule
    search = not other_rule or (segment.game.crowding_can_attract and not own_rule)
    window, weights = _window(segment)[0], draws / draws.max()
    series = Series(ledger.state["shares"], window, mean, variance, sampling, weights, unlike)
    regime, period, reached, switches, attractors = observe_regimes(series, stretch, search)
    frozen = np.isfinite(found["lock_in_step"])
    period = np.where(frozen, 0, period[:, None])
    regimes = np.array([[REGIMES.index(each.regime)] for each in attractors])
    periods = np.array([[each.period or np.nan] for each in attractors])
    means = np.array([each.shares.mean(axis=1) for each in attractors])
    on_attractor = {
        "attractor": reached[:, None],
        "attractor_regime": regimes[reached],
        "attractor_period": periods[reached],
        "attractor_mean_share": means[reached],
        "attractor_switches": switches[:, None],
    }
    return {
        "observed_regime": np.where(frozen, LOCKED_IN, regime[:, None]),
        "observed_period": np.where(period, period, np.nan),
        **{
            name: np.where(reached[:, None] == NOWHERE, np.nan, values)
            for name, values in on_attractor.items()
        },
    }


def _lock_in(ledger: Ledger, index: int) -> tuple[Floats, Floats]:
    """Each replicate's last switch, and whether it froze in a Nash equilibrium."""
    segment = ledger.setup.segments[index]
    last = np.maximum(ledger.sums(index)[0][LAST_SWITCH, :, 0], segment.first_step)
    still = segment.stop_step - 1 - last
    frozen = 10 * still >= segment.stop_step - segment.first_step
    frozen &= still * ledger.setup.spec.population.batch >= _FEWEST_FROZEN_ROUNDS
    nash = np.full(len(last), np.nan)
    if frozen.any():
        prices = new_prices(segment.board)
        final = ledger.state["shares"][:, :, segment.stop_step - 1].copy()
        nash[frozen] = [is_pure_nash(segment.board, prices, shares) for shares in final[frozen]]
    return np.where(frozen, last, np.nan), nash


def _predictions(
    stretch: Stretch, ledger: Ledger, segment: Segment, own_rule: bool, variance: Floats
) -> Statistics:
    period = stretch.regime.period
    noise = "own_rule" if own_rule else stretch.noise
    if isinstance(noise, Noise) and _is_on_its_way(stretch, noise):
        noise = "transient"
    thresholds = [np.nan] * len(segment.cohorts) if own_rule else stretch.sorting_thresholds
    predicted: Statistics = dict.fromkeys(_PREDICTED, np.nan)
    if isinstance(noise, Noise):
        mean = noise.phase_means.mean(axis=0) if noise.has_mean_shift else np.nan
        predicted = dict(
            zip(
                _PREDICTED,
                (mean, noise.variance, noise.noise_variance, noise.autocorrelation()),
                strict=True,
            )
        )
    return predicted | {
        "prediction": 0 if isinstance(noise, Noise) else PREDICTIONS.index(noise),
        "noise_variance": _moments(ledger, segment, period)[1]
        if period > 1
        else variance
        if period
        else np.nan,
        "sorting_threshold": np.repeat(thresholds, [len(c.strategies) for c in segment.cohorts]),
    }


def _is_on_its_way(stretch: Stretch, noise: Noise) -> bool:
    """Whether the limit's own approach to its attractor would add a tenth to the noise."""
    return bool(stretch.distance_from_attractor.sum() > 0.1 * noise.noise_variance.sum() + 1e-18)


def _moments(ledger: Ledger, segment: Segment, period: int = 1) -> Floats:
    """Each summarised series' mean, variance around each phase's mean, and autocorrelation."""
    shares = ledger.state["shares"]
    moments = np.full((3, *shares.shape[:2]), np.nan)
    if segment.stop_step - segment.settled_step >= period:
        _fill_moments(shares, segment.settled_step, segment.stop_step, period, moments)
    return moments


@kernel
def _fill_moments(shares: Floats, first: int, stop: int, period: int, moments: Floats) -> None:
    for replicate in range(shares.shape[0]):
        for slot in range(shares.shape[1]):
            mean = squares = products = 0.0
            for phase in range(period):
                series = shares[replicate, slot, first + phase : stop : period]
                offset = 0.0
                previous = 0.0
                for value in series:  # measured from the last value, a constant series is exact
                    offset += value - series[-1]
                mean = series[-1] + offset / len(series)
                for value in series:
                    squares += (value - mean) ** 2
                    products += (value - mean) * previous
                    previous = value - mean
            moments[0, replicate, slot] = mean
            moments[1, replicate, slot] = squares / (stop - first - period)
            moments[2, replicate, slot] = products / squares


@kernel
def _find_divergence(shares: Floats, path: Floats, first_step: int, found: Floats) -> None:
    for replicate in range(shares.shape[0]):
        for slot in range(shares.shape[1]):
            for step in range(path.shape[1]):
                if abs(shares[replicate, slot, first_step + step] - path[slot, step]) > DIVERGED:
                    found[replicate, slot] = first_step + step
                    break
