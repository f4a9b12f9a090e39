"""EWA against its special cases: tests, information criteria and held-out fit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.estimation.inference.covariance import Inference
from simulator.estimation.likelihood.objective import Data, Objective
from simulator.estimation.likelihood.problem import Problem
from simulator.estimation.likelihood.search import Solution, search
from simulator.estimation.likelihood.specification import Model, family
from simulator.estimation.panel.histories import Steps

RIVALS: dict[str, dict[str, float]] = {
    "sewa": {"delta": 1, "kappa": 1, "initial_experience": 1},
    "reinforcement": {"delta": 0},
    "belief": {"delta": 1, "kappa": 0},
}


def criteria(solution: Solution) -> dict[str, float]:
    """The log-likelihood, the number of free parameters, AIC, and BIC by the number of choices."""
    value = float(solution.objective.log_likelihood(solution.x).sum())
    shared, choices = Problem(solution.objective).shared, solution.objective.data.choices
    own, once = int((~shared).sum()), int(shared.sum())
    size = own * len(choices) + once
    return {
        "log_likelihood": value,
        "parameters": size,
        "aic": 2 * size - 2 * value,
        "bic": float(own * np.log(choices).sum() + once * np.log(choices.sum())) - 2 * value,
    }


def compare_models(inference: Inference, holdout: float) -> pd.DataFrame:
    """A row for the fit and each rival. See `Fit.compare`."""
    if not 0 < holdout < 1:
        raise InputError(f"it cannot be {holdout}", "give a share between 0 and 1", "holdout")
    full = inference.solution
    model, data = full.objective.model, full.objective.data
    lengths = np.maximum(np.rint(data.steps.lengths * (1 - holdout)).astype(np.int64), 1)
    early = Data(data.steps.first(lengths), data.unit)
    later_choices = (data.choices - early.choices).sum() or np.nan

    def held_out(model: Model) -> float:
        trained = search(Objective(model, early), full.starts)
        whole = Objective(trained.objective.model, data).log_likelihood(trained.x)
        return float((whole - trained.objective.log_likelihood(trained.x)).sum() / later_choices)

    rows = {"ewa": criteria(full) | {"held_out": held_out(model)}}
    for name, fixed in RIVALS.items():
        rival = search(Objective(model.restricted(fixed), data), full.starts)
        rows[name] = criteria(rival) | {"held_out": held_out(rival.objective.model)}
        fall = rows["ewa"]["log_likelihood"] - rows[name]["log_likelihood"]
        rows[name] |= _test(inference, fixed, 2 * max(fall, 0))
    columns = [*rows["ewa"], "statistic", "df", "p_value"]
    table = pd.DataFrame(rows.values(), pd.Index(list(rows), name="model"), columns)
    # Burnham and Anderson's quasi-likelihood criteria, for choices that are not independent.
    effect = inference.design_effects.mean() if inference.x.size else np.nan
    deviance, size = -2 * table["log_likelihood"], table["parameters"]
    return table.assign(
        qaic=deviance / effect + 2 * size,
        qbic=deviance / effect + table["bic"] - deviance - size * np.log(effect),
    )


def _test(inference: Inference, fixed: Mapping[str, float], ratio: float) -> dict[str, float]:
    """The likelihood ratio over the mean design effect (Rao and Scott, 1981), against F."""
    model = inference.solution.objective.model
    tested = [entry for entry, name in enumerate(inference.problem.names) if family(name) in fixed]
    nested = all(model.fixed.get(name, value) == value for name, value in fixed.items())
    if not tested or not nested or model.priors:
        return {}
    count = len(tested) * len(inference.x)
    statistic = ratio / inference.design_effects[:, tested].mean()
    freedom = min(inference.clustering.total_freedom, 1e7)
    p_value = special.fdtrc(count, freedom, statistic / count)
    return {"statistic": float(statistic), "df": count, "p_value": float(p_value)}


def random_choice(steps: Steps) -> Floats:
    """Each subject's log-likelihood if λ = 0."""
    each = -steps.counts.sum(axis=1) * np.log(steps.is_open.sum(axis=1))
    return np.add.reduceat(each, steps.starts[:-1])


def against_random_choice(inference: Inference) -> Floats:
    """Each unit's p-value for λ = 0, or NaN where that is no special case of the fit.

    The other parameters then have no effect, and are free to fit noise (Davies, 1977). So they
    count as degrees of freedom too, which λ's own interval does not allow for.
    """
    solution = inference.solution
    model, data = solution.objective.model, solution.objective.data
    if "lambda" in model.fixed or model.priors:
        return np.full(data.units, np.nan)
    chance = np.bincount(data.unit, random_choice(data.steps))
    ratio = 2 * np.maximum(solution.objective.log_likelihood(solution.x) - chance, 0)
    effects, count = inference.problem.by_unit(inference.design_effects), len(model.names)
    freedom = np.minimum(inference.clustering.unit_freedom, 1e7)
    return special.fdtrc(count, freedom, ratio / effects.mean(axis=1) / count)
