"""What the kinetic equation says of the agents themselves: their attractions, and their sorting."""

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from simulator.errors import InputError
from simulator.loading import ScenarioSource, load_single
from simulator.machine import free_memory
from simulator.printing import in_bytes
from simulator.recording.columns import Columns, Labels, merge, spread, to_arrow
from simulator.recording.step_records import COST
from simulator.recording.tables import slot_labels
from simulator.theory.kinetic.own_weight import (
    follow_sorting,
    last_swing_steps,
    predicted_specialisation,
    sorting_obstacle,
)
from simulator.theory.kinetic.particles import ParticleLimit
from simulator.theory.limits import new_limit

_PARTICLES, _MOST_ROWS = 2**15, 2**21
_BYTES_PER_ROW = 100


def attraction_distribution(
    scenario: ScenarioSource, step: int = -1, *, overrides: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Sample the attractions of infinitely many agents, as the kinetic limit has them at one step.

    Parameters
    ----------
    scenario
        The path of a YAML file, an example's name, a dict, or a loaded `Scenario`.
    step
        The step, before its choices. The default, -1, is the last.
    overrides
        Values to set first, by key, such as ``{"population.learning.delta": 0.3}``.

    Returns
    -------
    pandas.DataFrame
        A row for each `group`, `particle` and `strategy`, with the particle's `weight` (the part of
        all agents that it stands for), `attraction`, `probability`, and any parameter in which the
        group's agents differ. Each group has 32,768 particles of equal weight, or fewer beyond 64
        strategies in all, so a part of the group is right to about 0.003.

    Raises
    ------
    InputError
        If the kinetic limit is out of reach. The message says why.

    Examples
    --------
    Nearly all of these agents have made a habit of one route or the other.

    >>> import simulator
    >>> agents = simulator.attraction_distribution("partial-attention", 300)
    >>> chances = agents.query("strategy == 'route1'")["probability"]
    >>> round(float(chances.mean()), 1), bool(chances.between(0.1, 0.9).mean() < 0.05)
    (0.3, True)
    """
    setup = load_single(scenario, overrides).setup()
    if not isinstance(step, numbers.Integral) or not -setup.steps <= step < setup.steps:
        raise InputError(f"there is no step {step!r}", f"use 0 to {setup.steps - 1:,}")
    step, limit = step % setup.steps, new_limit(setup, "kinetic")
    count = max(min(_PARTICLES, 2 ** int(np.log2(_MOST_ROWS / len(setup.slots)))), 32)
    # They learn from the limit's own costs, so they keep to its path even under chaos.
    particles = ParticleLimit(limit.setup, count)
    for stretch in limit.setup.stretches:
        stop = min(stretch.stop_step, step)
        for first in range(stretch.first_step, stop, particles.steps_at_once):
            steps = range(first, min(first + particles.steps_at_once, stop))
            particles.advance(stretch, steps, limit.advance(stretch, steps).slots[COST, 0])
    attractions = [particles.node_attractions(index) for index in range(len(setup.cohorts))]
    particles.advance(limit.setup.stretch_at(step), range(1))
    parts: list[Columns] = []
    for index, (first, stop, *_) in enumerate(particles.stretch.game_arrays.cohorts.tolist()):
        shape, (_, parameters) = attractions[index].shape, particles.sample(index)
        *places, (_, strategies) = (
            (name, spread(Labels(each.codes[first:stop], each.names), shape))
            for name, each in slot_labels(setup).items()
        )
        varying = {
            name: spread(values[:, None], shape)
            for name, values in parameters.items()
            if isinstance(values, np.ndarray)
        }
        parts.append(
            {
                "cell": spread(0, shape),
                **dict(places),
                "particle": spread(np.arange(count)[:, None], shape),
                "weight": spread(setup.cohorts[index].size / setup.agents / count, shape),
                "strategy": strategies,
                "attraction": attractions[index].ravel(),
                "probability": particles.node_probabilities(index).ravel(),
                **varying,
            }
        )
    return to_arrow(merge(parts)).drop_columns("cell").to_pandas()


@dataclasses.dataclass(frozen=True, eq=False)
class Sorting:
    """How a population is predicted to specialise, from `predict_sorting`.

    Attributes
    ----------
    table
        A row for each `step`, `group` and `strategy`, with the `share`, the agents' mean p(1 - p)
        as `mixing`, and their `specialisation` at that step.
    last_swing_step
        The last step at which a share changes by over 0.25, after the last event. It is None if
        none does, or if the swings go on into the final tenth of those steps.

    Examples
    --------
    >>> import simulator
    >>> sorting = simulator.predict_sorting("lock-in")
    >>> round(sorting.last_swing_step, -2)
    600
    >>> sorting.table["specialisation"].iloc[[0, -1]].round(2).tolist()
    [0.0, 1.0]
    """

    table: pd.DataFrame = dataclasses.field(repr=False)
    last_swing_step: int | None


def predict_sorting(
    scenario: ScenarioSource, *, overrides: Mapping[str, Any] | None = None
) -> Sorting:
    """Predict how the scenario's N agents specialise over time, without simulating them.

    This is the kinetic limit's equation, with each agent's own weight kept in its foregone payoffs.
    It leaves out the noise that all agents share.

    Parameters
    ----------
    scenario
        The path of a YAML file, an example's name, a dict, or a loaded `Scenario`.
    overrides
        Values to set first, by key, such as ``{"population.agents": 100}``.

    Returns
    -------
    Sorting
        The specialisation at each step, and the step at which the shares stop swinging.

    Raises
    ------
    InputError
        If the equation cannot take the scenario. The message says why.

    Examples
    --------
    >>> import simulator
    >>> no_forgetting = {"population.agents": 400, "population.learning.sigma": 0}
    >>> table = simulator.predict_sorting("stable", overrides=no_forgetting).table
    >>> table.query("strategy == 'route1'")["specialisation"].iloc[[100, 1000]].round(1).tolist()
    [0.0, 0.3]
    """
    setup = load_single(scenario, overrides).setup()
    if obstacle := sorting_obstacle(setup):
        raise InputError(f"the scenario's sorting cannot be predicted, because {obstacle}")
    shape = setup.steps, len(setup.slots)
    if (needed := _BYTES_PER_ROW * shape[0] * shape[1]) > free_memory():
        raise InputError(f"the table needs about {in_bytes(needed)} of memory", "use fewer steps")
    shares, mixing = follow_sorting(setup)
    columns: Columns = {"step": spread(np.arange(setup.steps)[:, None], shape)}
    columns |= {name: spread(each, shape) for name, each in slot_labels(setup).items()}
    columns |= {"share": shares.T.ravel(), "mixing": mixing.T.ravel()}
    columns["specialisation"] = predicted_specialisation(
        setup, mixing.T, (shares * (1 - shares)).T
    ).ravel()
    last = last_swing_steps(shares[None], setup.stretches[-1]).item()
    return Sorting(to_arrow(columns).to_pandas(), None if np.isnan(last) else int(last))
