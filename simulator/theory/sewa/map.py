"""`SEWAMap`: the paper's map at one (a, b, σ), and every question about it."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.theory.sewa import attractors, costs, entropy, equilibrium, periodic, step, swinging
from simulator.theory.sewa.attractors import Attractor
from simulator.theory.sewa.costs import TimeAverages
from simulator.theory.sewa.parameters import checked, checked_array, checked_count
from simulator.theory.sewa.periodic import Cycle


@dataclass(frozen=True)
class SEWAMap:
    """The rule by which infinitely many sEWA agents move between two routes in one step.

    If a share x is on route 1, the next step's share is::

        f(x) = x^(1−σ) / (x^(1−σ) + (1 − x)^(1−σ)·exp(a(x − b)))

    Equation and theorem numbers are those of Bielawski, Chotibut, Falniowski, Misiurewicz and
    Piliouras, "Memory loss can prevent chaos in games dynamics" (2023).

    Parameters
    ----------
    a
        The intensity of choice, λ × demand: above 0, and at most 1e9.
    b
        Route 1's share at the Nash equilibrium, strictly between 0 and 1.
    sigma
        The memory loss σ, from 0 (none) to 1 (only the last step counts).

    Examples
    --------
    >>> from simulator import SEWAMap
    >>> sewa = SEWAMap(a=31, b=0.35, sigma=0.25)
    >>> round(sewa.fixed_point, 4), round(sewa.stability_threshold, 2)
    (0.3548, 7.52)
    >>> [each.period for each in sewa.attractors]
    [4, 3]
    >>> sewa.orbit(start=0.35, steps=2).round(3)
    array([0.35 , 0.386, 0.188])
    """

    a: float
    b: float
    sigma: float

    def __post_init__(self) -> None:
        for name in ("a", "b", "sigma"):
            object.__setattr__(self, name, checked(name, getattr(self, name)))

    @classmethod
    def from_learning_rate(
        cls, *, epsilon: float, sigma: float, alpha: float, beta: float, demand: float = 1.0
    ) -> Self:
        """Make the map from a learning rate and two linear costs (Appendix B).

        Parameters
        ----------
        epsilon
            The learning rate ε = 1 − exp(−λ), strictly between 0 and 1.
        sigma
            The memory loss σ, from 0 (none) to 1 (only the last step counts).
        alpha, beta
            The slopes of the two routes' costs, α·load and β·load.
        demand
            The total load.

        Returns
        -------
        SEWAMap
            The map with a = −(α + β)·demand·ln(1 − ε) and b = β/(α + β).
        """
        slopes = checked("alpha", alpha) + checked("beta", beta)
        intensity = -math.log1p(-checked("epsilon", epsilon))
        return cls(slopes * checked("demand", demand) * intensity, beta / slopes, sigma)

    @property
    def _parameters(self) -> tuple[float, float, float]:
        return self.a, self.b, self.sigma

    def __call__(self, x: ArrayLike) -> Floats:
        """Take one step, f(x) of equation 4.

        To take many, use `orbit`: in a loop, a share can round to 1 and stick there.

        Parameters
        ----------
        x
            One or more shares on route 1, from 0 to 1.

        Returns
        -------
        numpy.ndarray
            The next shares.
        """
        return step.to_share(self._image_log_odds(checked_array("x", x)))[()]

    def _image_log_odds(self, x: Floats) -> Floats:
        memory = (1 - self.sigma) * step.to_log_odds(x) if self.sigma < 1 else 0.0
        return memory - self.a * (x - self.b)

    def derivative(self, x: ArrayLike) -> Floats:
        """Find the slope of the map, by equation 7.

        Parameters
        ----------
        x
            One or more shares on route 1, from 0 to 1.

        Returns
        -------
        numpy.ndarray
            f′(x). It is infinite at 0 and 1 if 0 < σ < 1.
        """
        x, (a, b, sigma) = checked_array("x", x), self._parameters
        if sigma == 1:
            image = self._image_log_odds(x)
            return -a * step.to_share(image) * step.to_share(-image)
        with np.errstate(divide="ignore", over="ignore"):
            first, second, lead = np.log(x), np.log1p(-x), a * (x - b)
            log_total = np.logaddexp((1 - sigma) * first, (1 - sigma) * second + lead)
            log_size = lead - 2 * log_total - (sigma * (first + second) if sigma else 0.0)
            return np.exp(log_size) * (1 - sigma - a * x * (1 - x))

    def to_conjugate(self, x: ArrayLike) -> Floats:
        """Convert shares to the coordinate y, in which the map takes the simpler form F.

        Parameters
        ----------
        x
            One or more shares on route 1, from 0 to 1.

        Returns
        -------
        numpy.ndarray
            y = ln((1 − x)/x)/a.
        """
        return -step.to_log_odds(checked_array("x", x)) / self.a

    def conjugate(self, y: ArrayLike, derivative: int = 0) -> Floats:
        """Evaluate the conjugate map F(y) = (1 − σ)y + 1/(e^(ay) + 1) − b, of equation 9.

        Parameters
        ----------
        y
            One or more points in the coordinate of `to_conjugate`.
        derivative
            0 for F itself, or 1 to 3 for that derivative.

        Returns
        -------
        numpy.ndarray
            The value at each point.
        """
        u = -self.a * np.asarray(y, dtype=float)
        order = checked_count("derivative", derivative, 0, 3)
        if order < 2:
            image, slope = step.images_and_slopes(u, self.a, self.b, self.sigma)
            return slope if order == 1 else image / -self.a
        variance = step.to_share(u) * step.to_share(-u)
        return self.a**order * variance * (-np.tanh(u / 2) if order == 2 else 6 * variance - 1)

    def schwarzian(self, y: ArrayLike) -> Floats:
        """Evaluate the Schwarzian derivative of the conjugate map.

        Parameters
        ----------
        y
            One or more points in the coordinate of `to_conjugate`.

        Returns
        -------
        numpy.ndarray
            F‴/F′ − 1.5·(F″/F′)², which is negative if a > 4(1 − σ) (Lemma IV.1).
        """
        if self.sigma == 1:  # a constant, where the ratios would be 0/0 far out
            return np.full(np.shape(y), -(self.a**2) / 2)[()]
        first, second, third = (self.conjugate(y, order) for order in (1, 2, 3))
        with np.errstate(divide="ignore"):
            return (third * first - 1.5 * second**2) / first**2

    def potential(self, x: ArrayLike) -> Floats:
        """Evaluate the potential Φ of Figure 2, which is least at the fixed point.

        Parameters
        ----------
        x
            One or more shares on route 1, from 0 to 1.

        Returns
        -------
        numpy.ndarray
            a/2·((1 − b)x² + b(1 − x)²) + σ(x ln x + (1 − x) ln(1 − x)).
        """
        x = checked_array("x", x)
        mixing = sum(share * np.log(np.where(share > 0, share, 1.0)) for share in (x, 1 - x))
        return self.a / 2 * ((1 - self.b) * x**2 + self.b * (1 - x) ** 2) + self.sigma * mixing

    @property
    def critical_points(self) -> tuple[float, ...]:
        """The shares κ_l and κ_r at which f turns. There are none if σ = 1 or a ≤ 4(1 − σ)."""
        turn = step.turning_point(self.a, self.sigma)
        return tuple(step.to_share([-turn, turn]).tolist()) if turn else ()

    @property
    def fixed_point(self) -> float:
        """The share x̄ that f keeps: the logit equilibrium with precision a/σ (equations 5, 11)."""
        return equilibrium.fixed_point(*self._parameters)[0]

    @property
    def multiplier(self) -> float:
        """The slope at the fixed point, 1 − σ − a·x̄(1 − x̄). The point repels if it is below −1."""
        return 1 - self.sigma - self.a * equilibrium.fixed_point(*self._parameters)[2]

    @property
    def stability_threshold(self) -> float:
        """The intensity a₀ below which the fixed point attracts every start (Theorem IV.5)."""
        return equilibrium.stability_threshold(self.b, self.sigma)

    @property
    def in_predictable_band(self) -> bool:
        """Whether (1 - σ)/(2 - σ) < b < 1/(2 - σ), so that a large a gives a 2-cycle."""
        low, high = equilibrium.predictable_band(self.sigma)
        return bool(low < self.b < high)

    @cached_property
    def attractors(self) -> tuple[Attractor, ...]:
        """The one or two attractors that the critical points reach, the left one's first."""
        return attractors.attractors(*self._parameters)

    def attractor_from(
        self, start: float | None = None, *, log_odds: float | None = None, precise: bool = False
    ) -> Attractor:
        """Find where the orbit from one start ends up.

        A start on a repelling orbit gets the attractor of the starts beside it.

        Parameters
        ----------
        start
            The first share on route 1, strictly between 0 and 1.
        log_odds
            The start as ln(x/(1 − x)), in place of `start`.
        precise
            Whether to follow a chaotic orbit for millions of steps, as `attractors` does. Otherwise
            it is dropped once its exponent is clearly positive, typically good to 0.02.

        Returns
        -------
        Attractor
            Its regime, period, Lyapunov exponent and points.
        """
        return attractors.attractor_from(_start(start, log_odds), *self._parameters, precise)

    @cached_property
    def entropy(self) -> float:
        """The topological entropy. Positive entropy does not make a typical orbit chaotic."""
        return entropy.entropy(*self._parameters)

    def periodic_orbits(self, period: int) -> list[Cycle]:
        """Find every cycle of one period, stable or not.

        Parameters
        ----------
        period
            The least period, from 1 to 16.

        Returns
        -------
        list of Cycle
            The cycles strictly between 0 and 1, sorted by their lowest point.
        """
        return periodic.periodic_orbits(period, *self._parameters)

    @property
    def period_three(self) -> Cycle | None:
        """A 3-cycle, which proves Li-Yorke chaos (Theorem IV.11), or None if there is none."""
        return next(iter(self.periodic_orbits(3)), None)

    def orbit(self, start: float, steps: int, transient: int = 0) -> Floats:
        """Iterate the map.

        Parameters
        ----------
        start
            The share on route 1 at step 0, strictly between 0 and 1.
        steps
            The number of steps to take after the transient.
        transient
            The number of steps to discard first.

        Returns
        -------
        numpy.ndarray
            The shares at steps `transient` to `transient + steps`, both included.
        """
        return step.to_share(self.orbit_log_odds(start, steps, transient))

    def orbit_log_odds(self, start: float, steps: int, transient: int = 0) -> Floats:
        """Iterate the map in log-odds, which keep their digits where a share rounds to 0 or 1.

        Parameters
        ----------
        start
            The share on route 1 at step 0, strictly between 0 and 1.
        steps
            The number of steps to take after the transient.
        transient
            The number of steps to discard first.

        Returns
        -------
        numpy.ndarray
            ln(x/(1 − x)) at steps `transient` to `transient + steps`, both included.
        """
        steps, skipped = checked_count("steps", steps, 0), checked_count("transient", transient, 0)
        return step.iterate(_start(start, None), *self._parameters, steps + 1, skipped)

    def costs(self, log_odds: ArrayLike, demand: float = 1.0) -> dict[str, Floats]:
        """Work out the routes' costs at each point of an orbit.

        Parameters
        ----------
        log_odds
            The points, as `orbit_log_odds` gives them.
        demand
            The total load, which scales the costs. λ is then a/demand.

        Returns
        -------
        dict of numpy.ndarray
            `share`, `cost_1`, `cost_2`, `perturbed_cost_1`, `perturbed_cost_2` and `social_cost`.
        """
        u = checked_array("log_odds", log_odds)
        return costs.costs(u, *self._parameters, checked("demand", demand))

    def time_averages(self, log_odds: ArrayLike, demand: float = 1.0) -> TimeAverages:
        """Average the costs over an orbit, and work out its regret.

        Parameters
        ----------
        log_odds
            The orbit, from `orbit_log_odds` or a cycle's `log_odds`.
        demand
            The total load, which scales the costs. λ is then a/demand.

        Returns
        -------
        TimeAverages
            The means, with the equilibrium's and the optimum's social cost beside them.
        """
        u = checked_array("log_odds", log_odds)
        checked_count("number of log_odds", u.size, 1, 10**9)
        return costs.time_averages(u, *self._parameters, checked("demand", demand))

    @property
    def landmarks(self) -> dict[str, float]:
        """The shares that the paper's orderings (28) and (29) compare, where they exist."""
        points = swinging.landmarks(*self._parameters)
        return {name: float(step.to_share(u)) for name, u in points.items()}

    @property
    def ordering(self) -> int | None:
        """Which of the paper's orderings holds: 28, 29 or None. For b > 1/2 the routes swap."""
        return swinging.ordering(*self._parameters)

    def swinging_orbit(self, stays: Sequence[int] = (20, 200, 2000, 20_000, 200_000)) -> Floats:
        """Build the orbit of Theorem IV.17, whose time averages swing and never converge.

        It stays by turns at the fixed point and at the 2-cycle. It is built backwards from its end,
        because iterating from its start soon loses it to rounding.

        Parameters
        ----------
        stays
            The steps in each stay. They are rounded down to a multiple of 2 at the fixed point,
            and of 4 at the cycle.

        Returns
        -------
        numpy.ndarray
            The orbit's log-odds.
        """
        return swinging.swinging_orbit(stays, *self._parameters)

    def to_dict(self) -> dict[str, Any]:
        """Gather the main results as plain values.

        Returns
        -------
        dict
            What `ewasim theory --json` prints.
        """
        names = ("a", "b", "sigma", "fixed_point", "multiplier", "stability_threshold")
        witness = self.period_three
        return {
            **{name: getattr(self, name) for name in names},
            "universal_threshold": equilibrium.universal_threshold(self.sigma),
            "predictable_band": [float(end) for end in equilibrium.predictable_band(self.sigma)],
            "in_predictable_band": self.in_predictable_band,
            "critical_points": list(self.critical_points),
            "entropy": self.entropy,
            "topological_chaos": self.entropy > 0,
            "observable_chaos": self._observable_chaos,
            "period_three": witness.points.tolist() if witness else None,
            "attractors": [attractor.to_dict() for attractor in self.attractors],
        }

    @property
    def _observable_chaos(self) -> bool | None:
        found = {attractor.regime for attractor in self.attractors}
        if "chaos" in found:
            return True
        return None if "unsettled" in found else False

    def describe(self) -> dict[str, str]:
        """Put the main results in words.

        Returns
        -------
        dict
            The lines that `ewasim theory` prints, by heading.
        """
        low, high = equilibrium.predictable_band(self.sigma)
        stability = "attracting" if self.multiplier >= -1 else "repelling"
        side = "inside" if self.in_predictable_band else "outside"
        topological = f"yes, entropy {self.entropy:.4f}" if self.entropy else "no, entropy 0"
        observed = {True: "yes", False: "no", None: "unsettled"}[self._observable_chaos]
        return {
            "fixed point": f"{self.fixed_point:.12g}",
            "multiplier": f"{self.multiplier:.10g} ({stability})",
            "stability threshold": f"a = {self.stability_threshold:.10g}",
            "predictable band": f"{low:.6g} < b < {high:.6g} (b is {side})",
            "topological chaos": topological + (", with a 3-cycle" if self.period_three else ""),
            "observable chaos": observed,
            **{f"attractor {n}": str(each) for n, each in enumerate(self.attractors, start=1)},
        }

    def _repr_html_(self) -> str:
        cell = '<td style="text-align: left">{}</td>'.format
        rows = [cell(name) + cell(html.escape(text)) for name, text in self.describe().items()]
        return f"<table><caption>{self!r}</caption><tr>{'</tr><tr>'.join(rows)}</tr></table>"


def _start(share: float | None, log_odds: float | None) -> float:
    if (share is None) == (log_odds is None):
        raise InputError("needs exactly one start", "give a share, or log_odds", "start")
    if log_odds is not None:
        return checked("log_odds", log_odds)
    share = checked("start", share)
    return math.log(share) - math.log1p(-share)
