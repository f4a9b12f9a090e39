"""How keys may be spelt, which keys exclude each other, and dotted paths to them."""

import functools
import re
import unicodedata
from typing import Any

from simulator.errors import InputError, did_you_mean
from simulator.learning.rules import LEARNING_KEYS, alternative_spellings
from simulator.readers.yaml_text import KeyPath

ALIASES = {
    "λ": "lambda",
    "lambda_": "lambda",
    "ε": "epsilon",
    "η": "eta",
    "σ": "sigma",
    "φ": "phi",
    "δ": "delta",
    "κ": "kappa",
    "ρ": "rho",
}
START = ("initial_split", "initial_attractions")
COST_FORMS = ("polynomial", "bpr", "table")
TWO_ROUTES = ("route1", "route2")


class BadKey(Exception):
    """A fault at one place in a scenario. Its document adds the file and the line."""

    def __init__(self, path: KeyPath, cause: str, fix: str) -> None:
        super().__init__(path, cause, fix)
        self.path, self.cause, self.fix = path, cause, fix


@functools.lru_cache(maxsize=1024)
def keyword(text: str) -> str:
    """The standard spelling of one of the format's own words."""
    folded = re.sub(r"[-\s]", "_", unicodedata.normalize("NFKC", text).strip().casefold())
    return ALIASES.get(folded, folded)


def holds_names(path: KeyPath) -> bool:
    """Whether the keys of the mapping here are the user's own, to be kept as typed."""
    match path:
        case ("game", "resources" | "strategies") | ("game", "resources", _, "table"):
            return True
        case ("population", *_, "initial_split" | "initial_attractions" | "groups"):
            return True
        case ("sweep", *_) | ("events", _, "set", *_):
            return True
    return False


def is_section(path: KeyPath) -> bool:
    """Whether a mapping that overrides this path is merged into it, rather than replacing it."""
    match path:
        case ("game" | "population" | "run" | "record",) | ("population", *_, "learning"):
            return True
        case ("game", "resources") | ("game", "resources", _) | ("population", "groups", int()):
            return True
    return False


@functools.lru_cache(maxsize=1024)
def alternative_keys(path: KeyPath) -> tuple[str, ...]:
    """The keys, this one among them, that state the same thing in other ways."""
    families: tuple[tuple[str, ...], ...] = ()
    match path[:-1]:
        case ("population", *_, "learning") if path[-1] in LEARNING_KEYS:
            spellings = alternative_spellings(str(path[-1]))
            families = (spellings,) if len(spellings) > 1 else ()
        case ("population",):
            families = (START,)
        case ("population", "groups", _):
            families = (START, ("share", "agents"))
        case ("game", "resources", _):
            families = (COST_FORMS,)
    return next((family for family in families if path[-1] in family), ())


def find_name(name: str, known: list[str]) -> str | None:
    """The known name that is meant: the same, or the only one that differs in case alone."""
    if name in known:
        return name
    alike = [other for other in known if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def parse_path(dotted: str, tree: dict[str, Any]) -> KeyPath:
    """The place in the tree that a key such as population.groups.hasty.learning.η means."""
    parts, path, here = dotted.strip().split("."), list[str | int](), tree
    if not all(parts) or len(parts) > 12:
        raise InputError(f"'{dotted[:80]}' is not a key", "write it like population.agents")
    while parts:
        step: str | int
        if path == ["population", "groups"]:
            groups: list[Any] = here if isinstance(here, list) else []
            names = [str(group.get("name")) if isinstance(group, dict) else "" for group in groups]
            name = _take_name(parts, names)
            if name not in names:
                raise InputError(f"there is no group '{name}'", did_you_mean(name, names))
            step = names.index(name)
            here = groups[step]
        elif path == ["sweep"]:  # its keys are themselves dotted
            step, parts = ".".join(parts), []
        else:
            if isinstance(here, list) or path == ["events"]:
                raise InputError(f"'{dotted}' reaches into a list", "set the whole list")
            here = here if isinstance(here, dict) else {}
            named = holds_names(tuple(path))
            step = _take_name(parts, list(here)) if named else keyword(parts.pop(0))
            here = here.get(step, {})
        path.append(step)
    return tuple(path)


def _take_name(parts: list[str], known: list[str]) -> str:
    """Remove a name from the front of the parts. A name may itself hold dots."""
    for length in range(len(parts), 0, -1):
        if name := find_name(".".join(parts[:length]), known):
            del parts[:length]
            return name
    return parts.pop(0)
