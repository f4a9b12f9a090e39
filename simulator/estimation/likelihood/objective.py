"""What is maximised: a model's log-likelihood on a sample, plus its log priors.

Subjects fall into units, each with parameters of its own: one unit in a pooled fit. Many tries
(starting points, say, or resamples) are computed at once, so x is [try, unit, entry].
"""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from simulator.compiled.jit import Floats, Integers
from simulator.estimation.likelihood.any_rule import LAMBDA
from simulator.estimation.likelihood.sample import EstimationSample, sum_by_group
from simulator.estimation.likelihood.specification import (
    INITIAL_ATTRACTION,
    SPREAD,
    Specification,
    base_name,
)


class Evaluation(NamedTuple):
    """A function's value and gradient at a point, and its curvature there.

    The curvature is a positive semidefinite approximation to minus the Hessian.
    """

    value: Floats
    gradient: Floats
    curvature: Floats


class Bounds(NamedTuple):
    """The range in which each entry is searched for, and the size of a long step within it."""

    lower: Floats
    upper: Floats
    absolute_step: Floats
    relative_step: Floats

    def long_step(self, x: Floats) -> Floats:
        """The longest step that the optimiser takes from x, and so each entry's natural scale."""
        return self.absolute_step + self.relative_step * np.abs(x)


@dataclasses.dataclass(frozen=True, eq=False)
class Objective:
    """The log-likelihood plus log priors of a model on a sample, as a function of x."""

    model: Specification
    sample: EstimationSample

    @functools.cached_property
    def bounds(self) -> Bounds:
        """Each entry's bounds. An endless range is cut far beyond any meaningful estimate."""
        scale = self.sample.scale
        ranges = {
            **self.model.likelihood.search_ranges(self.sample),
            SPREAD: (0.01, 3, 0.3, 0),  # the slope vanishes at 0, where a search would stick
            "log_odds": (-20, 20, 1, 0),
            INITIAL_ATTRACTION: (-1e6 * scale, 1e6 * scale, scale, 1),
        }
        entries = []
        for name in self.model.names:
            kind = INITIAL_ATTRACTION if name.startswith(INITIAL_ATTRACTION) else base_name(name)
            low, high, step, relative = ranges[kind]
            if prior := self.model.priors.get(base_name(name)):
                low, high = max(low, prior.support[0]), min(high, prior.support[1])
            entries.append((low, high, step, relative))
        return Bounds(*np.array(entries, float).reshape(-1, 4).T)

    def __call__(self, x: Floats, live: np.ndarray, weights: Floats | None = None) -> Evaluation:
        """The objective for each try and unit that is `live`, with weights[try, subject]."""
        unit, units = self.sample.unit, self.sample.units
        weights = np.ascontiguousarray(live[:, unit] * (1.0 if weights is None else weights))
        if not self.model.is_mixture:
            evaluation = self._homogeneous(x, weights, unit)
        else:
            evaluation = Evaluation(
                np.zeros(x.shape[:2]), np.zeros(x.shape), np.zeros((*x.shape, x.shape[2]))
            )
            for index in np.flatnonzero(live.any(axis=1)):
                for total, each in zip(
                    evaluation, self._mixture(x[index], weights[index])[0], strict=True
                ):
                    total[index] = sum_by_group((each.T * weights[index]).T, unit, units)
        return (
            Evaluation(*map(np.add, evaluation, self.penalty(x)))
            if self.model.priors
            else evaluation
        )

    def penalty(self, x: Floats) -> Evaluation:
        """The log priors at x."""
        evaluation = Evaluation(
            np.zeros(x.shape[:-1]), np.zeros(x.shape), np.zeros((*x.shape, x.shape[-1]))
        )
        for index, name in enumerate(self.model.names):
            if prior := self.model.priors.get(base_name(name)):
                # A parameter that units share has its prior once in all.
                parts = self.sample.units if name in self.model.across_units else 1
                value, slope, curvature = (each / parts for each in prior.evaluate(x[..., index]))
                evaluation.value[...] += value
                evaluation.gradient[..., index], evaluation.curvature[..., index, index] = (
                    slope,
                    curvature,
                )
        return evaluation

    def by_subject(self, x: Floats) -> Evaluation:
        """Each subject's log-likelihood at x[unit, entry], with no prior."""
        everyone = np.ones(len(self.sample.unit))
        if self.model.is_mixture:
            return self._mixture(x, everyone)[0]
        evaluation = self._homogeneous(x[None], everyone[None], np.arange(len(everyone)))
        return Evaluation(*(each[0] for each in evaluation))

    def log_likelihood(self, x: Floats) -> Floats:
        """Each unit's log-likelihood at x[unit, entry], with no prior."""
        return sum_by_group(self.by_subject(x).value, self.sample.unit, self.sample.units)

    def posterior(self, x: Floats) -> Floats:
        """[class, node, subject]: the chance of each type, given the subject's choices."""
        return self._mixture(x, np.ones(len(self.sample.unit)))[1]

    def _homogeneous(self, x: Floats, weights: Floats, slot: Integers) -> Evaluation:
        """The log-likelihood of like subjects by `slot`. The curvature is the information."""
        parameters, size = self.model.values(x)[:, :, 0, :-1], x.shape[-1]
        out = self.model.likelihood.evaluate(
            self.sample, parameters, weights, self.model.free, slot, information=True
        )
        row = np.maximum.outer(range(size), range(size))
        column = np.minimum.outer(range(size), range(size))
        triangle = (1 + size + row * (row + 1) // 2 + column).astype(int)
        return Evaluation(out[..., 0], out[..., 1 : 1 + size], out[..., triangle])

    def _mixture(self, x: Floats, weights: Floats) -> tuple[Evaluation, Floats]:
        """Each subject's log-likelihood in a mixture, and the `posterior`.

        The curvature is the outer product of the scores (BHHH).
        """
        model, unit, subjects = self.model, self.sample.unit, len(self.sample.unit)
        (nodes, log_weights), values = model.grid, model.values(x).swapaxes(0, 1)
        factor = np.exp(values[:, None, :, -1] * nodes[:, None])  # [class, node, unit]
        parameters = np.repeat(values[:, None, :, :-1], model.nodes, axis=1)
        parameters[..., LAMBDA] *= factor
        flat = parameters.reshape(-1, *parameters.shape[2:])
        needed = np.tile(np.sign(weights), (len(flat), 1))
        out = model.likelihood.evaluate(
            self.sample, flat, needed, model.free, np.arange(subjects), information=False
        )
        out = out.reshape(model.classes, model.nodes, subjects, -1)
        shares = model.shares(x)[unit].T
        joint = out[..., 0] + log_weights[:, None] + np.log(shares)[:, None]
        value = special.logsumexp(joint, axis=(0, 1))
        posterior = np.exp(joint - value)
        scores = np.zeros((len(model.names) + 1, subjects))  # the last row takes what is fixed
        for position, index in enumerate(model.free):
            slope = posterior * out[..., 1 + position]
            if index == LAMBDA:
                slope = slope * factor[..., unit]
                by_spread = (slope * nodes[:, None]).sum(axis=1) * values[:, unit, LAMBDA]
                np.add.at(scores, model.positions[:, -1], by_spread)
            np.add.at(scores, model.positions[:, index], slope.sum(axis=1))
        scores[-model.classes : -1] = (posterior.sum(axis=1) - shares)[1:]
        gradient = scores[:-1].T
        return Evaluation(value, gradient, gradient[:, :, None] * gradient[:, None, :]), posterior
