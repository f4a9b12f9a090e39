"""The result of `estimate`."""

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
from simulator.estimation import postestimation
from simulator.estimation.inference import intervals, nested_models
from simulator.estimation.inference.covariance import Inference
from simulator.estimation.inference.heterogeneity import HeterogeneityTest, heterogeneity_test
from simulator.estimation.inference.reported import ReportedParameters
from simulator.estimation.likelihood.sample import EstimationSample
from simulator.estimation.likelihood.search import Solution, search
from simulator.estimation.likelihood.specification import INITIAL_ATTRACTION
from simulator.estimation.panel.choice_log import ChoiceLog
from simulator.estimation.panel.grouping import Grouping
from simulator.estimation.panel.subjects import number_combinations
from simulator.estimation.summary import MOST_TABLES, FitSummary, findings, summarise
from simulator.files import replacing
from simulator.learning.rules.ewa import EWA
from simulator.readers.user_table import plain

METHODS = ("wald", "profile", "bootstrap")


class Fit:
    """A learning rule fitted to a panel, as `estimate` returns it. Start with `summary()`.

    Attributes
    ----------
    estimates : pandas.Series or pandas.DataFrame
        The value of every parameter, fixed ones too. With `by` it is a frame with a row for each
        group, and so are `standard_errors` and `flags`.
    standard_errors : pandas.Series or pandas.DataFrame
        Clustered standard errors, missing where a parameter is fixed or not identified.
    flags : pandas.Series or pandas.DataFrame
        For each estimate: empty, `fixed`, `on bound`, `weakly identified` or `not identified`.
    log_likelihood : float
        The log-likelihood of all choices, without any prior.
    aic, bic : float
        The information criteria. They ignore clustering; `compare` has versions that do not.
    criteria : dict
        `log_likelihood`, `parameters` (how many are free), `aic` and `bic`.
    converged : bool
        Whether the search ended at a maximum, in every group.
    heterogeneity : HeterogeneityTest or None
        A test of whether subjects differ, for a pooled fit of at least 10 of them.
    endowments : pandas.DataFrame or None
        `by_endowment()`, for a single fit to costs in which δ is free.
    notes : list of str
        What was assumed of the panel, and warnings about the estimates.
    default_intervals : str
        The method that `intervals` and `summary` use unless told otherwise.
    units : pandas.DataFrame
        A row for each group of `by`, with its values. A pooled fit has one row and no columns.

    Examples
    --------
    >>> import simulator
    >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
    >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
    >>> fit.converged
    True
    >>> round(float(fit.estimates["eta"]), 1), fit.flags["kappa"]
    (0.9, 'fixed')
    """

    def __init__(
        self,
        log: ChoiceLog,
        solution: Solution,
        units: pd.DataFrame,
        clusters: Grouping,
        index: pd.Index | None,
    ) -> None:
        self.log, self.solution, self.units, self.clusters = log, solution, units, clusters
        self.model, self.histories = solution.model, solution.sample.histories
        self.inference = Inference(solution, clusters.of_subject)
        self._reported = ReportedParameters(self.inference)
        self._index = index  # of the user's frame, if the panel was one

    @property
    def estimates(self) -> Any:
        """The value of every parameter, fixed ones too.

        With classes, the means over the classes come first, and then each class's own values. A
        value that is flagged `not identified` is arbitrary: leave it out of any mean.
        """
        return self._by_parameter(self._reported.estimates)

    @property
    def standard_errors(self) -> Any:
        """Clustered standard errors, missing where a parameter is fixed or not identified."""
        return self._by_parameter(self._reported.errors)

    @property
    def flags(self) -> Any:
        """For each estimate: empty, or fixed, on bound, weakly identified or not identified."""
        return self._by_parameter(self._reported.flags)

    @functools.cached_property
    def criteria(self) -> dict[str, float]:
        """The log-likelihood, the number of free parameters, AIC and BIC."""
        return nested_models.criteria(self.solution)

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood of all choices, without any prior."""
        return self.criteria["log_likelihood"]

    @property
    def aic(self) -> float:
        """2k - 2·log-likelihood, for k free parameters. It ignores clustering: see `compare`."""
        return self.criteria["aic"]

    @property
    def bic(self) -> float:
        """k·ln(choices) - 2·log-likelihood, summed over separate fits."""
        return self.criteria["bic"]

    @property
    def converged(self) -> bool:
        """Whether every fit's best start ended at a maximum."""
        return bool(self.solution.converged.all())

    @functools.cached_property
    def heterogeneity(self) -> HeterogeneityTest | None:
        """The test that subjects are alike, for a pooled fit of at least 10."""
        pooled = len(self.units) == 1 and not self.model.is_mixture
        return heterogeneity_test(self.inference) if pooled else None

    @property
    def notes(self) -> list[str]:
        """What was assumed of the panel, and what a reader of the estimates must know."""
        return [*self.log.notes, *findings(self, self._reported)]

    @property
    def default_intervals(self) -> str:
        """`profile`, which covers best; but for mixtures and many fits the quicker `wald`."""
        slow = self.model.is_mixture or len(self.units) > MOST_TABLES
        return "wald" if slow else "profile"

    def intervals(
        self, method: str | None = None, level: float = 0.95, draws: int = 999, seed: int = 0
    ) -> pd.DataFrame:
        """Confidence intervals for the parameters.

        Parameters
        ----------
        method : {"profile", "wald", "bootstrap"}, optional
            From the profile likelihood, from the standard errors, or from refits to resampled
            clusters. Unless given, it is `default_intervals`.
        level : float, default 0.95
            The confidence level.
        draws : int, default 999
            How many resamples the bootstrap fits.
        seed : int, default 0
            The seed of the bootstrap's resampling.

        Returns
        -------
        pandas.DataFrame
            A row for each parameter, in each group of `by`, with `estimate`, `standard_error`,
            `low`, `high` and `flag`.

        Examples
        --------
        >>> import simulator
        >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
        >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
        >>> fit.intervals("wald").loc[["eta", "delta"], ["low", "high"]].round(2)
                    low  high
        parameter
        eta        0.89  0.92
        delta      0.44  0.61
        """
        method = method or self.default_intervals
        if method not in METHODS:
            raise InputError(f"there are no '{method}' intervals", did_you_mean(method, METHODS))
        if not 0 < level < 1:
            raise InputError(f"it cannot be {level}", "give a share, such as 0.95", "level")
        reported = self._reported
        if method == "bootstrap":
            low, high = intervals.bootstrap(reported, level, draws, seed)
        else:
            low, high = (intervals.wald if method == "wald" else intervals.profile)(reported, level)
        columns = {
            "estimate": reported.estimates,
            "standard_error": reported.errors,
            "low": low,
            "high": high,
            "flag": reported.flags,
        }
        keys = self.units.merge(pd.DataFrame({"parameter": reported.names}), how="cross")
        return pd.DataFrame({name: a.ravel() for name, a in columns.items()}, _as_index(keys))

    def compare(self, holdout: float = 0.3) -> pd.DataFrame:
        """Set this model beside three special cases of EWA, each fitted to the same panel.

        They are sEWA (δ = κ = 1), reinforcement learning (δ = 0) and belief learning (δ = 1, κ =
        0). A fit of another rule has no special cases, and gets its own row alone.

        Parameters
        ----------
        holdout : float, default 0.3
            The share of each subject's steps, at the end, that `held_out` predicts.

        Returns
        -------
        pandas.DataFrame
            A row for each model, with these columns:

            - `log_likelihood`, `parameters`, `aic` and `bic`, which ignore clustering.
            - `held_out`: a late choice's mean log-likelihood, under a fit to the earlier steps.
            - `statistic`, `df` and `p_value`: a likelihood-ratio test against this fit, scaled
              for clustering. The p-value errs on the high side, as the special cases lie on
              bounds. It is missing under priors, and for a model that `fix` rules out.
            - `qaic` and `qbic`: AIC and BIC with the log-likelihood divided by the mean factor
              by which clustering inflates this fit's variances.

        Examples
        --------
        >>> import simulator
        >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
        >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
        >>> models = fit.compare()
        >>> list(models.index)
        ['ewa', 'sewa', 'reinforcement', 'belief']
        >>> models["bic"].idxmin()
        'ewa'
        """
        return nested_models.compare_models(self.inference, holdout)

    def by_endowment(self, endowments: Iterable[float] | None = None) -> pd.DataFrame:
        """Fit a panel of costs again for other endowments, to show how δ depends on them.

        Parameters
        ----------
        endowments : iterable of float, optional
            Unless given: this fit's own, 0, and 1, 1.5, 2 and 5 times the mean cost paid.

        Returns
        -------
        pandas.DataFrame
            A row for each endowment, in each group of `by`, with `lambda`, `eta`, `delta`, `kappa`,
            `delta_standard_error`, δ's 95% Wald interval (`delta_low`, `delta_high`) and
            `log_likelihood`.

        Examples
        --------
        >>> import simulator
        >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
        >>> costs = run.panel[["replicate", "agent", "step", "choice"]].assign(
        ...     cost_main=40 - run.panel["payoff_main"], cost_side=40 - run.panel["payoff_side"]
        ... )
        >>> fit = simulator.estimate(costs, fix={"kappa": 0}, endowment=40)
        >>> fit.by_endowment([40, 60])["delta"].round(1).to_dict()
        {40: 0.5, 60: 0.8}
        """
        own, histories, solution = self.histories.endowment, self.histories, self.solution
        if self.model.rule is not EWA:
            cause = f"this shows how EWA's delta moves, and the rule is {self.model.rule.name}"
            raise InputError(cause, "call estimate again with each endowment")
        if own is None:
            raise InputError("this panel gives payoffs, not costs", "give it cost_<s> columns")
        paid = own - (histories.earned * histories.is_open).sum(axis=1).mean()
        usual = {0.0, own, *(float(f"{paid * times:.2g}") for times in (1, 1.5, 2, 5))}
        tables = {}
        for endowment in sorted(usual) if endowments is None else endowments:
            sample = EstimationSample(histories.with_endowment(endowment), solution.sample.unit)
            found = search(solution.model, sample, solution.starts)
            reported = ReportedParameters(Inference(found, self.clusters.of_subject))
            names, ends = reported.names, intervals.wald(reported, 0.95)
            delta = [each[:, names.index("delta")] for each in (reported.errors, *ends)]
            values = np.where(reported.is_flat, np.nan, reported.estimates)
            tables[endowment] = pd.DataFrame(
                np.c_[values[:, :4], *delta, found.log_likelihood()],
                _as_index(self.units.assign(endowment=endowment)),
                [*names[:4], "delta_standard_error", "delta_low", "delta_high", "log_likelihood"],
            )
        return pd.concat(tables.values())

    @functools.cached_property
    def endowments(self) -> pd.DataFrame | None:
        """`by_endowment()`, for one fit to costs with δ free."""
        matters = self.histories.endowment is not None and "delta" not in self.model.fixed
        return (
            self.by_endowment()
            if matters and self.model.rule is EWA and len(self.units) == 1
            else None
        )

    def fitted(self) -> pd.DataFrame:
        """The attractions and choice probabilities that the model gives before each choice.

        Returns
        -------
        pandas.DataFrame
            The panel's keys and choices, with `attraction_<s>` and `probability_<s>`. The index is
            that of the frame that was fitted, or the row numbers of the file.

        Examples
        --------
        >>> import simulator
        >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
        >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
        >>> fit.fitted().filter(like="probability").iloc[0].to_dict()
        {'probability_main': 0.5, 'probability_side': 0.5}
        """
        rows = postestimation.fitted_rows(self.log, self.solution)
        if self._index is None:
            return rows.rename_axis("row")
        return rows.set_axis(self._index[rows.index - 1])

    def subjects(self) -> pd.DataFrame:
        """Each subject's parameters and log-likelihood.

        With classes a subject gets the parameters of its likeliest class, and a random λ is at its
        mean given the subject's choices.

        Returns
        -------
        pandas.DataFrame
            A row for each subject. With classes, `probability[c]` is its chance of being in class
            c.

        Examples
        --------
        >>> import simulator
        >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
        >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
        >>> subjects = fit.subjects()
        >>> len(subjects), list(subjects.index.names)
        (72, ['replicate', 'agent'])
        """
        model, log = self.model, self.log
        values, chances = postestimation.subject_parameters(self.solution)
        table = pd.DataFrame(
            values, _as_index(number_combinations(log.table, log.keys)[1]), model.parameters[:-1]
        )
        table["log_likelihood"] = self.inference.subjects.value
        if model.classes > 1:
            for index in range(model.classes):
                table[f"probability[{index + 1}]"] = chances[:, index]
        return table

    def write_agents(self, path: str | os.PathLike[str]) -> Path:
        """Write the subjects' parameters as a file for a scenario's `population.agents_from`.

        It has an agent for each row of `subjects()`. If any values are arbitrary, a column
        `not_identified` names them.

        Parameters
        ----------
        path : str or path
            The CSV file to write.

        Returns
        -------
        pathlib.Path
            The same path.

        Examples
        --------
        >>> import simulator
        >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
        >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
        >>> fit.write_agents("agents.csv").read_text().splitlines()[0]
        'agent,lambda,eta,delta,kappa,initial_experience'
        """
        table = self.subjects().reset_index(drop=True).rename_axis("agent")
        starts = [name for name in table if name.startswith(INITIAL_ATTRACTION)]
        has_starts = table[starts].any(axis=None)
        table = table[[*self.model.rule.parameters, *(starts if has_starts else ())]]
        loose = [" ".join(np.array(self._reported.names)[own]) for own in self._reported.is_flat]
        if any(loose):
            unit = self.solution.sample.unit
            table = table.assign(not_identified=np.array(loose)[unit])
        with replacing(Path(path)) as file:
            table.to_csv(file)
        return Path(path)

    def population(self) -> dict[str, Any]:
        """The estimates as keys of a scenario's `population`, to simulate from the fit.

        Returns
        -------
        dict
            `learning`, and `initial_attractions` if those are not 0. With classes or `by` it has
            `groups` instead, each with a name, a share and those keys.

        Examples
        --------
        >>> import simulator
        >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
        >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
        >>> round(fit.population()["learning"]["eta"], 1)
        0.9
        """
        names = [
            "_".join(
                v if isinstance(v, str) and plain(v) == v else plain(f"{k} {v}")
                for k, v in row.items()
            )
            for _, row in self.units.astype(object).iterrows()
        ]
        if len({*names}) < len(names):  # as for -1 and 1
            names = [f"{name}_{index}" for index, name in enumerate(names, 1)]
        return postestimation.population_keys(self.solution, names)

    def to_yaml(self) -> str:
        """`population()` as text, to paste under a scenario's `population`.

        Returns
        -------
        str
            YAML. For a panel of costs, a comment gives the endowment that it assumes.

        Examples
        --------
        >>> import simulator
        >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
        >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
        >>> print(fit.to_yaml())
        learning: {lambda: 0..., eta: 0..., delta: 0..., kappa: 0.0, initial_experience: 1.0}
        """
        options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 1000}
        text = yaml.safe_dump(self.population(), default_flow_style=None, **options)
        endowment = self.histories.endowment
        return text if endowment is None else f"# For game.endowment: {endowment!r}\n{text}"

    def summary(self, intervals: str | None = None, level: float = 0.95) -> FitSummary:
        """The fit as text: a heading, a table of estimates, and the notes.

        Parameters
        ----------
        intervals : {"profile", "wald", "bootstrap"}, optional
            The method for the table's intervals. Unless given, it is `default_intervals`.
        level : float, default 0.95
            Their confidence level.

        Returns
        -------
        FitSummary
            A string that also displays well at a prompt and in a notebook.

        Examples
        --------
        >>> import simulator
        >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
        >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
        >>> print(fit.summary("wald"))
        EWA learning: maximum likelihood
        ===...
        Model: pooled    Log-likelihood: ...
        No. choices: 7,200 ...
        """
        return summarise(self, self._reported, self.intervals(intervals, level), intervals, level)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"

    def _by_parameter(self, values: Floats) -> Any:
        names = pd.Index(self._reported.names, name="parameter")
        if self.units.shape[1]:
            return pd.DataFrame(values, _as_index(self.units), names)
        return pd.Series(values[0], names)


def _as_index(keys: pd.DataFrame) -> pd.Index:
    return pd.MultiIndex.from_frame(keys) if keys.shape[1] > 1 else pd.Index(keys.iloc[:, 0])
