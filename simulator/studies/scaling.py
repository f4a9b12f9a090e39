"""Questions about finite populations that take a sweep, or several runs, to answer."""

import dataclasses
import math
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simulator.comparison.aggregate import KEYS
from simulator.comparison.comparison import Comparison, compare
from simulator.compiled.jit import Floats
from simulator.engine import ENGINES
from simulator.errors import InputError
from simulator.loading import ScenarioSource, load_single
from simulator.printing import printable
from simulator.recording.tables import BINNED
from simulator.runs.launch import run as simulate
from simulator.scenario.fields import number, word
from simulator.scenario.scenario import Scenario
from simulator.scenario.spec import MAX_AGENTS
from simulator.scenario.sweep_columns import swept_names
from simulator.storage.run import Run
from simulator.studies.power_laws import MEASURES, interval, measure_cells, power_law
from simulator.theory.invariant import RESOLVED
from simulator.theory.limit_path import default_limits
from simulator.theory.long_run import APERIODIC

_SIZES = (("population", "agents"), ("population", "batch"))
_RESOLUTION = 1.05
_FLOORS_IN_A_TOLERANCE = 3.0


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Scaling:
    """What `scaling` returns.

    Attributes
    ----------
    table
        A row for each fit and `size` (`agents` or `batch`): the `exponent`, its 95% interval
        `low` to `high`, the `prefactor`, and `misfit`, the largest log residual. A large misfit
        means that no one power law describes the cells.
    points
        The measure's `value` in each cell, with its interval, the `floor` that sampling alone
        would give, and the `fitted` value.
    """

    measure: str
    table: pd.DataFrame
    points: pd.DataFrame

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
                "\nA fit is missing where too few cells lie above the floor that sampling gives. "
                "Run more steps or replicates, or sweep smaller sizes."
            )
        return printable(text)

    def _repr_html_(self) -> str:
        return self.table.to_html(max_rows=40)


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
    measure
        `wasserstein`, `variance`, `standard_deviation`, `noise_variance`, `bias` (the size of the
        mean share's gap), `lock_in_step` or `divergence_step`. A fit is missing if any replicate
        lacks the measure, since leaving those out would bias it. Under chaos, `wasserstein` and
        `bias` set the pooled replicates against the limit's invariant distribution.
    """
    measure = word(*MEASURES).read(measure)
    return fit_scaling(compare(run, limit), measure)


def fit_scaling(comparison: Comparison, measure: str) -> Scaling:
    """`scaling`, for those rows that the comparison's summary has."""
    if not (sizes := swept_sizes(comparison.run.scenario)):
        raise InputError(
            "the run sweeps neither N nor B", "sweep population.agents or population.batch"
        )
    keys = [*(name for name in swept_names(comparison.run.scenario) if name not in sizes), *KEYS]
    rows = comparison.summary.assign(**{BINNED: comparison.binned})
    fits, points = [], []
    for values, part in rows.groupby(keys, observed=True, sort=False):
        by_size, place = dict(list(part.groupby(sizes))), dict(zip(keys, values, strict=True))
        cells = pd.DataFrame(list(by_size), columns=sizes)
        measured, floors = measure_cells(measure, list(by_size.values()))
        laws, count = power_law(cells.to_numpy(float), measured, floors), len(part) // len(cells)
        law = np.exp(laws[0, 0] + np.log(cells.to_numpy(float)) @ laws[0, 1:])
        fitted = np.hypot(law, floors)
        shared = {
            "prefactor": math.exp(laws[0, 0]),
            "misfit": np.abs(np.log(fitted / np.maximum(measured[0], floors))).max(),
        }
        for size, draws in zip(sizes, laws.T[1:], strict=True):
            low, high = interval(draws, count)
            fits.append(
                place | {"size": size, "exponent": draws[0], "low": low, "high": high} | shared
            )
        lows, highs = zip(*(interval(draws, count) for draws in measured.T), strict=True)
        found = {
            "value": measured[0],
            "low": lows,
            "high": highs,
            "fitted": fitted,
            "floor": floors,
        }
        points.append(cells.assign(**place, **found))
    return Scaling(measure, pd.DataFrame(fits), pd.concat(points, ignore_index=True))


def split_gap(run: "Run | str | os.PathLike[str]", column: str = "mean_share") -> pd.DataFrame:
    """Split the gap between a run and its mean-field limit into two parts that sum to it.

    `finite_n` is the adiabatic limit less the mean field: what remains at this N however long the
    batches. `finite_batch` is the run less the adiabatic limit: the effect of sampling, which
    longer batches remove. Where agents' parameters are drawn, the adiabatic limit has replicate
    0's agents, so only that replicate is used. The `_se` columns are standard errors. A limit that
    never repeats is one sample of its attractor, and adds the spread of one replicate to them.

    Parameters
    ----------
    column
        `mean_share`, `mean_discounted_cost`, `social_cost` or `variance`.
    """
    column = word("mean_share", "mean_discounted_cost", "social_cost", "variance").read(column)
    adiabatic = compare(run, "adiabatic")
    table, scenario = adiabatic.table, adiabatic.run.scenario
    other = compare(adiabatic.run, "mean_field").table
    mean_field, error = other[f"limit_{column}"], table[f"{column}_se"]
    own_error, other_error = (
        (error * np.sqrt(table["replicates"])).where(each["limit_regime"].isin(APERIODIC), 0)
        for each in (table, other)
    )
    cells = table["cell"] if "cell" in table else np.zeros(len(table), int)
    drawn = np.array(
        [scenario.setup(cell).draws_parameters for cell in range(scenario.sweep.size)]
    )[cells]
    first = adiabatic.summary.loc[adiabatic.summary["replicate"] == 0, column].to_numpy()
    measured = table[column].mask(drawn, first)
    return table.loc[:, :"strategy"].assign(
        gap=measured - mean_field,
        finite_n=table[f"limit_{column}"] - mean_field,
        finite_batch=measured - table[f"limit_{column}"],
        finite_batch_se=np.hypot(error, own_error).mask(drawn),
        finite_n_se=np.hypot(own_error, other_error),
    )


class Sufficient(NamedTuple):
    """What `smallest_population` returns. `agents` is None if no N that was tried is enough."""

    agents: int | None
    tried: pd.DataFrame


def smallest_population(
    scenario: ScenarioSource,
    tolerance: float,
    *,
    limit: str | None = None,
    most_agents: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    threads: int | None = None,
) -> Sufficient:
    """The smallest N, to 5%, from which the population stays within a distance of the limit.

    The distance is the Wasserstein one, averaged over the scenario's replicates, at its worst
    stretch and strategy. Under chaos it is the pooled replicates' distance from the invariant
    distribution, less the floor that sampling gives. N is raised fourfold until it is within the
    tolerance twice running, since one small N can be close by luck, and is then bisected.

    Parameters
    ----------
    most_agents
        Where to give up: 10^6 unless given, or 10^12 with the `counts` engine.
    """
    tolerance, loaded = number(0, 1, strict="low").read(tolerance), load_single(scenario, overrides)
    setup = loaded.setup()
    default = ENGINES[setup.engine].largest_population
    most = number(1, MAX_AGENTS, whole=True).read(most_agents or default)
    kind, tried = limit or default_limits(setup)[0], dict[int, Floats]()
    if setup.demand_follows_agents or setup.has_counted_groups:
        raise InputError(
            "N cannot change without changing the game",
            "give the demand as a number, and groups by share",
        )

    def enough(agents: int) -> bool:
        changes = {
            "population.agents": agents,
            "run.limits": [kind],
            "record": {"trace": False, "totals": False, "resources": False, "agents": 0},
        }
        table = compare(simulate(loaded, overrides=changes, threads=threads), kind).table
        tried[agents] = _worst_distance(table, tolerance)
        return bool(tried[agents][0] <= tolerance)

    # The fewest agents that leave no cohort empty.
    agents = math.ceil(setup.agents / min(cohort.size for cohort in setup.cohorts))
    short, long = agents - 1, None
    while True:
        if not enough(agents):
            short, long = agents, None
        elif long:
            break
        else:
            long = agents
        if agents >= most:
            break
        agents = min(4 * agents, most)
    while long and long > max(short + 1, short * _RESOLUTION):
        middle = min(max(round(math.sqrt(short * long)), short + 1), long - 1)
        short, long = (short, middle) if enough(middle) else (middle, long)
    rows = [(agents, *tried[agents]) for agents in sorted(tried)]
    columns = ["agents", "wasserstein", "wasserstein_se", "floor"]
    return Sufficient(long, pd.DataFrame(rows, columns=columns))


def _worst_distance(table: pd.DataFrame, tolerance: float) -> Floats:
    """The largest distance that is not sampling's, its standard error, and its floor."""
    floors = table["pooled_wasserstein_floor"].fillna(0)

    def lengthen(row: int, factor: int) -> str:
        if (stretch := table["stretch"][row]) == table["stretch"].max():
            return f"multiply run.steps by {factor:,}"
        return f"make stretch {stretch} {factor:,} times as long, by moving the events after it"

    unsettled = table["limit_regime"].isin(APERIODIC) & table["wasserstein"].notna() & (floors == 0)
    if unsettled.any():
        cause = "the limit never repeats, and has not reached its attractor in the summarised steps"
        raise InputError(cause, lengthen(unsettled.idxmax(), 10))
    if tolerance < _FLOORS_IN_A_TOLERANCE * floors.max():
        enough = RESOLVED * floors.max()
        factor = math.ceil((enough / tolerance) ** 2)
        raise InputError(
            f"the limit never repeats, so in a run of this length sampling alone gives a distance "
            f"of about {floors.max():.2g}, which would hide one of {tolerance:g}",
            f"{lengthen(floors.idxmax(), factor)}, or raise the tolerance to {enough:.2g}",
        )
    excess = np.sqrt((table["pooled_wasserstein"] ** 2 - floors**2).clip(lower=0))
    worst = (distances := excess.fillna(table["wasserstein"])).idxmax()
    error = np.nan if floors[worst] else table["wasserstein_se"][worst]
    return np.array([distances[worst], error, floors[worst]])
