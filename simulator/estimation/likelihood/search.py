"""The search for the highest maximum, from several starts."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.estimation.likelihood.any_rule import LAMBDA
from simulator.estimation.likelihood.objective import Bounds, Objective
from simulator.estimation.likelihood.problem import Problem
from simulator.estimation.likelihood.sample import EstimationSample
from simulator.estimation.likelihood.specification import Specification

_SAME_HEIGHT = 0.01
_MOST_NODES = 800


class Solution(NamedTuple):
    """The best x[unit, entry] that a search found for a model on a sample.

    For each unit, `converged` is whether that is a maximum, and `agreeing` is how many of the
    `starts` reached it. With a random λ, `model` has the grid that the search ended on, and
    `grid_error` is above 0 if even the finest grid left the log-likelihood that uncertain.
    """

    model: Specification
    sample: EstimationSample
    x: Floats
    converged: Any
    agreeing: Any
    starts: int
    grid_error: float = 0.0

    @property
    def objective(self) -> Objective:
        """What was maximised."""
        return Objective(self.model, self.sample)

    def log_likelihood(self) -> Floats:
        """Each unit's log-likelihood at x, without any prior."""
        return self.objective.log_likelihood(self.x)


def search(model: Specification, sample: EstimationSample, starts: int) -> Solution:
    """Find the highest maximum. The starts are the same every time, so a fit needs no seed."""
    problem = Problem(model, sample)
    if problem.is_joint:
        return _search_jointly(model, sample, starts)
    plain = model.homogeneous()
    begun = first_guesses(plain, sample, starts)
    solution = _best_climb(Problem(plain, sample), begun)
    if not model.is_mixture:
        return solution._replace(model=model)
    # The grid makes a random λ slow, and one class has few maxima, so it gets fewer starts.
    begun = begun if model.classes > 1 else begun[: max(2, starts // 4)]
    guesses = _mixed_guesses(model, plain.values(solution.x), plain.values(begun))
    solution = _refine_grid(_best_climb(problem, guesses))
    values, shares = model.values(solution.x), model.shares(solution.x)
    order = np.argsort(-shares, axis=1, kind="stable")  # the largest class first
    units = np.arange(len(order))[:, None]
    return solution._replace(x=model.pack(values[units, order], shares[units, order]))


def _search_jointly(model: Specification, sample: EstimationSample, starts: int) -> Solution:
    """Search where units share parameters. Their separate fits give the first start."""
    apart = search(dataclasses.replace(model, common=()), sample, starts)
    model = dataclasses.replace(apart.model, common=model.common)  # with the grid that it needed
    problem, guesses = Problem(model, sample), apart.x[None]
    if not model.is_mixture:
        guesses = np.concatenate([guesses, first_guesses(apart.model, sample, starts)[:-1]])
    best = _best_climb(problem, problem.joined(guesses))
    # One start need not suit every unit, so each tries them all at the best shared values.
    x, separate = problem.by_unit(best.x), Problem(apart.model, sample)
    guesses = np.concatenate([x[None], guesses])
    held = separate.holding(problem.shared, x[:, problem.shared], guesses.shape)
    found = problem.climb(problem.joined(_best_climb(separate, guesses, held).x[None]))
    converged, agreeing = (np.full(sample.units, a) for a in (found.converged[0], best.agreeing))
    x = problem.by_unit(found.x[0])
    return Solution(model, sample, x, converged, agreeing, best.starts, apart.grid_error)


def first_guesses(model: Specification, sample: EstimationSample, starts: int) -> Floats:
    """x[start, unit, entry] for a model of like subjects: spread out, each with a suitable λ."""
    objective = Objective(model, sample)
    values = np.zeros((starts, 1, len(model.parameters)))
    likelihood = model.likelihood
    values[:, 0, : len(likelihood.parameters)] = likelihood.starting_values(starts, sample)
    values = model.values(model.pack(values))  # puts in the values that are fixed
    values[..., LAMBDA] = likelihood.starting_lambda(values, sample)
    x = np.repeat(model.pack(values)[:, None], sample.units, axis=1)
    if "lambda" in model.fixed:
        return x
    x = np.clip(x, objective.bounds.lower, objective.bounds.upper)
    _, slope, curvature = objective(x, np.ones(x.shape[:2], bool))
    # One Newton step, kept clear of λ = 0, where nothing else has a slope.
    step = slope[..., LAMBDA] / (curvature[..., LAMBDA, LAMBDA] + 1e-300)
    x[..., LAMBDA] += np.clip(step, -0.9 * x[..., LAMBDA], 4 * x[..., LAMBDA])
    return x


def _mixed_guesses(model: Specification, pooled: Floats, others: Floats) -> Floats:
    """Classes round the pooled fit: first apart in λ alone, then each towards another start."""
    values = np.empty((*others.shape[:2], model.classes, others.shape[-1]))
    for index in range(model.classes):
        other = np.roll(others, -index, axis=0)[:, :, 0]
        values[:, :, index] = (pooled[:, 0] + other) / 2
        values[0, :, index] = pooled[:, 0]
        if "lambda" not in model.fixed and "lambda" not in model.common:
            values[::2, :, index, LAMBDA] *= 3 ** (index - (model.classes - 1) / 2)
    values[..., -1] = 0.5
    return model.pack(values)


def _best_climb(problem: Problem, guesses: Floats, bounds: Bounds | None = None) -> Solution:
    """Climb from every guess, and keep the highest end for each unit."""
    found = problem.climb(guesses, bounds)
    best, units = found.value.argmax(axis=0), np.arange(found.value.shape[1])
    agree = found.value > found.value.max(axis=0) - _SAME_HEIGHT
    converged = (found.converged & (found.value > found.value.max(axis=0) - 1e-5)).any(axis=0)
    return Solution(
        problem.model,
        problem.sample,
        found.x[best, units],
        converged,
        agree.sum(axis=0),
        len(found.x),
    )


def _refine_grid(solution: Solution) -> Solution:
    """Halve the grid's spacing until that no longer moves the log-likelihood."""
    while (nodes := solution.model.nodes) > 1:
        fine = solution._replace(model=dataclasses.replace(solution.model, nodes=2 * nodes - 1))
        error = np.abs(fine.log_likelihood() - solution.log_likelihood()).max()
        if error < _SAME_HEIGHT or fine.model.nodes > _MOST_NODES:
            return solution._replace(grid_error=0.0 if error < _SAME_HEIGHT else float(error))
        found = Problem(fine.model, fine.sample).climb(solution.x[None])
        solution = fine._replace(x=found.x[0], converged=found.converged[0])
    return solution
