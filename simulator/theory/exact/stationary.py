"""The stationary law of a sparse transition matrix, found without ever subtracting.

Between two attractors a step may cross with a probability of 1e-30, which 1 - P would round away.
Sums and products of probabilities keep every mass to its own relative precision, however small.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from simulator.compiled.jit import Floats, Integers, kernel
from simulator.theory.exact.transitions import TooLarge

RAREST = 1e-280  # a way out that is less likely is too near the end of floating point
_MAX_ELIMINATION = 6e9  # multiplications
_MAX_BAND_ENTRIES = 3e7
_MAX_SWEEP_WORK = 4e9  # matrix entries visited
_BLOCKS = 384
_SWEEPS = 24
_SETTLED = 1e-9


class TooRare(Exception):
    """The chain has parts between which it moves too rarely for floating point, if at all."""


def closed_classes(matrix: sparse.csr_array) -> list[Integers]:
    """The sets of states that reach each other, and nothing else."""
    count, labels = csgraph.connected_components(matrix, connection="strong")
    sources = np.repeat(labels, np.diff(matrix.indptr))
    is_closed = np.ones(count, bool)
    is_closed[sources[sources != labels[matrix.indices]]] = False
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(is_closed)]


def stationary(matrix: sparse.csr_array, regions: Integers, floor: float) -> Floats:
    """Each state's mass, to a relative precision wherever it is above `floor`.

    States are in the order of their log-odds. Those of different `regions` may be slow to mix.
    """
    classes = closed_classes(matrix)
    if len(classes) > 1:
        raise TooRare
    states, masses = classes[0], np.zeros(matrix.shape[0])
    if len(states) < len(masses):
        matrix = matrix[states][:, states]
    try:
        masses[states] = _by_elimination(matrix)
    except TooLarge:
        masses[states] = _by_aggregation(matrix, regions[states], floor)
    return masses


def _by_elimination(matrix: sparse.csr_array) -> Floats:
    """The method of Grassmann, Taksar and Heyman, in an order that keeps the matrix in a band."""
    size = matrix.shape[0]
    if matrix.nnz**2 / size > 2 * _MAX_ELIMINATION:  # no order could make the band narrow enough
        raise TooLarge
    order = csgraph.reverse_cuthill_mckee(matrix)
    place, entries = np.argsort(order), matrix.tocoo()
    rows, columns = place[entries.row], place[entries.col]
    # The last state that each one is linked to, once those before it have been eliminated.
    reach = np.arange(size)
    np.maximum.at(reach, np.minimum(rows, columns), np.maximum(rows, columns))
    reach = np.maximum.accumulate(reach)
    widths = reach - np.arange(size)
    half = int(widths.max())
    # A narrow band means short steps and slow mixing, for which aggregation is no substitute.
    most = _MAX_ELIMINATION if 8 * half < size else _MAX_ELIMINATION / 10
    if (widths**2.0).sum() > most or size * (2 * half + 1) > _MAX_BAND_ENTRIES:
        raise TooLarge
    band, masses = np.zeros((size, 2 * half + 1)), np.zeros(size)
    band[rows, columns - rows + half] = entries.data
    if not _eliminate(band, reach, masses):
        raise TooRare
    return masses[place] / masses.sum()


@kernel
def _eliminate(band: Floats, reach: Integers, masses: Floats) -> bool:
    """Take out each state in turn, sending what entered it on to where it leads. Then go back."""
    size, half = len(band), band.shape[1] // 2
    for state in range(size - 1):
        width = reach[state] - state
        exits, leaving = band[state, half + 1 : half + 1 + width], 0.0
        for chance in exits:
            leaving += chance
        band[state, half] = leaving
        if leaving < RAREST:
            continue
        for index in range(width):
            exits[index] /= leaving
        for offset in range(1, width + 1):
            entering = band[state + offset, half - offset]
            if entering > 0:
                row = band[state + offset, half - offset + 1 :]
                for index in range(width):
                    row[index] += entering * exits[index]
    masses[-1] = 1.0
    for state in range(size - 2, -1, -1):
        for offset in range(1, reach[state] - state + 1):
            masses[state] += masses[state + offset] * band[state + offset, half - offset]
        if band[state, half] >= RAREST:
            masses[state] /= band[state, half]
        elif masses[state] > 1e30 * RAREST:  # far easier to enter than to leave
            masses[state:] = 0.0
            masses[state] = 1.0
        else:
            return False
        if masses[state] > 1:  # or they could overflow
            scale = 1 / masses[state]
            for index in range(state, size):
                masses[index] *= scale
    return True


def _by_aggregation(matrix: sparse.csr_array, regions: Integers, floor: float) -> Floats:
    """Steps of the chain shape the law in each block of states. Elimination weighs the blocks."""
    size, forward = matrix.shape[0], matrix.T
    _, blocks = np.unique(
        np.arange(size) * _BLOCKS // size + _BLOCKS * regions, return_inverse=True
    )
    states = np.arange(size)
    into_blocks = matrix @ sparse.csr_array((np.ones(size), (states, blocks)))
    masses = np.full(size, 1 / size)
    for _ in range(min(int(_MAX_SWEEP_WORK / (_SWEEPS * matrix.nnz)), 100)):
        before = masses
        within = np.maximum(masses, 1e-305)
        within /= np.bincount(blocks, within)[blocks]
        between = sparse.csr_array((within, (blocks, states))) @ into_blocks
        masses = within * _by_elimination(between)[blocks]
        for _ in range(_SWEEPS):  # some mass stays put, or a cycle would never settle
            masses = 0.2 * masses + 0.8 * (forward @ masses)
        if (np.abs(masses - before) <= _SETTLED * (masses + floor)).all():
            return masses / masses.sum()
    raise TooLarge
