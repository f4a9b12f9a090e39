"""Making Mesa 3.3's DataCollector as sound as that of later releases."""

import copy
import functools
from typing import Any

import mesa


def mend(collector: Any) -> None:
    """Give a Mesa 3.3 collector the `collect` below. Any other collector is left as it is."""
    if isinstance(collector, mesa.DataCollector) and not hasattr(collector, "_collection_steps"):
        collector.collect = functools.partial(_collect, collector)


def _collect(collector: Any, model: mesa.Model) -> None:
    """Collect one row for the step, in a way that mends two faults.

    Agents' values are stored by reference, so a later change in place would rewrite them. And
    `batch_run` looks up both the model's and the agents' values by the row's number, though the
    agents' are stored by `model.steps`, which is one higher.
    """
    steps = vars(collector).setdefault("_steps_collected", [])
    if steps[-1:] == [model.steps]:  # a subclass collects too; the later values stand
        for rows in (steps, *collector.model_vars.values()):
            rows.pop()
    type(collector).collect(collector, model)
    steps.append(model.steps)
    uncopied = {id(each): each for each in (model, *model.agents)}
    for records in (collector._agent_records, collector._agenttype_records):
        if model.steps in records:
            records[len(steps) - 1] = copy.deepcopy(records.pop(model.steps), uncopied)
