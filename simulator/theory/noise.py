"""The linear-noise approximation: how a large population fluctuates around a stable orbit."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simulator.compiled.jit import Floats
from simulator.games.game import Game
from simulator.model.behaviour import Behaviour
from simulator.theory.long_run import LongRun, as_adiabatic
from simulator.theory.node_limit import NodeLimit
from simulator.theory.noise_kernel import (
    SPENT,
    Linearised,
    NoiseMoments,
    Scratch,
    place_impulses,
    respond,
    shift_means,
)
from simulator.theory.orbit import Orbit, observe
from simulator.theory.sorting import expected_specialisation

# Why there is no prediction, by the code that summaries store.
OBSTACLES = {
    "delta": "with δ < 1 it starts from the kinetic limit, which this run was not compared with",
    "linear_rule": "the theory is for the exponential rule",
    "own_rule": "the agents follow a rule of their own",
    "shocks": "shocks do not shrink as N grows",
    "experience": "experience grows without bound, so the noise never settles",
    "unstable": "the limit shows no stable fixed point or cycle",
    "threshold": "the noise is too large to be linear: N is small, or a threshold is near",
    "sorting": "each agent's own weight drives the agents apart",
    "kink": "the noise reaches across a kink in a cost table",
    "transient": "the limit has not reached its attractor in the summarised steps",
    "size": "the cycle is too long, or the strategies too many, to work it out",
    "habits": "agents keep their habits for too long to work it out",
    "imprecise": "the particles cannot tell it precisely enough, as happens near a threshold",
    "own_weight": "N is so small that each agent's own weight in its foregone costs matters",
    "frozen": "the agents hardly ever stray from their habits",
    "short": "the summarised steps are too few to show the slowest fluctuations",
    "sessions": "replicates take unlike parts of the file of agents",
}
_MOST_SPECIALISATION = 0.01
_KINK_DEVIATIONS = 2.0
_MOST_SLOTS_FOR_THE_SHIFT = 50
_LONG_CYCLE, _LONGEST_CYCLE = 32, 128
_MOST_RESPONSE_VALUES = 2**24
_MOST_WORK = 2**30
_NODE = np.dtype(
    [(name, "i8") for name in ("first_entry", "first_slot", "size")]
    + [(name, "f8") for name in ("weight", "eta", "gain")]
)


@dataclasses.dataclass(frozen=True, eq=False)
class Noise:
    """The predicted fluctuations of the shares around a stable orbit, from `predict_noise`.

    The last axis of each array is the slot: each strategy of each group, in the order of the rows
    of one step of a run's `trace`. A phase is one step of a cycle, and a fixed point has one phase.

    Attributes
    ----------
    phase_means
        The mean share at each phase, as [phase, slot].
    has_mean_shift
        Whether `phase_means` includes the finite population's shift, of order 1/N. Where agents
        differ within a group, or have over 50 strategies in all, the means are the limit's own.
        So they are with δ < 1.
    relaxation_time
        The steps in which the slowest disturbance of the shares fades by a factor of e.

    Examples
    --------
    >>> import simulator
    >>> noise = simulator.predict_noise("stable")
    >>> noise.phase_means.round(3), noise.autocorrelation(1).round(2)
    (array([[0.417, 0.583]]), array([-0.73, -0.73]))
    """

    phase_means: Floats
    has_mean_shift: bool
    relaxation_time: float
    _autocovariances: Floats = dataclasses.field(repr=False)  # [lag, slot]

    @property
    def noise_variance(self) -> Floats:
        """The variance of the share around its phase's mean, averaged over phases."""
        return self._noise_autocovariance(0)

    @property
    def variance(self) -> Floats:
        """The variance of the share over time: the cycle's own, plus the noise."""
        return self.noise_variance + self._cycle_autocovariance(0)

    def autocorrelation(self, lag: int = 1) -> Floats:
        """Predict the correlation of each share with its own later value, the cycle included.

        Parameters
        ----------
        lag
            The number of steps between the two values.

        Returns
        -------
        numpy.ndarray
            The correlation for each slot, or NaN where the share does not vary.
        """
        covariance = self._noise_autocovariance(abs(lag)) + self._cycle_autocovariance(lag)
        return covariance / np.where(self.variance > 0, self.variance, np.nan)

    def spectrum(self, frequencies: ArrayLike) -> Floats:
        """Predict the noise's power spectrum, S(ω) = Σ autocovariance(k)·exp(−iωk).

        Its mean over (0, π) is `noise_variance`. A cycle's own lines are not included.

        Parameters
        ----------
        frequencies
            One or more values of ω, in radians a step.

        Returns
        -------
        numpy.ndarray
            The power, as [frequency, slot].
        """
        covariances = self._autocovariances
        waves = np.cos(np.multiply.outer(frequencies, np.arange(len(covariances))))
        return np.maximum(2 * waves @ covariances - covariances[0], 0)

    def noise_autocovariances(self, slot: int) -> Floats:
        """Predict one share's autocovariance at every lag, without the cycle's own.

        Parameters
        ----------
        slot
            The share's index along the last axis of the other arrays.

        Returns
        -------
        numpy.ndarray
            The autocovariances from lag 0 to the last that is not 0.
        """
        return self._autocovariances[:, slot].copy()

    def _noise_autocovariance(self, lag: int) -> Floats:
        return self._autocovariances[lag : lag + 1].sum(axis=0)

    def _cycle_autocovariance(self, lag: int) -> Floats | float:
        if len(self.phase_means) == 1:
            return 0.0
        swings = self.phase_means - self.phase_means.mean(axis=0)
        return (swings * np.roll(swings, lag, axis=0)).mean(axis=0)


class LinearNoise(NamedTuple):
    """The linearised noise, if it could be worked out, and any key of OBSTACLES that applies.

    With an obstacle, the noise gives only the order of size of the fluctuations. `at_own_size`
    says that the orbit is the adiabatic one, which allows for each agent's own weight.
    """

    noise: Noise | None
    obstacle: str
    at_own_size: bool = False


def linear_noise(regime: LongRun) -> LinearNoise:
    """The noise around a mean-field limit's attractor.

    Where the agents of each group are identical, the orbit is the adiabatic one at the same N,
    which is what puts a_N and b_N in the two-route formulas.
    """
    limit = regime.arrived
    assert isinstance(limit, NodeLimit)
    if obstacle := first_obstacle(regime):
        return LinearNoise(None, obstacle)
    identical = limit.distinct == len(limit.setup.cohorts)
    identical &= len(limit.setup.slots) <= _MOST_SLOTS_FOR_THE_SHIFT
    adiabatic = as_adiabatic(limit, regime.period) if identical else None
    base = adiabatic or limit.copy()
    orbit = observe(base, regime.period)
    if _sorts(base, orbit):
        obstacle = "sorting"
        if not identical:  # the response would be dear, and is no prediction
            return LinearNoise(None, obstacle)
    elif identical and not adiabatic:
        obstacle = "threshold"
    system, game = _linearise(base, orbit), base.stretch.game_arrays
    period, slots, resources = regime.period, len(game.slots), orbit.slopes.shape[1]
    entries = system.probabilities.shape[1]
    work = Scratch(*(np.zeros(size) for size in (entries, slots, slots, resources, resources)))
    longest = min(_MOST_RESPONSE_VALUES // slots, _MOST_WORK // entries) // (period * slots)
    if obstacle or period > _LONG_CYCLE:  # a prediction is out of the question, or unlikely
        longest //= 8
    length, lasted = 128 + 4 * period, 0
    while not lasted:
        if length > min(longest, 2**17):
            return LinearNoise(None, obstacle or ("size" if longest < 2**12 else "threshold"))
        response = np.zeros((period, slots, length, slots))
        moments = NoiseMoments(
            *(np.zeros((period, size)) for size in (len(system.nodes), resources, slots))
        )
        place_impulses(system, game, limit.setup.batch, response)
        lasted, length = respond(system, game, work, response, moments), 8 * length
    response = response[:, :, :lasted]
    if not obstacle and not _is_linear(system, moments, response):
        obstacle = "threshold"
    if not obstacle and meets_a_kink(
        base.stretch.game, base.setup.agents, orbit.loads, moments.load_variance
    ):
        obstacle = "kink"
    shift, has_shift = np.zeros((period, slots)), identical and not obstacle
    if has_shift:
        shift_means(system, game, work, moments, 2 * lasted + period, shift)
    relaxation = 2 * (lasted - period - 2) / -np.log(SPENT)
    noise = Noise(orbit.shares + shift, has_shift, relaxation, _autocovariances(response))
    return LinearNoise(noise, obstacle, bool(adiabatic))


def _autocovariances(response: Floats) -> Floats:
    """From the response [phase, impulse, step, slot] to [lag, slot], a few impulses at a time."""
    length, impulses = response.shape[2], response.reshape(-1, *response.shape[2:])
    power, lot = 0.0, max(2**18 // impulses[0].size, 1)
    for first in range(0, len(impulses), lot):
        waves = np.fft.rfft(impulses[first : first + lot], 2 * length, axis=1)
        power += (waves.real**2 + waves.imag**2).sum(axis=0)
    return np.fft.irfft(power, axis=0)[:length] / len(response)


def first_obstacle(regime: LongRun) -> str:
    """The key of OBSTACLES for a reason that needs no working out, or ""."""
    limit = regime.arrived
    stretch, slots = limit.stretch, len(limit.setup.slots)
    found = {
        "linear_rule": not all(behaviour.is_ewa for behaviour in stretch.behaviours),
        "shocks": stretch.game.is_random,
        "delta": limit.kind != "kinetic" and stretch.learns_from_own_choice,
        "sessions": limit.setup.has_unlike_sessions,
        "experience": any(map(_experience_never_settles, stretch.behaviours)),
        "unstable": not regime.period,
        "size": regime.period > _LONGEST_CYCLE
        or 256 * regime.period * slots**2 > _MOST_RESPONSE_VALUES,
    }
    return next((name for name, applies in found.items() if applies), "")


def _experience_never_settles(behaviour: Behaviour) -> bool:
    if not behaviour.is_ewa or behaviour.eta_bounds[0] < 1:
        return False
    kappa = behaviour.stated["kappa"]
    return kappa.bounds == ((1, 1) if kappa.key == "rho" else (0, 0))


def meets_a_kink(game: Game, agents: int, by_phase: Floats, load_variance: Floats) -> bool:
    """Whether loads [phase, resource] reach a kink, with this variance of their expected values."""
    for index, resource in enumerate(game.resources):
        if kinks := [load for load, _ in resource.cost.knots[1:-1]]:
            loads = by_phase[:, index]
            sampling = loads * (game.demand - loads) / agents
            reach = _KINK_DEVIATIONS * np.sqrt(np.abs(load_variance[:, index] + sampling))
            if (np.abs(np.subtract.outer(kinks, loads)) < reach).any():
                return True
    return False


def _sorts(limit: NodeLimit, orbit: Orbit) -> bool:
    cohorts = range(len(limit.setup.cohorts))
    return any(expected_specialisation(limit, orbit, c) > _MOST_SPECIALISATION for c in cohorts)


def _linearise(limit: NodeLimit, orbit: Orbit) -> Linearised:
    rows, first_entry, first_slot = [], 0, 0
    for index, cohort in enumerate(limit.setup.cohorts):
        (agents, parameters), size = limit.sample(index), len(cohort.strategies)
        etas, gains = np.full(len(agents), parameters["eta"]), limit.settled_gains(index)
        for weight, eta, gain in zip(agents / cohort.size, etas, gains, strict=True):
            rows.append((first_entry, first_slot, size, weight, eta, gain))
            first_entry += size
        first_slot += size
    flat = [each.reshape(len(each), -1) for each in orbit.probabilities]
    return Linearised(
        np.array(rows, _NODE), np.concatenate(flat, axis=1), orbit.slopes, orbit.bends
    )


def _is_linear(system: Linearised, moments: NoiseMoments, response: Floats) -> bool:
    """The variance errs by about 0.6 of Var(log-odds) times the steps that a disturbance lasts.

    That is kept to 3% near a threshold, and to 8% for a small population far from one.
    """
    squares = np.add.reduceat(system.probabilities**2, system.nodes["first_entry"], axis=1)
    weights = system.nodes["weight"]
    variance = 2 * (moments.wobble @ weights) / np.maximum((1 - squares) @ weights, 1e-6)
    echo = np.einsum("pits,pits->t", response[:, :, 1:], response[:, :, 1:])
    lasts = max(echo.sum() / max(echo.max(initial=0), 1e-300), 1)
    return bool(variance.max() * lasts <= 0.04 + 0.1 / lasts**2)
