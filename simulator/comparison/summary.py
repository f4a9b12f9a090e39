"""The statistics of each replicate, from every one of its steps."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from simulator.comparison.lyapunov import lyapunov_exponents, while_alike
from simulator.comparison.regimes import LOCKED_IN, NOWHERE, ShareSeries, observe_regimes
from simulator.compiled.jit import Floats, kernel
from simulator.games.nash import is_pure_nash
from simulator.games.round_costs import new_round_costs
from simulator.model.setup import LIMITS, Stretch
from simulator.recording import step_records as records
from simulator.recording.running_sums import LAST_SWITCH, POOLED_MIXING, SWITCH_STEPS, RunningSums
from simulator.recording.tables import BINNED
from simulator.theory.kinetic.own_weight import (
    SortingPath,
    last_swing_steps,
    predicted_specialisation,
    specialisation,
)
from simulator.theory.limit_path import LimitPath
from simulator.theory.limits import is_approached
from simulator.theory.long_run import REGIMES
from simulator.theory.noise import OBSTACLES, Noise

DIVERGED = 0.1
SORTED = 0.2  # the specialisation from which agents count as specialists
_FEWEST_FROZEN_ROUNDS = 20  # a few agents often go that long without a switch by chance
PREDICTIONS = ("holds", *OBSTACLES)
Statistics = dict[str, Any]  # each value broadcasts to [replicate, slot]

_MEANS = {
    "mean_probability": records.PROBABILITY,
    "mean_mixing": records.MIXING,
    "mean_cost": records.COST,
    "mean_discounted_cost": records.DISCOUNTED_COST,
    "mean_perturbed_cost": records.PERTURBED_COST,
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
    "error",
    "approached",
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


class ReplicateShares(NamedTuple):
    """The shares [replicate, slot, step], and those of one stretch's summarised steps, sorted."""

    shares: Floats
    ordered: Floats

    @classmethod
    def of(cls, shares: Floats, stretch: Stretch) -> "ReplicateShares":
        return cls(shares, np.sort(shares[:, :, _window(stretch)[0]]))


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
    running_sums: RunningSums,
    limits: Mapping[str, list[LimitPath]],
    sorting: SortingPath | None,
    own_rule: bool,
) -> list[Statistics]:
    """The statistics of each stretch. The first of the limits is the main one."""
    main, by_stretch = next(iter(limits)), []
    exponents = lyapunov_exponents(running_sums, own_rule)
    for index, stretch in enumerate(running_sums.setup.stretches):
        found = _own_statistics(running_sums, index)
        found["lyapunov"] = while_alike(exponents[index], found["specialisation"])
        found |= _regimes(running_sums, limits[main][index], found, own_rule)
        found["limit"] = LIMITS.index(main)
        played = ReplicateShares.of(running_sums.state["shares"], stretch)
        for kind, limit_paths in limits.items():
            compared = against(limit_paths[index], kind, index, played, own_rule)
            prefix = "" if kind == main else kind
            found |= {limit_column(name, prefix): value for name, value in compared.items()}
        found |= _predictions(
            limits[main][index], running_sums, stretch, own_rule, found["variance"]
        )
        alike = limits["mean_field" if main == "kinetic" else main][index]
        thresholds = [np.nan] * len(stretch.cohorts) if own_rule else alike.sorting_thresholds
        found["sorting_threshold"] = np.repeat(
            thresholds, [len(c.strategies) for c in stretch.cohorts]
        )
        by_stretch.append(found | _predicted_sorting(sorting, limits[main][index], index, own_rule))
    return by_stretch


def against(
    limit_path: LimitPath, kind: str, index: int, played: ReplicateShares | None, own_rule: bool
) -> Statistics:
    """A limit's own statistics and, given the replicates' paths, its distances from them."""
    stretch = limit_path.running_sums.setup.stretches[index]
    window, steps = _window(stretch)
    mean, variance, _ = _moments(limit_path.running_sums, stretch)
    totals, by_slot = limit_path.running_sums.sums(index)
    found = {
        "mean_share": mean,
        "error": limit_path.mean_error + 0 * mean,
        "approached": not own_rule and is_approached(limit_path.setup, kind),
        "variance": variance,
        "mean_discounted_cost": by_slot[records.DISCOUNTED_COST] / steps,
        "social_cost": totals[records.SOCIAL_COST] / steps,
        "revenue": totals[records.REVENUE] / steps,
        "wasserstein": np.nan,
        "divergence_step": np.nan,
        "regime": REGIMES.index(limit_path.regime.regime),
        "period": limit_path.regime.period or np.nan,
        "nudged": limit_path.nudged,
    }
    if played is not None:
        shares = played.shares
        found["wasserstein"] = _wasserstein(played, limit_path, window)
        if limit_path.invariant:
            found[BINNED] = limit_path.invariant.records(shares, window, limit_path.summarised)
        found["divergence_step"] = first = np.full(shares.shape[:2], np.nan)
        _find_divergence(shares, np.ascontiguousarray(limit_path.shares), stretch.first_step, first)
    return found


def _wasserstein(played: ReplicateShares, limit_path: LimitPath, window: slice) -> Floats:
    """Over whole turns of a cycle, or the distance would depend on the phase that it is in."""
    steps, period = window.stop - window.start, limit_path.regime.period
    spare = steps % period if 0 < period <= steps else 0
    ordered = np.sort(played.shares[:, :, window][..., spare:]) if spare else played.ordered
    gaps = np.sort(limit_path.summarised[None, :, spare:])
    # One replicate may be so long that a further copy would matter.
    gaps = np.subtract(ordered, gaps, out=gaps if len(ordered) == 1 else None)
    return np.abs(gaps, out=gaps).sum(axis=2) / (steps - spare or np.nan)


def _window(stretch: Stretch) -> tuple[slice, float]:
    """The summarised steps and their number, which is NaN if the burn-in covers them all."""
    steps = stretch.stop_step - stretch.settled_step
    return slice(stretch.settled_step, stretch.stop_step), steps or np.nan


def _own_statistics(running_sums: RunningSums, index: int) -> Statistics:
    stretch = running_sums.setup.stretches[index]
    _, steps = _window(stretch)
    mean, variance, autocorrelation = _moments(running_sums, stretch)
    totals, by_slot = running_sums.sums(index)
    means = by_slot / steps
    pooled, switch_steps = means[POOLED_MIXING], totals[SWITCH_STEPS]
    sizes = np.array([cohort.size for cohort, _ in running_sums.setup.slots], float)
    lock_in_step, nash = _lock_in(running_sums, index)
    return {
        "from_step": stretch.settled_step,
        "to_step": stretch.stop_step - 1,
        "group_size": sizes,
        "mean_share": mean,
        "variance": variance,
        "autocorrelation": autocorrelation,
        **{name: means[column] for name, column in _MEANS.items()},
        "specialisation": specialisation(means[records.MIXING], pooled),
        "social_cost": totals[records.SOCIAL_COST] / steps,
        "revenue": totals[records.REVENUE] / steps,
        "switch_rate": totals[records.SWITCH_RATE] / np.where(switch_steps, switch_steps, np.nan),
        "last_swing_step": last_swing_steps(running_sums.state["shares"], stretch)[:, None],
        "lock_in_step": lock_in_step[:, None],
        "nash": nash[:, None],
    }


def _regimes(
    running_sums: RunningSums, limit_path: LimitPath, found: Statistics, own_rule: bool
) -> Statistics:
    """The columns that say what each replicate does in the long run."""
    stretch, mean, variance = limit_path.end.stretch, found["mean_share"], found["variance"]
    draws = found["group_size"] * running_sums.setup.batch
    mixing = found["mean_mixing"]
    # A user's own rule may report no probabilities, and the shares then give the sampling noise.
    mixing = np.where(np.isnan(mixing), mean * (1 - mean) - variance, mixing)
    sampling = (np.maximum(mixing, 0) + 1 / draws) / draws
    # More agents do not bring these to the limit, so its other attractors say little of them.
    partial = stretch.learns_from_own_choice
    other_rule = own_rule or (partial and limit_path.end.kind != "kinetic")
    unlike = (found["specialisation"] > SORTED).any(axis=1) | other_rule
    # With δ < 1 a search is dear, or says little, so it needs a sign that it may find something.
    swings = not other_rule and limit_path.regime.period != 1
    search = not own_rule and (not partial or swings or stretch.game.crowding_can_attract)
    window, weights = _window(stretch)[0], draws / draws.max()
    series = ShareSeries(
        running_sums.state["shares"], window, mean, variance, sampling, weights, unlike
    )
    regime, period, reached, switches, attractors = observe_regimes(series, limit_path, search)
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


def _lock_in(running_sums: RunningSums, index: int) -> tuple[Floats, Floats]:
    """Each replicate's last switch, and whether it froze in a Nash equilibrium."""
    stretch = running_sums.setup.stretches[index]
    last = np.maximum(running_sums.sums(index)[0][LAST_SWITCH, :, 0], stretch.first_step)
    still = stretch.stop_step - 1 - last
    frozen = 10 * still >= stretch.stop_step - stretch.first_step
    frozen &= still * running_sums.setup.batch >= _FEWEST_FROZEN_ROUNDS
    nash = np.full(len(last), np.nan)
    if frozen.any():
        round_costs = new_round_costs(stretch.game_arrays)
        final = running_sums.state["shares"][:, :, stretch.stop_step - 1].copy()
        nash[frozen] = [
            is_pure_nash(stretch.game_arrays, round_costs, shares) for shares in final[frozen]
        ]
    return np.where(frozen, last, np.nan), nash


def _predictions(
    limit_path: LimitPath,
    running_sums: RunningSums,
    stretch: Stretch,
    own_rule: bool,
    variance: Floats,
) -> Statistics:
    period = limit_path.regime.period
    noise = "own_rule" if own_rule else limit_path.noise
    if isinstance(noise, Noise) and _is_on_its_way(limit_path, noise):
        noise = "transient"
    if isinstance(noise, Noise) and _is_too_short(limit_path, noise):
        noise = "short"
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
        "noise_variance": _moments(running_sums, stretch, period)[1]
        if period > 1
        else variance
        if period
        else np.nan,
    }


def _predicted_sorting(
    sorting: SortingPath | None, limit_path: LimitPath, index: int, own_rule: bool
) -> Statistics:
    """Under observed costs an agent's own weight plays no part, so the limit itself predicts it."""
    setup, stretch = limit_path.setup, limit_path.end.stretch
    window, steps = _window(stretch)
    predicted: Any = np.nan
    last: Any = np.nan
    if sorting:
        shares = sorting.shares[:, window]
        sums = sorting.mixing[:, window].sum(axis=1), (shares * (1 - shares)).sum(axis=1)
        predicted = predicted_specialisation(setup, sums[0] / steps, sums[1] / steps)
        last = last_swing_steps(sorting.shares[None], stretch)
    elif not (own_rule or setup.feels_own_weight or setup.has_unlike_sessions) and is_approached(
        setup, limit_path.end.kind
    ):
        means = limit_path.running_sums.sums(index)[1] / steps
        predicted = predicted_specialisation(setup, means[records.MIXING], means[POOLED_MIXING])
        last = last_swing_steps(limit_path.running_sums.state["shares"], stretch)
    return {"predicted_specialisation": predicted, "predicted_last_swing_step": last}


def _is_on_its_way(limit_path: LimitPath, noise: Noise) -> bool:
    """Whether the limit's own approach to its attractor would add a tenth to the noise."""
    distance = 0 if limit_path.is_smoothed else limit_path.distance_from_attractor.sum()
    return bool(
        distance > 0.1 * noise.noise_variance.sum() + 1e-18 or limit_path.habits_are_forming
    )


def _is_too_short(limit_path: LimitPath, noise: Noise) -> bool:
    """Whether a replicate's own mean would soak up 2% of a variance, as slow habits make it do."""
    period, variances = len(noise.phase_means), noise.noise_variance
    if limit_path.end.kind != "kinetic" or (turns := limit_path.summarised.shape[1] // period) < 2:
        return False
    lost = np.zeros(len(variances))
    for slot in range(len(variances)):
        covariances = noise.noise_autocovariances(slot)[period::period][: turns - 1]
        lost[slot] = (
            2 * covariances @ (1 - np.arange(1, len(covariances) + 1) / turns) / (turns - 1)
        )
    return bool((np.abs(lost) > 0.02 * np.maximum(variances, 0.01 * variances.max())).any())


def _moments(running_sums: RunningSums, stretch: Stretch, period: int = 1) -> Floats:
    """Each summarised series' mean, variance around each phase's mean, and autocorrelation."""
    shares = running_sums.state["shares"]
    moments = np.full((3, *shares.shape[:2]), np.nan)
    if stretch.stop_step - stretch.settled_step >= period:
        _fill_moments(shares, stretch.settled_step, stretch.stop_step, period, moments)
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
