"""A fit as text: its heading, its table of estimates and its notes."""

import html
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from simulator.compiled.jit import Floats
from simulator.estimation.inference.nested_models import against_random_choice, random_choice
from simulator.estimation.inference.reported import (
    NOT_IDENTIFIED,
    ON_BOUND,
    WEAK,
    ReportedParameters,
)
from simulator.estimation.inference.start_check import start_warnings
from simulator.estimation.likelihood.specification import SPREAD, base_name
from simulator.printing import Text

if TYPE_CHECKING:
    from simulator.estimation.fit import Fit

_WIDTH = 92
MOST_TABLES = 8
_FEW_CLUSTERS = 10
_ADVICE = {
    NOT_IDENTIFIED: "Other values fit just as well, so the estimate is arbitrary.",
    WEAK: "The data say little about it, and its interval is rough. Try fixing a parameter.",
    ON_BOUND: (
        "Its standard error is only a guide. The other standard errors take it as known to be "
        "there, but profile and Wald intervals do not."
    ),
}


class FitSummary(Text):
    """The text of `Fit.summary`. It is a `str` that shows without quotes at a prompt.

    In a notebook it keeps its columns aligned. It has no attributes beyond a string's.

    Examples
    --------
    >>> import simulator
    >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
    >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
    >>> fit.summary().splitlines()[0].strip()
    'EWA learning: maximum likelihood'
    """

    __repr__ = Text.__str__

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self)}</pre>"


def findings(fit: "Fit", reported: ReportedParameters) -> Iterator[str]:
    """The notes on a fit: warnings, and what a reader needs to interpret the estimates."""
    inference, solution, units = fit.inference, fit.solution, len(fit.units)
    model, names, flags = solution.model, reported.names, reported.flags

    def among(count: int) -> str:
        return f" in {count:,} of {units:,} {_units(fit)}" if units > 1 else ""

    yield from start_warnings(fit.log, fit.histories, model, inference.cluster_of_subject)
    if not fit.converged:
        yield f"The search did not converge{among((~solution.converged).sum())}. Fix a parameter."
    if solution.starts > 2 and (lone := int((solution.agreeing == 1).sum())):
        yield f"Only one start reached the best maximum{among(lone)}. Try more starts."
    if solution.grid_error:
        yield f"The integral over lambda is good only to {solution.grid_error:.2g}."
    if (doubtful := against_random_choice(inference) > 0.05).any():
        yield (
            f"Random choice is not rejected at 5%{among(doubtful.sum())}. Such a fit is no "
            "evidence of learning, even if lambda's interval leaves out 0."
        )
    for flag, advice in _ADVICE.items():
        counts = (np.strings.find(flags.astype(str), flag) >= 0).sum(axis=0)
        if flagged := [name + among(n) for name, n in zip(names, counts, strict=True) if n]:
            yield f"{flag.capitalize()}: {', '.join(flagged)}. {advice}"
    is_loose = np.strings.find(flags.astype(str), WEAK) >= 0
    if "lambda" not in model.fixed and is_loose[:, [base_name(n) == "kappa" for n in names]].any():
        yield (
            "Lambda moves with a weakly identified kappa, so its standard error can be far off. "
            "Report its interval, or fix kappa."
        )
    if ((inference.clustering.counts > 1) & (inference.clustering.counts < _FEW_CLUSTERS)).any():
        yield f"With under {_FEW_CLUSTERS} clusters the standard errors are themselves rough."
    if (inference.clustering.counts == 1).any():
        yield "A fit to one cluster has standard errors from the Hessian, which trust the model."
    if units > 1 and (common := [name for name in model.names if name in model.common]):
        yield (
            f"Common to the {units:,} groups, which are fitted together: {', '.join(common)}."
            if inference.problem.is_joint
            else f"Common to the classes of one fit, but not across fits: {', '.join(common)}."
        )
    if test := fit.heterogeneity:
        found = f"scores vary {test.dispersion:.2f} times as much as by chance"
        found += f", p = {test.p_value:.2g}"
        bias = "delta toward 0" if "delta" in model.rule.parameters else "the estimates"
        yield (
            f"Subjects differ, most in {test.most} ({found}), or the model is otherwise wrong. "
            f"Pooling unlike subjects can bias {bias}: use random lambda, classes or by."
            if test.p_value < 0.05
            else f"No sign that subjects differ ({found})."
        )
    if model.nodes > 1:
        whom = "a class's subjects" if model.classes > 1 else "subjects"
        yield f"lambda is the median over {whom}, and {SPREAD} the standard deviation of its log."
    if model.classes > 1:
        yield "A parameter with no [class] is the mean over the classes, or common to them."
    if model.priors:
        yield f"These are posterior modes, with priors on {', '.join(model.priors)}."
    endowment = fit.histories.endowment
    if endowment is not None and model.likelihood.payoff_level_matters(model.fixed):
        yield f"Payoffs are {endowment:g} - cost. The estimates depend on that endowment."


def summarise(
    fit: "Fit", reported: ReportedParameters, table: pd.DataFrame, method: str | None, level: float
) -> FitSummary:
    """A heading, the estimates with the intervals in `table`, and the notes."""
    rule, size = "=" * _WIDTH, len(reported.names)
    kind = "posterior mode" if fit.model.priors else "maximum likelihood"
    lines = [
        f"{fit.model.likelihood.title}: {kind}".center(_WIDTH).rstrip(),
        rule,
        *_heading(fit, method),
        rule,
    ]
    if len(fit.units) > MOST_TABLES:
        lines += [*_over_units(fit, reported), rule]
    else:
        for unit in range(len(fit.units)):
            if fit.units.shape[1]:
                lines.append(", ".join(f"{key} = {fit.units[key][unit]}" for key in fit.units))
            own = table.iloc[unit * size : (unit + 1) * size]
            lines += [*_estimates(own, reported.freedom[unit], level), rule]
    if fit.endowments is not None:
        shown = fit.endowments[["delta", "delta_standard_error", "lambda", "eta", "log_likelihood"]]
        shown = shown.rename(columns={"delta_standard_error": "std err"}).reset_index()
        lines += ["How delta depends on the endowment:", as_text(shown, index=False), rule]
    lines += [textwrap.fill(note, _WIDTH, subsequent_indent="  ") for note in fit.notes]
    return FitSummary("\n".join(lines))


def _units(fit: "Fit") -> str:
    return "groups" if fit.inference.problem.is_joint else "fits"


def _over_units(fit: "Fit", reported: ReportedParameters) -> list[str]:
    """How the estimates of many fits are distributed, without those that are not identified."""
    spread = fit.estimates.mask(reported.is_flat).describe().T.rename_axis(None)
    spread["count"] = spread["count"].astype(int)
    spread.insert(1, "left out", reported.is_flat.sum(axis=0))
    title = f"Over {len(fit.units):,} {_units(fit)}, leaving out values that are not identified:"
    return [title, as_text(spread)]


def as_text(table: pd.DataFrame, index: bool = True) -> str:
    """A table with its numbers as a summary shows them."""
    return table.to_string(float_format=_number, na_rep="-", index=index)


def _number(value: float) -> str:
    if np.isnan(value):
        return "-"
    if value == 0 or 1e-2 <= abs(value) < 1e3:
        return f"{value:.4f}"
    return f"{value:.2f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"


def _heading(fit: "Fit", method: str | None) -> list[str]:
    solution, histories = fit.solution, fit.histories
    model, clusters = solution.model, fit.inference.clustering.counts
    kinds = []
    if model.classes > 1:
        kinds.append(f"{model.classes} classes")
    if model.nodes > 1:
        kinds.append("random lambda")
    if fit.units.shape[1]:
        kinds.append(f"by {', '.join(fit.units)}")
    chance = random_choice(histories).sum()
    left = {
        "Model": ", ".join(kinds) or "pooled",
        "No. choices": f"{solution.sample.choices.sum():,.0f}",
        "No. subjects": f"{len(histories.lengths):,}",
        "Free parameters": f"{fit.criteria['parameters']:,}",
        "Covariance": f"{fit.clusters.of_subject.max() + 1:,} clusters by {fit.clusters.name}"
        if clusters.max() > 1
        else "Hessian",
        "Intervals": method or fit.default_intervals,
    }
    right = {
        "Log-likelihood": f"{fit.log_likelihood:.4f}",
        "LL of random choice": f"{chance:.4f}",
        "Pseudo R-squared": _number(1 - fit.log_likelihood / chance if chance else np.nan),
        "AIC": f"{fit.aic:.2f}",
        "BIC": f"{fit.bic:.2f}",
        "Starts at the maximum": f"{np.median(solution.agreeing):.0f} of {solution.starts}",
    }

    def cell(name: str, value: str) -> str:
        return f"{name}: {value.rjust(_WIDTH // 2 - 4 - len(name))}"

    return [f"{cell(*a)}    {cell(*b)}" for a, b in zip(left.items(), right.items(), strict=True)]


def _estimates(table: pd.DataFrame, freedom: Floats, level: float) -> Iterator[str]:
    names = table.index.get_level_values("parameter")
    width, letter = max(map(len, names)), "z" if np.isinf(freedom).all() else "t"

    def line(name: str, cells: list[str], flag: str = "") -> str:
        return f"{name:{width}}{''.join(f' {cell:>9}' for cell in cells)}  {flag}".rstrip()

    tails = f"[{(1 - level) / 2:g}", f"{(1 + level) / 2:g}]"
    yield line("", ["coef", "std err", letter, f"P>|{letter}|", *tails])
    yield "-" * _WIDTH
    for name, row, own in zip(names, table.to_numpy(), freedom, strict=True):
        value, error, low, high, flag = row
        tests = ["-", "-"]
        if error > 0 and not flag:
            p_value = 2 * special.stdtr(min(own, 1e9), -abs(value / error))
            tests = [f"{value / error:.2f}", f"{p_value:.3f}"]
        yield line(
            name, [_number(value), _number(error), *tests, _number(low), _number(high)], flag
        )
