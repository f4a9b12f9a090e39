"""Orbits, periods and exponents at many parameter values at once, for diagrams."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.compiled.elementary import log, maximum
from simulator.compiled.jit import Floats, Integers, kernel
from simulator.compiled.lanes import WIDTH, align_stack, lanes, rows
from simulator.compiled.team import usable_cores
from simulator.errors import InputError, did_you_mean
from simulator.theory.sewa.attractors import BATCHES, is_chaotic
from simulator.theory.sewa.parameters import checked, checked_array, checked_count
from simulator.theory.sewa.settling import settle
from simulator.theory.sewa.step import (
    advance,
    cycle_exponent,
    nudged,
    to_log_odds,
    turning_point,
)

OrbitStart = float | Literal["left", "right"]

_ROWS = 8  # one row's step is a long chain of dependent operations, so several run side by side
_TILE = _ROWS * WIDTH
_FACTORS = 8  # slopes multiplied between logarithms; this many cannot overflow
_LONGEST_PERIOD, _SECOND_TRY = 1024, 32_768
_ITERATES_A_CALL = 2 * 10**8
_MOST_CELLS, _MOST_POINTS, _MOST_ITERATES = 25 * 10**6, 10**8, 10**13


@dataclass(frozen=True, eq=False)
class Scan:
    """What the orbit does at each point of a grid of parameters. `scan` makes one.

    Attributes
    ----------
    period
        The least period of the stable cycle reached, or 0 where none was shown.
    lyapunov
        The Lyapunov exponent: exact on a cycle, otherwise a mean over the steps measured.
    chaotic
        Whether there is no period and the exponent is clearly positive.

    Examples
    --------
    >>> from simulator.theory.sewa import scan
    >>> found = scan(a=[5, 17], b=0.35, sigma=0)
    >>> found.chaotic, found.unsettled
    (array([False,  True]), array([False, False]))
    """

    period: Integers
    lyapunov: Floats
    chaotic: NDArray[np.bool_]

    @property
    def unsettled(self) -> NDArray[np.bool_]:
        """Where neither a period nor chaos was shown."""
        return (self.period == 0) & ~self.chaotic


def scan(
    a: ArrayLike,
    b: ArrayLike,
    sigma: ArrayLike,
    *,
    start: OrbitStart = "left",
    transient: int = 20_000,
    steps: int = 4096,
    threads: int | None = None,
) -> Scan:
    """Find the period and the Lyapunov exponent at many parameter values at once.

    After the transient, each orbit's exponent is measured, and it is tested for a cycle of period
    up to 1,024. An orbit that shows neither a cycle nor chaos gets one longer try.

    Parameters
    ----------
    a, b, sigma
        The parameters of `SEWAMap`, as numbers or arrays that broadcast together.
    start
        Where each orbit begins: a share, or the `left` or `right` critical point.
    transient
        The number of steps to discard first.
    steps
        The number of steps over which the exponent is measured, at least 16.
    threads
        How many threads to use. By default, one for each core.

    Returns
    -------
    Scan
        Arrays in the shape that the parameters broadcast to.

    Examples
    --------
    >>> from simulator.theory.sewa import scan
    >>> scan(a=[5, 10, 30], b=0.4, sigma=0.25).period
    array([1, 2, 4])
    """
    transient = checked_count("transient", transient, 0)
    steps = checked_count("steps", steps, BATCHES)
    cells = _GridPoints(a, b, sigma, start, transient + steps)
    found = Scan(np.empty(cells.size, np.int64), np.empty(cells.size), np.empty(cells.size, bool))

    def work(part: slice, u: Floats, a: Floats, b: Floats, sigma: Floats) -> None:
        _iterate(u, a, b, sigma, transient)
        index = np.arange(part.start, part.stop)
        for length in (steps, max(steps, _SECOND_TRY)):
            u, tried = _measure(u, a, b, sigma, length)
            for name, values in vars(tried).items():
                getattr(found, name)[index] = values
            again = np.flatnonzero(tried.unsettled)
            again = np.resize(again, _whole_tiles(len(again)))
            index, u, a, b, sigma = index[again], u[again], a[again], b[again], sigma[again]

    cells.run(work, threads)
    return Scan(
        cells.shaped(found.period), cells.shaped(found.lyapunov), cells.shaped(found.chaotic)
    )


def _measure(u: Floats, a: Floats, b: Floats, sigma: Floats, steps: int) -> tuple[Floats, Scan]:
    """Take the steps and judge them. Also returns where the orbits have got to."""
    lengths = np.diff(np.linspace(0, steps, BATCHES + 1).astype(int))
    u, sums = nudged(u), np.zeros((BATCHES, len(u)))
    for length, logs in zip(lengths, sums, strict=True):
        _sum_log_slopes(u, a, b, sigma, length, logs, np.empty(_TILE))
    exponent, period = sums.sum(axis=0) / steps, np.zeros(len(u), np.int64)
    error = (sums / lengths[:, None]).std(axis=0, ddof=1) / math.sqrt(BATCHES)
    chaotic = is_chaotic(exponent, error, steps)
    _settle_each(np.flatnonzero(~chaotic | (sums[-1] < 0)), u, a, b, sigma, period, exponent)
    return u, Scan(period, exponent, chaotic & (period == 0))


def _whole_tiles(count: int) -> int:
    return -(-count // _TILE) * _TILE


def late_orbits(
    a: ArrayLike,
    b: ArrayLike,
    sigma: ArrayLike,
    *,
    start: OrbitStart = "left",
    transient: int = 20_000,
    keep: int = 200,
    threads: int | None = None,
) -> Floats:
    """Sample the long-run orbit at many parameter values, as a bifurcation diagram does.

    Parameters
    ----------
    a, b, sigma
        The parameters of `SEWAMap`, as numbers or arrays that broadcast together.
    start
        Where each orbit begins: a share, or the `left` or `right` critical point.
    transient
        The number of steps to discard first.
    keep
        The number of successive points to keep.
    threads
        How many threads to use. By default, one for each core.

    Returns
    -------
    numpy.ndarray
        Log-odds, in the shape that the parameters broadcast to, with a last axis of length `keep`.

    Examples
    --------
    >>> from simulator.theory.sewa import late_orbits, to_share
    >>> to_share(late_orbits(a=[5, 10], b=0.4, sigma=0.25, keep=2)).round(3)
    array([[0.417, 0.417],
           [0.053, 0.787]])
    """
    transient, keep = checked_count("transient", transient, 0), checked_count("keep", keep, 1)
    cells = _GridPoints(a, b, sigma, start, transient + keep)
    _refuse_over(cells.size * keep, _MOST_POINTS, "points kept")
    orbits = np.empty((cells.size, keep))

    def work(part: slice, u: Floats, a: Floats, b: Floats, sigma: Floats) -> None:
        for index in range(keep):
            _iterate(u, a, b, sigma, 1 if index else transient)
            orbits[part, index] = u

    cells.run(work, threads)
    return cells.shaped(orbits)


def _refuse_over(amount: int, most: int, name: str) -> None:
    if amount > most:
        cause = f"{amount:,} {name} are over the maximum of {most:,}"
        raise InputError(cause, "use a coarser grid or fewer steps")


class _GridPoints:
    """A grid's parameters, handed to threads in whole tiles."""

    def __init__(
        self, a: ArrayLike, b: ArrayLike, sigma: ArrayLike, start: OrbitStart, steps: int
    ) -> None:
        named = {"a": a, "b": b, "sigma": sigma}
        arrays = [checked_array(name, values) for name, values in named.items()]
        self.parameters = np.broadcast_arrays(*arrays)
        self.shape, self.count = self.parameters[0].shape, self.parameters[0].size
        _refuse_over(self.count, _MOST_CELLS, "cells")
        _refuse_over(self.count * steps, _MOST_ITERATES, "iterations")
        if isinstance(start, str) and start not in ("left", "right"):
            fix = did_you_mean(start, ["left", "right", "a share between 0 and 1"])
            raise InputError(f"'{start}' is not a start", fix, "start")
        self.start = start if isinstance(start, str) else checked("start", start)
        self.size = _whole_tiles(self.count)
        self.chunk = min(max(_ITERATES_A_CALL // (steps * _TILE), 1), 64) * _TILE

    def run(self, work: Callable[..., None], threads: int | None) -> None:
        def run_chunk(first: int) -> None:
            part = slice(first, min(first + self.chunk, self.size))
            a, b, sigma = (
                np.resize(each.flat[part], part.stop - first) for each in self.parameters
            )
            if isinstance(self.start, str):
                u = turning_points(a, sigma)
                u = np.where(u > 0, u, 1.0) * (-1 if self.start == "left" else 1)
            else:
                u = np.full(len(a), to_log_odds(self.start))
            work(part, nudged(u), a, b, sigma)

        workers = usable_cores() if threads is None else checked_count("threads", threads, 1, 4096)
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(run_chunk, range(0, self.size, self.chunk)))

    def shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[: self.count].reshape(self.shape + values.shape[1:])


def turning_points(a: Floats, sigma: Floats) -> Floats:
    """`turning_point` for each pair in two flat arrays."""
    turns = np.empty(len(a))
    _fill_turning_points(a, sigma, turns)
    return turns


@kernel
def _fill_turning_points(a: Floats, sigma: Floats, turns: Floats) -> None:
    for cell in range(len(a)):
        turns[cell] = turning_point(a[cell], sigma[cell])


@kernel
def _iterate(u: Floats, a: Floats, b: Floats, sigma: Floats, steps: int) -> None:
    align_stack()
    for first in range(0, len(u), _TILE):
        us, a_s, bs, sigmas = rows(u, first), rows(a, first), rows(b, first), rows(sigma, first)
        for _ in range(steps):
            for row in range(_ROWS):
                us[row] = advance(us[row], a_s[row], bs[row], sigmas[row])[0]


@kernel
def _sum_log_slopes(
    u: Floats, a: Floats, b: Floats, sigma: Floats, steps: int, logs: Floats, products: Floats
) -> None:
    """Take the steps, and add ln|G′| at each to `logs`."""
    align_stack()
    for first in range(0, len(u), _TILE):
        us, a_s, bs, sigmas = rows(u, first), rows(a, first), rows(b, first), rows(sigma, first)
        sums, factors = rows(logs, first), rows(products, 0)
        for done in range(0, steps, _FACTORS):
            for row in range(_ROWS):
                factors[row] = lanes(1.0)
            for _ in range(min(_FACTORS, steps - done)):
                for row in range(_ROWS):
                    us[row], slope = advance(us[row], a_s[row], bs[row], sigmas[row])
                    factors[row] = factors[row] * slope
            for row in range(_ROWS):
                sums[row] = sums[row] + log(maximum(abs(factors[row]), 1e-300))


@kernel
def _settle_each(
    cells: Integers, u: Floats, a: Floats, b: Floats, sigma: Floats, periods: Integers, logs: Floats
) -> None:
    for cell in cells:
        period, point = settle(u[cell], _LONGEST_PERIOD, a[cell], b[cell], sigma[cell])
        periods[cell] = period
        if period:
            logs[cell] = cycle_exponent(point, period, a[cell], b[cell], sigma[cell])
