"""A user's panel as a table, and which of its columns plays which role."""

import collections
import dataclasses
import re
from collections.abc import Mapping
from typing import Any, cast

import pandas as pd

from simulator.errors import did_you_mean
from simulator.estimation.panel.option_pairs import pairs_option
from simulator.estimation.panel.options import (
    OUTER_ROLES,
    ROLES,
    NameList,
    ReadingOptions,
    as_list,
)
from simulator.readers.user_table import UserTable, plain

# All that follows an underscore is the name, so payoff_-1 is of -1, and "payoff - 1" is of 1.
_ENDING = r"(?:_|[_. -]*?[_. ](?=-\d)|[_. -]+|(?=\d))(.+)"


@dataclasses.dataclass(frozen=True, eq=False)
class PanelTable(UserTable):
    """A user's table with the options for reading it, which together give each column's role.

    The roles, such as `agent` and `choice`, are listed in `ROLES`.
    """

    options: ReadingOptions = dataclasses.field(default_factory=ReadingOptions)

    @property
    def _renamed(self) -> dict[str, NameList]:
        """The user's option `columns`, by role."""
        return {key.strip(): value for key, value in (self.options.get("columns") or {}).items()}

    @property
    def is_simulated(self) -> bool:
        """Whether it is the panel of a run."""
        return bool(self.find("experience") and self.find("discounted_cost"))

    def is_named(self, role: str) -> bool:
        """Whether the user has named the columns that play a role."""
        return role in self._renamed

    def columns_option(self, roles: Mapping[str, str]) -> str:
        """For a message: the option `columns` with these roles, beside those already named."""
        stated = {role: ",".join(as_list(names)) for role, names in self._renamed.items()}
        return pairs_option("columns", stated | dict(roles))

    def take(self, kept: Any) -> "PanelTable":
        """Some of the rows."""
        return cast(PanelTable, super().take(kept))

    def find(self, name: str) -> str | None:
        """A column by its name, with or without oTree's prefixes."""
        for prefix in ("", "player.", "subsession."):
            if column := super().find(prefix + name):
                return column
        return None

    def named(self, name: str) -> str:
        """The column with a name that the user has given. It is an error if there is none."""
        if column := self.find(name):
            return column
        raise self.error(f"there is no column '{name}'", did_you_mean(name, self.frame.columns))

    def role(self, role: str) -> list[str]:
        """The columns that play a role, if any."""
        if role in OUTER_ROLES:
            blocks = self.role("block")
            return [column for column in self._role(role) if column not in blocks]
        if role == "group" and not self._role(role) and (match := self.role("match")):
            return [*self.role("session"), *match]  # oTree numbers its groups within a session
        return self._role(role)

    def _role(self, role: str) -> list[str]:
        if role in self._renamed:
            return [self.named(name) for name in as_list(self._renamed[role])]
        if role == "round" and [plain(column) for column in self.role("step")] != ["step"]:
            return []  # beside a period or on its own, a round is no part of a batch
        taken = {self.find(name) for names in self._renamed.values() for name in as_list(names)}
        for name in ROLES[role]:
            if (column := self.find(name)) and (
                column not in taken or role in ("session", "group", "match")
            ):
                return [column]
        return []

    def required(self, role: str) -> list[str]:
        """Like `role`, for one that must be played. Only `agent` may have several columns."""
        if not (columns := self._role(role)):
            shown = ", ".join(filter(None, self.frame.columns))[:300]
            fix = f"name it with {self.columns_option({role: 'NAME'})}; the columns are {shown}"
            raise self.error(f"no column gives the {role}", fix)
        if len(columns) > 1 and role != "agent":
            raise self.error(f"the {role} must be one column", "name only one")
        return columns

    def spare(self) -> list[str]:
        """The columns that play no role, among which a message may look for a missing one."""
        roles = (*OUTER_ROLES, "agent", "step", "round", "choice")
        used = {column for role in roles for column in self.role(role)}
        used |= {*self.columns_of_kind("payoff").values(), *self.columns_of_kind("cost").values()}
        counts = collections.Counter(self.frame.columns)
        return [c for c, n in counts.items() if n == 1 and c not in used and as_list(c) == [c]]

    def columns_of_kind(self, kind: str) -> dict[str, str]:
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
        """Leave out columns that hold a swept key and only look like a strategy's.

        A sweep of the toll of a resource named payoff gives a run's panel a payoff_toll. Unlike a
        strategy's column, it has one value in each cell and no attraction beside it.
        """
        if not self.is_simulated or not (cell := self.role("cell")):
            return columns
        known = self.columns_of_kind("attraction") | self.columns_of_kind("probability")
        if len(strategies := {name.strip() for name in known}) < 2:
            return columns
        frame = self.frame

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
        matches = (re.fullmatch(rf"\s*{pattern}", c, re.I | re.S) for c in self.frame)
        found = [(match[1], match.string) for match in matches if match and match[1].strip()]
        counts = collections.Counter(name.strip() for name, _ in found)
        columns: dict[str, str] = {}
        for written, column in found:
            name = written.strip() if trimmed and counts[written.strip()] == 1 else written
            if name in columns:
                cause = f"{columns[name]} and {column} are both columns for {name}"
                raise self.error(cause, "keep one of them")
            columns[name] = column
        return columns

    def outcome(self, kind: str) -> str | None:
        """The column with the `payoff` or `cost` that the subject itself got, if there is one.

        The column of a strategy with a name like `-` must not pass for it.
        """
        others = {*self._endings(f"(?:player[._])?{kind}{_ENDING}").values()}
        names = [column for column in self.frame if column not in others]
        return PanelTable(pd.DataFrame(columns=names), self.name).find(kind)
