"""Which subjects `by` fits together, and which `cluster` takes to depend on each other."""

from typing import NamedTuple

import pandas as pd

from simulator.compiled.jit import Integers
from simulator.errors import InputError
from simulator.estimation.panel.choice_log import ChoiceLog, changes
from simulator.estimation.panel.options import NameList, as_list
from simulator.estimation.panel.subjects import number_combinations
from simulator.estimation.panel.table import PanelTable
from simulator.readers.option_text import option
from simulator.readers.user_table import plain


class Grouping(NamedTuple):
    """A division of the subjects into parts: the groups of `by`, or the clusters.

    `of_subject` is each subject's part, and `values` has a row for each part with the values of the
    columns that define it. `name` names those columns, and `note` says what was assumed, if
    anything.
    """

    of_subject: Integers
    values: pd.DataFrame
    name: str
    note: str


def fits(log: ChoiceLog, by: NameList | None) -> Grouping:
    """The groups that `by` fits apart. A value means the same in every session, as a role does."""
    table, columns, note = log.table, _columns(log, by), ""
    codes, values = _partition(log, columns, "by")
    # A fit's tables have these beside the columns of `by`.
    values = values.rename(columns={name: f"by_{name}" for name in ("parameter", "endowment")})
    if not columns and (cells := table.role("cell")):
        if (count := len(_partition(log, cells, "cell")[1])) > 1:
            note = f"This pools {count:,} cells of a sweep. {option('by', 'cell')} fits each."
    elif {*columns} & {*table.role("group")} and not table.is_simulated and _recurs(log, columns):
        note = (
            f"The same {', '.join(columns)} in another session is in the same fit. If each session "
            f"numbers its own, use {option('by', ','.join(['session', *as_list(by)]))}."
        )
    return Grouping(codes, values, ", ".join(as_list(by)), note)


def clusters(log: ChoiceLog, cluster: NameList) -> Grouping:
    """The clusters. A `group` is those who play together, and so lies within a session."""
    table, names, note = log.table, as_list(cluster), ""
    # A sweep's cells may share their random numbers, so a cluster spans them.
    cells = [] if "cell" in names else table.role("cell")
    columns = [column for column in _columns(log, names) if column not in cells]
    codes, values = _partition(log, columns, "cluster")
    if _recurs(log, columns):
        what, nested = ", ".join(columns), ["session", *names]
        if (group := {*columns} & {*table.role("group")}) and not table.is_named("group"):
            codes, values = _partition(log, [*_sessions(table), *columns], "cluster")
            names, stated = nested, table.columns_option({"group": group.pop()})
            note = (
                f"The same {what} in another session is taken to be another cluster. "
                f"If it is one cluster in all sessions, use {stated}."
            )
        else:
            note = (
                f"The same {what} in another session is taken to be the same cluster. If each "
                f"session numbers its own, use {option('cluster', ','.join(nested))}."
            )
    elif cells and not table.is_simulated and _spans(log, codes, cells):
        note = (
            f"The same {', '.join(names)} in another cell is taken to be the same cluster. If the "
            f"cells are independent, use {option('cluster', ','.join(['cell', *names]))}."
        )
    if codes.max() == 0 and len(codes) > 1 and names != ["agent"]:
        raise InputError("all subjects are in one cluster", "cluster by agent", "cluster")
    return Grouping(codes, values, ", ".join(names), note)


def _sessions(table: PanelTable) -> list[str]:
    return table.role("replicate") + table.role("session")


def _spans(log: ChoiceLog, codes: Integers, columns: list[str]) -> bool:
    """Whether the subjects of any part differ in these columns."""
    values = pd.Series(_partition(log, columns, "cluster")[0])
    return bool(values.groupby(codes).nunique().max() > 1)


def _recurs(log: ChoiceLog, columns: list[str]) -> bool:
    """Whether the columns' values may be numbered afresh in each session.

    They are not if each is in one session only, or if they sort whole sessions, as treatments do.
    """
    if not (sessions := _sessions(log.table)) or {*sessions} <= {*columns}:
        return False
    table = log.table.take(changes(log.subject))
    own, outer, both = (
        number_combinations(table, each)[0].max() + 1
        for each in (columns, sessions, [*sessions, *columns])
    )
    return bool(both > own and (both > outer or own == 1))


def _columns(log: ChoiceLog, names: NameList | None) -> list[str]:
    table, columns = log.table, []
    for name in as_list(names):
        if plain(name) in ("agent", "subject"):
            columns += log.keys
        elif plain(name) == "session" and (found := _sessions(table)):
            columns += found
        else:
            columns += (name in ("group", "cell") and table.role(name)) or [table.named(name)]
    return list(dict.fromkeys(columns))


def _partition(log: ChoiceLog, columns: list[str], purpose: str) -> tuple[Integers, pd.DataFrame]:
    """Each subject's combination of the columns' values, and those combinations."""
    firsts = changes(log.subject)
    if {*columns} <= {*log.keys}:
        return number_combinations(log.table.take(firsts), columns)
    codes, values = number_combinations(log.table, columns)
    if (moves := changes(codes) & ~firsts).any():
        cause = f"{', '.join(columns)} changes within {log.who(moves.argmax())}"
        fix = _fix_for_changes(log, columns, purpose)
        raise log.table.error(cause, fix, at=moves.argmax())
    return codes[firsts], values


def _fix_for_changes(log: ChoiceLog, columns: list[str], purpose: str) -> str:
    """The advice for a column that changes within a subject.

    Splitting a subject who goes on learning would give a wrong fit, so that remedy comes last.
    """
    table = log.table
    if purpose == "by":
        first = "by needs one value a subject, so name another column"
    elif _sessions(table):
        first = f"if subjects are rematched within a session, use {option('cluster', 'session')}"
    else:
        first = "cluster by a column with one value a subject, which joins all who ever meet"
    added = [column for column in columns if column not in log.keys]
    split = table.columns_option({"agent": ",".join([*added, *table.required("agent")])})
    return f"{first}; only if learning starts afresh with each value, {split}"
