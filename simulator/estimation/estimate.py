"""`estimate`, from a panel to a fit."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import pandas as pd

from simulator.compiled.jit import Integers
from simulator.errors import InputError
from simulator.estimation.fit import Fit
from simulator.estimation.inference.covariance import Inference
from simulator.estimation.likelihood.objective import Data, Objective
from simulator.estimation.likelihood.problem import Problem
from simulator.estimation.likelihood.search import search
from simulator.estimation.likelihood.specification import build_model
from simulator.estimation.panel import grouping
from simulator.estimation.panel.histories import read_panel
from simulator.estimation.panel.name_matching import number
from simulator.estimation.panel.table import Names, Reading, Source, listed, open_sheet
from simulator.readers.option_text import option
from simulator.readers.user_table import plain

MAX_STARTS = 1000
MAX_JOINT_GROUPS = 30


def estimate(
    panel: Source,
    fix: Mapping[str, float | str] | None = None,
    *,
    free: Names | None = None,
    by: Names | None = None,
    priors: Mapping[str, Any] | None = None,
    classes: int = 1,
    common: Names | None = None,
    random: Names | None = None,
    cluster: Names = "agent",
    endowment: float | None = None,
    starts: int = 8,
    **reading: Unpack[Reading],
) -> Fit:
    """Fit Camerer and Ho's (1999) EWA model by maximum likelihood.

    A subject chooses j with probability ∝ exp(λQ_j), and then updates E′ = η(1 - κ)E + 1 and
    Q′_j = (ηEQ_j + [δ + (1 - δ)·1(chose j)]·π_j)/E′, as the simulator's agents do.

    Parameters
    ----------
    panel
        A frame such as `run.panel`, or the path of a table, with `agent`, `step`, `choice` and a
        `payoff_<s>` or `cost_<s>` for each strategy.
    fix
        Values for any of lambda, eta, delta, kappa, initial_experience and initial_attraction_<s>.
        rho = η(1 - κ) can be fixed at 0 or 1, or at any value together with eta or kappa.
    free
        `initial_experience` (otherwise 1) and `initial_attractions` (otherwise equal).
    by
        `agent`, `session` or any columns: a separate fit for each value.
    priors
        By parameter, `{"normal": [mean, sd]}`, or `lognormal`, `probit_normal` or `beta`.
    classes
        How many latent classes there are.
    common
        The parameters that the classes share or, without classes, that the groups of `by` share.
    random
        `lambda`, to make it lognormal over subjects.
    cluster
        `agent`, `session` or any columns, for standard errors. A `group` lies within a session.
    endowment
        For a panel of costs: payoff is endowment - cost.
    starts
        How many points the search starts from.
    **reading
        columns, choices, strategies, where, repeated, gaps, unknown, blanks, first_step, sheet and
        decimal. An error in a panel names the one that handles it.

    Examples
    --------
    >>> print(simulator.estimate(run.panel, fix={"kappa": 1}).summary())  # doctest: +SKIP
    """
    if not isinstance(starts, int | np.integer) or not 1 <= starts <= MAX_STARTS:
        raise InputError(f"it cannot be {starts}", f"give 1 to {MAX_STARTS}", "starts")
    if endowment is not None and not abs(endowment) < 1e30:
        raise InputError(f"it cannot be {endowment}", "give a finite number", "endowment")
    level_matters = not any(
        plain(name) == "delta" and number(str(value)) == 1 for name, value in (fix or {}).items()
    )
    read = read_panel(open_sheet(panel, reading), endowment, level_matters)
    model = build_model(
        read.strategies,
        fix or {},
        listed(free),
        priors or {},
        classes,
        listed(common),
        listed(random),
    )
    fits = grouping.fits(read.log, by)
    unit = fits.of_subject
    if model.is_mixture and np.bincount(unit).min() <= len(model.names):
        cause = f"{np.bincount(unit).min()} subject(s) are too few to show how subjects differ"
        raise InputError(cause, "drop classes and random, or use priors with by='agent'")
    if read.steps.lengths.max() < 2 and not listed(free):
        raise read.log.sheet.table.error("no subject has a second step", "learning needs several")
    clusters = grouping.clusters(read.log, cluster)
    read = read.noting(fits.note).noting(clusters.note)
    objective = Objective(model, Data(read.steps, unit))
    if Problem(objective).is_joint:
        _check_groups(unit, clusters.of_subject)
    solution = search(objective, starts)
    index = panel.index if isinstance(panel, pd.DataFrame) else None
    return Fit(read, Inference(solution, clusters.of_subject), fits.values, clusters.name, index)


def _check_groups(unit: Integers, clusters: Integers) -> None:
    """A joint fit's standard errors come from how the clusters of each group vary."""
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
