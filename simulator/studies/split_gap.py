"""`split_gap`: how much of a run's gap from its limit is due to N, and how much to the batch."""

import os

import numpy as np
import pandas as pd

from simulator.comparison.comparison import compare
from simulator.scenario.fields import word
from simulator.storage.run import Run
from simulator.theory.long_run import APERIODIC


def split_gap(run: "Run | str | os.PathLike[str]", column: str = "mean_share") -> pd.DataFrame:
    """Split the gap between a run and its mean-field limit into two parts that sum to it.

    `finite_n` is the adiabatic limit less the mean field: what remains at this N however long the
    batches. `finite_batch` is the run less the adiabatic limit: the effect of sampling, which
    longer batches remove. Where agents' parameters are drawn, the adiabatic limit has replicate
    0's agents, so only that replicate is used. The `_se` columns are standard errors. A limit that
    never repeats is one sample of its attractor, and adds the spread of one replicate to them.

    Parameters
    ----------
    run : Run, str or path
        A run, or its folder.
    column : str, default "mean_share"
        `mean_share`, `mean_discounted_cost`, `social_cost` or `variance`.

    Returns
    -------
    pandas.DataFrame
        A row for each cell, stretch, group and strategy, with the `gap` (the run less the mean
        field), its parts `finite_n` and `finite_batch`, and `finite_n_se` and `finite_batch_se`.

    Examples
    --------
    >>> import simulator
    >>> small = {"population.agents": 100, "run.steps": 200, "run.replicates": 4, "run.seed": 1}
    >>> parts = simulator.split_gap(simulator.run("stable", overrides=small))
    >>> rest = parts["gap"] - parts["finite_n"] - parts["finite_batch"]
    >>> rest.abs().round(12).tolist()
    [0.0, 0.0]
    """
    column = word("mean_share", "mean_discounted_cost", "social_cost", "variance").read(column)
    adiabatic = compare(run, "adiabatic")
    table, scenario = adiabatic.table, adiabatic.run.scenario
    mean_field_table = compare(adiabatic.run, "mean_field").table
    adiabatic_limit, mean_field = table[f"limit_{column}"], mean_field_table[f"limit_{column}"]

    run_error = table[f"{column}_se"]
    spread = run_error * np.sqrt(table["replicates"])
    adiabatic_error = spread.where(table["limit_regime"].isin(APERIODIC), 0)
    mean_field_error = spread.where(mean_field_table["limit_regime"].isin(APERIODIC), 0)

    by_cell = [scenario.setup(cell).draws_parameters for cell in range(scenario.sweep.size)]
    cells = table["cell"] if "cell" in table else np.zeros(len(table), int)
    is_drawn = np.array(by_cell)[cells]
    first_replicate = adiabatic.summary.loc[adiabatic.summary["replicate"] == 0, column].to_numpy()
    measured = table[column].mask(is_drawn, first_replicate)
    return table.loc[:, :"strategy"].assign(
        gap=measured - mean_field,
        finite_n=adiabatic_limit - mean_field,
        finite_batch=measured - adiabatic_limit,
        finite_batch_se=np.hypot(run_error, adiabatic_error).mask(is_drawn),
        finite_n_se=np.hypot(adiabatic_error, mean_field_error),
    )
