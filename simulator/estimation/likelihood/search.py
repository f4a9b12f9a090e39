"""The search for the highest maximum, from several starts."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.estimation.likelihood.kernel import DELTA, ETA, EXPERIENCE, KAPPA, LAMBDA
from simulator.estimation.likelihood.objective import Objective
from simulator.estimation.likelihood.optimiser import Optimum
from simulator.estimation.likelihood.problem import Problem
from simulator.estimation.likelihood.specification import Model

# η, δ and κ: the middle, then near the corners at which the familiar special cases lie.
_SHAPES = (
    (0.8, 0.5, 0.5),
    (0.95, 0.1, 0.9),
    (0.9, 0.9, 0.1),
    (0.3, 0.9, 0.9),
    (0.4, 0.1, 0.1),
    (0.99, 0.95, 0.95),
    (0.98, 0.3, 0.05),
    (0.1, 0.5, 0.5),
)
_SAME_HEIGHT = 0.01
_MOST_NODES = 800


class Solution(NamedTuple):
    """Each unit's best x. `agreeing` of the `starts` reached it."""

    objective: Objective
    x: Floats
    converged: Any
    agreeing: Any
    starts: int
    grid_error: float = 0.0


def search(objective: Objective, starts: int) -> Solution:
    """Maximise. The starts are the same every time, so a fit needs no seed."""
    if Problem(objective).is_joint:
        return _search_jointly(objective, starts)
    model = objective.model
    plain = Objective(model.homogeneous(), objective.data)
    begun = first_guesses(plain, starts)
    solution = _best(plain, Problem(plain).climb(begun))
    if not model.is_mixture:
        return solution._replace(objective=objective)
    # The grid makes a random λ dear, and one class has few maxima.
    begun = begun if model.classes > 1 else begun[: max(2, starts // 4)]
    guesses = _mixed_guesses(model, plain.model.values(solution.x), plain.model.values(begun))
    solution = _refine_grid(_best(objective, Problem(objective).climb(guesses)))
    values, shares = model.values(solution.x), model.shares(solution.x)
    order = np.argsort(-shares, axis=1, kind="stable")
    units = np.arange(len(order))[:, None]
    return solution._replace(x=model.pack(values[units, order], shares[units, order]))


def _search_jointly(objective: Objective, starts: int) -> Solution:
    """For units that share parameters. Their separate fits give the first start."""
    data, common = objective.data, objective.model.common
    apart = search(Objective(dataclasses.replace(objective.model, common=()), data), starts)
    model = dataclasses.replace(apart.objective.model, common=common)  # with the grid it needed
    problem, guesses = Problem(Objective(model, data)), apart.x[None]
    if not model.is_mixture:
        guesses = np.concatenate([guesses, first_guesses(apart.objective, starts)[:-1]])
    best = _best(problem.objective, problem.climb(problem.joined(guesses)))
    # One start need not suit every unit, so each tries them all at the best shared values.
    x, separate = problem.by_unit(best.x), Problem(apart.objective)
    guesses = np.concatenate([x[None], guesses])
    held = separate.holding(problem.shared, x[:, problem.shared], guesses.shape)
    found = problem.climb(
        problem.joined(_best(apart.objective, separate.climb(guesses, held)).x[None])
    )
    converged, agreeing = (np.full(data.units, a) for a in (found.converged[0], best.agreeing))
    x = problem.by_unit(found.x[0])
    return Solution(problem.objective, x, converged, agreeing, best.starts, apart.grid_error)


def first_guesses(objective: Objective, starts: int) -> Floats:
    """Spread-out shapes, each with about the λ that suits it, for a model of like subjects."""
    model, data = objective.model, objective.data
    drawn = np.random.default_rng(0).random((max(starts - len(_SHAPES), 0), 3))
    values = np.zeros((starts, 1, len(model.parameters)))
    values[:, 0, [ETA, DELTA, KAPPA]], values[..., EXPERIENCE] = np.r_[_SHAPES, drawn][:starts], 1
    values = model.values(model.pack(values))
    eta, kappa, longest = values[..., ETA], values[..., KAPPA], data.steps.lengths.max()
    build_up = (1 - eta * (1 - kappa) + 1 / longest) / (1 - eta + 1 / longest)
    values[..., LAMBDA] = 0.5 / (data.scale * build_up)
    x = np.repeat(model.pack(values)[:, None], data.units, axis=1)
    if "lambda" in model.fixed:
        return x
    x = np.clip(x, objective.box.lower, objective.box.upper)
    _, slope, curvature = objective(x, np.ones(x.shape[:2], bool))
    # One Newton step, kept clear of λ = 0, where nothing else has a slope.
    step = slope[..., LAMBDA] / (curvature[..., LAMBDA, LAMBDA] + 1e-300)
    x[..., LAMBDA] += np.clip(step, -0.9 * x[..., LAMBDA], 4 * x[..., LAMBDA])
    return x


def _mixed_guesses(model: Model, pooled: Floats, others: Floats) -> Floats:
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


def _best(objective: Objective, found: Optimum) -> Solution:
    best, units = found.value.argmax(axis=0), np.arange(found.value.shape[1])
    agree = found.value > found.value.max(axis=0) - _SAME_HEIGHT
    converged = (found.converged & (found.value > found.value.max(axis=0) - 1e-5)).any(axis=0)
    return Solution(objective, found.x[best, units], converged, agree.sum(axis=0), len(found.x))


def _refine_grid(solution: Solution) -> Solution:
    """Halve the grid's spacing until that no longer moves the log-likelihood."""
    while (coarse := solution.objective).model.nodes > 1:
        fine = Objective(
            dataclasses.replace(coarse.model, nodes=2 * coarse.model.nodes - 1), coarse.data
        )
        error = np.abs(fine.log_likelihood(solution.x) - coarse.log_likelihood(solution.x)).max()
        if error < _SAME_HEIGHT or fine.model.nodes > _MOST_NODES:
            return solution._replace(grid_error=0.0 if error < _SAME_HEIGHT else float(error))
        found = Problem(fine).climb(solution.x[None])
        solution = solution._replace(objective=fine, x=found.x[0], converged=found.converged[0])
    return solution
