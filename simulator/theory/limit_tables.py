"""A scenario's deterministic limits, as tables and predictions."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from simulator.errors import InputError
from simulator.loading import ScenarioSource, load_scenario, load_single
from simulator.machine import free_memory
from simulator.model.setup import Setup
from simulator.printing import in_bytes
from simulator.recording import tables
from simulator.recording.columns import Columns, merge, to_arrow
from simulator.recording.running_sums import RunningSums
from simulator.scenario.fields import word
from simulator.scenario.sweep_columns import swept_columns
from simulator.theory.limit_path import NUDGE, play
from simulator.theory.limits import follow_own_limit, new_limit
from simulator.theory.noise import OBSTACLES, Noise

_BYTES_PER_ROW = 300


def limit_trace(
    scenario: ScenarioSource,
    kind: str = "sewa",
    *,
    table: str = "trace",
    overrides: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Follow a scenario's deterministic limit step by step, without simulating any agents.

    Parameters
    ----------
    scenario
        The path of a YAML file, an example's name, a dict, or a loaded `Scenario`.
    kind
        Which limit. `sewa` is the map x′ ∝ x^η·exp(−λc(x)) of infinitely many simplified EWA
        agents. `mean_field` takes the number of agents N and the batch B to infinity, with the
        scenario's own δ, κ and experience. `adiabatic` takes only B to infinity, and `kinetic`
        only N: it is what a large population does, and differs from `mean_field` where δ < 1.
    table
        `trace`, `totals` or `resources`. The potential in `totals` is Beckmann's, or for
        `adiabatic` Ψ, the expectation of Rosenthal's.
    overrides
        Values to set first, by key, such as ``{"population.agents": 100}``.

    Returns
    -------
    pandas.DataFrame
        Every step of the limit, with the columns of that table of a run.

    Examples
    --------
    >>> import simulator
    >>> route1 = simulator.limit_trace("stable").query("strategy == 'route1'")
    >>> route1["share"].iloc[[0, 1, -1]].round(3).tolist()
    [0.2, 0.49, 0.417]
    """
    loaded = load_scenario(scenario, overrides)
    table = word("trace", "totals", "resources").read(table)
    setups, needed = [loaded.setup(cell) for cell in range(loaded.sweep.size)], 0
    for setup in setups:
        rows = {"trace": len(setup.slots), "resources": len(setup.stretches[0].game.resources)}
        needed += _BYTES_PER_ROW * setup.steps * rows.get(table, 1)
    if needed > free_memory():
        raise InputError(
            f"the limit's table needs about {in_bytes(needed)} of memory", "use fewer steps"
        )
    columns = merge([part for setup in setups for part in limit_parts(setup, kind, table)])
    cells: Any = columns.pop("cell")
    swept = {"cell": cells} | swept_columns(loaded, cells) if loaded.sweep.axes else {}
    return to_arrow(swept | columns).to_pandas()


def predict_noise(
    scenario: ScenarioSource, *, stretch: int = -1, overrides: Mapping[str, Any] | None = None
) -> Noise:
    """Predict how a finite population fluctuates around its limit, without simulating it.

    This is the linear-noise approximation. It holds around a stable fixed point or cycle of the
    limit that more agents approach, which with δ < 1 is the kinetic one.

    Parameters
    ----------
    scenario
        The path of a YAML file, an example's name, a dict, or a loaded `Scenario`.
    stretch
        Which stretch between events, from 0. The default, -1, is the last.
    overrides
        Values to set first, by key, such as ``{"population.agents": 100}``.

    Returns
    -------
    Noise
        The shares' predicted means, variances, autocorrelations and spectra.

    Raises
    ------
    InputError
        If the theory does not hold for the scenario. The message says why.

    Examples
    --------
    >>> import simulator
    >>> noise = simulator.predict_noise("stable", overrides={"population.agents": 1000})
    >>> (1000 * noise.variance).round(2)
    array([0.7, 0.7])
    """
    setup = load_single(scenario, overrides).setup()
    if setup.learns_from_own_choice and (obstacle := setup.kinetic_obstacle):
        cause = f"noise theory makes no prediction, because it needs the kinetic limit: {obstacle}"
        raise InputError(cause)
    noise = follow_own_limit(setup)[setup.stretch_number(stretch)].noise
    if isinstance(noise, str):
        raise InputError(f"noise theory makes no prediction, because {OBSTACLES[noise]}")
    return noise


def limit_parts(
    setup: Setup, kind: str, table: str = "trace", nudged: bool = False
) -> Iterator[Columns]:
    """One cell's limit, a chunk at a time, from its own start or a nearby one."""
    limit = new_limit(setup, kind)
    limit.nudge(NUDGE * nudged)
    running_sums = RunningSums(limit.setup, range(1), shares=False)
    for stretch in limit.setup.stretches:
        for steps, records in play(limit, running_sums, stretch):
            yield tables.STEP_TABLES[table](
                tables.PlayedSteps(setup, stretch, range(1), steps, records)
            )
