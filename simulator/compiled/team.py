"""Signals between compiled threads and the Python thread that watches them.

A step of 10,000 agents takes less time than waking a thread, so a team's threads stay in the
kernel and meet at a spinning barrier.
"""

import os
import sys
from concurrent.futures import CancelledError
from typing import Any

import numpy as np
from numba import config, types

from simulator.compiled.jit import Integers, formula
from simulator.compiled.lanes import intrinsic

_LINE = 16  # each signal has a cache line to itself
STOP, PROGRESS, _ARRIVALS = 0, _LINE, 2 * _LINE
_SPINS_BEFORE_YIELDING = 2000
_yield_processor = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)


def usable_cores() -> int:
    """How many cores this process may use. NUMBA_NUM_THREADS can lower it."""
    most: int = config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return min(most, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else most


def new_signals(threads: int = 1) -> Integers:
    """A stop flag, a count of the rounds played, and each thread's count of meetings."""
    return np.zeros(_ARRIVALS + threads * _LINE, np.int64)


def raise_if_stopped(signals: Integers | None) -> None:
    """Abandon the work in hand if the run was told to stop. Its state is then half updated."""
    if signals is not None and signals[STOP]:
        raise CancelledError


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


@intrinsic
def _acquire(context: Any, signals: Any, index: int) -> Any:
    def build(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load_atomic(_address(context, builder, *call), "acquire", 8)

    return types.int64(signals, types.intp), build


@intrinsic
def _release(context: Any, signals: Any, index: int, value: int) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store_atomic(arguments[2], address, "release", 8)
        return context.get_dummy_value()

    return types.void(signals, types.intp, types.int64), build


@formula
def stopped(signals: Integers) -> bool:
    """Whether the run was told to stop."""
    return _acquire(signals, STOP) != 0


@formula
def meet(signals: Integers, thread: int, threads: int) -> None:
    """Wait until every thread has come here as often as this one, or the run is stopped."""
    meetings = signals[_ARRIVALS + thread * _LINE] + 1
    _release(signals, _ARRIVALS + thread * _LINE, meetings)
    for other in range(threads):
        spins = 0
        while _acquire(signals, _ARRIVALS + other * _LINE) < meetings and not stopped(signals):
            spins += 1
            if spins > _SPINS_BEFORE_YIELDING:
                _yield_processor()
