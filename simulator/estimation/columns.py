"""Opening a user's panel, and finding which column plays which role."""

import collections
import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from simulator.errors import InputError, did_you_mean
from simulator.estimation.pairs import pairs_option
from simulator.estimation.where import rows_with
from simulator.readers.table_files import read_table
from simulator.readers.user_table import UserTable, plain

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
    "block": (),
    "group": ("group",),
    "match": ("group_id_in_subsession",),
    "choice": ("choice",),
}
OUTER = ("cell", "replicate", "session")  # an agent's name need only be unique within these
_BY_STRATEGY = re.compile(r"(payoff|cost|shock)(?:[_. -]+|(?=\d))(.+)", re.I | re.S)
# All that follows an underscore is the name, so payoff_-1 is of -1, and "payoff - 1" is of 1.
_ENDING = r"(?:_|[_. -]*?[_. ](?=-\d)|[_. -]+|(?=\d))(.+)"
_WIDE = re.compile(r"(\w+)\.(\d+)\.((?:player|group|subsession)\..+)")
_ALLOWED = {
    "repeated": ("error", "order", "first", "last"),
    "gaps": ("error", "skip"),
    "unknown": ("error", "skip"),
    "blanks": ("error", "closed"),
    "decimal": (".", ","),
}


class Reading(TypedDict, total=False):
    """How to read a panel. docs/panels.md describes each option."""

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
    names = [names] if isinstance(names, str) else [] if names is None else names
    return [part.strip() for name in names for part in str(name).split(",") if part.strip()]


@dataclasses.dataclass(frozen=True, eq=False)
class Sheet:
    """A user's table with the options for reading it."""

    table: UserTable
    options: Reading

    @property
    def _renamed(self) -> dict[str, Names]:
        return {key.strip(): value for key, value in (self.options.get("columns") or {}).items()}

    @property
    def is_simulated(self) -> bool:
        """Whether it is the panel of a run."""
        return bool(self.find("experience") and self.find("discounted_cost"))

    def states(self, role: str) -> bool:
        """Whether the user has named the columns that play a role."""
        return role in self._renamed

    def with_columns(self, roles: Mapping[str, str]) -> str:
        """For a message: the option `columns` with these roles, beside those already named."""
        stated = {role: ",".join(listed(names)) for role, names in self._renamed.items()}
        return pairs_option("columns", stated | dict(roles))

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
        """The columns that play a role, if any."""
        if role in OUTER:
            blocks = self.role("block")
            return [column for column in self._role(role) if column not in blocks]
        if role == "group" and not self._role(role) and (match := self.role("match")):
            return [*self.role("session"), *match]  # oTree numbers its groups within a session
        return self._role(role)

    def _role(self, role: str) -> list[str]:
        if role in self._renamed:
            return [self.named(name) for name in listed(self._renamed[role])]
        if role == "round" and [plain(column) for column in self.role("step")] != ["step"]:
            return []  # beside a period or on its own, a round is no part of a batch
        taken = {self.find(name) for names in self._renamed.values() for name in listed(names)}
        for name in ROLES[role]:
            if (column := self.find(name)) and (
                column not in taken or role in ("session", "group", "match")
            ):
                return [column]
        return []

    def required(self, role: str) -> list[str]:
        """Like `role`, for one that must be played. Only `agent` may have several columns."""
        if not (columns := self._role(role)):
            shown = ", ".join(filter(None, self.table.frame.columns))[:300]
            fix = f"name it with {self.with_columns({role: 'NAME'})}; the columns are {shown}"
            raise self.table.error(f"no column gives the {role}", fix)
        if len(columns) > 1 and role != "agent":
            raise self.table.error(f"the {role} must be one column", "name only one")
        return columns

    def spare(self) -> list[str]:
        """The columns that play no role, among which a message may look for a missing one."""
        roles = (*OUTER, "agent", "step", "round", "choice")
        used = {column for role in roles for column in self.role(role)}
        used |= {*self.family("payoff").values(), *self.family("cost").values()}
        counts = collections.Counter(self.table.frame.columns)
        return [c for c, n in counts.items() if n == 1 and c not in used and listed(c) == [c]]

    def family(self, kind: str) -> dict[str, str]:
        """The column for each name in payoff_<name>, cost_<name>, shock_<name> and the like."""
        stated = {
            match[1]: str(value)
            for key, value in self._renamed.items()
            if (match := re.fullmatch(kind + _ENDING, key, re.I | re.S))
        }
        if "*" in stated:
            pattern = "(.+)".join(map(re.escape, stated["*"].split("*", 1)))
            return self._endings(f"(?:player[._])?{pattern}()", trimmed=True)
        named = {name: self.named(column) for name, column in stated.items()}
        if kind == "shock":  # it strikes a whole group, and each resource has its own
            return self._endings(f"(?:(?:player|group|subsession)[._])?shock{_ENDING}") | named
        is_outcome = kind in ("payoff", "cost")
        found = named or self._endings(f"(?:player[._])?{kind}{_ENDING}", is_outcome)
        return self._without_swept(found) if is_outcome and not named else found

    def _without_swept(self, columns: dict[str, str]) -> dict[str, str]:
        """A sweep of the toll of a resource named payoff gives a run's panel a payoff_toll.

        Unlike a strategy's column, it has one value in each cell and no attraction beside it.
        """
        if not self.is_simulated or not (cell := self.role("cell")):
            return columns
        known = self.family("attraction") | self.family("probability")
        if len(strategies := {name.strip() for name in known}) < 2:
            return columns
        frame = self.table.frame

        def is_swept(column: str) -> bool:
            by_cell = frame.groupby(cell, observed=True, dropna=False)[column]
            return bool(by_cell.nunique(dropna=False).max() == 1)

        return {
            name: column
            for name, column in columns.items()
            if name.strip() in strategies or not is_swept(column)
        }

    def _endings(self, pattern: str, trimmed: bool = False) -> dict[str, str]:
        """The columns that match, by the pattern's first group.

        If `trimmed`, that loses the spaces around it, unless only they tell it from another.
        """
        matches = (re.fullmatch(rf"\s*{pattern}", c, re.I | re.S) for c in self.table.frame)
        found = [(match[1], match.string) for match in matches if match and match[1].strip()]
        counts = collections.Counter(name.strip() for name, _ in found)
        columns: dict[str, str] = {}
        for written, column in found:
            name = written.strip() if trimmed and counts[written.strip()] == 1 else written
            if name in columns:
                cause = f"{columns[name]} and {column} are both columns for {name}"
                raise self.table.error(cause, "keep one of them")
            columns[name] = column
        return columns

    def outcome(self, kind: str) -> str | None:
        """The subject's own `payoff` or `cost`, and not that of a strategy named `-`, say."""
        others = {*self._endings(f"(?:player[._])?{kind}{_ENDING}").values()}
        names = [column for column in self.table.frame if column not in others]
        return Sheet(UserTable(pd.DataFrame(columns=names), self.table.name), {}).find(kind)


def open_sheet(source: Source, options: Reading) -> Sheet:
    """Read a frame or a file, and keep the rows that `where` asks for."""
    _check(options)
    if isinstance(source, pd.DataFrame):
        table = UserTable.of(source)
    elif isinstance(source, str | os.PathLike):
        table = _read(Path(source).expanduser(), options)
    else:
        raise InputError(f"a {type(source).__name__} is no panel", "give run.panel, or a path")
    table = _stack_rounds(table, listed((options.get("columns") or {}).get("choice", "choice")))
    table = dataclasses.replace(table, decimal=options.get("decimal"), has_options=True)
    if table.frame.empty:
        raise table.error("it has no rows", "give a row for each agent and step")
    sheet, where = Sheet(table, options), options.get("where") or {}
    kept = [rows_with(table, sheet.named(name), values) for name, values in where.items()]
    if kept and not np.all(kept, axis=0).any():
        cause = f"no row has the wanted values of {' and '.join(where)} at once"
        raise table.error(cause, "correct or drop one of them")
    return sheet.take(np.all(kept, axis=0)) if kept else sheet


def _stack_rounds(table: UserTable, choice: list[str]) -> UserTable:
    """oTree's wide export has columns like app.3.player.choice. Give each round its own rows."""
    if any(plain(column) in map(plain, choice) for column in table.frame):
        return table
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


def _read(path: Path, options: Reading) -> UserTable:
    if path.is_dir():
        fix = "give a file or, for a run's folder, simulator.open_run(folder).panel"
        raise InputError("it is a folder", fix, file=str(path))
    if not path.exists():
        raise InputError("there is no such file", "check the path", file=str(path))
    if path.stat().st_size > MAX_BYTES:
        raise InputError("it is over 4 GB", "load a part of it as a frame", file=str(path))
    stated = [name for names in (options.get("columns") or {}).values() for name in listed(names)]
    names = {*map(plain, stated), *(name for names in ROLES.values() for name in names)}

    def known(name: str) -> bool:
        name = name.removeprefix("player_").removeprefix("subsession_")
        return name in names or (name.isidentifier() and bool(_BY_STRATEGY.fullmatch(name)))

    return read_table(path.read_bytes(), str(path), known, options.get("sheet"), has_options=True)
