"""What one replicate needs in time, memory and disk, roughly."""

from typing import NamedTuple

from simulator.compiled.lanes import WIDTH
from simulator.engine.arrays import can_pack, varying_parameters
from simulator.engine.layout import blocks_for
from simulator.runs.tables import kept_steps
from simulator.scenario.frames import BY_STRATEGY
from simulator.scenario.setup import Setup

# Seconds on one recent core. They size the pieces of work and the estimates, and nothing else.
_PER_LANE, _PER_SLOT, _PER_DRAW, _PER_MESA_AGENT, _PER_STORED_BYTE = 7.5e-10, 6e-8, 6e-8, 6e-6, 3e-9
_MESA_AGENT_BYTES = 1500
_SUMMARY_COLUMNS = 50
_COPIES_TO_SUMMARISE = 2  # the shares, and both sorted windows


class Footprint(NamedTuple):
    """`memory` is held while it runs; `step_bytes` is one step's frames; `output` is its tables."""

    seconds: float
    memory: float
    step_bytes: float
    output: float
    lanes: float  # agents times strategies where threads can share a round, else 0
    rounds: float
    pack: float  # replicates come cheapest in multiples of this


def footprint(setup: Setup) -> Footprint:
    """The needs of one replicate of the setup."""
    run, batch, cohorts = setup.spec.run, setup.spec.population.batch, setup.cohorts
    slots, resources = len(setup.slots), len(setup.segments[0].game.resources)
    lanes = state = watched = 0
    for index, cohort in enumerate(cohorts):
        padded, size = blocks_for(cohort.size) * WIDTH, len(cohort.strategies)
        varying = max(sum(varying_parameters(s.behaviours[index])) for s in setup.segments)
        lanes += padded * size
        state += (
            padded * (8 * size * (3 if batch > 1 else 1) + 2 + 8 * (varying + bool(varying)))
            + 5 * 8 * WIDTH
        )
        watched += blocks_for(cohort.watched) * WIDTH
    per_round = _PER_SLOT * (slots + resources) / 2
    packed = run.engine == "arrays" and run.replicates >= WIDTH and can_pack(setup)
    if packed:
        per_round = per_round / 8 + _PER_LANE * sum(c.size * len(c.strategies) for c in cohorts)
    elif run.engine == "arrays":
        per_round += _PER_LANE * lanes
    elif run.engine == "counts":
        per_round, state = (
            per_round + _PER_DRAW * sum(len(c.strategies) ** 2 for c in cohorts) / 2,
            0,
        )
    else:
        agents = setup.spec.population.agents
        per_round, state = (
            1e-4 + _PER_MESA_AGENT * agents,
            agents * (_MESA_AGENT_BYTES + 8 * batch * (1 + slots)),
        )
    widest = max(len(cohort.strategies) for cohort in cohorts)
    step_bytes = 8 * (
        7 * slots + 4 + 2 * resources + 2 * batch * watched * (BY_STRATEGY + 3 * widest)
    )
    values = {"trace": 10 * slots, "totals": 7, "resources": 7 * resources}
    if watched:
        strategies = len(
            {name for cohort in cohorts if cohort.watched for name in cohort.strategies}
        )
        values["panel"] = batch * sum(c.watched for c in cohorts) * (10 + 3 * strategies)
    kept = len(range(run.steps)[kept_steps(setup, range(run.steps))])
    output = 8 * kept * sum(values[name] for name in setup.recorded)
    output += 8 * _SUMMARY_COLUMNS * slots * len(setup.segments)
    history = 8 * run.steps * slots * (1 + _COPIES_TO_SUMMARISE + (not setup.is_sewa))
    seconds = per_round * run.steps * batch + _PER_STORED_BYTE * output
    team_lanes = lanes if run.engine == "arrays" else 0
    return Footprint(
        seconds,
        state + history + 2 * step_bytes,
        step_bytes,
        output,
        team_lanes,
        run.steps * batch,
        WIDTH if packed else 1,
    )
