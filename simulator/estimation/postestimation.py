"""What follows from the estimates: fitted attractions, subjects' parameters, scenario keys."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from simulator.compiled.jit import Floats
from simulator.estimation.likelihood.any_rule import LAMBDA
from simulator.estimation.likelihood.search import Solution
from simulator.estimation.panel.choice_log import ChoiceLog
from simulator.learning.rules import DEFAULT_RULE


def subject_parameters(solution: Solution) -> tuple[Floats, Floats]:
    """Each subject's parameters in the likelihood's order, and its chance of being in each class.

    In a mixture a subject has its likeliest class's parameters, with a random λ at its posterior
    mean.
    """
    model = solution.model
    values = model.values(solution.x)[solution.sample.unit]
    if not model.is_mixture:
        return values[:, 0, :-1].copy(), np.ones((len(values), 1))
    posterior = solution.objective.posterior(solution.x).transpose(2, 0, 1)
    chances = posterior.sum(axis=2)
    likeliest = np.arange(len(values)), chances.argmax(axis=1)
    own, weights = values[likeliest], posterior[likeliest]
    own[:, LAMBDA] *= np.average(np.exp(own[:, -1:] * model.grid[0]), 1, weights)
    return own[:, :-1].copy(), chances


def fitted_rows(log: ChoiceLog, solution: Solution) -> pd.DataFrame:
    """The panel's keys and choices, with attractions and probabilities, by the rows' numbers."""
    histories, table = solution.sample.histories, log.table
    parameters, _ = subject_parameters(solution)
    attractions, probabilities = solution.model.likelihood.replay(histories, parameters)
    never = np.repeat(
        ~np.logical_or.reduceat(histories.is_open, histories.starts[:-1]), histories.lengths, 0
    )
    attractions[never] = probabilities[never] = np.nan
    keys = [*log.keys, *table.role("step"), *table.role("round"), *table.role("choice")]
    step_of_row = log.step_of_row
    added = {
        f"{prefix}_{name}": values[step_of_row, index]
        for prefix, values in (("attraction", attractions), ("probability", probabilities))
        for index, name in enumerate(histories.strategies)
    }
    return table.frame[list(dict.fromkeys(keys))].assign(**added).sort_index(kind="stable")


def population_keys(solution: Solution, unit_names: Sequence[str]) -> dict[str, Any]:
    """What stands under a scenario's `population`: one `learning` block, or a group for each."""
    model, unit = solution.model, solution.sample.unit
    values = model.values(solution.x)
    shares = model.shares(solution.x) * np.bincount(unit)[:, None] / len(unit)

    def traits(own: list[float]) -> dict[str, Any]:
        learning: dict[str, Any] = {} if model.rule is DEFAULT_RULE else {"rule": model.rule.name}
        learning |= dict(zip(model.rule.parameters, own, strict=False))
        if own[-1] > 0 and own[LAMBDA] > 0:
            learning["lambda"] = {"lognormal": [math.log(own[LAMBDA]), own[-1]]}
        starts = dict(zip(model.strategies, own[len(model.rule.parameters) : -1], strict=True))
        return {"learning": learning} | (
            {"initial_attractions": starts} if any(starts.values()) else {}
        )

    if shares.size == 1:
        return traits(values[0, 0].tolist())

    def name(unit: int, index: int) -> str:
        parts = [unit_names[unit], f"class{index + 1}" if model.classes > 1 else ""]
        return "_".join(filter(None, parts))

    groups = [
        {
            "name": name(u, c),
            "share": float(shares[u, c]),
            **traits(values[u, c].tolist()),
        }
        for u, c in np.ndindex(shares.shape)
    ]
    groups[-1]["share"] = "rest"
    return {"groups": groups}
