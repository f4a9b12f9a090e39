"""The decorators that compile."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from simulator.compiled.cache import KernelCache

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Structs = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counts, handing an array on costs nothing and threads share no counter.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}


def formula(function: Function) -> Function:
    """Compile a small function into each kernel that calls it. It cannot allocate arrays."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def routine(function: Function) -> Function:
    """Like `formula`, for a larger function that kernels call rather than absorb."""
    return register_jitable(**_OPTIONS)(function)


def overload(function: Callable[..., Any], choose: Callable[..., Any]) -> None:
    """Make `function` a formula whose body `choose` picks from the types of its arguments."""
    options: Any = {"forceinline": True, **_OPTIONS}
    numba.extending.overload(function, jit_options=options, strict=False)(choose)


def kernel(function: Function) -> Function:
    """Compile a function for Python to call, without the GIL. It cannot allocate arrays."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        dispatcher._cache = KernelCache(function)
    return dispatcher
