"""`exact_law`: what a finite population does in the long run, without simulating or linearising."""

import contextlib
import functools
import math
import numbers
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.loading import ScenarioSource, load_single
from simulator.model.setup import Setup
from simulator.theory.exact.chain import FINE_LATTICE, chain_of
from simulator.theory.exact.grids import Attractors, Refined
from simulator.theory.exact.lead import first_state
from simulator.theory.exact.long_run import settle
from simulator.theory.exact.passage import Crossing
from simulator.theory.exact.stationary import RAREST, TooRare
from simulator.theory.exact.transitions import TooLarge

_STATISTICS = ("mean_share", "variance", "lyapunov")
# Errors, in units of the tolerance that the refinement aims for.
_WARNED, _REFUSED = 5, 50
_MAX_SURVIVAL_WORK = 2e10


def exact_law(
    scenario: ScenarioSource, *, stretch: int = -1, overrides: Mapping[str, Any] | None = None
) -> "ExactLaw":
    """Work out the long-run behaviour of identical agents on two strategies, at any N.

    With δ = 1 and observed costs, such agents share one probability p of the first strategy, whose
    log-odds are a Markov chain. This solves that chain on ever finer grids. Nothing is simulated or
    linearised, so it holds at a threshold, in chaos and between attractors.

    Parameters
    ----------
    scenario
        The path of a YAML file, an example's name, a dict, or a loaded `Scenario`.
    stretch
        Which stretch between events, from 0. The default, -1, is the last.
    overrides
        Values to set first, by key, such as ``{"population.agents": 100}``.

    Returns
    -------
    ExactLaw
        The stationary law, the Lyapunov exponent and first-passage times.

    Raises
    ------
    InputError
        If the agents form no such chain, or it has no stationary law. The message says why.

    Examples
    --------
    >>> import simulator
    >>> changes = {"population.agents": 50, "population.learning.sigma": 0.05}
    >>> law = simulator.exact_law("chaos", overrides=changes)
    >>> round(law.mean_share, 4), round(law.variance, 4), round(law.lyapunov, 2)
    (0.3556, 0.1171, 0.15)
    """
    setup = load_single(scenario, overrides).setup()
    return ExactLaw(setup, setup.stretch_number(stretch))


class FirstPassage(float):
    """The mean number of steps until the probability p crosses a level. It is a float.

    Attributes
    ----------
    error : float
        An estimate of its numerical error, in steps.

    Examples
    --------
    >>> import simulator
    >>> law = simulator.exact_law("tipping", overrides={"population.agents": 20})
    >>> steps = law.first_passage(below=0.5)
    >>> round(steps), steps.error < 1
    (279, True)
    """

    error: float = 0.0
    _grid: tuple[Crossing, Floats] | None = None  # None if the outcome is sure

    def survival(self, steps: int) -> Floats:
        """Give the probability that p has not yet crossed, step by step.

        It uses the grid on which the mean settled.

        Parameters
        ----------
        steps
            The last step.

        Returns
        -------
        numpy.ndarray
            The probability for each step from 0 to `steps`.

        Examples
        --------
        >>> import simulator
        >>> law = simulator.exact_law("tipping", overrides={"population.agents": 20})
        >>> law.first_passage(below=0.5).survival(200)[[0, 200]].round(1).tolist()
        [1.0, 0.5]
        """
        if not isinstance(steps, numbers.Integral) or steps < 0:
            raise InputError(f"{steps!r} is not a step", "give a whole number from 0", "steps")
        forward = self._grid[0].matrix(self._grid[1]).T if self._grid else None
        most = int(_MAX_SURVIVAL_WORK / (2e4 + (0 if forward is None else forward.nnz)))
        if steps > most:
            fix = f"ask for at most {most:,}; a rare escape's curve is near exp(-step/mean)"
            raise InputError(f"{steps:,} steps would take too long", fix, "steps")
        found = np.full(steps + 1, float(self > 0))
        if forward is not None:
            masses = np.zeros(forward.shape[0])
            masses[-1] = 1.0
            for step in range(1, steps + 1):
                masses = forward @ masses
                masses[-1] = 0.0
                found[step] = min(masses.sum(), found[step - 1])
        return found


class ExactLaw:
    """The long-run law of a finite population, from `exact_law`.

    The stationary law is worked out when it is first asked for. That raises InputError if it cannot
    be found reliably, and warns if its error is larger than usual.

    Attributes
    ----------
    strategy : str
        The first strategy, whose share and probability p all values describe.
    mean_share : float
        The stationary mean of its share.
    variance : float
        The stationary variance of its realised share in a step, as a run's summary measures it.
    lyapunov : float
        The stationary mean of ln|∂u′/∂u|, where u is the log-odds and u′ the limit's next value.
    error : dict
        An estimate of the numerical error of each of those three, by name.
    density : pandas.DataFrame
        The law of p on the grid: each point's `log_odds`, `probability` p, `mass`, and `density`,
        which is mass per unit of log-odds.
    attractors : int
        How many attractors the limit has. With several, the stationary law weighs them all, while a
        run may stay on one for far longer than it lasts.

    Examples
    --------
    >>> import simulator
    >>> law = simulator.exact_law("tipping")
    >>> law.attractors, round(law.mean_share, 3), law.error["mean_share"] < 1e-4
    (2, 0.5, True)
    >>> round(law.density.query("probability > 0.5")["mass"].sum().item(), 2)
    0.5
    """

    def __init__(self, setup: Setup, stretch: int) -> None:
        self._setup, self._stretch = setup, stretch
        self._chain = chain_of(setup, stretch)
        self._attractors = Attractors.of(self._chain)
        self.strategy = setup.cohorts[0].strategies[0]
        self.attractors = self._attractors.count

    def __repr__(self) -> str:
        return f"<ExactLaw of {self._setup.name!r}, {self._setup.agents:,} agent(s)>"

    @property
    def mean_share(self) -> float:
        return float(self._settled.answer.values[0])

    @property
    def variance(self) -> float:
        return float(self._settled.answer.values[1])

    @property
    def lyapunov(self) -> float:
        return float(self._settled.answer.values[2])

    @property
    def error(self) -> dict[str, float]:
        return dict(zip(_STATISTICS, self._settled.errors.tolist(), strict=False))

    @property
    def density(self) -> pd.DataFrame:
        points, masses = self._settled.answer.points, self._settled.answer.masses
        columns = {"log_odds": points, "probability": expit(points), "mass": masses}
        table = pd.DataFrame(columns | {"density": masses / np.gradient(points)})
        # The empty points beside the others stay, so that a plotted line comes down to 0.
        return table[np.convolve(masses, np.ones(3))[1:-1] > 0].reset_index(drop=True)

    def first_passage(
        self, *, below: float | None = None, above: float | None = None, start: float | None = None
    ) -> FirstPassage:
        """Find the mean number of steps until the probability p first crosses a level.

        Parameters
        ----------
        below, above
            Stop at the first step whose p is strictly below the one or above the other. Give
            either or both.
        start
            p at step 0, for agents whose experience has settled. The default is the scenario's.

        Returns
        -------
        FirstPassage
            A float that also has its `error` and a `survival` curve. It is 0 if the start is beyond
            a level, and infinite if p can never get there.

        Examples
        --------
        >>> import simulator
        >>> law = simulator.exact_law("tipping", overrides={"population.agents": 200})
        >>> f"{law.first_passage(below=0.5):.1e}"
        '8.7e+09'
        """
        if below is None and above is None:
            raise InputError("there is no level to cross", "give below or above, such as below=0.5")
        low = -math.inf if below is None else _log_odds(below, "below")
        high = math.inf if above is None else _log_odds(above, "above")
        if low >= high:
            raise InputError("below must be less than above", "swap them, or give only one")
        first = self._first_log_odds() if start is None else _log_odds(start, "start")
        crossing = Crossing(self._chain, self._attractors, first, (low, high))
        if crossing.is_over or crossing.is_endless:
            return FirstPassage(0.0 if crossing.is_over else math.inf)
        rare = f"the mean time is over {1 / RAREST:.0e} steps, if p crosses at all"
        with _explained("the mean time", rare, "use fewer agents, or a nearer level"):
            found = crossing.mean_time()
            _vouch(found, ["the logarithm of the mean time"], stacklevel=3)
        steps = FirstPassage(math.exp(found.answer.values[0]))
        steps.error, steps._grid = (
            steps * math.expm1(found.errors[0]),
            (crossing, found.answer.points),
        )
        return steps

    def _first_log_odds(self) -> float:
        if self._stretch:
            cause = "after an event the agents start from wherever chance has left them"
            raise InputError(cause, "give a start, or take stretch 0")
        learners, (difference, experience) = self._chain.learners, first_state(self._setup)
        settled = 1 / (1 - learners.rho)
        if learners.eta and not math.isclose(experience, settled, rel_tol=1e-5):
            cause = "the chain holds once experience has settled, and it has not at step 0"
            raise InputError(cause, f"set initial_experience to {settled:.6g}, or give a start")
        return learners.intensity * difference

    @functools.cached_property
    def _settled(self) -> Refined:
        if self._stretch and self._chain.lattice > FINE_LATTICE:
            cause = "with eta = 1 this law depends on where the event finds the agents"
            raise InputError(cause, "state the stretch as a scenario of its own, or lower eta")
        learners, (difference, experience) = self._chain.learners, first_state(self._setup)
        origin = learners.intensity * difference * experience * (1 - learners.rho)
        rare = "the population moves between its attractors too rarely to weigh them"
        fix = "use fewer agents; a run, or predict_noise, describes the one that the start leads to"
        with _explained("the stationary law", rare, fix):
            found = settle(self._chain, self._attractors, origin)
            _vouch(found, _STATISTICS, stacklevel=5)
        return found


def _log_odds(probability: Any, name: str) -> float:
    if not isinstance(probability, numbers.Real) or not 0 < float(probability) < 1:
        fix = "give a probability strictly between 0 and 1"
        raise InputError(f"{probability!r} is out of range", fix, name)
    return float(logit(float(probability)))


def _vouch(found: Refined, names: Sequence[str], stacklevel: int) -> None:
    """Refuse values that the finest grid leaves vague, and warn of those that it leaves rough."""
    excess = found.errors / found.answer.tolerances
    if not (excess <= _REFUSED).all():
        raise TooLarge
    for name, times, error in zip(names, excess, found.errors, strict=False):
        if times > _WARNED:
            warnings.warn(
                f"the finest grid leaves {name} uncertain by {error:.1g}", stacklevel=stacklevel
            )


@contextlib.contextmanager
def _explained(what: str, too_rare: str, fix: str) -> Iterator[None]:
    try:
        yield
    except TooRare:
        raise InputError(too_rare, fix) from None
    except TooLarge:
        cause = f"{what} had not settled on the finest grid that is allowed"
        raise InputError(cause, "use fewer agents or a lower eta, or measure it in a run") from None
