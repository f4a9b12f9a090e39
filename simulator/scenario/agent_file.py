"""`population.agents_from`: a table with a row of parameters for each agent."""

import contextlib
import functools
import itertools
import math
import re
import warnings
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simulator.errors import InputError, resembles
from simulator.learning.rules import DEFAULT_RULE, RULES, alternative_spellings, parameter_of
from simulator.model.behaviour import Stated
from simulator.model.distributions import Listed
from simulator.scenario.document import Document
from simulator.scenario.keys import ALIASES, keyword

if TYPE_CHECKING:
    from simulator.readers.user_table import UserTable

KEY = ("population", "agents_from")
_START = "initial_attraction_"
_LABELS = ("", "agent", "subject", "id", "cell", "replicate", "group", "pair", "not_identified")
_AFFIX = re.compile(r"^(?:mean|est)_?|[_.]?(?:hat|mean|est|estimate|mle|\d+)$|_i$")


class AgentFile(NamedTuple):
    """The parameters that the file gives, by name, and its table."""

    stated: dict[str, Stated]
    table: "UserTable"
    keys: tuple[str, ...]  # those that the scenario's rules can take from it

    @property
    def rows(self) -> int:
        """The number of agents listed."""
        return len(self.table.frame)

    def attractions(
        self, strategies: tuple[str, ...], all_strategies: tuple[str, ...]
    ) -> tuple[Listed, ...]:
        """Each strategy's initial attractions, or nothing if the file has none."""
        given = [column for column in self.table.frame if _is_start(column)]
        known = {self.table.find(_START + name): name for name in all_strategies if given}
        for column in (column for column in given if column not in known):
            fix = f"name one of {', '.join(all_strategies[:20])}"
            raise self.table.error("the game has no such strategy", fix, column)
        columns = {name: column for column, name in known.items() if column}
        for name in (name for name in strategies if given and name not in columns):
            raise self.table.error(
                "this column is missing", "add it, or remove the others", _START + name
            )
        return tuple(Listed.of(self.table.numbers(columns[name])) for name in strategies if given)


def read_agent_file(document: Document) -> AgentFile | None:
    """The file that the scenario names, if it names one."""
    population = document.tree.get("population")
    name = population.get("agents_from") if isinstance(population, dict) else None
    if not isinstance(name, str):
        return None
    listed = _parse(document.read_input(name, KEY), name, _keys_in_use(document))
    if not document.stored:
        _check_ignored_columns(listed)
    return listed


def _check_ignored_columns(listed: AgentFile) -> None:
    """Refuse a column such as lamda or eta_hat if the file lacks that parameter. Name the rest."""
    keys = (key for key in listed.keys if parameter_of(key)[0] not in listed.stated)
    absent = [key for key in keys if len(key) > 1]
    ignored = [
        column for column in listed.table.frame if not _is_known(listed.keys, keyword(column))
    ]
    for column, key in itertools.product(ignored, absent):
        if _is_slip(keyword(column), key):
            fix = f"did you mean '{key}'? If not, give it a name less like that"
            raise listed.table.error("unknown column", fix, column)
    if others := [column for column in ignored if keyword(column) not in _LABELS]:
        names = ", ".join(others[:20])
        warnings.warn(f"{listed.table.name}: these columns are not used: {names}", stacklevel=1)


def _is_slip(typed: str, key: str) -> bool:
    misspelt = len(key) > 4 and abs(len(key) - len(typed)) < 2 and resembles(typed, key)
    cut_short = len(typed) > 2 and key.startswith(typed) and "_" not in key
    bare = _AFFIX.sub("", typed)
    return misspelt or cut_short or ALIASES.get(bare, bare) == key


def _is_start(column: str) -> bool:
    return keyword(column).startswith(_START)


def _is_known(keys: tuple[str, ...], column: str) -> bool:
    return _is_start(column) or ALIASES.get(column, column) in keys


def _keys_in_use(document: Document) -> tuple[str, ...]:
    """The keys of the default rule, and of those that the scenario names.

    Any other rule's are left out, so that adding a rule changes the meaning of nobody's file.
    """
    population = document.tree["population"]
    groups = population.get("groups")
    rules = [DEFAULT_RULE]
    for traits in (population, *(groups if isinstance(groups, list) else ())):
        with contextlib.suppress(KeyError, TypeError):  # what is malformed gets its error later
            rules.append(RULES[keyword(str(traits["learning"]["rule"]))])
    return tuple(dict.fromkeys(key for rule in rules for key in rule.scenario_keys()))


@functools.lru_cache(maxsize=4)
def _parse(data: bytes, name: str, keys: tuple[str, ...]) -> AgentFile:
    from simulator.readers.table_files import read_table

    table, stated = read_table(data, name, functools.partial(_is_known, keys)), dict[str, Stated]()
    if table.frame.empty:
        raise InputError("it lists no agent", "add a row for each", file=name)
    for parameter_name, parameter in dict(map(parameter_of, keys)).items():
        spellings = alternative_spellings(parameter_name)
        columns = [column for column in table.frame if keyword(column) in spellings]
        if list(map(keyword, columns)) == ["lambda", "epsilon"]:  # as the table of agents has them
            columns.pop()
        if len(columns) > 1:
            raise table.error(
                f"it states the same as {columns[0]}", "keep one of the two", columns[1]
            )
        for column in columns:
            values = table.numbers(column)
            if (bad := (values < parameter.low) | (values > parameter.high)).any():
                ends = {"at least": parameter.low, "at most": parameter.high}
                fix = "use a value " + " and ".join(
                    f"{words} {end:g}" for words, end in ends.items() if math.isfinite(end)
                )
                raise table.error(
                    f"{values[bad.argmax()]:g} is out of range", fix, column, bad.argmax()
                )
            value = Listed.of(values) if np.ptp(values) else float(values[0])
            stated[parameter_name] = Stated(keyword(column), value, KEY)
    return AgentFile(stated, table, keys)
