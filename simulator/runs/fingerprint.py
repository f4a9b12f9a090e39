"""A fingerprint of a user's agent class, so that an edited rule is another run.

It follows the user's code and all data that the class refers to, and stops at the code of installed
libraries. Nothing in it is an address or a line number.
"""

import contextlib
import dis
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, MappingProxyType
from typing import Any

import numpy as np

_LITERALS = (int, float, complex, str, bytes, bool, type(None))
_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
# It is unseeded, and every distribution of scipy.stats holds it.
_GLOBAL_GENERATOR = np.random.random.__self__  # type: ignore[attr-defined]
_BOOKKEEPING = ("_abc_impl", "_clear_cache")  # of abstract classes, and of singledispatch


def rule_print(agent_class: type) -> str:
    """The class's name and a hash of what it does."""
    home, digest = agent_class.__module__.partition(".")[0], hashlib.sha256()
    seen: dict[int, tuple[int, Any]] = {}  # holding each object keeps its id from being used again
    waiting: list[Any] = [agent_class]
    while waiting:
        value = waiting.pop()
        if type(value) in _LITERALS:
            digest.update(value if isinstance(value, bytes) else repr(value).encode())
        elif id(value) in seen:
            digest.update(f"<as {seen[id(value)][0]}>".encode())
        else:
            if type(value) not in (tuple, frozenset):  # the compiler shares these as it likes
                seen[id(value)] = len(seen), value
            parts = list(_parts(value, home))
            waiting += *parts, len(parts)
        digest.update(b",")
    return f"{agent_class.__name__} {digest.hexdigest()[:12]}"


def _parts(value: Any, home: str) -> Iterable[Any]:
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_consts
    if type(value) in (tuple, list):
        return value
    if type(value) in (dict, MappingProxyType):
        return value.items()
    if type(value) in (set, frozenset):
        return sorted(value, key=repr)
    if inspect.ismodule(value):
        return _members(value) if _is_users(value.__name__, home) else [value.__name__]
    if inspect.isclass(value):
        own = _is_users(value.__module__, home)
        return (*value.__bases__, *_members(value)) if own else [value.__name__]
    if inspect.isfunction(value):
        own = _is_users(value.__globals__.get("__name__", home), home)
        return *(_workings(value) if own else [value.__name__]), *_members(value)
    if value is _GLOBAL_GENERATOR:
        return []
    if isinstance(value, property):
        return value.fget, value.fset
    if wrapped := _wrapped(value):
        return [wrapped]
    return _state(value)


def _members(owner: Any) -> Iterator[tuple[str, Any]]:
    for name, value in vars(owner).items():
        if name not in _BOOKKEEPING and (callable(value) or not name.startswith("__")):
            yield name, value


def _workings(function: Any) -> Iterator[Any]:
    """Its code, and the values that it takes from outside."""
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    yield from map(function.__globals__.get, _global_names(function.__code__))
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # not yet assigned
            yield cell.cell_contents


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _global_names(inner)


def _wrapped(value: Any) -> Any:
    """What a decorator such as `staticmethod`, `cache` or `njit` stands for."""
    return getattr(value, "__wrapped__", None) if hasattr(type(value), "__get__") else None


def _state(value: Any) -> list[Any]:
    """An object as pickle takes it apart. One that it cannot, such as a lock, has only its type."""
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # each library refuses in its own way
        return [type(value), getattr(value, "__dict__", None)]
    if isinstance(reduced, str):
        return [reduced]
    if inspect.ismethod(value):  # which pickle knows only by its name
        return [value.__func__, value.__self__]
    return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]


def _is_users(module: str, home: str) -> bool:
    """Whether a module belongs to the rule's own package, or lies outside all libraries."""
    package, file = module.partition(".")[0], getattr(sys.modules.get(module), "__file__", None)
    outside = file and not any(map(Path(file).is_relative_to, _LIBRARIES))
    return package != "simulator" and (package == home or bool(outside))
