"""What one replicate needs in time, memory and disk, roughly."""

from typing import NamedTuple

from simulator.compiled.lanes import WIDTH
from simulator.engine import ENGINES
from simulator.engine.arrays.layout import blocks_for
from simulator.model.setup import Setup
from simulator.recording.step_records import (
    RESOURCE_COLUMNS,
    SLOT_COLUMNS,
    TOTALS,
    panel_columns,
)
from simulator.recording.tables import kept_steps
from simulator.theory.kinetic.own_weight import sorting_obstacle
from simulator.theory.kinetic.particles import batch_effort
from simulator.theory.kinetic.solving import has_two_strategies
from simulator.theory.limits import default_limits

CHUNK_BYTES = 8 * 2**20  # of records at a time

# Seconds on one recent core. They size the pieces of work and the estimates, and nothing else.
_PER_STORED_BYTE, _PER_CELL, _PER_NODE_LANE = 3e-9, 2e-3, 1.5e-9
_SUMMARY_COLUMNS = 50
_COPIES_TO_SUMMARISE = 2  # the shares, and the sorted halves of theirs and the limit's
_STEPS_TO_SETTLE = 500


class Footprint(NamedTuple):
    """`memory` is held while it runs, `step_bytes` is one step's record, `output` its tables."""

    seconds: float
    memory: float
    step_bytes: float
    output: float
    lanes: float  # agents times strategies where threads can share a round, else 0
    rounds: float
    limit_seconds: float  # once for the cell
    bundle: float  # replicates come cheapest in multiples of this


def footprint(setup: Setup) -> Footprint:
    """The needs of one replicate of the setup."""
    slots, resources = len(setup.slots), len(setup.stretches[0].game.resources)
    step_bytes, output = _step_bytes(setup, resources), _output(setup, resources)
    fits = len(setup.stretches) == 1 and WIDTH * step_bytes * setup.steps < CHUNK_BYTES / 2
    engine = ENGINES[setup.engine].needs(setup, may_bundle=fits or not setup.recorded)
    kinds = default_limits(setup)
    limits = len(kinds)
    sorting = 2 if setup.feels_own_weight and not sorting_obstacle(setup) else 0
    history = 8 * setup.steps * slots * (_COPIES_TO_SUMMARISE + limits + sorting)
    limit_steps = limits * (setup.steps + _STEPS_TO_SETTLE * len(setup.stretches))
    return Footprint(
        seconds=engine.seconds_per_round * setup.steps * setup.batch + _PER_STORED_BYTE * output,
        memory=engine.memory + history + 2 * step_bytes,
        step_bytes=step_bytes,
        output=output,
        lanes=engine.lanes,
        rounds=setup.steps * setup.batch,
        limit_seconds=_PER_CELL * limits * len(setup.stretches)
        + _PER_NODE_LANE * _node_lanes(setup) * limit_steps
        + (_kinetic_seconds(setup) if kinds[0] == "kinetic" else 0.0),
        bundle=engine.bundle,
    )


def _kinetic_seconds(setup: Setup) -> float:
    """The least that it takes. Refining it can take many times longer."""
    steps = setup.steps + 2 * _STEPS_TO_SETTLE * len(setup.stretches)
    lanes = 100 * _node_lanes(setup) if has_two_strategies(setup) else 2**15 * len(setup.slots)
    return _PER_NODE_LANE * lanes * steps * batch_effort(setup.batch)


def _node_lanes(setup: Setup) -> int:
    """A limit's representative agents, times their strategies."""
    lanes = 0
    for index, cohort in enumerate(setup.cohorts):
        varying = max(len(stretch.behaviours[index].varying) for stretch in setup.stretches)
        lanes += min(WIDTH * 10**varying, 10_000) * len(cohort.strategies)
    return lanes


def _step_bytes(setup: Setup, resources: int) -> int:
    followed = sum(blocks_for(cohort.followed) * WIDTH for cohort in setup.cohorts)
    record = TOTALS + RESOURCE_COLUMNS * resources + SLOT_COLUMNS * len(setup.slots)
    return 8 * (record + 2 * setup.batch * followed * panel_columns(setup))


def _output(setup: Setup, resources: int) -> int:
    slots, steps = len(setup.slots), range(setup.steps)
    in_panel = [cohort for cohort in setup.cohorts if cohort.followed]
    panel_rows = setup.batch * sum(cohort.followed for cohort in in_panel)
    panel_values = 10 + 3 * len({name for cohort in in_panel for name in cohort.strategies})
    values = {
        "trace": 10 * slots,
        "totals": 7,
        "resources": 7 * resources,
        "panel": panel_rows * panel_values,
    }
    by_step = len(steps[kept_steps(setup, steps)]) * sum(values[name] for name in setup.recorded)
    return 8 * (by_step + _SUMMARY_COLUMNS * slots * len(setup.stretches))
