"""`run`, from a scenario to its tables."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from simulator.loading import ScenarioSource, load_scenario
from simulator.runs.capacity import check_disk, check_memory, count_threads
from simulator.runs.driver import Store, drive
from simulator.runs.fingerprint import rule_print
from simulator.runs.folder_writer import FolderWriter
from simulator.runs.memory_store import Memory
from simulator.runs.plan import Plan, Task
from simulator.runs.progress import progress_bar
from simulator.runs.worker import Order
from simulator.storage.locking import claim, scenario_for
from simulator.storage.manifest import holds_run
from simulator.storage.run import Run, open_run
from simulator.version import versions

_TASKS_FOR_AN_EXECUTOR = 64


def run(
    scenario: ScenarioSource,
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    threads: int | None = None,
    executor: Any = None,
    agent_class: type | None = None,
    progress: bool | None = None,
) -> Run:
    """Simulate a scenario, and every cell if it has a sweep.

    Parameters
    ----------
    scenario
        The path of a YAML file, the name of an example, or a dict.
    out
        A folder to store the run in. Running into it again resumes. Without one, the run stays
        in memory.
    overrides
        Values to set by key path, such as ``{"population.agents": 100}``.
    threads
        All cores unless given. With an executor, how many tasks to keep going at once.
    executor
        A `concurrent.futures.Executor` or a Dask `Client`. Workers need no shared files.
    agent_class
        A subclass of `EWAAgent`, which selects the `mesa` engine.
    progress
        Whether to show progress. By default, only on a terminal.

    Examples
    --------
    >>> simulator.run("stable", overrides={"population.agents": 100}).trace  # doctest: +SKIP
    """
    rule = _describe_rule(agent_class)
    loaded = load_scenario(
        scenario, {**(overrides or {}), **({"run.engine": "mesa"} if rule else {})}
    )
    folder = None if out is None else Path(out).expanduser()
    plan = Plan(loaded)
    seats = count_threads(_TASKS_FOR_AN_EXECUTOR if executor and threads is None else threads)
    if executor is None:
        seats = seats if plan.threaded else 1
        check_memory(plan, seats, stored=folder is not None)
    executor = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor

    def carry_out(form: Any, tasks: Iterator[Task], store: Store, share_left: float = 1.0) -> None:
        order = Order(
            plan.scenario, agent_class if rule else None, form, remote=executor is not None
        )
        with progress_bar(loaded.name, plan.seconds * share_left, progress) as report:
            drive(order, tasks, store, seats, executor, report)

    if folder is None:
        memory = Memory()
        tasks = plan.tasks([range(plan.units)], seats, teams=executor is None)
        carry_out("lazy" if plan.records_can_wait and executor is None else "arrow", tasks, memory)
        return Run(
            loaded, memory, {"seed": loaded.seed, "versions": versions(), "agent_rule": rule}
        )
    scenario_for(folder, loaded, rule)
    if not holds_run(folder):
        check_disk(plan, folder)
    with claim(folder):
        plan.scenario = scenario_for(folder, loaded, rule)  # again, now that nobody can step in
        writer = FolderWriter(folder, plan, rule)
        share_left = sum(map(len, writer.missing)) / plan.units
        tasks = writer.resumed(plan.tasks(writer.gaps(), seats, teams=executor is None))
        carry_out("parquet", tasks, writer, share_left)
    return open_run(folder)


def _describe_rule(agent_class: type | None) -> str | None:
    if agent_class is None:
        return None
    from simulator.engine.mesa.model import check_agent_class

    check_agent_class(agent_class)
    return rule_print(agent_class)
