"""A fingerprint of a user's agent class, so that an edited rule never gets a folder's old results.

It is a hash of the class's pickle. Pickle follows all data, but writes only the name of a class,
function or module, so here it is given the content of those that are the user's own. cloudpickle
and Dask's `tokenize` will not do: they miss an edit to anything that can be imported.
"""

import dis
import hashlib
import inspect
import io
import pickle
import secrets
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import CodeType, MappingProxyType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from simulator.storage.destination import UNPICKLABLE

_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
# Pickle refuses these, and no rule depends on which one it has.
_WITHOUT_CONTENT = (io.TextIOWrapper, type(threading.Lock()), type(threading.RLock()))
_ATTRIBUTES_THAT_MATTER = {
    CodeType: ("co_code", "co_consts", "co_names", "co_varnames"),  # not its file or line numbers
    MethodType: ("__func__", "__self__"),
    property: ("fget", "fset"),
    cached_property: ("func",),
}


def fingerprint(agent_class: type) -> str:
    """The class's name and a hash. If it cannot be pickled, the result matches no other."""
    digest = hashlib.sha256()
    pickler = _ContentPickler(SimpleNamespace(write=digest.update), protocol=4)
    pickler.own_package = agent_class.__module__.partition(".")[0]
    try:
        pickler.dump(agent_class)
    except Exception:  # each library refuses in its own way
        return f"{agent_class.__name__} {secrets.token_hex(6)} {UNPICKLABLE}"
    return f"{agent_class.__name__} {digest.hexdigest()[:12]}"


class _ContentPickler(pickle.Pickler):
    own_package: str  # the user's, even if it is installed

    def reducer_override(self, value: Any) -> Any:
        """Pickle's hook for writing something else in an object's place."""
        if callable(value) and self._is_in_a_library(value):
            return NotImplemented
        if inspect.ismodule(value):
            content: Any = value.__name__ if self._is_library(value.__name__) else _members(value)
        elif inspect.isclass(value):
            content = value.__name__, type(value), value.__bases__, _members(value)
        elif isinstance(value, _WITHOUT_CONTENT):
            content = type(value).__name__
        elif inspect.isfunction(value) and hasattr(value, "registry"):  # from singledispatch
            content = value.registry
        elif inspect.isfunction(value):
            used = [value.__globals__.get(name) for name in _global_names(value.__code__)]
            used += [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            content = value.__code__, used, defaults, _members(value)
        elif type(value) in _ATTRIBUTES_THAT_MATTER:
            content = [getattr(value, name) for name in _ATTRIBUTES_THAT_MATTER[type(value)]]
        elif self._is_library_decorator(type(value)) and hasattr(value, "__wrapped__"):
            content = value.__wrapped__  # under staticmethod, cache or njit, say
        elif isinstance(value, MappingProxyType):
            content = dict(value)
        else:
            return NotImplemented
        return object, (), [content]  # as an object's state, it may refer back to the object

    def persistent_id(self, value: Any) -> Any:
        """Pickle's hook for every value. It evens out what would differ between processes."""
        if type(value) is str:
            return sys.intern(value)  # pickle notes whether equal strings are one object
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if value is np.random.random.__self__:  # type: ignore[attr-defined]
            return "NumPy's unseeded generator, which each distribution of scipy.stats holds"
        return None

    def _is_in_a_library(self, definition: Any) -> bool:
        module, name = getattr(definition, "__module__", ""), getattr(definition, "__name__", "")
        found = getattr(sys.modules.get(module), name, None)
        return found is definition and self._is_library(module)

    def _is_library_decorator(self, kind: type) -> bool:
        return hasattr(kind, "__get__") and self._is_library(kind.__module__)

    def _is_library(self, module: str) -> bool:
        package = module.partition(".")[0]
        file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
        installed = package != self.own_package and any(map(file.is_relative_to, _LIBRARIES))
        return installed or package in ("simulator", *sys.builtin_module_names)


def _members(owner: Any) -> dict[str, Any]:
    """What a module, class or function holds, less Python's own notes such as `__file__`."""
    members = vars(owner).items()
    return {name: v for name, v in members if callable(v) or not name.startswith(("__", "_abc_"))}


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _global_names(inner)
