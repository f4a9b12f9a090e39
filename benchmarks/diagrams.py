"""Period and Lyapunov diagrams against pynamicalsys and a NumPy grid, on one core.

Needs `pip install pynamicalsys`. Every contender iterates the map in log-odds, from the same
start and for the same number of steps, and must agree with ewasim's answers. The peers get
smaller grids over the same plane; NumPy's is the size at which it runs fastest.
"""

import time
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from performance_page import table
from pynamicalsys import DiscreteDynamicalSystem

from simulator.compiled.jit import Floats
from simulator.theory.sewa import scan

SIGMA, START, STEPS, MEASURED, LONGEST = 0.25, 0.2, 20_000, 2048, 8
FIRST = np.log(START / (1 - START))


def plane(size: int) -> tuple[Floats, Floats]:
    centres = (np.arange(size) + 0.5) / size
    a, b = np.meshgrid(4 + 50 * centres, centres)
    return a.ravel(), b.ravel()


def ewasim_periods(a: Floats, b: Floats) -> Floats:
    found = scan(a, b, SIGMA, start=START, transient=STEPS - MEASURED, steps=MEASURED, threads=1)
    return np.where(found.period <= LONGEST, found.period, 0)


def ewasim_exponents(a: Floats, b: Floats) -> Floats:
    return scan(a, b, SIGMA, start=START, transient=0, steps=STEPS, threads=1).lyapunov


class NumpyGrid:
    """In place, with no allocation in the loop."""

    def __init__(self, a: Floats, b: Floats) -> None:
        self.a, self.offset = a, a * b
        self.u, self.x, self.push = np.full(len(a), FIRST), np.empty(len(a)), np.empty(len(a))

    def step(self) -> None:
        np.exp(np.negative(self.u, out=self.x), out=self.x)
        self.x += 1
        np.divide(self.a, self.x, out=self.push)
        self.u *= 1 - SIGMA
        self.u -= self.push
        self.u += self.offset


def numpy_periods(a: Floats, b: Floats) -> Floats:
    grid, periods = NumpyGrid(a, b), np.zeros(len(a))
    for _ in range(STEPS - LONGEST):
        grid.step()
    anchor = grid.u.copy()
    for period in range(1, LONGEST + 1):
        grid.step()
        periods[(periods == 0) & (np.abs(grid.u - anchor) < 1e-8)] = period
    return periods


def numpy_exponents(a: Floats, b: Floats) -> Floats:
    grid, total, slope = NumpyGrid(a, b), np.zeros(len(a)), np.empty(len(a))
    for _ in range(STEPS):
        grid.step()
        np.divide(grid.push, grid.x, out=slope)
        slope -= grid.push
        slope += 1 - SIGMA
        total += np.log(np.abs(slope, out=slope), out=slope)
    return total / STEPS


@numba.njit
def mapping(u: Floats, parameters: Floats) -> Floats:
    a, b = parameters
    return np.array([(1 - SIGMA) * u[0] - a * (1 / (1 + np.exp(-u[0])) - b)])


@numba.njit
def jacobian(u: Floats, parameters: Floats, *_: Any) -> Floats:
    x = 1 / (1 + np.exp(-u[0]))
    return np.array([[1 - SIGMA - parameters[0] * x * (1 - x)]])


SYSTEM = DiscreteDynamicalSystem(
    mapping=mapping, jacobian=jacobian, system_dimension=1, number_of_parameters=2
)


def pynamicalsys_periods(a: Floats, b: Floats) -> Floats:
    options = {"transient_time": STEPS - 4 * LONGEST, "tolerance": 1e-8, "max_period": LONGEST}
    cells = np.column_stack([a, b])
    return np.maximum([SYSTEM.period([FIRST], STEPS, cell, **options) for cell in cells], 0)


def pynamicalsys_exponents(a: Floats, b: Floats) -> Floats:
    return np.ravel([SYSTEM.lyapunov([FIRST], STEPS, cell) for cell in np.column_stack([a, b])])


def nanoseconds(diagram: Callable[..., Floats], size: int, repeats: int = 3) -> float:
    """The best processor time for one iterate."""
    diagram(*plane(2))
    times = []
    for _ in range(repeats):
        began = time.process_time()
        diagram(*plane(size))
        times.append(time.process_time() - began)
    return min(times) / (size**2 * STEPS) * 1e9


def main() -> None:
    contests = {
        "period": (ewasim_periods, numpy_periods, pynamicalsys_periods),
        "Lyapunov": (ewasim_exponents, numpy_exponents, pynamicalsys_exponents),
    }
    with table("diagrams", "pynamicalsys") as row:
        for name, (ours, in_numpy, in_pynamicalsys) in contests.items():
            own, leads = nanoseconds(ours, 256), []
            for diagram, sizes in ((in_numpy, (48, 64, 96)), (in_pynamicalsys, (20,))):
                agreeing = np.mean(np.abs(diagram(*plane(20)) - ours(*plane(20))) < 0.03)
                assert agreeing > 0.97, f"{diagram.__name__} agrees in only {agreeing:.0%} of cells"
                leads.append(min(nanoseconds(diagram, size) for size in sizes) / own)
            row(name, own, *leads)
    with table("whole diagram") as row:
        began = time.process_time()
        scan(*plane(1000), SIGMA, transient=STEPS, steps=MEASURED, threads=1)
        row("1000 × 1000", STEPS, time.process_time() - began)


if __name__ == "__main__":
    main()
