"""EWA's likelihood, which has exact derivatives, and what else is known of fitting that rule."""

import functools
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import special

from simulator.compiled.jit import Floats, Integers
from simulator.compiled.lanes import WIDTH, aligned_zeros
from simulator.compiled.team import usable_cores
from simulator.estimation.likelihood import ewa_kernel
from simulator.estimation.likelihood.any_rule import LAMBDA, RuleLikelihood, SearchRange
from simulator.estimation.likelihood.ewa_kernel import DELTA, ETA, EXPERIENCE, KAPPA
from simulator.estimation.likelihood.sample import EstimationSample, count_outputs
from simulator.estimation.panel.histories import Histories
from simulator.estimation.panel.name_matching import number
from simulator.learning.rule_sets import rule_set
from simulator.readers.user_table import plain

_PIECE = 5e7  # lane operations between returns to Python, for Ctrl-C: a few hundredths of a second
_WORTH_THREADS = 2e7
# Starts for η, δ and κ: the middle, then near the corners at which the special cases lie.
_STARTS = (
    (0.8, 0.5, 0.5),
    (0.95, 0.1, 0.9),
    (0.9, 0.9, 0.1),
    (0.3, 0.9, 0.9),
    (0.4, 0.1, 0.1),
    (0.99, 0.95, 0.95),
    (0.98, 0.3, 0.05),
    (0.1, 0.5, 0.5),
)


class EWALikelihood(RuleLikelihood):
    """It is far quicker than the likelihood of any rule, and takes batches of rounds too."""

    @property
    def title(self) -> str:
        return "EWA learning"

    @property
    def fixed_unless_freed(self) -> dict[str, float]:
        return {"initial_experience": 1.0}

    @property
    def nested_models(self) -> Mapping[str, Mapping[str, float]]:
        return {
            "sewa": {"delta": 1, "kappa": 1, "initial_experience": 1},
            "reinforcement": {"delta": 0},
            "belief": {"delta": 1, "kappa": 0},
        }

    def payoff_level_matters(self, fixed: Mapping[str, Any]) -> bool:
        """It does unless δ = 1."""
        return not any(plain(k) == "delta" and number(str(v)) == 1 for k, v in fixed.items())

    def check(self, histories: Histories) -> None:
        """Any panel will do."""

    def starting_values(self, starts: int, sample: EstimationSample) -> Floats:
        drawn = np.random.default_rng(0).random((max(starts - len(_STARTS), 0), 3))
        values = np.zeros((starts, len(self.parameters)))
        values[:, [ETA, DELTA, KAPPA]] = np.r_[_STARTS, drawn][:starts]
        values[:, EXPERIENCE] = 1
        return values

    def starting_lambda(self, values: Floats, sample: EstimationSample) -> Floats:
        eta, kappa, steps = values[..., ETA], values[..., KAPPA], sample.longest
        build_up = (1 - eta * (1 - kappa) + 1 / steps) / (1 - eta + 1 / steps)
        return 0.5 / (sample.scale * build_up)

    def search_ranges(self, sample: EstimationSample) -> dict[str, SearchRange]:
        return super().search_ranges(sample) | {"initial_experience": (0, 1e4, 1, 1)}

    def evaluate(
        self,
        sample: EstimationSample,
        parameters: Floats,
        weights: Floats,
        free: Integers,
        slot: Integers,
        information: bool,
    ) -> Floats:
        """Each try is summed in one order, so the number of threads changes no digit."""
        strategies, outputs = (
            len(sample.histories.strategies),
            count_outputs(len(free), information),
        )
        out = np.zeros((len(parameters), slot.max() + 1, outputs))
        parameters, (data, tiles, members) = np.ascontiguousarray(parameters), sample.in_tiles
        size = ewa_kernel.scratch_size(strategies, len(free), outputs)

        def add(some_tiles: np.ndarray, index: int) -> None:
            sums = sample.unit, weights[index], free, slot, out[index], aligned_zeros(size)
            ewa_kernel.accumulate(data, some_tiles, members, parameters[index], *sums)

        tries = np.flatnonzero(weights.any(axis=1))
        work = np.cumsum(tiles["steps"]) * float(WIDTH * strategies * (10 + outputs))
        pieces = np.split(tiles, np.flatnonzero(np.diff(work // _PIECE)) + 1)
        threads = min(usable_cores(), len(tries)) if work[-1] * len(tries) > _WORTH_THREADS else 1
        with ThreadPoolExecutor(max(threads, 1)) as pool:
            for piece in pieces:
                list((pool.map if threads > 1 else map)(functools.partial(add, piece), tries))
        return out

    def replay(self, histories: Histories, parameters: Floats) -> tuple[Floats, Floats]:
        attractions = np.empty(histories.payoffs.shape)
        played = histories.starts, histories.payoffs, histories.earned
        scratch = np.empty(len(histories.strategies))
        ewa_kernel.replay(
            rule_set(self.rule), *played, *self._starts(parameters), scratch, attractions
        )
        scores = np.repeat(parameters[:, LAMBDA], histories.lengths)[:, None] * attractions
        return attractions, special.softmax(np.where(histories.is_open, scores, -np.inf), axis=1)
