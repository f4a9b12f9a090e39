"""A fit against its special cases: tests, information criteria and held-out fit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.estimation.inference.covariance import Inference
from simulator.estimation.likelihood.objective import Objective
from simulator.estimation.likelihood.problem import Problem
from simulator.estimation.likelihood.sample import EstimationSample
from simulator.estimation.likelihood.search import Solution, search
from simulator.estimation.likelihood.specification import Specification, base_name
from simulator.estimation.panel.histories import Histories


def criteria(solution: Solution) -> dict[str, float]:
    """The log-likelihood, the number of free parameters, AIC, and BIC by the number of choices."""
    value = float(solution.log_likelihood().sum())
    shared, choices = Problem(solution.model, solution.sample).shared, solution.sample.choices
    own, once = int((~shared).sum()), int(shared.sum())
    size = own * len(choices) + once
    return {
        "log_likelihood": value,
        "parameters": size,
        "aic": 2 * size - 2 * value,
        "bic": float(own * np.log(choices).sum() + once * np.log(choices.sum())) - 2 * value,
    }


def compare_models(inference: Inference, holdout: float) -> pd.DataFrame:
    """A row for the fit and each special case. See `Fit.compare`."""
    if not 0 < holdout < 1:
        raise InputError(f"it cannot be {holdout}", "give a share between 0 and 1", "holdout")
    full = inference.solution
    model, sample = full.model, full.sample
    lengths = np.maximum(np.rint(sample.histories.lengths * (1 - holdout)).astype(np.int64), 1)
    early = EstimationSample(sample.histories.truncated(lengths), sample.unit)
    later_choices = (sample.choices - early.choices).sum() or np.nan

    def held_out(model: Specification) -> float:
        trained = search(model, early, full.starts)
        whole = Objective(trained.model, sample).log_likelihood(trained.x)
        return float((whole - trained.log_likelihood()).sum() / later_choices)

    rows = {model.rule.name: criteria(full) | {"held_out": held_out(model)}}
    for name, fixed in model.likelihood.nested_models.items():
        nested = search(model.restricted(fixed), sample, full.starts)
        rows[name] = criteria(nested) | {"held_out": held_out(nested.model)}
        fall = rows[model.rule.name]["log_likelihood"] - rows[name]["log_likelihood"]
        rows[name] |= _test(inference, fixed, 2 * max(fall, 0))
    columns = [*rows[model.rule.name], "statistic", "df", "p_value"]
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
    model = inference.model
    tested = [
        entry for entry, name in enumerate(inference.problem.names) if base_name(name) in fixed
    ]
    nested = all(model.fixed.get(name, value) == value for name, value in fixed.items())
    if not tested or not nested or model.priors:
        return {}
    count = len(tested) * len(inference.x)
    statistic = ratio / inference.design_effects[:, tested].mean()
    freedom = min(inference.clustering.total_freedom, 1e7)
    p_value = special.fdtrc(count, freedom, statistic / count)
    return {"statistic": float(statistic), "df": count, "p_value": float(p_value)}


def random_choice(histories: Histories) -> Floats:
    """Each subject's log-likelihood if λ = 0."""
    each = -histories.counts.sum(axis=1) * np.log(histories.is_open.sum(axis=1))
    return np.add.reduceat(each, histories.starts[:-1])


def against_random_choice(inference: Inference) -> Floats:
    """Each unit's p-value for λ = 0, or NaN where that is no special case of the fit.

    The other parameters then have no effect, and are free to fit noise (Davies, 1977). So they
    count as degrees of freedom too, which λ's own interval does not allow for.
    """
    solution = inference.solution
    model, sample = solution.model, solution.sample
    if "lambda" in model.fixed or model.priors:
        return np.full(sample.units, np.nan)
    chance = np.bincount(sample.unit, random_choice(sample.histories))
    ratio = 2 * np.maximum(solution.log_likelihood() - chance, 0)
    effects, count = inference.problem.by_unit(inference.design_effects), len(model.names)
    freedom = np.minimum(inference.clustering.unit_freedom, 1e7)
    return special.fdtrc(count, freedom, ratio / effects.mean(axis=1) / count)
