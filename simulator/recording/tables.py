"""From records and statistics to the rows of each table."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.learning.rules import DEFAULT_RULE
from simulator.model.cohorts import Cohort
from simulator.model.population import draw_parameters, portions
from simulator.model.setup import Setup, Stretch
from simulator.recording import step_records as at
from simulator.recording.columns import Columns, Labels, labels, spread
from simulator.recording.step_records import BY_STRATEGY, StepRecords

TABLES = ("trace", "totals", "resources", "panel", "agents", "summary")
# The summary's stored column of `invariant.RECORD`s. Users' tables leave it out.
BINNED = "_binned"

_TRACE = {
    "share": at.SHARE,
    "probability": at.PROBABILITY,
    "attraction": at.ATTRACTION,
    "cost": at.COST,
    "discounted_cost": at.DISCOUNTED_COST,
    "perturbed_cost": at.PERTURBED_COST,
}
_TOTALS = {
    "social_cost": at.SOCIAL_COST,
    "revenue": at.REVENUE,
    "potential": at.POTENTIAL,
    "switch_rate": at.SWITCH_RATE,
}
_BY_STRATEGY = {"payoff": at.PAYOFFS, "attraction": at.ATTRACTIONS, "probability": at.PROBABILITIES}
_AGENT_ROWS_AT_ONCE = 2**18


class PlayedSteps(NamedTuple):
    """Some steps of some replicates. `kept` picks the stored ones among the records' steps."""

    setup: Setup
    stretch: Stretch
    replicates: range
    steps: range
    records: StepRecords
    kept: slice = slice(None)

    def keys(self, *inner: int) -> tuple[Columns, tuple[int, ...]]:
        """The cell, replicate and step columns, for rows with these further axes."""
        steps, more = np.array(self.steps[self.kept]), (None,) * len(inner)
        shape = (len(self.replicates), len(steps), *inner)
        index = {
            "cell": self.setup.cell,
            "replicate": np.array(self.replicates)[(slice(None), None, *more)],
            "step": steps[(slice(None), *more)],
        }
        return {name: spread(values, shape) for name, values in index.items()}, shape


def kept_steps(setup: Setup, steps: range) -> slice:
    """The positions among the steps of those that `record.every` and `record.last` keep."""
    first = max(steps.start, setup.steps - (setup.record_last or setup.steps))
    return slice(first + -first % setup.record_every - steps.start, None, setup.record_every)


def trace(chunk: PlayedSteps) -> Columns:
    """A row for each replicate, step, group and strategy."""
    (columns, shape), slots = chunk.keys(len(chunk.setup.slots)), chunk.records.slots
    columns |= {name: spread(values, shape) for name, values in slot_labels(chunk.setup).items()}
    return columns | {name: slots[i, :, chunk.kept].flatten() for name, i in _TRACE.items()}


def totals(chunk: PlayedSteps) -> Columns:
    """A row for each replicate and step."""
    (columns, _), values = chunk.keys(), chunk.records.totals
    return columns | {name: values[i, :, chunk.kept].flatten() for name, i in _TOTALS.items()}


def resources(chunk: PlayedSteps) -> Columns:
    """A row for each replicate, step and resource."""
    stated, values = chunk.stretch.game.resources, chunk.records.resources[:, :, chunk.kept]
    columns, shape = chunk.keys(len(stated))
    closed = np.array([resource.closed for resource in stated])
    return columns | {
        "resource": spread(labels([resource.name for resource in stated]), shape),
        "load": values[at.LOAD].flatten(),
        "cost": np.where(closed, np.nan, values[at.RESOURCE_COST]).ravel(),
        "toll": spread([resource.toll for resource in stated], shape),
    }


def panel(chunk: PlayedSteps) -> Columns:
    """A row for each replicate, step, round and followed agent, in that order."""
    setup, game, batch = chunk.setup, chunk.stretch.game, chunk.setup.batch
    cohorts = [cohort for cohort in setup.cohorts if cohort.followed]
    counts = [cohort.followed for cohort in cohorts]
    recorded = chunk.records.panel
    recorded = recorded.reshape(len(recorded), -1, batch, *recorded.shape[2:])[:, chunk.kept]
    index, shape = chunk.keys(batch, sum(counts))
    names = tuple(dict.fromkeys(name for cohort in cohorts for name in cohort.strategies))
    positions = {name: position for position, name in enumerate(names)}
    choices = np.empty(shape, np.int32)
    values = np.full((len(_BY_STRATEGY), len(names), *shape), np.nan)
    for cohort, stop in zip(cohorts, np.cumsum(counts), strict=True):
        members = slice(stop - cohort.followed, stop)
        codes = np.array([positions[name] for name in cohort.strategies], np.int32)
        choices[..., members] = codes[recorded[..., at.CHOICE, members].astype(np.intp)]
        for strategy, name in enumerate(cohort.strategies):
            for kind in _BY_STRATEGY.values():
                if kind != at.PAYOFFS or game.is_open(name):
                    column = recorded[..., BY_STRATEGY + 3 * strategy + kind, members]
                    values[kind, positions[name], ..., members] = column
    paid = recorded[..., at.PAID, :].flatten()
    agents = np.concatenate([np.arange(c.first_agent, c.first_agent + c.followed) for c in cohorts])
    return {
        "cell": index["cell"],
        "replicate": index["replicate"],
        "agent": spread(agents, shape),
        "step": index["step"],
        "round": spread(np.arange(batch)[:, None], shape),
        **{key: spread(texts, shape) for key, texts in _cohort_labels(cohorts, counts).items()},
        "choice": Labels(choices.ravel(), names),
        "cost": paid,
        "payoff": game.endowment - paid,
        "discounted_cost": recorded[..., at.OWN_DISCOUNTED_COST, :].flatten(),
        **_state_columns(setup, recorded),
        **{
            f"{prefix}_{name}": values[kind, position].ravel()
            for prefix, kind in _BY_STRATEGY.items()
            for position, name in enumerate(names)
        },
    }


def _state_columns(setup: Setup, recorded: Floats) -> Columns:
    """The state of the followed agents' rules. Under a rule without `experience`, that is 1."""
    shape = recorded[..., 0, :].shape
    columns, first = {"experience": np.ones(shape)}, 0
    for cohort, behaviour in zip(setup.cohorts, setup.stretches[0].behaviours, strict=True):
        members = slice(first, first := first + cohort.followed)
        for position, name in enumerate(behaviour.rule.state):
            if name not in columns:
                columns[name] = np.full(shape, np.nan)
            columns[name][..., members] = recorded[..., at.state_column(position), members]
    return {name: values.ravel() for name, values in columns.items()}


def parameter_columns(setup: Setup) -> list[str]:
    """The parameters in the table `agents`: the default rule's, ε, and any other rule's."""
    others = (name for rule in setup.rules for name in rule.parameters)
    return list(dict.fromkeys([*DEFAULT_RULE.parameters, "epsilon", *others]))


def agents(setup: Setup) -> Iterator[Columns]:
    """A row for each replicate and agent, with its parameters before any event."""
    count, behaviours = setup.replicates, setup.stretches[0].behaviours
    together = max(1, _AGENT_ROWS_AT_ONCE // setup.agents)
    names, parameters = _cohort_labels(setup.cohorts, 1), parameter_columns(setup)
    for first in range(0, count, together):
        replicates, held, rows = range(first, min(first + together, count)), [], 0
        for index, (cohort, behaviour) in enumerate(zip(setup.cohorts, behaviours, strict=True)):
            for portion in portions(cohort):
                own = draw_parameters(setup, behaviour, replicates, portion)
                if "lambda" in own:
                    own["epsilon"] = -np.expm1(-own["lambda"])
                drawn = [own.get(name, np.nan) for name in parameters]
                keys = np.array(replicates)[:, None], np.arange(portion.start, portion.stop), index
                held.append(np.array(np.broadcast_arrays(*keys, *drawn)))
                rows += len(portion)
                if rows > _AGENT_ROWS_AT_ONCE or portion.stop == setup.agents:
                    yield _agent_rows(setup.cell, names, parameters, np.concatenate(held, axis=2))
                    held, rows = [], 0


def _agent_rows(
    cell: int, by_cohort: dict[str, Labels], parameters: list[str], values: Any
) -> Columns:
    flat = values.reshape(len(values), -1)
    replicates, agents, cohorts = flat[:3].astype(np.int64)
    return {
        "cell": np.full(len(agents), cell),
        "replicate": replicates,
        "agent": agents,
        **{key: Labels(codes[cohorts], names) for key, (codes, names) in by_cohort.items()},
        **dict(zip(parameters, flat[3:], strict=True)),
    }


def _cohort_labels(cohorts: Sequence[Cohort], repeats: Any) -> dict[str, Labels]:
    """`group` and, on a network, `pair`, with each cohort's entry repeated."""
    found = {"group": labels([cohort.group for cohort in cohorts])}
    if cohorts[0].pair:
        found["pair"] = labels([cohort.pair for cohort in cohorts])
    return {key: Labels(np.repeat(codes, repeats), names) for key, (codes, names) in found.items()}


def slot_labels(setup: Setup) -> dict[str, Labels]:
    """`group`, `strategy` and, on a network, `pair`, for each slot."""
    sizes = [len(cohort.strategies) for cohort in setup.cohorts]
    return _cohort_labels(setup.cohorts, sizes) | {
        "strategy": labels([name for _, name in setup.slots])
    }


STEP_TABLES = {"trace": trace, "totals": totals, "resources": resources, "panel": panel}
