"""Refusing, before anything is written, a run that this machine cannot hold."""

import shutil
from pathlib import Path
from typing import NamedTuple

from simulator.compiled.team import usable_cores
from simulator.errors import InputError
from simulator.machine import free_memory
from simulator.printing import in_bytes
from simulator.readers.yaml_text import KeyPath
from simulator.runs.plan import PIECE_BYTES, Plan
from simulator.scenario.fields import number
from simulator.scenario.keys import BadKey

MAX_THREADS = 4096
_PROGRAM_BYTES = 300e6
_STORED_PER_RAW_BYTE = 0.6
_COPIES_OF_A_PIECE = 6  # frames, columns, Arrow and Parquet, and one waiting to be written


class Estimate(NamedTuple):
    """A run's rough needs, in seconds and bytes."""

    seconds: float
    memory: float
    disk: float


def estimate_needs(plan: Plan, threads: int, stored: bool = True) -> Estimate:
    """The time leaves out start-up and compiling."""
    held = min(plan.total.output, threads * PIECE_BYTES) * _COPIES_OF_A_PIECE
    memory = (
        _PROGRAM_BYTES + plan.working_memory(threads) + (held if stored else 2 * plan.total.output)
    )
    busy = threads if plan.threaded and (plan.units > 1 or plan.total.lanes > 16384) else 1
    return Estimate(plan.seconds / busy, memory, stored * _STORED_PER_RAW_BYTE * plan.total.output)


def check_memory(plan: Plan, threads: int, stored: bool) -> None:
    """Raise InputError, naming the key to change, if the run would not fit in memory."""
    needed, free = estimate_needs(plan, threads, stored).memory - _PROGRAM_BYTES, free_memory()
    if needed <= free:
        return
    cause = f"the run needs about {in_bytes(needed)} of memory, and {in_bytes(free)} is free"
    if plan.working_memory(threads) < needed / 2:
        raise _too_large(plan, _largest_output(plan), cause, "store it with out=, or record less")
    cell = int(plan.needs[:, 1].argmax())
    setup, (_, memory, step_bytes, *_) = plan.scenario.setup(cell), plan.needs[cell]
    if 4 * step_bytes > memory:
        raise _too_large(plan, ("record", "agents"), cause, "follow fewer agents", cell)
    if 48 * setup.steps * len(setup.slots) > memory:
        fix = "summaries keep each step's shares, so use fewer steps and more replicates"
        raise _too_large(plan, ("run", "steps"), cause, fix, cell)
    fix = "use fewer agents; with observed costs, run.engine: counts takes any number"
    raise _too_large(plan, ("population", "agents"), cause, fix, cell)


def check_disk(plan: Plan, folder: Path) -> None:
    """Raise InputError if the run would not fit on the folder's disk."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    needed, free = estimate_needs(plan, 1).disk, shutil.disk_usage(existing).free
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
    setup = plan.scenario.setup()
    if "panel" in setup.recorded:
        return ("record", "agents")
    return ("run", "steps" if setup.steps >= setup.replicates else "replicates")


def _too_large(plan: Plan, path: KeyPath, cause: str, fix: str, cell: int = 0) -> InputError:
    scenario = plan.scenario
    return scenario.sweep.apply(scenario.document, cell).explain(BadKey(path, cause, fix))
