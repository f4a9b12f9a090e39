"""The result of `estimate`."""

import dataclasses
import functools
import html
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from simulator.compiled.jit import Floats
from simulator.errors import InputError, did_you_mean
from simulator.estimation import postestimation as way_back
from simulator.estimation.inference import intervals, nested_models
from simulator.estimation.inference.covariance import Inference
from simulator.estimation.inference.heterogeneity import Heterogeneity, heterogeneity_test
from simulator.estimation.inference.reported import Report
from simulator.estimation.likelihood.objective import Data, Objective
from simulator.estimation.likelihood.search import search
from simulator.estimation.likelihood.specification import CORE, START
from simulator.estimation.panel.choice_log import combine
from simulator.estimation.panel.histories import Panel
from simulator.estimation.summary import MOST_TABLES, Summary, findings, summarise
from simulator.files import replacing
from simulator.readers.user_table import plain

METHODS = ("wald", "profile", "bootstrap")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """An EWA model fitted to a panel. Start with `summary()`.

    `estimates`, `standard_errors` and `flags` are series by parameter or, for a fit with `by`,
    frames with a row for each value of it.
    """

    panel: Panel
    inference: Inference
    units: pd.DataFrame  # a row for each separate fit, with the columns of `by`
    cluster: str
    index: pd.Index | None = None  # of the user's frame

    @functools.cached_property
    def _report(self) -> Report:
        return Report(self.inference)

    @property
    def estimates(self) -> Any:
        """Every parameter, fixed ones too. With classes, the mean over them, then each one's.

        A value that is flagged `not identified` is arbitrary: leave it out of any mean.
        """
        return self._by_parameter(self._report.estimates)

    @property
    def standard_errors(self) -> Any:
        """Missing where a parameter is fixed or not identified."""
        return self._by_parameter(self._report.errors)

    @property
    def flags(self) -> Any:
        """Empty, or: fixed, on bound, weakly identified, not identified."""
        return self._by_parameter(self._report.flags)

    @functools.cached_property
    def criteria(self) -> dict[str, float]:
        """The log-likelihood, the number of free parameters, AIC and BIC."""
        return nested_models.criteria(self.inference.solution)

    @property
    def log_likelihood(self) -> float:
        """Of all choices, without any prior."""
        return self.criteria["log_likelihood"]

    @property
    def aic(self) -> float:
        """2k - 2·log-likelihood. Like `bic`, it ignores clustering: see `compare`."""
        return self.criteria["aic"]

    @property
    def bic(self) -> float:
        """k·ln(choices) - 2·log-likelihood, summed over separate fits."""
        return self.criteria["bic"]

    @property
    def converged(self) -> bool:
        """Whether every fit's best start ended at a maximum."""
        return bool(self.inference.solution.converged.all())

    @functools.cached_property
    def heterogeneity(self) -> Heterogeneity | None:
        """The test that subjects are alike, for a pooled fit of at least 10."""
        pooled = len(self.units) == 1 and not self.inference.solution.objective.model.is_mixture
        return heterogeneity_test(self.inference) if pooled else None

    @property
    def notes(self) -> list[str]:
        """What was assumed of the panel, and what a reader of the estimates must know."""
        return [*self.panel.log.notes, *findings(self, self._report)]

    @property
    def default_intervals(self) -> str:
        """`profile`, which covers best; or `wald` where that is slow: mixtures and many fits."""
        slow = self.inference.solution.objective.model.is_mixture or len(self.units) > MOST_TABLES
        return "wald" if slow else "profile"

    def intervals(
        self, method: str | None = None, level: float = 0.95, draws: int = 999, seed: int = 0
    ) -> pd.DataFrame:
        """A row for each parameter: `estimate`, `standard_error`, `low`, `high` and `flag`.

        Parameters
        ----------
        method
            `profile`, `wald`, or `bootstrap`, which resamples clusters `draws` times from `seed`.
            Unless given, it is `default_intervals`.
        """
        method = method or self.default_intervals
        if method not in METHODS:
            raise InputError(f"there are no '{method}' intervals", did_you_mean(method, METHODS))
        if not 0 < level < 1:
            raise InputError(f"it cannot be {level}", "give a share, such as 0.95", "level")
        report = self._report
        if method == "bootstrap":
            low, high = intervals.bootstrap(report, level, draws, seed)
        else:
            low, high = (intervals.wald if method == "wald" else intervals.profile)(report, level)
        columns = {
            "estimate": report.estimates,
            "standard_error": report.errors,
            "low": low,
            "high": high,
            "flag": report.flags,
        }
        keys = self.units.merge(pd.DataFrame({"parameter": report.names}), how="cross")
        return pd.DataFrame({name: a.ravel() for name, a in columns.items()}, _as_index(keys))

    def compare(self, holdout: float = 0.3) -> pd.DataFrame:
        """This model beside sEWA, reinforcement (δ = 0) and belief learning (δ = 1, κ = 0).

        `held_out` is the mean log-likelihood of a choice in the last `holdout` of each subject's
        steps, under a fit to the earlier ones. `p_value` is of a likelihood-ratio test scaled for
        clustering. It errs on the high side, as the rivals lie on bounds, and is missing for a
        rival that is no special case of this fit, or under priors. `aic` and `bic` ignore
        clustering; `qaic` and `qbic` divide the log-likelihood by this fit's mean design effect.
        """
        return nested_models.compare_models(self.inference, holdout)

    def by_endowment(self, endowments: Iterable[float] | None = None) -> pd.DataFrame:
        """The fit of a panel of costs again, for other endowments, with Wald intervals for δ.

        Unless given, they are its own, 0, and 1, 1.5, 2 and 5 times the mean cost paid.
        """
        own, steps, solution = self.panel.endowment, self.panel.steps, self.inference.solution
        if own is None:
            raise InputError("this panel gives payoffs, not costs", "give it cost_<s> columns")
        paid = own - (steps.earned * steps.is_open).sum(axis=1).mean()
        usual = {0.0, own, *(float(f"{paid * times:.2g}") for times in (1, 1.5, 2, 5))}
        tables = {}
        for endowment in sorted(usual) if endowments is None else endowments:
            data = Data(steps.shifted(endowment - own), solution.objective.data.unit)
            found = search(Objective(solution.objective.model, data), solution.starts)
            report = Report(Inference(found, self.inference.cluster_of_subject))
            names, ends = report.names, intervals.wald(report, 0.95)
            delta = [each[:, names.index("delta")] for each in (report.errors, *ends)]
            values = np.where(report.is_flat, np.nan, report.estimates)
            tables[endowment] = pd.DataFrame(
                np.c_[values[:, :4], *delta, found.objective.log_likelihood(found.x)],
                _as_index(self.units.assign(endowment=endowment)),
                [*names[:4], "delta_standard_error", "delta_low", "delta_high", "log_likelihood"],
            )
        return pd.concat(tables.values())

    @functools.cached_property
    def endowments(self) -> pd.DataFrame | None:
        """`by_endowment()`, for one fit to costs with δ free."""
        model = self.inference.solution.objective.model
        matters = self.panel.endowment is not None and "delta" not in model.fixed
        return self.by_endowment() if matters and len(self.units) == 1 else None

    def fitted(self) -> pd.DataFrame:
        """`attraction_<s>` and `probability_<s>` before each row's choice.

        The index is that of the frame that was fitted, or the row numbers of the file.
        """
        rows = way_back.fitted_rows(self.panel, self.inference.solution)
        if self.index is None:
            return rows.rename_axis("row")
        return rows.set_axis(self.index[rows.index - 1])

    def subjects(self) -> pd.DataFrame:
        """Each subject's parameters and log-likelihood, and its chance of each class."""
        model, log = self.inference.solution.objective.model, self.panel.log
        values, chances = way_back.subject_parameters(self.inference.solution)
        table = pd.DataFrame(
            values, _as_index(combine(log.sheet.table, log.keys)[1]), model.parameters[:-1]
        )
        table["log_likelihood"] = self.inference.subjects.value
        for index in range(model.classes * (model.classes > 1)):
            table[f"probability[{index + 1}]"] = chances[:, index]
        return table

    def write_agents(self, path: str | os.PathLike[str]) -> Path:
        """Write the file for `population.agents_from`: an agent for each row of `subjects()`."""
        table = self.subjects().reset_index(drop=True).rename_axis("agent")
        starts = [name for name in table if name.startswith(START)]
        table = table[[*CORE, *starts * bool(table[starts].any(axis=None))]]
        loose = [" ".join(np.array(self._report.names)[own]) for own in self._report.is_flat]
        if any(loose):
            unit = self.inference.solution.objective.data.unit
            table = table.assign(not_identified=np.array(loose)[unit])
        with replacing(Path(path)) as file:
            table.to_csv(file)
        return Path(path)

    def population(self) -> dict[str, Any]:
        """The keys of a scenario's `population`: `learning`, or `groups` for classes or `by`."""
        names = [
            "_".join(
                v if isinstance(v, str) and plain(v) == v else plain(f"{k} {v}")
                for k, v in row.items()
            )
            for _, row in self.units.astype(object).iterrows()
        ]
        if len({*names}) < len(names):  # as for -1 and 1
            names = [f"{name}_{index}" for index, name in enumerate(names, 1)]
        return way_back.population_keys(self.inference.solution, names)

    def to_yaml(self) -> str:
        """`population()` as text to paste under a scenario's `population`."""
        options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 1000}
        text = yaml.safe_dump(self.population(), default_flow_style=None, **options)
        endowment = self.panel.endowment
        return text if endowment is None else f"# For game.endowment: {endowment!r}\n{text}"

    def summary(self, intervals: str | None = None, level: float = 0.95) -> Summary:
        """The fit as text, in the manner of statsmodels."""
        return summarise(self, self._report, self.intervals(intervals, level), intervals, level)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"

    def _by_parameter(self, values: Floats) -> Any:
        names = pd.Index(self._report.names, name="parameter")
        if self.units.shape[1]:
            return pd.DataFrame(values, _as_index(self.units), names)
        return pd.Series(values[0], names)


def _as_index(keys: pd.DataFrame) -> pd.Index:
    return pd.MultiIndex.from_frame(keys) if keys.shape[1] > 1 else pd.Index(keys.iloc[:, 0])
