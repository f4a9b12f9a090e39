"""Subjects packed side by side for the kernel, and the kernel run in short pieces on all cores."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from simulator.compiled.jit import Floats, Integers
from simulator.compiled.lanes import WIDTH
from simulator.estimation.kernel import COUNT, FIELDS, accumulate, scratch_size
from simulator.estimation.panel import Steps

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
        self.data = np.zeros(offset + WIDTH)  # a narrow tile's spare lanes read past its end
        fields = np.stack(
            [np.where(steps.is_open, steps.counts, -1), steps.payoffs, steps.earned], 2
        )
        for first, width, longest, offset in tiles:
            members, time = self.members[first : first + width], np.arange(longest)[:, None]
            block = fields[steps.starts[members] + np.minimum(time, lengths[members] - 1)]
            block[time >= lengths[members], :, COUNT] = 0
            self.data[offset : offset + block.size] = block.transpose(0, 2, 3, 1).ravel()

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
            shared = unit, weights[index], free, slot, out[index], np.empty(size)
            accumulate(self.data, tiles, self.members, parameters[index], *shared)

        tries = np.flatnonzero(weights.any(axis=1))
        work = np.cumsum(self.tiles["steps"]) * float(WIDTH * self.strategies * (10 + outputs))
        pieces = np.split(self.tiles, np.flatnonzero(np.diff(work // _PIECE)) + 1)
        threads = min(_cores(), len(tries)) if work[-1] * len(tries) > _WORTH_THREADS else 1
        with ThreadPoolExecutor(max(threads, 1)) as pool:
            for piece in pieces:
                list((pool.map if threads > 1 else map)(functools.partial(add, piece), tries))
        return out


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
