"""`smallest_population`: how many agents it takes for a run to stay close to its limit."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simulator.comparison.approach import caution
from simulator.comparison.comparison import compare
from simulator.engine import ENGINES
from simulator.errors import InputError
from simulator.loading import ScenarioSource, load_single
from simulator.runs.launch import run as simulate
from simulator.scenario.fields import number
from simulator.scenario.spec import MAX_AGENTS
from simulator.theory.invariant import RESOLVED
from simulator.theory.limits import default_limits
from simulator.theory.long_run import APERIODIC

_RESOLUTION = 1.05  # the ratio of two sizes at which the search ends
_FLOORS_IN_A_TOLERANCE = 3.0


class SmallestPopulation(NamedTuple):
    """The result of the search that `smallest_population` makes.

    Attributes
    ----------
    agents : int or None
        The smallest N that is enough, or None if no N that was tried is.
    tried : pandas.DataFrame
        A row for each number of `agents` that was tried, in rising order: the `wasserstein`
        distance, its standard error `wasserstein_se`, and under chaos the `floor` that sampling
        alone gives.

    Examples
    --------
    >>> import simulator
    >>> settings = {"run.steps": 100, "run.replicates": 2, "run.seed": 1}
    >>> found = simulator.smallest_population("stable", tolerance=0.01, overrides=settings)
    >>> list(found.tried)
    ['agents', 'wasserstein', 'wasserstein_se', 'floor']
    """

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
) -> SmallestPopulation:
    """The smallest N, to 5%, from which the population stays within a distance of the limit.

    The distance is the Wasserstein one, averaged over the scenario's replicates, at its worst
    stretch and strategy. Under chaos it is the pooled replicates' distance from the invariant
    distribution, less the floor that sampling gives. N is raised fourfold until it is within the
    tolerance twice running, since one small N can be close by luck, and is then bisected.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        As for `run`, but without a sweep. Its demand must not depend on N, and its groups must be
        given by share.
    tolerance : float
        The largest distance to accept, as a share of the population: above 0, and at most 1. It
        must be at least three times the limit's numerical error.
    limit : {"sewa", "mean_field", "kinetic", "adiabatic"}, optional
        The limit to measure against. By default, the one that `compare` takes, with a warning if
        more agents do not approach it.
    most_agents : int, optional
        Where to give up: 10^6 unless given, or 10^12 with the `counts` engine.
    overrides : dict, optional
        Values to set by key path, such as ``{"run.replicates": 20}``.
    threads : int, optional
        How many threads each run uses; all cores unless given.

    Returns
    -------
    SmallestPopulation
        The number of `agents`, and the distance at each N that was `tried`.

    Examples
    --------
    >>> import simulator
    >>> settings = {"run.steps": 100, "run.replicates": 2, "run.seed": 1}
    >>> found = simulator.smallest_population("stable", tolerance=0.01, overrides=settings)
    >>> 1_000 < found.agents < 10_000
    True
    """
    tolerance, loaded = number(0, 1, strict="low").read(tolerance), load_single(scenario, overrides)
    setup = loaded.setup()
    default = ENGINES[setup.engine].largest_population
    most = number(1, MAX_AGENTS, whole=True).read(most_agents or default)
    kind = limit or default_limits(setup)[0]
    if setup.demand_follows_agents or setup.has_counted_groups:
        raise InputError(
            "N cannot change without changing the game",
            "give the demand as a number, and groups by share",
        )
    if not limit and (text := caution(setup, kind)):
        warnings.warn(text, stacklevel=2)
    distances: dict[int, _Distance] = {}

    def is_enough(agents: int) -> bool:
        changes = {
            "population.agents": agents,
            "run.limits": [kind],
            "record": {"trace": False, "totals": False, "resources": False, "agents": 0},
        }
        table = compare(simulate(loaded, overrides=changes, threads=threads), kind).table
        distances[agents] = _worst_distance(table, tolerance)
        return distances[agents].wasserstein <= tolerance

    # The fewest agents that leave no cohort empty.
    fewest = math.ceil(setup.agents / min(cohort.size for cohort in setup.cohorts))
    smallest = _search(is_enough, fewest, most)
    rows = [{"agents": agents, **distances[agents]._asdict()} for agents in sorted(distances)]
    return SmallestPopulation(smallest, pd.DataFrame(rows))


def _search(is_enough: Callable[[int], bool], fewest: int, most: int) -> int | None:
    """Go up fourfold until two sizes running are enough, and then bisect below the first."""
    agents, too_few, enough = fewest, fewest - 1, None
    while True:
        if not is_enough(agents):
            too_few, enough = agents, None
        elif enough:
            break
        else:
            enough = agents
        if agents >= most:
            break
        agents = min(4 * agents, most)
    while enough and enough > max(too_few + 1, too_few * _RESOLUTION):
        middle = min(max(round(math.sqrt(too_few * enough)), too_few + 1), enough - 1)
        if is_enough(middle):
            enough = middle
        else:
            too_few = middle
    return enough


class _Distance(NamedTuple):
    wasserstein: float
    wasserstein_se: float
    floor: float


def _worst_distance(table: pd.DataFrame, tolerance: float) -> _Distance:
    """The largest distance in a comparison's table, once sampling's floor is taken off."""
    floors = table["pooled_wasserstein_floor"].fillna(0)
    unsettled = table["limit_regime"].isin(APERIODIC) & table["wasserstein"].notna() & (floors == 0)
    if unsettled.any():
        cause = "the limit never repeats, and has not reached its attractor in the summarised steps"
        raise InputError(cause, _how_to_lengthen(table, unsettled.idxmax(), 10))
    if tolerance < _FLOORS_IN_A_TOLERANCE * floors.max():
        enough = RESOLVED * floors.max()
        factor = math.ceil((enough / tolerance) ** 2)
        longer = _how_to_lengthen(table, floors.idxmax(), factor)
        raise InputError(
            f"the limit never repeats, so in a run of this length sampling alone gives a distance "
            f"of about {floors.max():.2g}, which would hide one of {tolerance:g}",
            f"{longer}, or raise the tolerance to {enough:.2g}",
        )
    errors = table["limit_error"].where(floors == 0)  # the pooled distance uses a long orbit
    if tolerance < _FLOORS_IN_A_TOLERANCE * errors.max():
        raise InputError(
            f"the limit's own numerical error is about {errors.max():.2g}, which would hide a "
            f"distance of {tolerance:g}",
            f"raise the tolerance to {RESOLVED * errors.max():.2g}",
        )
    excess = np.sqrt((table["pooled_wasserstein"] ** 2 - floors**2).clip(lower=0))
    distances = excess.fillna(table["wasserstein"])
    worst = distances.idxmax()
    error = np.nan if floors[worst] else table["wasserstein_se"][worst]
    return _Distance(float(distances[worst]), float(error), float(floors[worst]))


def _how_to_lengthen(table: pd.DataFrame, row: int, factor: int) -> str:
    """The fix that makes a row's stretch so many times as long."""
    if (stretch := table["stretch"][row]) == table["stretch"].max():
        return f"multiply run.steps by {factor:,}"
    return f"make stretch {stretch} {factor:,} times as long, by moving the events after it"
