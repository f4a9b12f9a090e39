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
_INLINED: Any = {"forceinline": True, **_OPTIONS}


def formula(function: Function) -> Function:
    """Compile a small function into each kernel that calls it. It cannot allocate arrays."""
    return register_jitable(**_INLINED)(function)


def routine(function: Function) -> Function:
    """Like `formula`, for a larger function that kernels call rather than absorb."""
    return register_jitable(**_OPTIONS)(function)


def overload(function: Callable[..., Any], choose: Callable[..., Any]) -> None:
    """Make `function` a formula whose body `choose` picks from the types of its arguments."""
    numba.extending.overload(function, jit_options=_INLINED, strict=False)(choose)


def overload_method(kind: type, name: str, choose: Callable[..., Any]) -> None:
    """Like `overload`, for a method of a Numba type."""
    options: Any = {"jit_options": _INLINED, "strict": False}
    numba.extending.overload_method(kind, name, **options)(choose)


def return_type(function: Callable[..., Any], *argument_types: Any) -> Any:
    """Compile a formula by itself, only to learn what it returns or why it cannot compile."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
    compiled: Any = numba.njit(argument_types, **options)(function)
    return compiled.nopython_signatures[0].return_type


def kernel(function: Function) -> Function:
    """Compile a function for Python to call, without the GIL. It cannot allocate arrays."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        dispatcher._cache = KernelCache(function)
    return dispatcher
