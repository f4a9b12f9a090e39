"""What is derived from every step, before any is thinned or dropped.

Sums run step by step, so they do not depend on how the steps were cut into chunks.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Floats, kernel
from simulator.games.board import Board
from simulator.learning.choice import log_logit
from simulator.scenario.behaviour import Behaviour
from simulator.scenario.frames import (
    ATTRACTION,
    COST,
    DISCOUNTED_COST,
    MIXING,
    OWN_DISCOUNTED_COST,
    PAID,
    PERTURBED_COST,
    PROBABILITY,
    SHARE,
    SWITCH_RATE,
    Frames,
)
from simulator.scenario.population import draw_parameters, portions
from simulator.scenario.setup import Segment, Setup

POOLED_MIXING = PERTURBED_COST + 1  # p̄(1 - p̄), summed beside the frames' own columns
SWITCH_STEPS = SWITCH_RATE + 1  # how many of the summed steps have a switch rate


class Ledger:
    """Running sums for some replicates, and their shares at every step."""

    def __init__(self, setup: Setup, replicates: range) -> None:
        self.setup, self.replicates = setup, replicates
        count, stretches, slots = len(replicates), len(setup.segments), len(setup.slots)
        self.state: dict[str, NDArray[Any]] = {
            "shares": np.zeros((count, slots, setup.spec.run.steps)),
            "discounted": np.zeros((count, slots)),
            "own_discounted": np.zeros((count, sum(cohort.watched for cohort in setup.cohorts))),
            "slot_sums": np.zeros((stretches, count, POOLED_MIXING + 1, slots)),
            "total_sums": np.zeros((stretches, count, SWITCH_STEPS + 1)),
            "last_switch": np.zeros((stretches, count), np.int64),
        }
        self._segment: Segment | None = None

    def enter(
        self, frames: Frames, segment: Segment, steps: range, mean_eta: Floats | None = None
    ) -> None:
        """Fill in the frames' derived columns, and add their steps. A limit brings its own η."""
        if segment is not self._segment:
            self._segment = segment
            self._mean_eta = self._drawn_mean_eta(segment) if mean_eta is None else mean_eta
            self._intensity = np.array([_common_intensity(each) for each in segment.behaviours])
        state, stretch = self.state, self.setup.segments.index(segment)
        logs = np.empty(len(self.setup.slots))
        _derive(
            frames.slots, segment.board, self._mean_eta, self._intensity, state["discounted"], logs
        )
        sums = (state[name][stretch] for name in ("slot_sums", "total_sums", "last_switch"))
        _add_up(
            frames.slots, frames.totals, steps.start, segment.settled_step, state["shares"], *sums
        )
        if frames.panel.size:
            _discount_panel(
                frames.panel, len(steps), self._watched_eta(segment), state["own_discounted"]
            )

    def _drawn_mean_eta(self, segment: Segment) -> Floats:
        means = np.zeros((len(self.replicates), len(segment.cohorts)))
        for index, (cohort, behaviour) in enumerate(
            zip(segment.cohorts, segment.behaviours, strict=True)
        ):
            if 1 not in behaviour.spread:
                means[:, index] = behaviour.eta(behaviour.stated[1].value)
                continue
            for portion in portions(cohort):
                eta = draw_parameters(self.setup, behaviour.as_sewa(), self.replicates, portion).eta
                means[:, index] += eta.sum(axis=1) / cohort.size
        return means

    def _watched_eta(self, segment: Segment) -> Floats:
        parts = []
        for cohort, behaviour in zip(segment.cohorts, segment.behaviours, strict=True):
            watched = range(cohort.first_agent, cohort.first_agent + cohort.watched)
            eta = draw_parameters(self.setup, behaviour.as_sewa(), self.replicates, watched).eta
            parts.append(np.broadcast_to(eta, (len(self.replicates), len(watched))))
        return np.ascontiguousarray(np.concatenate(parts, axis=1))


def _common_intensity(behaviour: Behaviour) -> float:
    """λ where the perturbed cost is defined, else NaN."""
    (least, most), (low_eta, high_eta) = (stated.bounds for stated in behaviour.stated[:2])
    return float(behaviour.rate(most)) if 0 < least == most and low_eta == high_eta else np.nan


@kernel
def _derive(
    slots: Floats, board: Board, mean_eta: Floats, intensity: Floats, carried: Floats, logs: Floats
) -> None:
    for replicate in range(slots.shape[1]):
        for step in range(slots.shape[2]):
            costs, shares = slots[COST, replicate, step], slots[SHARE, replicate, step]
            for index in range(len(board.cohorts)):
                first, stop = board.cohorts[index].first_slot, board.cohorts[index].stop_slot
                eta, paid = mean_eta[replicate, index], 0.0
                pull = (1 - eta) / intensity[index]
                if pull > 0:
                    attractions = slots[ATTRACTION, replicate, step, first:stop]
                    log_logit(
                        attractions, intensity[index], board.is_open[first:stop], logs[first:stop]
                    )
                for slot in range(first, stop):
                    paid += shares[slot] * costs[slot]
                for slot in range(first, stop):
                    # A closed strategy has no cost, and its memory follows what the group paid.
                    discounted = eta * carried[replicate, slot] + (
                        costs[slot] if board.is_open[slot] else paid
                    )
                    carried[replicate, slot] = discounted
                    if not board.is_open[slot]:
                        costs[slot] = discounted = np.nan
                    slots[DISCOUNTED_COST, replicate, step, slot] = discounted
                    perturbation = pull * logs[slot] if pull > 0 else pull
                    slots[PERTURBED_COST, replicate, step, slot] = costs[slot] + perturbation


@kernel
def _add_up(
    slots: Floats,
    totals: Floats,
    first_step: int,
    settled_step: int,
    shares: Floats,
    slot_sums: Floats,
    total_sums: Floats,
    last_switch: NDArray[np.int64],
) -> None:
    for replicate in range(slots.shape[1]):
        for step in range(slots.shape[2]):
            switch_rate = totals[SWITCH_RATE, replicate, step]
            if switch_rate > 0:
                last_switch[replicate] = first_step + step
            for slot in range(slots.shape[3]):
                shares[replicate, slot, first_step + step] = slots[SHARE, replicate, step, slot]
            if first_step + step < settled_step:
                continue
            for slot in range(slots.shape[3]):
                for column in (PROBABILITY, MIXING, COST, DISCOUNTED_COST, PERTURBED_COST):
                    slot_sums[replicate, column, slot] += slots[column, replicate, step, slot]
                probability = slots[PROBABILITY, replicate, step, slot]
                slot_sums[replicate, POOLED_MIXING, slot] += probability * (1 - probability)
            for column in range(SWITCH_RATE):
                total_sums[replicate, column] += totals[column, replicate, step]
            if switch_rate >= 0:
                total_sums[replicate, SWITCH_RATE] += switch_rate
                total_sums[replicate, SWITCH_STEPS] += 1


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
