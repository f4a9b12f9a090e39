"""Subjects packed side by side for the kernel, and the kernel run in short pieces on all cores."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from simulator.compiled.jit import Floats, Integers, Structs, kernel
from simulator.compiled.lanes import WIDTH, aligned_zeros
from simulator.compiled.team import usable_cores
from simulator.estimation.likelihood.kernel import (
    COUNT,
    EARNED,
    FIELDS,
    PAYOFF,
    accumulate,
    scratch_size,
)
from simulator.estimation.panel.histories import Steps

_TILE = np.dtype([(name, "i8") for name in ("first", "width", "steps", "offset")])
_PIECE = 5e7  # lane operations between returns to Python, for Ctrl-C: a few hundredths of a second
_WORTH_THREADS = 2e7


class Tiles:
    """Each tile is [step, strategy, field, subject], for subjects of about equal length."""

    def __init__(self, steps: Steps) -> None:
        lengths, self.strategies = steps.lengths, steps.counts.shape[1]
        self.members = np.argsort(-lengths, kind="stable")
        tiles, first, offset = [], 0, 0
        while first < len(lengths):
            own = lengths[self.members[first : first + WIDTH]]
            width = int((2 * own >= own[0]).sum())  # so that padding at most doubles the size
            tiles.append((first, width, own[0], offset))
            first, offset = first + width, offset + width * own[0] * self.strategies * FIELDS
        self.tiles = np.array(tiles, _TILE)
        self.data = aligned_zeros(offset + WIDTH)  # a narrow tile's spare lanes read past its end
        fields = steps.counts, steps.is_open, steps.payoffs, steps.earned
        _pack(self.tiles, self.members, steps.starts, *fields, self.data)

    def evaluate(
        self,
        parameters: Floats,
        unit: Integers,
        weights: Floats,
        free: Integers,
        slot: Integers,
        information: bool,
    ) -> Floats:
        """[try, slot, result], from parameters[try, unit] and weights[try, subject].

        See `accumulate`. Each try is summed in one order, so threads change no digit.
        """
        outputs = 1 + len(free) + information * len(free) * (len(free) + 1) // 2
        out = np.zeros((len(parameters), slot.max() + 1, outputs))
        parameters = np.ascontiguousarray(parameters)
        size = scratch_size(self.strategies, len(free), outputs)

        def add(tiles: np.ndarray, index: int) -> None:
            shared = unit, weights[index], free, slot, out[index], aligned_zeros(size)
            accumulate(self.data, tiles, self.members, parameters[index], *shared)

        tries = np.flatnonzero(weights.any(axis=1))
        work = np.cumsum(self.tiles["steps"]) * float(WIDTH * self.strategies * (10 + outputs))
        pieces = np.split(self.tiles, np.flatnonzero(np.diff(work // _PIECE)) + 1)
        threads = min(usable_cores(), len(tries)) if work[-1] * len(tries) > _WORTH_THREADS else 1
        with ThreadPoolExecutor(max(threads, 1)) as pool:
            for piece in pieces:
                list((pool.map if threads > 1 else map)(functools.partial(add, piece), tries))
        return out


@kernel
def _pack(
    tiles: Structs,
    members: Integers,
    starts: Integers,
    counts: Floats,
    is_open: Any,
    payoffs: Floats,
    earned: Floats,
    data: Floats,
) -> None:
    """What lies past a subject's last step stays 0, and adds nothing."""
    size = counts.shape[1]
    for tile in tiles:
        for time in range(tile.steps):
            for lane in range(tile.width):
                subject = members[tile.first + lane]
                step = starts[subject] + time
                for j in range(size if step < starts[subject + 1] else 0):
                    at = tile.offset + (time * size + j) * FIELDS * tile.width + lane
                    data[at + COUNT * tile.width] = counts[step, j] if is_open[step, j] else -1.0
                    data[at + PAYOFF * tile.width] = payoffs[step, j]
                    data[at + EARNED * tile.width] = earned[step, j]
