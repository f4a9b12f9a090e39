"""A fingerprint of a user's agent class, so that an edited rule is another run.

It follows the user's own code and data wherever the class refers to them, and stops at installed
libraries. Nothing in it is an address or a line number.
"""

import dis
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

_LITERALS = (int, float, complex, str, bytes, range, type(None))
# Where decorators, methods, properties and partial functions keep what they stand for.
_WRAPPED = ("__wrapped__", "__func__", "fget", "func", "args", "keywords")
_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())


def rule_print(agent_class: type) -> str:
    """The class's name and a hash of what it does."""
    home = agent_class.__module__.partition(".")[0]
    seen: dict[int, Any] = {}  # holding each object keeps its id from being used again

    def content(value: Any) -> Any:
        if isinstance(value, _LITERALS):
            return value
        if id(value) in seen:
            return ...
        if not isinstance(value, tuple | frozenset):  # the compiler shares these as it likes
            seen[id(value)] = value
        return [content(part) for part in _parts(value, home)]

    digest = hashlib.sha256(repr(content(agent_class)).encode()).hexdigest()
    return f"{agent_class.__name__} {digest[:12]}"


def _parts(value: Any, home: str) -> Iterable[Any]:
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, Mapping | tuple | list):
        return value.items() if isinstance(value, Mapping) else value
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if inspect.ismodule(value):
        return [value.__name__]
    if inspect.isclass(value) and _is_users(value.__module__, home):
        return *value.__bases__, *((k, v) for k, v in vars(value).items() if _is_behaviour(k, v))
    if inspect.isclass(value):
        return [value.__name__]
    if inspect.isfunction(value) and _is_users(value.__globals__.get("__name__", home), home):
        return value.__code__, value.__defaults__, value.__kwdefaults__, *_used_by(value, home)
    if hasattr(value, "to_numpy") or hasattr(value, "tolist"):
        return [repr((value if hasattr(value, "tolist") else value.to_numpy()).tolist())]
    own = getattr(value, "__dict__", repr(value)) if _is_users(type(value).__module__, home) else ""
    return type(value), own, *(getattr(value, name, None) for name in ("__name__", *_WRAPPED))


def _is_behaviour(name: str, value: Any) -> bool:
    return not name.startswith("__") or inspect.isfunction(value)


def _used_by(function: FunctionType, home: str) -> Iterator[Any]:
    """The values that it takes from outside, and what it takes from the user's modules."""
    steps = list(_instructions(function.__code__))
    outer = [function.__globals__.get(s.argval) for s in steps if s.opname == "LOAD_GLOBAL"]
    outer += inspect.getclosurevars(function).nonlocals.values()
    names = [step.argval for step in steps if step.opcode in dis.hasname]
    for value in outer:  # the list grows as it is read
        yield value
        if inspect.ismodule(value) and _is_users(value.__name__, home):
            inside = (vars(value)[name] for name in names if name in vars(value))
            outer += [each for each in inside if not any(each is known for known in outer)]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _instructions(inner)


def _is_users(module: str, home: str) -> bool:
    """Whether a module belongs to the rule's own package, or lies outside all libraries."""
    package, file = module.partition(".")[0], getattr(sys.modules.get(module), "__file__", None)
    outside = file and not any(map(Path(file).is_relative_to, _LIBRARIES))
    return package != "simulator" and (package == home or bool(outside))
