"""Where an orbit ends up: a fixed point, a cycle, chaos, or nothing that can be settled."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from simulator.compiled.jit import Floats, formula, kernel
from simulator.compiled.lanes import Mask, Real
from simulator.printing import printable
from simulator.theory.sewa.equilibrium import fixed_point
from simulator.theory.sewa.settling import LONGEST_PERIOD, settle
from simulator.theory.sewa.step import (
    advance,
    cycle_exponent,
    iterate,
    nudged,
    to_share,
    turning_point,
)

Regime = Literal["fixed_point", "cycle", "chaos", "unsettled"]

BATCHES = 16  # an exponent's standard error comes from the means of this many batches of steps
_SAMPLE = 1024
_PRECISE_ERROR = 0.0008
# How long an orbit is followed at a time: the fewest steps that may show chaos, and the most.
_QUICK, _PATIENT, _PRECISE = (4**6, 4**8), (4**8, 4**8), (4**10, 4**11)


@dataclass(frozen=True, eq=False)
class Attractor:
    """Where an orbit of the sEWA map ends up.

    Attributes
    ----------
    regime
        `fixed_point`; `cycle`; `chaos`, meaning a positive Lyapunov exponent; or `unsettled`,
        where neither a cycle nor a positive exponent could be shown.
    period
        The least period, or None for `chaos` and `unsettled`.
    lyapunov, lyapunov_error
        The Lyapunov exponent, in nats a step, and its standard error, which is 0 for a cycle.
    log_odds
        A cycle's points in the order visited, from the lowest. Otherwise 1,024 late points.

    Examples
    --------
    >>> from simulator import SEWAMap
    >>> found = SEWAMap(a=40, b=0.28, sigma=0.5).attractor_from(0.4)
    >>> found.regime, found.period, found.points.round(3)
    ('cycle', 3, array([0.   , 0.137, 0.992]))
    """

    regime: Regime
    period: int | None
    lyapunov: float
    lyapunov_error: float
    log_odds: Floats = field(repr=False)

    @property
    def points(self) -> Floats:
        """`log_odds` as shares of route 1."""
        return to_share(self.log_odds)

    def to_dict(self) -> dict[str, Any]:
        """Gather the attributes as plain values, for JSON.

        Returns
        -------
        dict
            `regime`, `period`, `lyapunov`, `lyapunov_error`, and `points` if there is a period.
        """
        names = ("regime", "period", "lyapunov", "lyapunov_error")
        points = self.points.tolist() if self.period else None
        return {**{name: getattr(self, name) for name in names}, "points": points}

    def __str__(self) -> str:
        if self.period is None:
            name = "chaos" if self.regime == "chaos" else "unsettled (no period or chaos shown)"
            return printable(
                f"{name}, Lyapunov exponent {self.lyapunov:.4f} ± {self.lyapunov_error:.4f}"
            )
        name = "fixed point" if self.period == 1 else f"period {self.period}"
        shown = ", ".join(f"{x:.9g}" for x in self.points[:8])
        if self.period > 8:
            shown += ", ..."
        return f"{name} at {shown}, Lyapunov exponent {self.lyapunov:.4f}"


@formula
def is_chaotic(exponent: Real, error: Real, steps: int) -> Mask:
    """Whether an exponent is clearly positive, and by more than leaving a repeller explains."""
    return (exponent > 4.0 * error) & (exponent * steps > 30.0)


@kernel
def _follow(u: float, steps: int, a: float, b: float, sigma: float) -> tuple[Any, ...]:
    """Take the steps, then try to settle: the period, a point, the exponent and its error."""
    u, total, squares = nudged(u), 0.0, 0.0
    for _ in range(BATCHES):
        logs, product = 0.0, 1.0
        for _ in range(steps // BATCHES):
            u, slope = advance(u, a, b, sigma)
            product *= abs(slope)
            if not 1e-200 < product < 1e200:
                logs, product = logs + math.log(max(product, 1e-300)), 1.0
        mean = (logs + math.log(product)) / (steps // BATCHES)
        total, squares = total + mean, squares + mean * mean
    period, u = settle(u, min(steps, LONGEST_PERIOD), a, b, sigma)
    if period:
        return period, u, cycle_exponent(u, period, a, b, sigma), 0.0
    variance = max(squares - total * total / BATCHES, 0.0) / (BATCHES - 1)
    return 0, u, total / BATCHES, math.sqrt(variance / BATCHES)


def _pursue(u: float, a: float, b: float, sigma: float, budget: tuple[int, int]) -> Attractor:
    """Follow the orbit for ever more steps, until its regime is clear or the budget is spent."""
    steps, (fewest, most) = 64, budget
    while True:
        period, u, exponent, error = _follow(u, steps, a, b, sigma)
        if period:
            twice = iterate(u, a, b, sigma, 2 * period)
            points = twice[twice[:period].argmin() :][:period]
            return Attractor("cycle", period, exponent, 0.0, points)
        chaotic = is_chaotic(exponent, error, steps)
        sharp = budget != _PRECISE or error < _PRECISE_ERROR
        if steps >= most or (steps >= fewest and chaotic and sharp):
            regime: Regime = "chaos" if chaotic else "unsettled"
            return Attractor(regime, None, exponent, error, iterate(u, a, b, sigma, _SAMPLE))
        steps *= 4


def _stable_fixed_point(a: float, b: float, sigma: float) -> Attractor | None:
    """The fixed point if it attracts. It then attracts every start (Theorem IV.5)."""
    _, u, variance = fixed_point(a, b, sigma)
    loss = sigma + a * variance
    if loss > 2:
        return None
    if loss < 0.5:
        exponent = math.log1p(-loss)
    else:
        multiplier = abs(1 - sigma - a * variance)
        exponent = math.log(multiplier) if multiplier else -math.inf
    return Attractor("fixed_point", 1, exponent, 0.0, np.array([u]))


def critical_starts(a: float, sigma: float) -> tuple[float, float]:
    """The critical points in log-odds, or a point on each side where there are none."""
    turn = turning_point(a, sigma) or 1.0
    return -turn, turn


def attractor_from(u: float, a: float, b: float, sigma: float, precise: bool) -> Attractor:
    """The attractor that the log-odds u lead to."""
    if stable := _stable_fixed_point(a, b, sigma):
        return stable
    found = _pursue(u, a, b, sigma, _PRECISE if precise else _QUICK)
    # Chaos may be a transient if a stable cycle exists, and a critical point then finds it at once.
    if (found.regime == "chaos" and not precise) and any(
        _follow(start, 1024, a, b, sigma)[0] for start in critical_starts(a, sigma)
    ):
        return _pursue(found.log_odds[-1], a, b, sigma, _PATIENT)
    return found


def attractors(a: float, b: float, sigma: float, precise: bool = True) -> tuple[Attractor, ...]:
    """The distinct attractors of the two critical points.

    The Schwarzian is negative (Lemma IV.1), so by Singer's theorem no stable cycle is missed.
    """
    left, right = (attractor_from(u, a, b, sigma, precise) for u in critical_starts(a, sigma))
    return (left,) if _are_same(left, right, a, b, sigma) else (left, right)


def _are_same(left: Attractor, right: Attractor, a: float, b: float, sigma: float) -> bool:
    if left.period or right.period:
        return left.period == right.period and np.allclose(
            np.sort(left.log_odds), np.sort(right.log_odds), rtol=1e-6, atol=1e-6
        )
    if "unsettled" in (left.regime, right.regime):
        return left.regime == right.regime
    # A chaotic attractor is a union of intervals, so on a shared one two orbits interleave.
    orbits = [iterate(side.log_odds[-1], a, b, sigma, 4**8) for side in (left, right)]
    sides = np.argsort(np.concatenate(orbits)) < 4**8
    return bool(np.count_nonzero(sides[1:] != sides[:-1]) > 4**6)
