"""Finding the rules and the engines, each of which is a class in a file of its own."""

import importlib
import inspect
import pkgutil
from typing import Any


def subclasses_in(package: str, base: type) -> list[Any]:
    """The subclasses of `base` that the package's modules define, in the order of the modules."""
    found = []
    for listed in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        for _, each in inspect.getmembers(importlib.import_module(listed.name), inspect.isclass):
            is_its_own = f"{each.__module__}.".startswith(f"{listed.name}.")
            if is_its_own and issubclass(each, base) and each is not base:
                found.append(each)
    return found
