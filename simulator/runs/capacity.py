"""Refusing, before anything is written, a run that this machine cannot hold."""

import shutil
from pathlib import Path
from typing import NamedTuple

from simulator.compiled.team import usable_cores
from simulator.errors import InputError
from simulator.machine import free_memory
from simulator.printing import in_bytes
from simulator.readers.yaml_text import KeyPath
from simulator.runs.plan import LANES_FOR_A_THREAD, PIECE_BYTES, Plan
from simulator.scenario.fields import number
from simulator.scenario.keys import BadKey

MAX_THREADS = 4096
_PROGRAM_BYTES = 300e6  # Python and the libraries
_BYTES_PER_KEPT_SHARE = 24  # of one strategy at one step, which the summary needs
_STORED_PER_RAW_BYTE = 0.6
_COPIES_OF_A_PIECE = 6  # records, columns, Arrow and Parquet, and one waiting to be written


class Requirements(NamedTuple):
    """What a whole run needs, roughly: time in seconds, and memory and disk in bytes."""

    seconds: float
    memory: float
    disk: float


def requirements(plan: Plan, threads: int, stored: bool = True) -> Requirements:
    """What the run needs if it is `stored` in a folder, or else kept in memory.

    The time leaves out start-up and compiling.
    """
    output = plan.total.output
    if stored:
        table_memory = min(output, threads * PIECE_BYTES) * _COPIES_OF_A_PIECE
        disk = _STORED_PER_RAW_BYTE * output
    else:
        table_memory, disk = 2 * output, 0.0
    divisible = plan.replicate_count > 1 or plan.total.lanes > 2 * LANES_FOR_A_THREAD
    busy_threads = threads if plan.gains_from_threads and divisible else 1
    memory = _PROGRAM_BYTES + plan.working_memory(threads) + table_memory
    return Requirements(plan.seconds / busy_threads, memory, disk)


def check_memory(plan: Plan, threads: int, stored: bool) -> None:
    """Raise InputError, naming the key to change, if the run would not fit in memory."""
    needed, free = requirements(plan, threads, stored).memory - _PROGRAM_BYTES, free_memory()
    if needed <= free:
        return
    cause = f"the run needs about {in_bytes(needed)} of memory, and {in_bytes(free)} is free"
    if plan.working_memory(threads) < needed / 2:
        raise _too_large(plan, _largest_output(plan), cause, "store it with out=, or record less")
    # Blame whatever takes over half of a replicate's memory.
    cell = plan.largest_cell()
    setup, needs = plan.scenario.setup(cell), plan.footprint(cell)
    if 2 * needs.step_bytes > needs.memory / 2:
        raise _too_large(plan, ("record", "agents"), cause, "follow fewer agents", cell)
    if _BYTES_PER_KEPT_SHARE * setup.steps * len(setup.slots) > needs.memory / 2:
        fix = "summaries keep each step's shares, so use fewer steps and more replicates"
        raise _too_large(plan, ("run", "steps"), cause, fix, cell)
    fix = "use fewer agents; with observed costs, run.engine: counts takes any number"
    raise _too_large(plan, ("population", "agents"), cause, fix, cell)


def check_disk(plan: Plan, folder: Path) -> None:
    """Raise InputError if the run would not fit on the folder's disk."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    needed, free = requirements(plan, 1).disk, shutil.disk_usage(existing).free
    if needed > free:
        cause = f"the run needs about {in_bytes(needed)} of disk, and {in_bytes(free)} is free"
        fix = "store less, with record.every, record.last, record.agents or record.trace: false"
        raise _too_large(plan, _largest_output(plan), cause, fix)


def count_threads(threads: object) -> int:
    """The number asked for, checked, or else the cores that this process may use."""
    if threads is None:
        return usable_cores()
    try:
        return number(1, MAX_THREADS, whole=True).read(threads)
    except InputError as error:
        raise InputError(error.cause, error.fix, "threads") from None


def _largest_output(plan: Plan) -> KeyPath:
    """The key that does most to make the tables large."""
    setup = plan.scenario.setup()
    if "panel" in setup.recorded:
        return ("record", "agents")
    return ("run", "steps" if setup.steps >= setup.replicates else "replicates")


def _too_large(plan: Plan, path: KeyPath, cause: str, fix: str, cell: int = 0) -> InputError:
    scenario = plan.scenario
    return scenario.sweep.apply(scenario.document, cell).explain(BadKey(path, cause, fix))
