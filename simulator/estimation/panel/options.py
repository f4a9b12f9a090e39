"""The options for reading a panel, and the roles that its columns can play."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from simulator.errors import InputError, did_you_mean

NameList: TypeAlias = str | Sequence[str]

# The names that each role goes by, best first. oTree's "player." and "subsession." are ignored.
ROLES = {
    "cell": ("cell",),
    "replicate": ("replicate",),
    "session": ("session", "session_code", "session_id"),
    "agent": (
        *("agent", "agent_id", "subject_id", "subject", "participant_code", "participant_id"),
        *("participant", "participant_id_in_session", "person", "player", "id"),
    ),
    "step": ("step", "period", "round_number", "round", "trial", "t"),
    "round": ("round",),
    "block": (),
    "group": ("group",),
    "match": ("group_id_in_subsession",),
    "choice": ("choice",),
}
OUTER_ROLES = ("cell", "replicate", "session")  # an agent's name need only be unique within these
BY_STRATEGY = re.compile(r"(payoff|cost|shock)(?:[_. -]+|(?=\d))(.+)", re.I | re.S)
_ALLOWED = {
    "repeated": ("error", "order", "first", "last"),
    "gaps": ("error", "skip"),
    "unknown": ("error", "skip"),
    "blanks": ("error", "closed"),
    "decimal": (".", ","),
}


class ReadingOptions(TypedDict, total=False):
    """How to read a panel. docs/panels.md describes each option."""

    columns: Mapping[str, NameList] | None
    choices: Mapping[Any, str] | None
    strategies: NameList | None
    where: Mapping[str, Any] | None
    repeated: str | None
    gaps: str | None
    unknown: str | None
    blanks: str | None
    first_step: int | None
    sheet: str | None
    decimal: str | None


def as_list(names: NameList | None) -> list[str]:
    """One name, several, or several with commas between, as a list."""
    names = [names] if isinstance(names, str) else [] if names is None else names
    return [part.strip() for name in names for part in str(name).split(",") if part.strip()]


def check_options(options: ReadingOptions) -> None:
    """Refuse an option, a value or a role that does not exist."""
    for name, value in options.items():
        if name not in ReadingOptions.__annotations__:
            fix = did_you_mean(name, ReadingOptions.__annotations__)
            fix = "estimate from build_panel(log, scenario)" if name == "scenario" else fix
            raise InputError(f"there is no option '{name}'", fix)
        if name in _ALLOWED and value is not None and value not in _ALLOWED[name]:
            raise InputError(
                f"it cannot be {value!r}", did_you_mean(str(value), _ALLOWED[name]), name
            )
    for role in options.get("columns") or {}:
        if role.strip() not in ROLES and not BY_STRATEGY.fullmatch(role.strip()):
            fix = did_you_mean(role, [*ROLES, "payoff_*", "cost_*", "shock_*"])
            raise InputError(f"no column plays the role '{role}'", fix, "columns")
