"""Pooled replicates against the invariant distribution of a limit that never repeats.

One stretch of a chaotic orbit is only a sample of that distribution, so two stretches lie apart
however many agents play. The Wasserstein distance is the area between two cumulative distributions.
Each replicate keeps that area, signed, in each of many narrow bins. The means of these pool any set
of replicates, whether or not a trace was recorded.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Floats, kernel
from simulator.theory.coexistence import LimitAttractor
from simulator.theory.long_run import follow

RESOLVED = 4.0  # times its floor, which sampling alone passes once in 700 at most
_BINS = 130  # equal ones over the attractor's range, and one to either side
_FEWEST_PIECES, _SAMPLES_OF_ORBIT = 16, 8
_VALUES_AT_ONCE = 2**20
MEAN_OVER_DEVIATION = math.sqrt(2 / math.pi)  # of the size of a normal error

# What a replicate's row of the summary stores. `floor` and `mean_floor` are the distance and the
# gap in the mean that sampling gives one replicate, and the long orbit is worth `orbits` of those.
RECORD = np.dtype(
    [("areas", "<f4", _BINS), ("floor", "<f4"), ("mean_floor", "<f4"), ("orbits", "<f4")]
)


class Invariant(NamedTuple):
    """A long orbit's areas in each [slot, bin], and how much stretches of it vary."""

    edges: Floats
    areas: Floats
    floor: Floats
    mean_floor: Floats
    orbits: float

    def could_give(self, shares: Floats) -> bool:
        """Whether shares [slot, step] lie no further from the distribution than its samples do."""
        areas = _areas(np.array([shares], order="C"), 0, shares.shape[1], self.edges)
        return bool(np.abs(areas - self.areas).sum() <= RESOLVED * self.floor.sum())

    def records(self, shares: Floats, first: int, stop: int) -> NDArray[Any]:
        """The bytes of a RECORD for each [replicate, slot], from these steps of the shares."""
        records = np.empty(shares.shape[:2], RECORD)
        records["areas"] = _areas(shares, first, stop, self.edges) - self.areas
        for name in ("floor", "mean_floor", "orbits"):
            records[name] = getattr(self, name)
        return records.view(f"V{RECORD.itemsize}").astype(object)


def invariant(attractor: LimitAttractor, steps: int, replicates: int) -> Invariant:
    """The distribution along an orbit a few times as long as the replicates together."""
    limit, sample = attractor.long_run.arrived.copy(), attractor.shares
    inner = np.linspace(sample.min(axis=1), sample.max(axis=1), _BINS - 1, axis=1)
    edges = np.pad(inner, ((0, 0), (1, 1)), constant_values=(0, 1))
    affordable = limit.steps_at_once * min(max(steps * replicates >> 15, 16), 512)
    total = min(steps * max(_SAMPLES_OF_ORBIT * replicates, _FEWEST_PIECES), affordable)
    length = max(min(steps, total // _FEWEST_PIECES), 1)
    pieces, together = total // length, max(_VALUES_AT_ONCE // (len(edges) * max(length, _BINS)), 1)
    # The last column is for the mean share, which is 1 less the whole area.
    sums, squares = np.zeros((2, len(edges), _BINS + 1))
    for done in range(0, pieces, together):
        orbit = follow(limit, min(together, pieces - done) * length)
        by_piece = np.array(orbit.reshape(len(edges), -1, length).swapaxes(0, 1), order="C")
        areas = _areas(by_piece, 0, length, edges)
        areas = np.concatenate([areas, areas.sum(axis=2, keepdims=True)], axis=2)
        sums, squares = sums + areas.sum(axis=0), squares + (areas**2).sum(axis=0)
    variances = np.maximum(squares - sums**2 / pieces, 0) / (pieces - 1) * length / steps
    errors = MEAN_OVER_DEVIATION * np.sqrt(variances)
    floor, mean_floor = errors[:, :-1].sum(axis=1), errors[:, -1]
    return Invariant(edges, sums[:, :-1] / pieces, floor, mean_floor, pieces * length / steps)


class Pooled(NamedTuple):
    """One strategy's replicates: their areas [replicate, bin], and the floors of their mean."""

    areas: Floats
    floor: float
    mean_floor: float

    @classmethod
    def of(cls, stored: list[bytes]) -> "Pooled":
        records = np.frombuffer(b"".join(stored), RECORD)
        first, areas = records[0], records["areas"].astype(float)
        shrinkage = math.sqrt(1 / len(records) + 1 / float(first["orbits"]))
        return cls(areas, *(shrinkage * float(first[name]) for name in ("floor", "mean_floor")))

    @property
    def distance(self) -> float:
        """The Wasserstein distance of the pooled shares from the invariant distribution."""
        return float(np.abs(self.areas.mean(axis=0)).sum())

    @property
    def mean_gaps(self) -> Floats:
        """Each replicate's mean share, less the invariant distribution's."""
        return -self.areas.sum(axis=1)


def _areas(shares: Floats, first: int, stop: int, edges: Floats) -> Floats:
    """The area under each series' cumulative distribution, as [replicate, slot, bin]."""
    counts, partial = np.zeros((2, *shares.shape[:2], _BINS))
    _count(shares, first, stop, edges, counts, partial)
    return (partial + (counts.cumsum(axis=2) - counts) * np.diff(edges)) / (stop - first)


@kernel
def _count(
    shares: Floats, first: int, stop: int, edges: Floats, counts: Floats, partial: Floats
) -> None:
    for replicate in range(shares.shape[0]):
        for slot in range(shares.shape[1]):
            low = edges[slot, 1]
            density = (_BINS - 2) / max(edges[slot, -2] - low, 1e-300)
            for share in shares[replicate, slot, first:stop]:
                place = int(min(max((share - low) * density + 1.0, 0.0), _BINS - 1.0))
                counts[replicate, slot, place] += 1.0
                partial[replicate, slot, place] += edges[slot, place + 1] - share
