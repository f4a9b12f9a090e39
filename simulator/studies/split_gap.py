"""`split_gap`: how much of a run's gap from the sEWA map is due to the rule, the batch and N."""

import os
from typing import NamedTuple

import numpy as np
import pandas as pd

from simulator.comparison.approach import UNLIKE_SESSIONS, follows_own_rule
from simulator.comparison.comparison import Comparison, compare_cells
from simulator.compiled.jit import Floats, Integers
from simulator.model.setup import Setup
from simulator.scenario.fields import word
from simulator.storage.run import Run, open_run
from simulator.theory.invariant import MEAN_OVER_DEVIATION, Pooled
from simulator.theory.long_run import APERIODIC


class _Route(NamedTuple):
    """The limits that lead from the sEWA map to one cell's run, with "" for any that it lacks."""

    sewa: str
    mean_field: str
    via: str
    note: str = ""


def split_gap(run: "Run | str | os.PathLike[str]", column: str = "mean_share") -> pd.DataFrame:
    """Split the gap between a run and the sEWA map into three parts that sum to it.

    `learning_rule` is the mean field less the sEWA map. From the mean field to the run, N and the
    batch B become finite one at a time, `via` a limit that keeps just one of them finite:

    - With δ < 1 that is `kinetic`. `finite_batch` is that limit less the mean field, which no N
      removes, and `finite_n` is the rest, which more agents remove.
    - With δ = 1, or where `kinetic` is out of reach, it is `adiabatic`. `finite_n` is that limit
      less the mean field, which no B removes, and `finite_batch` is the rest, which longer batches
      remove. If agents' parameters are drawn, that limit has replicate 0's agents, so only that
      replicate is used, and the sampling error is missing.

    The rest also holds the chance deviation of the run's mean, whose standard error is
    `sampling_error`. A rest within two of these may be chance alone.

    Parameters
    ----------
    run : Run, str or path
        A run, or its folder.
    column : str, default "mean_share"
        `mean_share`, `mean_discounted_cost`, `social_cost` or `variance`.

    Returns
    -------
    pandas.DataFrame
        A row for each cell, stretch, group and strategy, with the `gap` (the run less the sEWA
        map), its parts `learning_rule`, `finite_batch` and `finite_n`, the `sampling_error`, `via`,
        and a `note` where a part is lacking or misleads. The gap and each part have a standard
        error, in a column that ends in `_se`. It includes the sampling of a limit that never
        repeats and, for `mean_share`, the limits' numerical errors.

    Examples
    --------
    >>> import simulator
    >>> small = {"run.steps": 400, "run.replicates": 4, "run.seed": 1}
    >>> parts = simulator.split_gap(simulator.run("partial-attention", overrides=small))
    >>> parts[["strategy", "learning_rule", "finite_batch", "via"]].round(2)
      strategy  learning_rule  finite_batch      via
    0   route1           -0.3          0.24  kinetic
    1   route2            0.3         -0.24  kinetic
    """
    column = word("mean_share", "mean_discounted_cost", "social_cost", "variance").read(column)
    run = run if isinstance(run, Run) else open_run(run)
    stored = compare_cells(run)
    table, setups = stored.table, [run.scenario.setup(c) for c in range(run.scenario.sweep.size)]
    cells = table["cell"].to_numpy() if "cell" in table else np.zeros(len(table), int)
    routes = pd.DataFrame(
        [_route(setup, follows_own_rule(stored.rows(setup.cell))) for setup in setups]
    )
    sewa, mean_field, middle = (
        _limit(run, routes[name].tolist(), cells, table, column) for name in _Route._fields[:3]
    )
    routes = routes.iloc[cells].set_axis(table.index)

    is_kinetic = routes["via"] == "kinetic"
    is_drawn = np.array([setup.draws_parameters for setup in setups])[cells]
    only_first = is_drawn & (routes["via"] == "adiabatic")
    first_replicate = stored.summary.loc[stored.summary["replicate"] == 0, column].to_numpy()
    measured = pd.DataFrame(
        {
            "value": table[column].mask(only_first, first_replicate),
            "error": table[f"{column}_se"].mask(only_first),
        }
    )
    is_sewa = np.array([setup.is_sewa for setup in setups])[cells]
    rule = _difference(mean_field, sewa)
    rule.loc[is_sewa & rule["value"].notna(), "error"] = 0.0  # one path, whose errors cancel
    exact, rest = _difference(middle, mean_field), _difference(measured, middle)
    parts = {
        "gap": _difference(measured, sewa),
        "learning_rule": rule,
        "finite_batch": exact.where(is_kinetic, rest, axis=0),
        "finite_n": rest.where(is_kinetic, exact, axis=0),
    }
    return table.loc[:, :"strategy"].assign(
        **{name: part["value"] for name, part in parts.items()},
        sampling_error=measured["error"],
        **{f"{name}_se": part["error"] for name, part in parts.items()},
        via=routes["via"],
        note=routes["note"],
    )


def _route(setup: Setup, own_rule: bool) -> _Route:
    sewa, notes = "sewa" if setup.has_sewa_limit else "", []
    if not sewa:
        notes.append("No sEWA agents have this epsilon, so there is no gap from their map.")
    if setup.has_unlike_sessions:
        notes.append(UNLIKE_SESSIONS)
    if own_rule or not setup.has_own_limits:
        notes.append("No limit follows these agents' rule, so the gap is not split.")
        return _Route(sewa, "", "", " ".join(notes))
    if setup.learns_from_own_choice and not setup.kinetic_obstacle:
        return _Route(sewa, "mean_field", "kinetic", " ".join(notes))
    if setup.kinetic_obstacle:
        notes.append(f"The kinetic limit is out of reach, because {setup.kinetic_obstacle}.")
    return _Route(sewa, "mean_field", "adiabatic", " ".join(notes))


def _limit(
    run: Run, kinds: list[str], cells: Integers, stored: pd.DataFrame, column: str
) -> pd.DataFrame:
    """The `value` and `error` in each cell's named limit, for each row of the `stored` table."""
    comparison = compare_cells(run, kinds)
    table = comparison.table
    error = table["limit_error"].fillna(0) * (column == "mean_share")
    # A limit that never repeats is one sample of its attractor. So is each replicate, if it is on
    # such an attractor too. If not, pieces of the limit's long orbit show how its mean varies.
    spread = table[f"{column}_se"] * np.sqrt(table["replicates"])
    of_the_orbit = _orbit_spread(comparison) if column == "mean_share" else np.nan
    spread = spread.where(stored["limit_regime"].isin(APERIODIC), of_the_orbit)
    error = error.mask(table["limit_regime"].isin(APERIODIC), np.maximum(spread, error))
    found = pd.DataFrame({"value": table[f"limit_{column}"], "error": error})
    return found.where(pd.Series(np.array(kinds)[cells] != ""), axis=0)


def _orbit_spread(comparison: Comparison) -> Floats:
    """By row, the standard deviation of the mean share over pieces of the limit's long orbit."""
    records = comparison.binned[comparison.summary["replicate"] == 0]
    floors = [np.nan if pd.isna(each) else Pooled.of([each]).mean_floor for each in records]
    return np.array(floors) / MEAN_OVER_DEVIATION


def _difference(later: pd.DataFrame, earlier: pd.DataFrame) -> pd.DataFrame:
    value = later["value"] - earlier["value"]
    error = np.hypot(later["error"], earlier["error"])
    return pd.DataFrame({"value": value, "error": error.where(value.notna())})
