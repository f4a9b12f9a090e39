"""Which columns say who a subject is."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from simulator.compiled.jit import Integers
from simulator.errors import InputError
from simulator.estimation.panel.options import OUTER_ROLES
from simulator.estimation.panel.table import PanelTable
from simulator.readers.user_table import UserTable

_MOST_TRIED = 8  # columns, alone and in pairs, when a message looks for the missing one


def subject_keys(table: PanelTable) -> list[str]:
    """The agent's columns, after those within which its name is unique."""
    outer = [column for role in OUTER_ROLES for column in table.role(role)]
    return list(dict.fromkeys([*outer, *table.required("agent")]))


def number_combinations(table: UserTable, columns: Sequence[str]) -> tuple[Integers, pd.DataFrame]:
    """Number the distinct combinations of some columns in sorted order, and list them."""
    codes, found = np.zeros(len(table.frame), np.int64), {}
    for column in columns:
        own, labels = found[column] = table.labels(column)
        if (own < 0).any():
            fix = "fill it in, or remove the row if it holds totals or a remark"
            raise table.error("the cell is blank", fix, column, (own < 0).argmax())
        codes = pd.factorize(codes * len(labels) + own, sort=True)[0]
    example = np.zeros(codes.max() + 1, np.int64)
    example[codes] = np.arange(len(codes))
    values = {c: [labels[i] for i in own[example]] for c, (own, labels) in found.items()}
    return codes, pd.DataFrame(values, index=range(len(example)))


def check_split_subjects(
    table: PanelTable, subject: Integers, subjects: pd.DataFrame, step: Integers
) -> None:
    """Refuse where a `session`, say, may be a block of one subject's rounds.

    The sign is an agent's name that goes on under another session, with other steps.
    """
    spans = pd.Series(step).groupby(subject).agg(["min", "max"])
    if spans["min"].nunique() == 1:
        return
    agent = table.required("agent")
    outer = [column for column in subjects if column not in agent]
    sizes = range(1, min(len(outer), 3) + 1)
    for dropped in (each for size in sizes for each in itertools.combinations(outer[::-1], size)):
        person = subjects.groupby([c for c in subjects if c not in dropped]).ngroup().to_numpy()
        steps = pd.DataFrame({"subject": subject, "step": step}).drop_duplicates()
        steps["person"] = person[steps["subject"]]
        overlaps = np.isin(person, steps["person"][steps.duplicated(["person", "step"])])
        starts = pd.MultiIndex.from_arrays([person, spans["min"]])
        follows = starts.isin(pd.MultiIndex.from_arrays([person, spans["max"] + 1]))
        is_later = spans["min"] > spans["min"].groupby(person).transform("min")
        if (split := follows | (is_later.to_numpy() & ~overlaps)).any():
            rows = np.flatnonzero(subject == split.argmax())
            raise _split_error(table, list(dropped[::-1]), rows[step[rows].argmin()], step)


def _split_error(table: PanelTable, dropped: list[str], at: int, step: Integers) -> InputError:
    agent, what = table.required("agent"), " and ".join(dropped)
    who = ", ".join(f"{column} {table.frame[column].iloc[at]}" for column in agent)
    cause = (
        f"{who} goes on under another {what} at step {step[at]}, "
        "so it is ambiguous whether that is one subject or two"
    )
    same = table.columns_option({"block": ",".join([*table.role("block"), *dropped])})
    different = table.columns_option({"agent": ",".join([*dropped, *agent])})
    fix = f"if it is one subject, use {same}; if each {what} has its own subjects, {different}"
    return table.error(cause, fix, at=at)


def recurring_names(table: PanelTable, subjects: pd.DataFrame) -> str:
    """A note if sessions reuse subjects' names, as the data cannot show if those are new people."""
    session = [c for c in table.role("session") if c not in table.required("agent")]
    if not session or table.is_named("session"):
        return ""
    if not subjects.drop(columns=session).duplicated().any():
        return ""
    return f"The same name under another {session[0]} is taken to be another subject."


def candidates(table: UserTable, columns: list[str]) -> Iterator[tuple[list[str], Integers]]:
    """Columns that might be keys, alone and then in pairs, each with its rows' codes.

    Those with the fewest values come first.
    """
    counts = {}
    for column in columns[: 25 * _MOST_TRIED]:
        try:
            codes, labels = table.labels(column)
        except InputError:
            continue
        if 1 < len(labels) <= len(codes) // 2 and codes.min() >= 0:
            counts[column] = len(labels)
    likely = sorted(counts, key=counts.__getitem__)
    pairs = itertools.combinations(likely[:_MOST_TRIED], 2)
    for tried in [*([column] for column in likely), *map(list, pairs)]:
        yield tried, number_combinations(table, tried)[0]


def distinguishing_columns(
    table: PanelTable, subject: Integers, step: Integers, rounds: Integers
) -> list[str]:
    """Columns that would part the rows into histories from the first step with none twice."""
    for columns, codes in candidates(table, table.spare()):
        keys = pd.DataFrame({"subject": subject, "part": codes, "step": step, "round": rounds})
        starts = keys.groupby(["subject", "part"])["step"].min()
        if starts.median() == step.min() and not keys.duplicated().any():
            return columns
    return []
