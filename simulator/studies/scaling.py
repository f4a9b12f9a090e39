"""`scaling`: how a measure of a run changes with the number of agents N and the batch B."""

import dataclasses
import html
import math
import os
from typing import Any

import numpy as np
import pandas as pd

from simulator.comparison.aggregate import KEYS
from simulator.comparison.approach import cautions
from simulator.comparison.comparison import Comparison, compare
from simulator.errors import InputError
from simulator.printing import printable
from simulator.recording.tables import BINNED
from simulator.scenario.fields import word
from simulator.scenario.scenario import Scenario
from simulator.scenario.sweep_columns import swept_names
from simulator.storage.run import Run
from simulator.studies.power_laws import MEASURES, interval, measure_cells, power_law
from simulator.theory.invariant import RESOLVED

_GAPS = ("wasserstein", "bias", "divergence_step")
_SIZES = (("population", "agents"), ("population", "batch"))


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Scaling:
    """Power laws fitted to a sweep, as `scaling` returns them.

    Attributes
    ----------
    measure : str
        What was measured.
    table : pandas.DataFrame
        A row for each fit and `size` (`agents` or `batch`): the `exponent`, its 95% interval
        `low` to `high`, the `prefactor`, and `misfit`, the largest log residual. A large misfit
        means that no one power law describes the cells.
    points : pandas.DataFrame
        A row for each fit and cell: the measure's `value`, its interval `low` to `high`, the
        `floor` that sampling and the limit's numerical error would give, and the `fitted` value.
    notes : tuple of str
        Where the measure is a gap from a limit that more agents do not approach, these say so.

    Examples
    --------
    >>> import simulator
    >>> sweep = {"population.agents": [100, 1000, 10000]}
    >>> settings = {"run.steps": 400, "run.replicates": 8, "run.seed": 1, "sweep": sweep}
    >>> run = simulator.run("stable", overrides=settings)
    >>> found = simulator.scaling(run, "variance")
    >>> found.points.query("strategy == 'route1'")["agents"].tolist()
    [100, 1000, 10000]
    """

    measure: str
    table: pd.DataFrame
    points: pd.DataFrame
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        text = f"Scaling of {self.measure}\n{self.table.to_string(max_rows=40)}"
        if self.measure in ("wasserstein", "bias") and self.points["value"].isna().any():
            text += (
                "\nA fit is missing where a cell lacks the measure. Under chaos that needs a limit "
                "which has reached its attractor, and in format 1 or 2 a whole trace."
            )
        hidden = self.points["value"] <= RESOLVED * self.points["floor"]
        if self.table["exponent"].isna().any() and (hidden & (self.points["floor"] > 0)).any():
            text += (
                "\nA fit is missing where too few cells lie above the floor that sampling and the "
                "limit's numerical error give. Sweep smaller sizes, or run more steps or "
                "replicates."
            )
        return printable("\n".join([text, *self.notes]))

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return self.table.to_html(max_rows=40) + notes


def swept_sizes(scenario: Scenario) -> list[str]:
    """Which of the swept keys are N and B, if they take several values."""
    axes = zip(swept_names(scenario), scenario.sweep.axes, strict=True)
    return [name for name, axis in axes if axis.path in _SIZES and len(axis.values) > 1]


def scaling(
    run: "Run | str | os.PathLike[str]", measure: str = "wasserstein", limit: str | None = None
) -> Scaling:
    """Fit measure ∝ N^α·B^β over a sweep of `population.agents`, `population.batch` or both.

    There is one fit for each stretch, group and strategy, and each value of any other swept key.

    Parameters
    ----------
    run : Run, str or path
        A run with such a sweep, or its folder.
    measure : str, default "wasserstein"
        `wasserstein`, `variance`, `standard_deviation`, `noise_variance`, `bias` (the size of the
        mean share's gap), `lock_in_step` or `divergence_step`. A fit is missing if any replicate
        lacks the measure, since leaving those out would bias it. Under chaos, `wasserstein` and
        `bias` set the pooled replicates against the limit's invariant distribution.
    limit : {"sewa", "mean_field", "kinetic", "adiabatic"}, optional
        The limit to measure against. By default, the one that `compare` takes.

    Returns
    -------
    Scaling
        The exponents with their intervals, and the points that they were fitted to.

    Examples
    --------
    Around a stable fixed point, the distance from the limit shrinks as 1/√N.

    >>> import simulator
    >>> sweep = {"population.agents": [100, 1000, 10000]}
    >>> settings = {"run.steps": 400, "run.replicates": 8, "run.seed": 1, "sweep": sweep}
    >>> run = simulator.run("stable", overrides=settings)
    >>> simulator.scaling(run).table[["strategy", "size", "exponent"]].round(1)
      strategy    size  exponent
    0   route1  agents      -0.5
    1   route2  agents      -0.5
    """
    measure = word(*MEASURES).read(measure)
    return fit_scaling(compare(run, limit), measure)


def fit_scaling(comparison: Comparison, measure: str) -> Scaling:
    """`scaling` for a comparison that is already made, and perhaps cut down to some rows."""
    if not (sizes := swept_sizes(comparison.run.scenario)):
        raise InputError(
            "the run sweeps neither N nor B", "sweep population.agents or population.batch"
        )
    keys = [*(name for name in swept_names(comparison.run.scenario) if name not in sizes), *KEYS]
    rows = comparison.summary.assign(**{BINNED: comparison.binned})
    fits, points = [], []
    for values, part in rows.groupby(keys, observed=True, sort=False):
        place = dict(zip(keys, values, strict=True))
        exponents, cells = _fit_one(part, sizes, measure)
        fits += [place | row for row in exponents]
        points.append(cells[sizes].assign(**place).join(cells.drop(columns=sizes)))
    notes = cautions(comparison.table, comparison.run.scenario.setup) if measure in _GAPS else []
    return Scaling(measure, pd.DataFrame(fits), pd.concat(points, ignore_index=True), tuple(notes))


def _fit_one(
    rows: pd.DataFrame, sizes: list[str], measure: str
) -> tuple[list[dict[str, Any]], pd.DataFrame]:
    """One power law for one strategy's rows: its rows of `Scaling.table` and of `points`."""
    by_size = dict(list(rows.groupby(sizes)))
    cells = pd.DataFrame(list(by_size), columns=sizes)
    replicates = len(rows) // len(cells)
    # In `measured` and `laws`, row 0 is from the data, and the others are from its resamples.
    measured, floors = measure_cells(measure, list(by_size.values()))
    laws = power_law(cells.to_numpy(float), measured, floors)
    log_prefactor, exponents = laws[0, 0], laws[0, 1:]
    fitted = np.hypot(np.exp(log_prefactor + np.log(cells.to_numpy(float)) @ exponents), floors)
    misfit = np.abs(np.log(fitted / np.maximum(measured[0], floors))).max()
    fits = []
    for size, draws in zip(sizes, laws.T[1:], strict=True):
        low, high = interval(draws, replicates)
        fit = {"size": size, "exponent": draws[0], "low": low, "high": high}
        fits.append(fit | {"prefactor": math.exp(log_prefactor), "misfit": misfit})
    lows, highs = zip(*(interval(draws, replicates) for draws in measured.T), strict=True)
    return fits, cells.assign(value=measured[0], low=lows, high=highs, fitted=fitted, floor=floors)
