"""From a fit back to the simulator: attractions, a scenario's keys, and each agent's parameters."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from simulator.compiled.jit import Floats
from simulator.estimation.likelihood.kernel import ATTRACTIONS, LAMBDA, retrace
from simulator.estimation.likelihood.search import Solution
from simulator.estimation.likelihood.specification import CORE
from simulator.estimation.panel.histories import Panel


def subject_parameters(solution: Solution) -> tuple[Floats, Floats]:
    """[subject, the kernel's parameter], and [subject, class]: the chance of each class.

    In a mixture a subject has its likeliest class's, with a random λ at its posterior mean.
    """
    objective = solution.objective
    values = objective.model.values(solution.x)[objective.data.unit]
    if not objective.model.is_mixture:
        return values[:, 0, :-1].copy(), np.ones((len(values), 1))
    posterior = objective.posterior(solution.x).transpose(2, 0, 1)
    chances = posterior.sum(axis=2)
    likeliest = np.arange(len(values)), chances.argmax(axis=1)
    own, weights = values[likeliest], posterior[likeliest]
    own[:, LAMBDA] *= np.average(np.exp(own[:, -1:] * objective.model.grid[0]), 1, weights)
    return own[:, :-1].copy(), chances


def fitted_rows(panel: Panel, solution: Solution) -> pd.DataFrame:
    """The panel's keys and choices, with attractions and probabilities, by the rows' numbers."""
    steps, sheet, parameters = panel.steps, panel.log.sheet, subject_parameters(solution)[0]
    attractions = np.empty(steps.payoffs.shape)
    retrace(steps.starts, steps.payoffs, steps.earned, parameters, attractions)
    scores = np.repeat(parameters[:, LAMBDA], steps.lengths)[:, None] * attractions
    probabilities = special.softmax(np.where(steps.is_open, scores, -np.inf), axis=1)
    never = np.repeat(~np.logical_or.reduceat(steps.is_open, steps.starts[:-1]), steps.lengths, 0)
    attractions[never] = probabilities[never] = np.nan
    keys = [*panel.log.keys, *sheet.role("step"), *sheet.role("round"), *sheet.role("choice")]
    added = {
        f"{prefix}_{name}": values[panel.step_of_row, index]
        for prefix, values in (("attraction", attractions), ("probability", probabilities))
        for index, name in enumerate(panel.strategies)
    }
    return sheet.table.frame[list(dict.fromkeys(keys))].assign(**added).sort_index(kind="stable")


def population_keys(solution: Solution, unit_names: Sequence[str]) -> dict[str, Any]:
    """What stands under a scenario's `population`: one `learning` block, or a group for each."""
    model, unit = solution.objective.model, solution.objective.data.unit
    values = model.values(solution.x)
    shares = model.shares(solution.x) * np.bincount(unit)[:, None] / len(unit)

    def traits(own: list[float]) -> dict[str, Any]:
        learning: dict[str, Any] = dict(zip(CORE, own, strict=False))
        if own[-1] > 0 and own[LAMBDA] > 0:
            learning["lambda"] = {"lognormal": [math.log(own[LAMBDA]), own[-1]]}
        starts = dict(zip(model.strategies, own[ATTRACTIONS:-1], strict=True))
        return {"learning": learning} | (
            {"initial_attractions": starts} if any(starts.values()) else {}
        )

    if shares.size == 1:
        return traits(values[0, 0].tolist())
    groups = [
        {
            "name": "_".join(filter(None, [unit_names[u], f"class{c + 1}" * (model.classes > 1)])),
            "share": float(shares[u, c]),
            **traits(values[u, c].tolist()),
        }
        for u, c in np.ndindex(shares.shape)
    ]
    groups[-1]["share"] = "rest"
    return {"groups": groups}
