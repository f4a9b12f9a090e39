"""The decorators that compile, and the cache that keeps their work."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
import platformdirs
from numba.extending import register_jitable
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Records = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (simulator[\w.]*) import", re.MULTILINE)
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
    users_folder = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    base = Path(users_folder or platformdirs.user_cache_dir("ewasim"))
    numba.config.CACHE_DIR = str(base / _stamp(function.__module__))  # type: ignore[attr-defined]
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        dispatcher.enable_caching()
    numba.config.CACHE_DIR = users_folder  # type: ignore[attr-defined]
    return dispatcher


@functools.cache
def _stamp(module: str) -> str:
    """A hash of a module and all it imports, since Numba misses edits in a callee's file."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    imported = [_stamp(name.decode()) for name in _OWN_IMPORT.findall(source)]
    return hashlib.sha256(source + "".join(imported).encode()).hexdigest()[:16]
