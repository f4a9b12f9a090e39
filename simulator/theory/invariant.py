"""Pooled replicates against the invariant distribution of a limit that never repeats.

One stretch of a chaotic orbit is only a sample of that distribution, so two stretches lie apart
however many agents play. The Wasserstein distance is the area between two cumulative distributions.
Each replicate keeps that area, signed, in each of many narrow bins. The means of these pool any set
of replicates, whether or not a trace was recorded.

The first and last eighth of the steps fade in and out. Chaos often visits a few bands in turn, with
all replicates in step, and pooling would never average out their unfinished last turn.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Floats, kernel
from simulator.theory.coexistence import LimitAttractor
from simulator.theory.long_run import follow
from simulator.theory.repetition import LONGEST_LAG, irregularity

RESOLVED = 4.0  # times its floor, which sampling alone passes in at most 2% of cases
_BINS = 130  # equal ones over the attractor's range, and one to either side
_FEWEST_PIECES, _MOST_PIECES, _SAMPLES_OF_ORBIT = 16, 512, 8
_VALUES_AT_ONCE = 2**18
MEAN_OVER_DEVIATION = math.sqrt(2 / math.pi)  # of the size of a normal error

# What a replicate's row of the summary stores. `floor` and `mean_floor` are the distance and the
# gap in the mean that sampling gives one replicate, and `shared` is the part of their squares that
# pooling cannot remove: the long orbit's own error, and steps in which all follow the limit's path.
RECORD = np.dtype(
    [
        ("areas", "<f4", _BINS),
        *((name, "<f4") for name in ("floor", "mean_floor", "shared")),
        ("invariant_mean", "<f8"),
    ]
)


class Invariant(NamedTuple):
    """A long orbit's areas in each [slot, bin], and how much stretches of it vary.

    The orbit is as long as `orbits` replicates. A share has left a path once it is `parted` away.
    """

    edges: Floats
    areas: Floats
    floor: Floats
    mean_floor: Floats
    orbits: float
    parted: Floats

    def could_give(self, shares: Floats) -> bool:
        """Whether shares [slot, step] lie no further from the distribution than its samples do."""
        areas = _areas(np.array([shares], order="C"), 0, shares.shape[1], self.edges)
        return bool(np.abs(areas - self.areas).sum() <= RESOLVED * self.floor.sum())

    def records(self, shares: Floats, window: slice, path: Floats) -> NDArray[Any]:
        """The bytes of a RECORD for each [replicate, slot], beside the limit's `path`."""
        records, lead = np.empty(shares.shape[:2], RECORD), self.parted.argmax()
        records["areas"] = _areas(shares, window.start, window.stop, self.edges) - self.areas
        records["floor"], records["mean_floor"] = self.floor, self.mean_floor
        records["invariant_mean"] = 1 - self.areas.sum(axis=1)
        apart = np.abs(shares[:, lead, window] - path[lead]) > self.parted[lead]
        together = np.where(apart.any(axis=1), apart.argmax(axis=1), apart.shape[1])
        squares = np.append(0, _fading(apart.shape[1]) ** 2).cumsum()
        records["shared"] = (1 / self.orbits + squares[together] / squares[-1])[:, None]
        return records.view(f"V{RECORD.itemsize}").astype(object)


def invariant(attractor: LimitAttractor, steps: int, replicates: int) -> Invariant:
    """The distribution along an orbit a few times as long as the replicates together."""
    limit, sample = attractor.long_run.arrived.copy(), attractor.shares
    inner = np.linspace(sample.min(axis=1), sample.max(axis=1), _BINS - 1, axis=1)
    edges = np.pad(inner, ((0, 0), (1, 1)), constant_values=(0, 1))
    affordable = limit.steps_at_once * min(max(steps * replicates >> 15, 16), 512)
    total = min(steps * max(_SAMPLES_OF_ORBIT * replicates, _FEWEST_PIECES), affordable)
    length = max(min(steps, total // _FEWEST_PIECES), 1)
    pieces = min(total // length, _MOST_PIECES)
    # The last column is for the mean share, which is 1 less the whole area.
    sums, squares = np.zeros((2, len(edges), _BINS + 1))
    for count in _parts(pieces, len(edges) * max(length, _BINS)):
        orbit = follow(limit, count * length).reshape(len(edges), count, length)
        areas = _areas(np.array(orbit.swapaxes(0, 1), order="C"), 0, length, edges)
        areas = np.concatenate([areas, areas.sum(axis=2, keepdims=True)], axis=2)
        sums, squares = sums + areas.sum(axis=0), squares + (areas**2).sum(axis=0)
    variances = np.maximum(squares - sums**2 / pieces, 0) / (pieces - 1) * length / steps
    errors = MEAN_OVER_DEVIATION * np.sqrt(variances)
    # Those pieces show well enough how samples vary, so the rest of the orbit goes uncut.
    whole = sums[:, :-1] * length
    for count in _parts(total - pieces * length, len(edges)):
        whole += count * _areas(follow(limit, count)[None], 0, count, edges)[0]
    floors = errors[:, :-1].sum(axis=1), errors[:, -1]
    parted = np.sqrt(irregularity(sample[:, :2048], min(LONGEST_LAG, sample.shape[1] // 4))) / 2
    return Invariant(edges, whole / total, *floors, total / steps, parted)


def _parts(count: int, values_each: int) -> list[int]:
    """`count` things, in lots that take little memory."""
    lot = max(_VALUES_AT_ONCE // values_each, 1)
    return [min(lot, count - done) for done in range(0, count, lot)]


class Pooled(NamedTuple):
    """One strategy's replicates: their areas [replicate, bin], and the floors of their mean."""

    areas: Floats
    floor: float
    mean_floor: float
    invariant_mean: float

    @classmethod
    def of(cls, stored: list[bytes]) -> "Pooled":
        records = np.frombuffer(b"".join(stored), RECORD)
        first, areas = records[0], records["areas"].astype(float)
        shrinkage = math.sqrt(1 / len(records) + float(records["shared"].mean()))
        floor, mean_floor = (shrinkage * float(first[name]) for name in ("floor", "mean_floor"))
        return cls(areas, floor, mean_floor, float(first["invariant_mean"]))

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
    areas = np.zeros((*shares.shape[:2], _BINS))
    _fill_areas(shares, first, _fading(stop - first), edges, np.zeros(_BINS), areas)
    return areas


def _fading(steps: int) -> Floats:
    """Each step's weight: Tukey's window, scaled to a sum of 1."""
    from_the_ends = 0.5 - np.abs((np.arange(steps) + 0.5) / steps - 0.5)
    weights = np.sin(np.pi / 2 * np.minimum(8 * from_the_ends, 1)) ** 2
    return weights / weights.sum()


@kernel
def _fill_areas(
    shares: Floats, first: int, weights: Floats, edges: Floats, counts: Floats, areas: Floats
) -> None:
    """A share adds the part of its own bin that lies above it, and all of each later bin."""
    for replicate in range(shares.shape[0]):
        for slot in range(shares.shape[1]):
            edge, area = edges[slot], areas[replicate, slot]
            density = (_BINS - 2) / max(edge[-2] - edge[1], 1e-300)
            for step, weight in enumerate(weights):
                share = shares[replicate, slot, first + step]
                place = int(min(max((share - edge[1]) * density + 1.0, 0.0), _BINS - 1.0))
                counts[place] += weight
                area[place] += weight * (edge[place + 1] - share)
            below = 0.0
            for place in range(_BINS):
                area[place] += below * (edge[place + 1] - edge[place])
                below, counts[place] = below + counts[place], 0.0
