"""`estimate`, from a panel to a fit."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import pandas as pd

from simulator.compiled.jit import Integers
from simulator.errors import InputError
from simulator.estimation.fit import Fit
from simulator.estimation.likelihood.model_options import build_specification, likelihood_of
from simulator.estimation.likelihood.problem import Problem
from simulator.estimation.likelihood.sample import EstimationSample
from simulator.estimation.likelihood.search import search
from simulator.estimation.panel import grouping
from simulator.estimation.panel.histories import read_histories
from simulator.estimation.panel.opening import PanelSource, open_table
from simulator.estimation.panel.options import NameList, ReadingOptions, as_list
from simulator.readers.option_text import option

MAX_STARTS = 1000
MAX_JOINT_GROUPS = 30


def estimate(
    panel: PanelSource,
    fix: Mapping[str, float | str] | None = None,
    *,
    rule: str = "ewa",
    free: NameList | None = None,
    by: NameList | None = None,
    priors: Mapping[str, Any] | None = None,
    classes: int = 1,
    common: NameList | None = None,
    random: NameList | None = None,
    cluster: NameList = "agent",
    endowment: float | None = None,
    starts: int = 8,
    **reading: Unpack[ReadingOptions],
) -> Fit:
    """Fit experience-weighted attraction (EWA) learning to a panel, by maximum likelihood.

    In Camerer and Ho's (1999) model a subject has an attraction Q_j to each strategy j, and an
    experience E. It chooses j with probability ∝ exp(λQ_j). With π_j as what j paid or would have
    paid, it then updates E′ = η(1 - κ)E + 1 and Q′_j = (ηEQ_j + [δ + (1 - δ)·1(chose j)]·π_j)/E′,
    as the simulator's agents do.

    Parameters
    ----------
    panel : pandas.DataFrame or path
        A frame such as `run.panel`, or a file, with a row for each subject and round. It needs
        `agent`, `step`, `choice`, and `payoff_<s>` or `cost_<s>` for each strategy s.
    fix : mapping, optional
        Values for any of lambda, eta, delta, kappa, initial_experience and
        `initial_attraction_<s>`. phi is another name for eta, and sigma is 1 - eta. rho = η(1 - κ)
        can be fixed at 0 or 1, or at any value together with eta or kappa.
    rule : str, default "ewa"
        The learning rule to fit, as a scenario names it. Another rule's parameters take the place
        of EWA's in all options.
    free : str or list of str, optional
        What else to estimate: `initial_experience` (otherwise 1) and `initial_attractions`
        (otherwise equal).
    by : str or list of str, optional
        `agent`, `session` or any columns. Each value gets a fit of its own.
    priors : mapping, optional
        A prior for each named parameter: `{"normal": [mean, sd]}`, likewise `lognormal` or
        `probit_normal`, or `{"beta": [a, b]}`. The estimates are then posterior modes.
    classes : int, default 1
        The number of latent classes: kinds of subject, each with parameters of its own.
    common : str or list of str, optional
        The parameters that the classes share or, without classes, that the groups of `by` share.
    random : {"lambda"}, optional
        Let λ vary over subjects, with a lognormal distribution.
    cluster : str or list of str, default "agent"
        `agent`, `session` or any columns. Standard errors allow the choices within a cluster to
        depend on each other. A `group` is taken to lie within a session.
    endowment : float, optional
        For a panel of costs, what a subject gets each round before costs: payoff is endowment -
        cost. It is needed unless δ is fixed at 1.
    starts : int, default 8
        How many points the search starts from. They are the same on every call.
    **reading
        How to read the panel: any of the options below. An error in a panel names the option that
        settles it.

    Other Parameters
    ----------------
    columns : mapping, optional
        The column that plays each role, where the usual names do not show it, as in `{"agent":
        "group,person", "choice": "route", "payoff_*": "earn_*"}`.
    choices : mapping, optional
        The strategy that each value of the choice column means, as in `{0: "main", 1: "side"}`.
    strategies : str or list of str, optional
        The strategies, if only some of the payoff or cost columns belong to one.
    where : mapping, optional
        Use only the rows with this value, or one of these values, in each named column, as in
        `{"treatment": [1, 2]}`.
    repeated : {"error", "order", "first", "last"}, default "error"
        What to do if a subject has a step twice: stop, renumber its steps in the order of the rows,
        or keep the first or the last of the rows.
    gaps : {"error", "skip"}, default "error"
        What to do if a subject lacks rounds: stop, or take it that it did not play them.
    unknown : {"error", "skip"}, default "error"
        What to do with a choice that is blank or names no strategy: stop, or leave out the row.
    blanks : {"error", "closed"}, default "error"
        What to do with a blank payoff: stop, or take it that the strategy could not be chosen.
    first_step : int, optional
        The step at which learning starts. It must be given if that is later than 1.
    sheet : str, optional
        Which sheet of a workbook to read.
    decimal : {".", ","}, optional
        The decimal mark, where numbers such as 1.200 leave it in doubt.

    Returns
    -------
    Fit
        The estimates, with their standard errors, intervals and tests.

    Raises
    ------
    InputError
        If an option is invalid, or the panel is faulty or ambiguous.

    Examples
    --------
    The agents of this scenario have λ = 0.3, η = 0.9, δ = 0.5 and κ = 0.

    >>> import simulator
    >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
    >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
    >>> fit.estimates[["lambda", "eta", "delta"]].round(1).to_dict()
    {'lambda': 0.3, 'eta': 0.9, 'delta': 0.5}
    >>> simulator.estimate(run.panel, fix={"kappa": 0}, by="replicate").estimates.shape
    (4, 5)
    """
    if not isinstance(starts, int | np.integer) or not 1 <= starts <= MAX_STARTS:
        raise InputError(f"it cannot be {starts}", f"give 1 to {MAX_STARTS}", "starts")
    if endowment is not None and not abs(endowment) < 1e30:
        raise InputError(f"it cannot be {endowment}", "give a finite number", "endowment")
    likelihood = likelihood_of(rule)
    table = open_table(panel, reading)
    log, histories = read_histories(table, endowment, likelihood.payoff_level_matters(fix or {}))
    likelihood.check(histories)
    model = build_specification(
        likelihood,
        histories.strategies,
        fix or {},
        as_list(free),
        priors or {},
        classes,
        as_list(common),
        as_list(random),
    )
    fits = grouping.fits(log, by)
    unit = fits.of_subject
    if model.is_mixture and np.bincount(unit).min() <= len(model.names):
        cause = f"{np.bincount(unit).min()} subject(s) are too few to show how subjects differ"
        raise InputError(cause, "drop classes and random, or use priors with by='agent'")
    if histories.lengths.max() < 2 and not as_list(free):
        raise log.table.error("no subject has a second step", "learning needs several")
    clusters = grouping.clusters(log, cluster)
    log = log.with_note(fits.note).with_note(clusters.note)
    sample = EstimationSample(histories, unit)
    if Problem(model, sample).is_joint:
        _check_groups(unit, clusters.of_subject)
    solution = search(model, sample, starts)
    index = panel.index if isinstance(panel, pd.DataFrame) else None
    return Fit(log, solution, fits.values, clusters, index)


def _check_groups(unit: Integers, clusters: Integers) -> None:
    """Refuse groups that cannot be fitted jointly.

    The standard errors come from how the clusters within each group vary, so each needs two.
    """
    if np.bincount(np.unique([unit, clusters], axis=1)[0]).min() < 2:
        cause = "groups can share a parameter only if each has at least two clusters"
        fix = (
            "use larger groups or smaller clusters; for subjects who differ, drop by and use "
            f"{option('random', 'lambda')} or classes"
        )
        raise InputError(cause, fix, "common")
    if unit.max() >= MAX_JOINT_GROUPS:
        cause = f"at most {MAX_JOINT_GROUPS} groups can share a parameter, not {unit.max() + 1:,}"
        raise InputError(cause, "use fewer groups, or fix the parameter", "common")
