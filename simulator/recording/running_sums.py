"""What is derived from every step, before any is thinned or dropped.

Sums run step by step, so they do not depend on how the steps were cut into chunks.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Floats, formula, kernel
from simulator.compiled.lanes import Real, Row, align_stack, lanes, view, where
from simulator.games.game_arrays import GameArrays
from simulator.learning.choice import logit_normaliser
from simulator.model.behaviour import Behaviour
from simulator.model.population import draw_eta, portions
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import (
    ATTRACTION,
    COST,
    DISCOUNTED_COST,
    OWN_DISCOUNTED_COST,
    PAID,
    PERTURBED_COST,
    PROBABILITY,
    SHARE,
    SLOT_COLUMNS,
    SWITCH_RATE,
    TOTALS,
    StepRecords,
    bundle,
    slot_place,
    unbundle,
)

# A stretch's sums are the totals, then these two, then each slot's columns. There p̄(1 - p̄) takes
# the place of the attraction, whose mean has no use.
SWITCH_STEPS, LAST_SWITCH, _FIRST_SLOT = range(TOTALS, TOTALS + 3)
POOLED_MIXING = ATTRACTION


class _Arrays(NamedTuple):
    """Arrays by bundle, but for `intensities` (by cohort) and `shares` [replicate, slot, step]."""

    mean_eta: Floats
    intensities: Floats
    discounted: Floats
    sums: Floats
    shares: Floats
    scratch: Floats


class RunningSums:
    """Running sums for some replicates, and their shares at every step."""

    def __init__(
        self, setup: Setup, replicates: range, width: int = 1, shares: bool = True
    ) -> None:
        self.setup, self.replicates, self._width = setup, replicates, width
        count, bundles, slots = len(replicates), -(-len(replicates) // width), len(setup.slots)
        self.state: dict[str, NDArray[Any]] = {
            "shares": np.empty((count * shares, slots, setup.steps)),
            "discounted": np.zeros((bundles, slots * width)),
            "own_discounted": np.zeros((count, sum(cohort.followed for cohort in setup.cohorts))),
            "sums": np.zeros(
                (len(setup.stretches), bundles, (_FIRST_SLOT + SLOT_COLUMNS * slots) * width)
            ),
        }
        self._stretch: Stretch | None = None

    def enter(
        self, records: StepRecords, stretch: Stretch, steps: range, mean_eta: Floats | None = None
    ) -> None:
        """Fill in the records' derived columns, and add their steps. A limit brings its own η."""
        if stretch is not self._stretch:
            state, number = self.state, self.setup.stretches.index(stretch)
            self._stretch = stretch
            self._arrays = _Arrays(
                bundle(
                    self._drawn_mean_eta(stretch) if mean_eta is None else mean_eta, self._width
                ),
                np.array([_common_intensity(each) for each in stretch.behaviours]),
                state["discounted"],
                state["sums"][number],
                state["shares"],
                np.empty_like(state["discounted"][0]),
            )
        enter = _enter_replicates if self._width == 1 else _enter_bundles
        enter(records.data, stretch.game_arrays, self._arrays, steps.start, stretch.settled_step)
        if records.panel.size:
            carried = self.state["own_discounted"]
            _discount_panel(records.panel, len(steps), self._followed_eta(stretch), carried)

    def sums(self, stretch: int) -> tuple[Floats, Floats]:
        """The totals' sums [column, replicate, 1], and the slots' [column, replicate, slot]."""
        sums = unbundle(self.state["sums"][stretch], self._width)[: len(self.replicates)]
        by_slot = sums[:, _FIRST_SLOT:].reshape(len(sums), -1, SLOT_COLUMNS)
        return sums.T[:_FIRST_SLOT, :, None], by_slot.transpose(2, 0, 1)

    def _drawn_mean_eta(self, stretch: Stretch) -> Floats:
        means = np.zeros((len(self.replicates), len(stretch.cohorts)))
        for index, (cohort, behaviour) in enumerate(
            zip(stretch.cohorts, stretch.behaviours, strict=True)
        ):
            if "eta" not in behaviour.varying:
                means[:, index] = behaviour.eta_bounds[0]
                continue
            for portion in portions(cohort):
                eta = draw_eta(self.setup, behaviour, self.replicates, portion)
                means[:, index] += eta.sum(axis=1) / cohort.size
        return means

    def _followed_eta(self, stretch: Stretch) -> Floats:
        parts = []
        for cohort, behaviour in zip(stretch.cohorts, stretch.behaviours, strict=True):
            followed = range(cohort.first_agent, cohort.first_agent + cohort.followed)
            eta = draw_eta(self.setup, behaviour, self.replicates, followed)
            parts.append(np.broadcast_to(eta, (len(self.replicates), len(followed))))
        return np.ascontiguousarray(np.concatenate(parts, axis=1))


def _common_intensity(behaviour: Behaviour) -> float:
    """λ where the perturbed cost is defined, else NaN."""
    (least, most), (least_eta, most_eta) = behaviour.rate.bounds, behaviour.eta_bounds
    if 0 < least == most and least_eta == most_eta:
        return float(behaviour.converted(behaviour.rate_name, most))
    return np.nan


@kernel
def _enter_replicates(
    data: Floats, game: GameArrays, arrays: _Arrays, first: int, settled: int
) -> None:
    _enter(0.0, data, game, arrays, first, settled)


@kernel
def _enter_bundles(
    data: Floats, game: GameArrays, arrays: _Arrays, first: int, settled: int
) -> None:
    align_stack()
    _enter(lanes(0.0), data, game, arrays, first, settled)


@formula
def _enter(
    like: Real, data: Floats, game: GameArrays, arrays: _Arrays, first: int, settled: int
) -> None:
    width = len(arrays.scratch) // len(game.slots)
    for index in range(len(data)):
        sums, carried = view(like, arrays.sums[index]), view(like, arrays.discounted[index])
        mean_eta, scratch = view(like, arrays.mean_eta[index]), view(like, arrays.scratch)
        for step in range(data.shape[1]):
            record = view(like, data[index, step])
            for cohort in range(len(game.cohorts)):
                _discount(record, game, cohort, mean_eta[cohort], carried)
                _perturb(
                    record, game, cohort, mean_eta[cohort], arrays.intensities[cohort], scratch
                )
            sums[LAST_SWITCH] = where(record[SWITCH_RATE] > 0.0, first + step, sums[LAST_SWITCH])
            if first + step >= settled:
                _add_up(record, game, sums)
        for slot in range(len(game.slots)):
            place = (slot_place(game, slot) + SHARE) * width
            for lane in range(min(width, len(arrays.shares) - index * width)):
                series = arrays.shares[index * width + lane, slot, first:]
                for step in range(data.shape[1]):
                    series[step] = data[index, step, place + lane]


@formula
def _discount(record: Row, game: GameArrays, cohort: int, eta: Real, carried: Row) -> None:
    """A closed strategy shows no cost, while its memory follows what the cohort paid."""
    for slot in range(game.cohorts[cohort].first_slot, game.cohorts[cohort].stop_slot):
        place = slot_place(game, slot)
        carried[slot] = eta * carried[slot] + record[place + COST]
        record[place + DISCOUNTED_COST] = carried[slot]
        if not game.is_open[slot]:
            record[place + COST] = record[place + DISCOUNTED_COST] = np.nan


@formula
def _perturb(
    record: Row, game: GameArrays, cohort: int, eta: Real, intensity: float, attractions: Row
) -> None:
    """c + (σ/λ)·ln softmax(λQ̄), in logs, so that a vanishing share stays finite."""
    first, stop = game.cohorts[cohort].first_slot, game.cohorts[cohort].stop_slot
    for slot in range(first, stop):
        attractions[slot - first] = record[slot_place(game, slot) + ATTRACTION]
    best = excess = np.nan
    if intensity > 0:
        best, log_weight = logit_normaliser(attractions, intensity, game.is_open[first:stop])
        excess = log_weight / intensity
    for slot in range(first, stop):
        place, lag = slot_place(game, slot), (attractions[slot - first] - best) - excess
        record[place + PERTURBED_COST] = record[place + COST] + (1.0 - eta) * lag


@formula
def _add_up(record: Row, game: GameArrays, sums: Row) -> None:
    for column in range(SWITCH_RATE):
        sums[column] += record[column]
    sums[SWITCH_RATE] += where(record[SWITCH_RATE] >= 0.0, record[SWITCH_RATE], 0.0)
    sums[SWITCH_STEPS] += where(record[SWITCH_RATE] >= 0.0, 1.0, 0.0)
    for slot in range(len(game.slots)):
        place, mine = slot_place(game, slot), _FIRST_SLOT + SLOT_COLUMNS * slot
        pooled = record[place + PROBABILITY] * (1.0 - record[place + PROBABILITY])
        for column in range(PROBABILITY, SLOT_COLUMNS):
            sums[mine + column] += pooled if column == POOLED_MIXING else record[place + column]


@kernel
def _discount_panel(panel: Floats, steps: int, eta: Floats, carried: Floats) -> None:
    batch = panel.shape[1] // steps
    for replicate in range(len(panel)):
        for step in range(steps):
            for agent in range(panel.shape[3]):
                paid = 0.0
                for round_ in range(step * batch, (step + 1) * batch):
                    paid += panel[replicate, round_, PAID, agent]
                carried[replicate, agent] = (
                    eta[replicate, agent] * carried[replicate, agent] + paid / batch
                )
                for round_ in range(step * batch, (step + 1) * batch):
                    panel[replicate, round_, OWN_DISCOUNTED_COST, agent] = carried[replicate, agent]
