"""What one replicate needs in time, memory and disk, roughly."""

from typing import NamedTuple

from simulator.compiled.lanes import WIDTH
from simulator.engine.arrays import can_pack, varying_parameters
from simulator.engine.layout import blocks_for
from simulator.model.setup import Setup
from simulator.recording.step_records import BY_STRATEGY, RESOURCE_COLUMNS, SLOT_COLUMNS, TOTALS
from simulator.recording.tables import kept_steps

CHUNK_BYTES = 8 * 2**20  # of records at a time

# Seconds on one recent core. They size the pieces of work and the estimates, and nothing else.
_PER_LANE, _PER_SLOT, _PER_DRAW, _PER_MESA_AGENT = 7.5e-10, 6e-8, 6e-8, 6e-6
_PER_STORED_BYTE, _PER_CELL = 3e-9, 2e-3
_MESA_AGENT_BYTES = 1500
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
    pack: float  # replicates come cheapest in multiples of this


def footprint(setup: Setup) -> Footprint:
    """The needs of one replicate of the setup."""
    batch, slots = setup.batch, len(setup.slots)
    resources, agents = len(setup.stretches[0].game.resources), setup.agents
    step_bytes, output = _step_bytes(setup, resources), _output(setup, resources)
    lanes, state, node_lanes = _sizes(setup)
    fits = len(setup.stretches) == 1 and WIDTH * step_bytes * setup.steps < CHUNK_BYTES / 2
    packed = setup.engine == "arrays" and setup.replicates >= WIDTH and can_pack(setup)
    packed = packed and (fits or not setup.recorded)
    per_round = _PER_SLOT * (slots + resources) / 2
    if packed:
        per_round = per_round / 8 + _PER_LANE * sum(c.size for c, _ in setup.slots)
    elif setup.engine == "arrays":
        per_round += _PER_LANE * lanes
    elif setup.engine == "counts":
        per_round += _PER_DRAW * sum(len(c.strategies) ** 2 for c in setup.cohorts) / 2
        state = 0
    else:
        per_round = 1e-4 + _PER_MESA_AGENT * agents
        state = agents * (_MESA_AGENT_BYTES + 8 * batch * (1 + slots))
    limits = 2 - setup.is_sewa
    history = 8 * setup.steps * slots * (_COPIES_TO_SUMMARISE + limits)
    limit_steps = limits * (setup.steps + _STEPS_TO_SETTLE * len(setup.stretches))
    return Footprint(
        seconds=per_round * setup.steps * batch + _PER_STORED_BYTE * output,
        memory=state + history + 2 * step_bytes,
        step_bytes=step_bytes,
        output=output,
        lanes=lanes if setup.engine == "arrays" else 0,
        rounds=setup.steps * batch,
        limit_seconds=_PER_CELL * limits * len(setup.stretches)
        + 2 * _PER_LANE * node_lanes * limit_steps,
        pack=WIDTH if packed else 1,
    )


def _sizes(setup: Setup) -> tuple[int, int, int]:
    """The agents' lanes and bytes in the `arrays` engine, and the lanes of a limit."""
    lanes = state = node_lanes = 0
    copies = 3 if setup.batch > 1 else 1
    for index, cohort in enumerate(setup.cohorts):
        padded, size = blocks_for(cohort.size) * WIDTH, len(cohort.strategies)
        varying = max(sum(varying_parameters(s.behaviours[index])) for s in setup.stretches)
        lanes += padded * size
        state += padded * (8 * size * copies + 2 + 8 * (varying + bool(varying))) + 5 * 8 * WIDTH
        node_lanes += min(WIDTH * 10**varying, 10_000) * size
    return lanes, state, node_lanes


def _step_bytes(setup: Setup, resources: int) -> int:
    watched = sum(blocks_for(cohort.watched) * WIDTH for cohort in setup.cohorts)
    columns = BY_STRATEGY + 3 * max(len(cohort.strategies) for cohort in setup.cohorts)
    record = TOTALS + RESOURCE_COLUMNS * resources + SLOT_COLUMNS * len(setup.slots)
    return 8 * (record + 2 * setup.batch * watched * columns)


def _output(setup: Setup, resources: int) -> int:
    slots, steps = len(setup.slots), range(setup.steps)
    followed = [cohort for cohort in setup.cohorts if cohort.watched]
    panel_rows = setup.batch * sum(cohort.watched for cohort in followed)
    panel_columns = 10 + 3 * len({name for cohort in followed for name in cohort.strategies})
    values = {
        "trace": 10 * slots,
        "totals": 7,
        "resources": 7 * resources,
        "panel": panel_rows * panel_columns,
    }
    by_step = len(steps[kept_steps(setup, steps)]) * sum(values[name] for name in setup.recorded)
    return 8 * (by_step + _SUMMARY_COLUMNS * slots * len(setup.stretches))
