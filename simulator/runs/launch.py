"""`run`, from a scenario to its tables. `simulator.runs` gives an outline of the way."""

import dataclasses
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simulator.loading import ScenarioSource, load_scenario
from simulator.runs.capacity import check_disk, check_memory, count_threads
from simulator.runs.driver import Driver
from simulator.runs.fingerprint import fingerprint
from simulator.runs.plan import Plan
from simulator.runs.progress import ProgressBar
from simulator.runs.table_parts import TableForm
from simulator.runs.worker import Worker
from simulator.storage.destination import UNPICKLABLE, check_destination
from simulator.storage.folder_writer import FolderWriter
from simulator.storage.locking import locked
from simulator.storage.manifest import holds_run
from simulator.storage.memory_store import MemoryStore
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
    """Simulate every replicate of a scenario, in every cell if it has a sweep.

    The values depend only on the scenario and its seed: not on `threads` or `executor`, nor on
    whether the run was interrupted.

    Parameters
    ----------
    scenario : str, path, dict or Scenario
        The path of a YAML file, the name of a shipped example, the same content as a dict, or what
        `load_scenario` returns.
    out : str or path, optional
        A folder to store the run in. Running into it again does only what is missing. Without one,
        the run stays in memory.
    overrides : dict, optional
        Values to set by key path, such as ``{"population.agents": 100}``.
    threads : int, optional
        How many threads to use; all cores unless given. With an executor, it is how many tasks to
        keep going at once, and 64 unless given.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Where to play the replicates, in place of this process's threads. Its workers need the same
        release of ewasim, but no shared files.
    agent_class : type, optional
        A subclass of `EWAAgent` with a rule of your own. It selects the `mesa` engine.
    progress : bool, optional
        Whether to show progress on standard error. By default, only on a terminal.

    Returns
    -------
    Run
        The finished run, with its tables.

    Raises
    ------
    InputError
        If any cell is invalid, or the run would not fit in memory or on the disk. Nothing has been
        played or written then.
    RunFolderError
        If `out` holds something else, is being written by another process, or cannot be written.

    Examples
    --------
    >>> import simulator
    >>> small = {"population.agents": 100, "run.steps": 50, "run.replicates": 2, "run.seed": 1}
    >>> run = simulator.run("stable", overrides=small)
    >>> run.title
    'stable: 100 agents, 50 steps, 2 replicates, seed 1'
    >>> len(run.trace)  # 2 replicates × 50 steps × 2 routes
    200

    Stored in a folder, it has the same values.

    >>> simulator.run("stable", out="runs/small", overrides=small).trace.equals(run.trace)
    True
    """
    agent_rule = None
    if agent_class is not None:
        from simulator.engine.mesa.model import check_agent_class  # Mesa is slow to import

        check_agent_class(agent_class)
        agent_rule = fingerprint(agent_class)
        overrides = {**(overrides or {}), "run.engine": "mesa"}

    plan = Plan(load_scenario(scenario, overrides))

    if executor is None:
        threads = count_threads(threads)
        if not plan.gains_from_threads:
            threads = 1
        check_memory(plan, threads, stored=out is not None)
    else:
        threads = count_threads(_TASKS_FOR_AN_EXECUTOR if threads is None else threads)
    driver = Driver(threads, executor)

    if out is None:
        return _run_in_memory(plan, driver, agent_class, agent_rule, progress)
    return _run_into_folder(Path(out).expanduser(), plan, driver, agent_class, agent_rule, progress)


def _run_in_memory(
    plan: Plan,
    driver: Driver,
    agent_class: type | None,
    agent_rule: str | None,
    progress: bool | None,
) -> Run:
    scenario, store = plan.scenario, MemoryStore()
    tasks = plan.tasks([range(plan.replicate_count)], driver.threads, driver.is_local)
    form = TableForm.DEFERRED if plan.tables_can_wait and driver.is_local else TableForm.ARROW
    with ProgressBar(scenario.name, plan.seconds, progress) as bar:
        driver.play(tasks, Worker(scenario, agent_class, form), store, bar)
    metadata = {"seed": scenario.seed, "versions": versions(), "agent_rule": agent_rule}
    return Run(scenario, store, metadata)


def _run_into_folder(
    folder: Path,
    plan: Plan,
    driver: Driver,
    agent_class: type | None,
    agent_rule: str | None,
    progress: bool | None,
) -> Run:
    check_destination(folder, plan.scenario, agent_rule)  # before the lock's file is put there
    if agent_rule and agent_rule.endswith(UNPICKLABLE):
        cause = "the agent class uses a value that cannot be pickled, such as a generator"
        warnings.warn(f"{cause}, so this run cannot be resumed", stacklevel=3)
    if not holds_run(folder):
        check_disk(plan, folder)
    with locked(folder):
        # Again, since another process may have started a run there in the meantime.
        scenario = check_destination(folder, plan.scenario, agent_rule)
        writer = FolderWriter(folder, scenario, plan.replicate_count, agent_rule)
        tasks = (  # one at a time, since a saved state holds a whole population
            dataclasses.replace(task, saved_state=writer.saved_state(task.serial_numbers.start))
            for task in plan.tasks(writer.gaps(), driver.threads, driver.is_local)
        )
        share_left = sum(map(len, writer.missing)) / plan.replicate_count
        with ProgressBar(scenario.name, plan.seconds * share_left, progress) as bar:
            driver.play(tasks, Worker(scenario, agent_class, TableForm.PARQUET), writer, bar)
    return open_run(folder)
