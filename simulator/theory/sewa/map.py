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
    """f(x) = x^(1-σ) / (x^(1-σ) + (1 - x)^(1-σ)·exp(a(x - b))), for the share x on route 1.

    Equation and theorem numbers are those of Bielawski, Chotibut, Falniowski, Misiurewicz and
    Piliouras, "Memory loss can prevent chaos in games dynamics" (2023).

    Parameters
    ----------
    a
        The population's intensity of choice, λ × demand: above 0, at most 1e9.
    b
        The Nash equilibrium share of route 1, strictly between 0 and 1.
    sigma
        Memory loss, from 0 (none) to 1 (only the last step counts).

    Examples
    --------
    >>> [each.period for each in SEWAMap(a=31, b=0.35, sigma=0.25).attractors]
    [4, 3]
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
        """The map for learning rate ε and costs α·load₁ and β·load₂ (Appendix B)."""
        slopes = checked("alpha", alpha) + checked("beta", beta)
        intensity = -math.log1p(-checked("epsilon", epsilon))
        return cls(slopes * checked("demand", demand) * intensity, beta / slopes, sigma)

    @property
    def _parameters(self) -> tuple[float, float, float]:
        return self.a, self.b, self.sigma

    def __call__(self, x: ArrayLike) -> Floats:
        """f(x), equation 4. To iterate, use `orbit`: a share can round to 1 and stick there."""
        return step.to_share(self._image_log_odds(checked_array("x", x)))[()]

    def _image_log_odds(self, x: Floats) -> Floats:
        memory = (1 - self.sigma) * step.to_log_odds(x) if self.sigma < 1 else 0.0
        return memory - self.a * (x - self.b)

    def derivative(self, x: ArrayLike) -> Floats:
        """f′(x), equation 7. It is infinite at 0 and 1 if 0 < σ < 1."""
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
        """y = ln((1 - x)/x)/a, the coordinate in which f becomes F."""
        return -step.to_log_odds(checked_array("x", x)) / self.a

    def conjugate(self, y: ArrayLike, derivative: int = 0) -> Floats:
        """F(y) = (1 - σ)y + 1/(e^(ay) + 1) - b, equation 9, or its first to third derivative."""
        u = -self.a * np.asarray(y, dtype=float)
        if (order := checked_count("derivative", derivative, 0, 3)) < 2:
            return step.images_and_slopes(u, *self._parameters)[order] / (1 if order else -self.a)
        variance = step.to_share(u) * step.to_share(-u)
        return self.a**order * variance * (-np.tanh(u / 2) if order == 2 else 6 * variance - 1)

    def schwarzian(self, y: ArrayLike) -> Floats:
        """F‴/F′ - 1.5·(F″/F′)², which is negative if a > 4(1 - σ) (Lemma IV.1)."""
        if self.sigma == 1:  # a constant, where the ratios would be 0/0 far out
            return np.full(np.shape(y), -(self.a**2) / 2)[()]
        first, second, third = (self.conjugate(y, order) for order in (1, 2, 3))
        with np.errstate(divide="ignore"):
            return (third * first - 1.5 * second**2) / first**2

    def potential(self, x: ArrayLike) -> Floats:
        """Φ of Figure 2: a/2·((1 - b)x² + b(1 - x)²) + σ(x ln x + (1 - x) ln(1 - x))."""
        x = checked_array("x", x)
        mixing = sum(share * np.log(np.where(share > 0, share, 1.0)) for share in (x, 1 - x))
        return self.a / 2 * ((1 - self.b) * x**2 + self.b * (1 - x) ** 2) + self.sigma * mixing

    @property
    def critical_points(self) -> tuple[float, ...]:
        """κ_l and κ_r, or none if σ = 1 or a ≤ 4(1 - σ)."""
        turn = step.turning_point(self.a, self.sigma)
        return tuple(step.to_share([-turn, turn]).tolist()) if turn else ()

    @property
    def fixed_point(self) -> float:
        """x̄, the quantal response equilibrium with precision a/σ (equations 5 and 11)."""
        return equilibrium.fixed_point(*self._parameters)[0]

    @property
    def multiplier(self) -> float:
        """f′(x̄) = 1 - σ - a·x̄(1 - x̄). The fixed point repels if it is below -1."""
        return 1 - self.sigma - self.a * equilibrium.fixed_point(*self._parameters)[2]

    @property
    def stability_threshold(self) -> float:
        """a₀: at this b and σ, the fixed point attracts every start for a < a₀ (Theorem IV.5)."""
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
        """The attractor reached from a share, or from its `log_odds`.

        A start on a repelling orbit gets the attractor of the starts beside it. By default a
        chaotic orbit is dropped once its exponent is clearly positive, typically good to 0.02;
        `precise` follows it for millions of steps, as `attractors` does.
        """
        return attractors.attractor_from(_start(start, log_odds), *self._parameters, precise)

    @cached_property
    def entropy(self) -> float:
        """The topological entropy. Positive entropy does not make a typical orbit chaotic."""
        return entropy.entropy(*self._parameters)

    def periodic_orbits(self, period: int) -> list[Cycle]:
        """Every cycle in (0, 1) with this least period, up to 16, stable or not."""
        return periodic.periodic_orbits(period, *self._parameters)

    @property
    def period_three(self) -> Cycle | None:
        """A 3-cycle, which proves Li-Yorke chaos (Theorem IV.11), or None if there is none."""
        return next(iter(self.periodic_orbits(3)), None)

    def orbit(self, start: float, steps: int, transient: int = 0) -> Floats:
        """The shares at steps `transient` to `transient + steps`, both included."""
        return step.to_share(self.orbit_log_odds(start, steps, transient))

    def orbit_log_odds(self, start: float, steps: int, transient: int = 0) -> Floats:
        """`orbit` in log-odds, which keep their digits where a share rounds to 0 or 1."""
        steps, skipped = checked_count("steps", steps, 0), checked_count("transient", transient, 0)
        return step.iterate(_start(start, None), *self._parameters, steps + 1, skipped)

    def costs(self, log_odds: ArrayLike, demand: float = 1.0) -> dict[str, Floats]:
        """`share`, `cost_1`, `cost_2`, `perturbed_cost_1`, `perturbed_cost_2`, `social_cost`."""
        u = checked_array("log_odds", log_odds)
        return costs.costs(u, *self._parameters, checked("demand", demand))

    def time_averages(self, log_odds: ArrayLike, demand: float = 1.0) -> TimeAverages:
        """Mean costs and regret over `orbit_log_odds`, or over a cycle's `log_odds`."""
        u = checked_array("log_odds", log_odds)
        checked_count("number of log_odds", u.size, 1, 10**9)
        return costs.time_averages(u, *self._parameters, checked("demand", demand))

    @property
    def landmarks(self) -> dict[str, float]:
        """The shares that the orderings (28) and (29) compare, as far as they exist."""
        points = swinging.landmarks(*self._parameters)
        return {name: float(step.to_share(u)) for name, u in points.items()}

    @property
    def ordering(self) -> int | None:
        """28 or 29 if that ordering holds, for b > 1/2 with the routes exchanged; else None."""
        return swinging.ordering(*self._parameters)

    def swinging_orbit(self, stays: Sequence[int] = (20, 200, 2000, 20_000, 200_000)) -> Floats:
        """The log-odds of Theorem IV.17's orbit, whose time averages swing and do not converge.

        It stays by turns at the fixed point and at the 2-cycle, for these numbers of steps rounded
        down to multiples of 2 and of 4. It is built backwards: iterating its start soon loses it.
        """
        return swinging.swinging_orbit(stays, *self._parameters)

    def to_dict(self) -> dict[str, Any]:
        """What `ewasim theory --json` prints."""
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
            "period_three": witness and witness.points.tolist(),
            "attractors": [attractor.to_dict() for attractor in self.attractors],
        }

    @property
    def _observable_chaos(self) -> bool | None:
        found = {attractor.regime for attractor in self.attractors}
        return True if "chaos" in found else None if "unsettled" in found else False

    def describe(self) -> dict[str, str]:
        """The main results in words, by heading."""
        low, high = equilibrium.predictable_band(self.sigma)
        stability = "attracting" if self.multiplier >= -1 else "repelling"
        side = "inside" if self.in_predictable_band else "outside"
        tangle = f"yes, entropy {self.entropy:.4f}" if self.entropy else "no, entropy 0"
        observed = {True: "yes", False: "no", None: "unsettled"}[self._observable_chaos]
        return {
            "fixed point": f"{self.fixed_point:.12g}",
            "multiplier": f"{self.multiplier:.10g} ({stability})",
            "stability threshold": f"a = {self.stability_threshold:.10g}",
            "predictable band": f"{low:.6g} < b < {high:.6g} (b is {side})",
            "topological chaos": tangle + (", with a 3-cycle" if self.period_three else ""),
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
