"""Opening a user's panel, and finding which column plays which role."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from simulator.errors import InputError, did_you_mean
from simulator.scenario.data_files import read_table
from simulator.scenario.data_table import Table, plain

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]

MAX_BYTES = 4 * 10**9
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
    "group": ("group",),
    "choice": ("choice",),
}
_BY_STRATEGY = re.compile(r"(?:player[._])?(payoff|cost|shock)(?:[_. -]+|(?=\d))(.+)", re.I)
_WIDE = re.compile(r"(\w+)\.(\d+)\.((?:player|group|subsession)\..+)")
_ALLOWED = {
    "repeated": ("error", "order", "first", "last"),
    "gaps": ("error", "skip"),
    "unknown": ("error", "skip"),
    "blanks": ("error", "closed"),
    "decimal": (".", ","),
}


class Reading(TypedDict, total=False):
    """How to read a panel. docs/estimation.md describes each option."""

    columns: Mapping[str, Names] | None
    choices: Mapping[Any, str] | None
    strategies: Names | None
    where: Mapping[str, Any] | None
    repeated: str | None
    gaps: str | None
    unknown: str | None
    blanks: str | None
    first_step: int | None
    sheet: str | None
    decimal: str | None


def listed(names: Names | None) -> list[str]:
    """One name, several, or several with commas between, as a list."""
    names = [names] if isinstance(names, str) else names or []
    return [part.strip() for name in names for part in str(name).split(",") if part.strip()]


def option(name: str, value: Any) -> str:
    """An option as Python and the command line spell it, for a message."""
    typed = " ".join(f"{k}={v}" for k, v in value.items()) if isinstance(value, dict) else value
    return f"{name}={value!r} (--{name.replace('_', '-')} {typed})"


@dataclasses.dataclass(frozen=True, eq=False)
class Sheet:
    """A user's table with the options for reading it."""

    table: Table
    options: Reading

    @property
    def _renamed(self) -> dict[str, Names]:
        return {key.strip(): value for key, value in (self.options.get("columns") or {}).items()}

    def take(self, kept: Any) -> "Sheet":
        """Some of the rows."""
        return Sheet(self.table.take(kept), self.options)

    def find(self, name: str) -> str | None:
        """A column by its name, with or without oTree's prefixes."""
        found = (self.table.find(prefix + name) for prefix in ("", "player.", "subsession."))
        return next(filter(None, found), None)

    def named(self, name: str) -> str:
        """A column that the user has named."""
        if column := self.find(name):
            return column
        raise self.table.error(
            f"there is no column '{name}'", did_you_mean(name, self.table.frame.columns)
        )

    def role(self, role: str) -> list[str]:
        """The columns that play a role, if any. Only `agent` and `session` may have several."""
        if role in self._renamed:
            return [self.named(name) for name in listed(self._renamed[role])]
        if role == "round" and [plain(column) for column in self.role("step")] != ["step"]:
            return []  # beside a period or on its own, a round is no part of a batch
        taken = {self.find(name) for names in self._renamed.values() for name in listed(names)}
        for name in ROLES[role]:
            if (column := self.find(name)) and (
                column not in taken or role in ("session", "group")
            ):
                return [column]
        return []

    def required(self, role: str) -> list[str]:
        """Like `role`, for one that must be played."""
        if not (columns := self.role(role)):
            shown = ", ".join(filter(None, self.table.frame.columns))[:300]
            fix = f"name it with {option('columns', {role: 'NAME'})}; the columns are {shown}"
            raise self.table.error(f"no column gives the {role}", fix)
        if len(columns) > 1 and role != "agent":
            raise self.table.error(f"the {role} must be one column", "name only one")
        return columns

    def family(self, kind: str) -> dict[str, str]:
        """The column for each name in payoff_<name>, cost_<name> or shock_<name>."""
        stated = {
            match[2]: value
            for key, value in self._renamed.items()
            if (match := _BY_STRATEGY.fullmatch(key)) and match[1].lower() == kind
        }
        if "*" not in stated and stated:
            return {name: self.named(str(column)) for name, column in stated.items()}
        if stated:
            pattern = "(.+)".join(map(re.escape, str(stated["*"]).split("*", 1)))
            found = [re.fullmatch(f"(?:player[._])?{pattern}()", c, re.I) for c in self.table.frame]
            return {match[1]: self.named(match[0]) for match in found if match and match[1]}
        found = [_BY_STRATEGY.fullmatch(column.strip()) for column in self.table.frame]
        return {m[2]: self.named(m.string) for m in found if m and m[1].lower() == kind}


def open_sheet(source: Source, options: Reading) -> Sheet:
    """Read a frame or a file, and keep the rows that `where` asks for."""
    _check(options)
    if isinstance(source, pd.DataFrame):
        table = Table.of(source)
    elif isinstance(source, str | os.PathLike):
        table = _read(Path(source).expanduser(), options)
    else:
        raise InputError(f"a {type(source).__name__} is no panel", "give run.panel, or a path")
    table = _stack_rounds(table, listed((options.get("columns") or {}).get("choice", "choice")))
    sheet = Sheet(dataclasses.replace(table, decimal=options.get("decimal")), options)
    if sheet.table.frame.empty:
        raise table.error("it has no rows", "give a row for each agent and step")
    for name, value in (options.get("where") or {}).items():
        codes, labels = sheet.table.labels(sheet.named(name))
        wanted = Table.of(pd.DataFrame({"": [value]})).labels("")[1]
        kept = [i for i, label in enumerate(labels) if [str(label)] == [*map(str, wanted)]]
        if not kept:
            fix = did_you_mean(str(value), map(str, labels))
            raise table.error(f"no row has {name} = {value}", fix)
        sheet = sheet.take(np.isin(codes, kept))
    return sheet


def _stack_rounds(table: Table, choice: list[str]) -> Table:
    """oTree's wide export has columns like app.3.player.choice. Give each round its own rows."""
    wide = [match for column in table.frame.columns.tolist() if (match := _WIDE.fullmatch(column))]
    apps = sorted({m[1] for m in wide if plain(m[3].removeprefix("player.")) in map(plain, choice)})
    if len(apps) > 1:
        raise table.error(f"the apps {', '.join(apps)} each have a choice", "export one of them")
    rounds: dict[int, dict[str, str]] = {}
    for match in (match for match in wide if match[1] in apps):
        rounds.setdefault(int(match[2]), {})[match[0]] = match[3]
    if not rounds:
        return table
    shared = table.frame.drop(columns=[match[0] for match in wide])
    parts = (
        pd.concat([shared, table.frame[[*names]].rename(columns=names)], axis=1).assign(step=number)
        for number, names in rounds.items()
    )
    return dataclasses.replace(table, frame=pd.concat(parts), codes=None)


def _check(options: Reading) -> None:
    for name, value in options.items():
        if name not in Reading.__annotations__:
            fix = did_you_mean(name, Reading.__annotations__)
            fix = "estimate from build_panel(log, scenario)" if name == "scenario" else fix
            raise InputError(f"there is no option '{name}'", fix)
        if name in _ALLOWED and value is not None and value not in _ALLOWED[name]:
            raise InputError(
                f"it cannot be {value!r}", did_you_mean(str(value), _ALLOWED[name]), name
            )
    for role in options.get("columns") or {}:
        if role.strip() not in ROLES and not _BY_STRATEGY.fullmatch(role.strip()):
            fix = did_you_mean(role, [*ROLES, "payoff_*", "cost_*", "shock_*"])
            raise InputError(f"no column plays the role '{role}'", fix, "columns")


def _read(path: Path, options: Reading) -> Table:
    if not path.exists() or path.is_dir():
        raise InputError("there is no such file", "check the path", file=str(path))
    if path.stat().st_size > MAX_BYTES:
        raise InputError("it is over 4 GB", "load a part of it as a frame", file=str(path))
    stated = [name for names in (options.get("columns") or {}).values() for name in listed(names)]
    names = {*map(plain, stated), *(name for names in ROLES.values() for name in names)}

    def known(name: str) -> bool:
        name = name.removeprefix("player_").removeprefix("subsession_")
        return name in names or (name.isidentifier() and bool(_BY_STRATEGY.fullmatch(name)))

    return read_table(path.read_bytes(), str(path), known, options.get("sheet"))
