"""Name the regime at each point of a grid, from both critical points and the entropy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.compiled.jit import Floats, Integers
from simulator.theory.sewa.entropy import branching_part, laps_of
from simulator.theory.sewa.grid import late_orbits, scan, turning_points

REGIMES = ("fixed_point", "cycle", "cycle_with_topological_chaos", "chaos", "unsettled")
_DEPTH, _CELLS_AT_ONCE = 256, 20_000


def regime_grid(a: ArrayLike, b: ArrayLike, sigma: ArrayLike, **options: Any) -> Integers:
    """Classify the map at many parameter values, keeping the two kinds of chaos apart.

    `chaos` is a positive Lyapunov exponent, from at least one critical point.
    `cycle_with_topological_chaos` has positive entropy, yet almost every start reaches a stable
    cycle. The other regimes are `fixed_point`, `cycle` and `unsettled`.

    Parameters
    ----------
    a, b, sigma
        The parameters of `SEWAMap`, as numbers or arrays that broadcast together.
    **options
        `transient`, `steps` and `threads`, as for `scan`.

    Returns
    -------
    numpy.ndarray
        An index into `REGIMES` at each point.

    Examples
    --------
    >>> from simulator.theory.sewa import REGIMES, regime_grid
    >>> [REGIMES[index] for index in regime_grid(a=[5, 10, 40], b=0.28, sigma=0.5)]
    ['fixed_point', 'cycle', 'cycle_with_topological_chaos']
    """
    left, right = (scan(a, b, sigma, start=start, **options) for start in ("left", "right"))
    cycling = (left.period > 1) & (right.period > 1)
    # A period that is no power of 2 forces positive entropy; otherwise the itineraries decide.
    has_entropy = np.array(
        (left.period & (left.period - 1)) | (right.period & (right.period - 1)) > 0
    )
    open_cases = np.flatnonzero(cycling & ~has_entropy)
    parameters = [np.broadcast_to(np.asarray(each, float), cycling.shape) for each in (a, b, sigma)]
    verdicts: dict[bytes, bool] = {}
    for first in range(0, len(open_cases), _CELLS_AT_ONCE):
        cells = open_cases[first : first + _CELLS_AT_ONCE]
        pairs = _critical_itineraries(*(each.flat[cells] for each in parameters))
        for cell, pair in zip(cells, pairs, strict=True):
            if (key := pair.tobytes()) not in verdicts:  # neighbouring cells mostly agree
                verdicts[key] = branching_part(pair.tolist()).nnz > 0
            has_entropy.flat[cell] = verdicts[key]
    fixed = (left.period == 1) | (right.period == 1)
    cases = [fixed, cycling & ~has_entropy, cycling, left.chaotic | right.chaotic]
    return np.select(cases, range(len(cases)), default=REGIMES.index("unsettled"))


def _critical_itineraries(a: Floats, b: Floats, sigma: Floats) -> NDArray[np.int8]:
    turns = turning_points(a, sigma)[:, None, None]
    left, right = (
        late_orbits(a, b, sigma, start=start, transient=1, keep=_DEPTH, threads=1)
        for start in ("left", "right")
    )
    # A monotone map gets the itineraries of one that never leaves its first lap.
    return laps_of(np.stack([left, right], axis=1), turns) * (turns > 0)
