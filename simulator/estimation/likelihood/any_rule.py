"""`RuleLikelihood`: what estimation needs of a learning rule, worked out from the rule's class."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from simulator.compiled.jit import Floats, Integers
from simulator.errors import InputError
from simulator.estimation.likelihood import any_rule_kernel
from simulator.estimation.likelihood.any_rule_kernel import Choices, Copies
from simulator.estimation.likelihood.sample import EstimationSample, count_outputs
from simulator.estimation.panel.histories import Histories
from simulator.learning.rule import Rule
from simulator.learning.rule_sets import rule_set

LAMBDA = 0  # every rule's first parameter
_DIFFERENCE = 1e-6  # of a long step: rounding and curvature then each err by about 1e-10
_STEPS_AT_ONCE = 200_000  # of all copies, between returns to Python for Ctrl-C
_FAR = 1e6

# The least and greatest value to try, and a long step's absolute and relative size.
SearchRange = tuple[float, float, float, float]


@dataclasses.dataclass(frozen=True)
class RuleLikelihood:
    """Arrays of parameters hold the rule's, in their order, and then each initial attraction."""

    rule: type[Rule]

    @property
    def title(self) -> str:
        """What a summary calls the model."""
        return f"Learning by the rule {self.rule.name}"

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the rule's parameters."""
        return tuple(self.rule.parameters)

    @property
    def fixed_unless_freed(self) -> dict[str, float]:
        """The parameters that a fit holds at these values, unless the option `free` names them."""
        return {}

    @property
    def nested_models(self) -> Mapping[str, Mapping[str, float]]:
        """The special cases that `Fit.compare` tests, each with the values that it fixes."""
        return {}

    def payoff_level_matters(self, fixed: Mapping[str, Any]) -> bool:
        """Whether adding a constant to all payoffs may change the likelihood."""
        return True

    def check(self, histories: Histories) -> None:
        """Raise InputError if the rule cannot be fitted to these choices."""
        if histories.counts.sum(axis=1).max() > 1:
            cause = f"the rule {self.rule.name} can be fitted only where each step is one round"
            raise InputError(cause, "use a panel without batches, or the rule ewa", "rule")

    def starting_values(self, starts: int, sample: EstimationSample) -> Floats:
        """Where searches begin, as [start, parameter]. `starting_lambda` replaces their λ."""
        levels = np.random.default_rng(0).uniform(0.05, 0.95, (starts, len(self.parameters)))
        levels[0] = 0.5
        # A parameter with an endless range may be a pure number, or in the units of payoffs.
        reach = np.resize([1.0, np.abs(sample.histories.payoffs).mean()], starts)
        columns = []
        for level, each in zip(levels.T, self.rule.parameters.values(), strict=True):
            low: Any = each.low
            high: Any = each.high
            if not math.isfinite(high - low):
                centre = np.clip(0.0, low, high) if each.default is None else each.default
                low, high = np.maximum(low, centre - reach), np.minimum(high, centre + reach)
            columns.append(low + level * (high - low))
        return np.transpose(columns)

    def starting_lambda(self, values: Floats, sample: EstimationSample) -> Floats:
        """A λ that makes choices neither random nor certain, at values[..., parameter]."""
        has_eta = "eta" in self.parameters
        eta = values[..., self.parameters.index("eta")] if has_eta else np.ones(values.shape[:-1])
        return 0.5 * (1 - eta + 1 / sample.longest) / sample.scale

    def search_ranges(self, sample: EstimationSample) -> dict[str, SearchRange]:
        """Where each parameter is searched for. An endless range is cut far beyond any estimate."""
        ranges: dict[str, SearchRange] = {}
        for name, each in self.rule.parameters.items():
            if math.isfinite(width := each.high - each.low):
                ranges[name] = each.low, each.high, width / 4, 0
            else:
                far = _FAR * max(sample.scale, 1)
                ranges[name] = max(each.low, -far), min(each.high, far), 1, 1
        ranges["lambda"] = 0, _FAR / sample.scale, 0.1 / (sample.scale * sample.longest), 1
        return ranges

    def evaluate(
        self,
        sample: EstimationSample,
        parameters: Floats,
        weights: Floats,
        free: Integers,
        slot: Integers,
        information: bool,
    ) -> Floats:
        """The log-likelihood for several tries, at parameters[try, unit] and weights[try, subject].

        The result is [try, slot, output], where `slot` says in which sum each subject counts. The
        outputs are the log-likelihood, its derivative in each `free` parameter and, if asked for,
        the lower triangle of the `information`.
        """
        out = np.zeros((len(parameters), slot.max() + 1, count_outputs(len(free), information)))
        histories, long_steps = sample.histories, self._long_steps(sample, parameters)[..., free]
        copies = self._new_copies(1 + 2 * len(free), histories)
        slopes = np.empty((len(free), len(histories.strategies)))
        for index in np.flatnonzero(weights.any(axis=1)):
            moved = np.repeat(parameters[index, :, None], len(copies.values), axis=1)
            up, down = 1 + 2 * np.arange(len(free)), 2 + 2 * np.arange(len(free))
            moved[:, up, free] += _DIFFERENCE * long_steps[index]
            moved[:, down, free] -= _DIFFERENCE * long_steps[index]
            widths = np.ascontiguousarray(moved[:, up, free] - moved[:, down, free])
            starts, subjects = self._starts(moved), np.flatnonzero(weights[index])
            work = np.cumsum(histories.lengths[subjects]) * len(copies.values)
            for some in np.split(subjects, np.flatnonzero(np.diff(work // _STEPS_AT_ONCE)) + 1):
                sums = sample.unit, weights[index], slot, out[index]
                data = rule_set(self.rule), _choices(histories), some
                any_rule_kernel.accumulate(*data, *starts, widths, *sums, copies, slopes)
        return out

    def replay(self, histories: Histories, parameters: Floats) -> tuple[Floats, Floats]:
        """The attractions and probabilities [step, strategy], given each subject's parameters."""
        attractions, probabilities = np.empty((2, *histories.payoffs.shape))
        starts, copy = self._starts(parameters[:, None]), self._new_copies(1, histories)
        data = rule_set(self.rule), _choices(histories)
        any_rule_kernel.replay(*data, *starts, copy, attractions, probabilities)
        return attractions, probabilities

    def _long_steps(self, sample: EstimationSample, parameters: Floats) -> Floats:
        sizes = [each[2:] for each in self.search_ranges(sample).values()]
        sizes += [(sample.scale, 1)] * len(sample.histories.strategies)
        absolute, relative = np.transpose(sizes)
        return absolute + relative * np.abs(parameters)

    def _starts(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The rule's values and the attractions at step 0, from parameters[..., parameter]."""
        named = dict(zip(self.parameters, np.moveaxis(parameters, -1, 0), strict=False))
        named |= self.rule.first_state(named)
        values = np.zeros((*parameters.shape[:-1], len(self.rule.value_names())))
        for index, each in enumerate(named.values()):
            values[..., index] = each
        return values, parameters[..., len(self.parameters) :].copy()

    def _new_copies(self, count: int, histories: Histories) -> Copies:
        size = len(histories.strategies)
        values = np.empty((count, len(self.rule.value_names())))
        return Copies(values, np.empty((count, size)), np.empty((count, size)), np.empty(size))


def _choices(histories: Histories) -> Choices:
    arrays: Any = histories.starts, histories.counts, histories.is_open, histories.payoffs
    return Choices(*map(np.ascontiguousarray, arrays))
