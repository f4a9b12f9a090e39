"""What is maximised: a model's log-likelihood on some steps, plus its priors.

Subjects fall into units, each with parameters of its own: one unit in a pooled fit. Everything is
computed for many tries at once, so x is [try, unit, entry].
"""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from simulator.compiled.jit import Floats, Integers
from simulator.estimation.likelihood.sample import Tiles
from simulator.estimation.likelihood.specification import SPREAD, START, Model, family, limits
from simulator.estimation.panel.histories import Steps


class Local(NamedTuple):
    """A value, its gradient, and a positive semidefinite stand-in for minus its Hessian."""

    value: Floats
    gradient: Floats
    curvature: Floats


class Box(NamedTuple):
    """The range searched. A long step in an entry is `stride` + `growth`·|x|."""

    lower: Floats
    upper: Floats
    stride: Floats
    growth: Floats

    def reach(self, x: Floats) -> Floats:
        """A long step from x."""
        return self.stride + self.growth * np.abs(x)


def summed(values: Floats, group: Integers, groups: int) -> Floats:
    """Sums over the first axis, by group."""
    out = np.zeros((groups, *values.shape[1:]))
    if groups == 1:
        return out + values.sum(axis=0)
    np.add.at(out, group, values)
    return out


@dataclasses.dataclass(frozen=True, eq=False)
class Data:
    """Steps, and the unit of each subject."""

    steps: Steps
    unit: Integers

    @functools.cached_property
    def units(self) -> int:
        """How many units there are."""
        return int(self.unit.max()) + 1

    @functools.cached_property
    def tiles(self) -> Tiles:
        """The steps as the kernel reads them."""
        return Tiles(self.steps)

    @functools.cached_property
    def choices(self) -> Floats:
        """Each unit's number of choices."""
        by_subject = np.add.reduceat(self.steps.counts, self.steps.starts[:-1]).sum(axis=1)
        return summed(by_subject, self.unit, self.units)

    @functools.cached_property
    def scale(self) -> float:
        """A typical difference between payoffs, which frees the search from their unit."""
        payoffs = self.steps.payoffs
        return float((payoffs - payoffs[:, :1]).std() or np.abs(payoffs).mean() or 1.0)


@dataclasses.dataclass(frozen=True, eq=False)
class Objective:
    """A model on some data."""

    model: Model
    data: Data

    @functools.cached_property
    def box(self) -> Box:
        """Where the model sets no limit, one far beyond any estimate that means something."""
        scale, longest = self.data.scale, self.data.steps.lengths.max()
        special_cases = {
            "lambda": (0, 1e6 / scale, 0.1 / (scale * longest), 1),
            "initial_experience": (0, 1e4, 1, 1),
            SPREAD: (0.01, 3, 0.3, 0),  # the slope vanishes at 0, where a search would stick
            "log_odds": (-20, 20, 1, 0),
            START: (-1e6 * scale, 1e6 * scale, scale, 1),
        }
        entries = []
        for name in self.model.names:
            kind = START if name.startswith(START) else family(name)
            low, high, *steps = special_cases.get(kind, (*limits(name), 0.25, 0))
            if prior := self.model.priors.get(family(name)):
                low, high = max(low, prior.support[0]), min(high, prior.support[1])
            entries.append((low, high, *steps))
        return Box(*np.array(entries, float).reshape(-1, 4).T)

    def __call__(self, x: Floats, live: np.ndarray, weights: Floats | None = None) -> Local:
        """The objective for each try and unit that is `live`, with weights[try, subject]."""
        unit, units = self.data.unit, self.data.units
        weights = np.ascontiguousarray(live[:, unit] * (1.0 if weights is None else weights))
        if not self.model.is_mixture:
            local = self._plain(x, weights, unit)
        else:
            local = Local(
                np.zeros(x.shape[:2]), np.zeros(x.shape), np.zeros((*x.shape, x.shape[2]))
            )
            for index in np.flatnonzero(live.any(axis=1)):
                for total, each in zip(
                    local, self._mixed(x[index], weights[index])[0], strict=True
                ):
                    total[index] = summed((each.T * weights[index]).T, unit, units)
        return Local(*map(np.add, local, self.penalty(x))) if self.model.priors else local

    def penalty(self, x: Floats) -> Local:
        """The priors' part."""
        local = Local(np.zeros(x.shape[:-1]), np.zeros(x.shape), np.zeros((*x.shape, x.shape[-1])))
        for index, name in enumerate(self.model.names):
            if prior := self.model.priors.get(family(name)):
                # A parameter that units share has its prior once in all.
                parts = self.data.units if name in self.model.across_units else 1
                value, slope, curvature = (each / parts for each in prior.evaluate(x[..., index]))
                local.value[...] += value
                local.gradient[..., index], local.curvature[..., index, index] = slope, curvature
        return local

    def by_subject(self, x: Floats) -> Local:
        """Each subject's log-likelihood at x[unit, entry], with no prior."""
        everyone = np.ones(len(self.data.unit))
        if self.model.is_mixture:
            return self._mixed(x, everyone)[0]
        local = self._plain(x[None], everyone[None], np.arange(len(everyone)))
        return Local(*(each[0] for each in local))

    def log_likelihood(self, x: Floats) -> Floats:
        """Each unit's, at x[unit, entry]."""
        return summed(self.by_subject(x).value, self.data.unit, self.data.units)

    def posterior(self, x: Floats) -> Floats:
        """[class, node, subject]: the chance of each type, given the subject's choices."""
        return self._mixed(x, np.ones(len(self.data.unit)))[1]

    def _plain(self, x: Floats, weights: Floats, slot: Integers) -> Local:
        """The curvature is the Fisher information."""
        parameters, size = self.model.values(x)[:, :, 0, :-1], x.shape[-1]
        out = self.data.tiles.evaluate(
            parameters, self.data.unit, weights, self.model.free, slot, True
        )
        row = np.maximum.outer(range(size), range(size))
        column = np.minimum.outer(range(size), range(size))
        triangle = (1 + size + row * (row + 1) // 2 + column).astype(int)
        return Local(out[..., 0], out[..., 1 : 1 + size], out[..., triangle])

    def _mixed(self, x: Floats, weights: Floats) -> tuple[Local, Floats]:
        """By subject. The curvature is the outer product of the scores (BHHH)."""
        model, unit, subjects = self.model, self.data.unit, len(self.data.unit)
        (nodes, log_weights), values = model.grid, model.values(x).swapaxes(0, 1)
        factor = np.exp(values[:, None, :, -1] * nodes[:, None])  # [class, node, unit]
        parameters = np.repeat(values[:, None, :, :-1], model.nodes, axis=1)
        parameters[..., 0] *= factor
        flat = parameters.reshape(-1, *parameters.shape[2:])
        needed = np.tile(np.sign(weights), (len(flat), 1))
        out = self.data.tiles.evaluate(flat, unit, needed, model.free, np.arange(subjects), False)
        out = out.reshape(model.classes, model.nodes, subjects, -1)
        shares = model.shares(x)[unit].T
        joint = out[..., 0] + log_weights[:, None] + np.log(shares)[:, None]
        value = special.logsumexp(joint, axis=(0, 1))
        posterior = np.exp(joint - value)
        scores = np.zeros((len(model.names) + 1, subjects))  # the last row takes what is fixed
        for position, index in enumerate(model.free):
            slope = posterior * out[..., 1 + position]
            if index == 0:
                slope = slope * factor[..., unit]
                by_spread = (slope * nodes[:, None]).sum(axis=1) * values[:, unit, 0]
                np.add.at(scores, model.positions[:, -1], by_spread)
            np.add.at(scores, model.positions[:, index], slope.sum(axis=1))
        scores[-model.classes : -1] = (posterior.sum(axis=1) - shares)[1:]
        gradient = scores[:-1].T
        return Local(value, gradient, gradient[:, :, None] * gradient[:, None, :]), posterior
