"""Who chose what, and when: a panel's rows in order, with no step twice or missing."""

import dataclasses
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from simulator.compiled.jit import Integers
from simulator.estimation.columns import Sheet, option
from simulator.scenario.data_table import Table, plain


@dataclasses.dataclass(frozen=True, eq=False)
class Log:
    """The rows by subject, step and round. `keys` are the columns that identify a subject."""

    sheet: Sheet
    keys: list[str]
    subject: Integers
    step: Integers
    round: Integers
    notes: tuple[str, ...] = ()

    def take(self, kept: Any, note: str = "") -> "Log":
        """Some of the rows, with a note on those that were left out."""
        arrays = self.subject[kept], self.step[kept], self.round[kept]
        return Log(self.sheet.take(kept), self.keys, *arrays, self.notes).noting(note)

    def noting(self, note: str) -> "Log":
        """The log with one more note, unless that is empty."""
        return dataclasses.replace(self, notes=(*self.notes, note)) if note else self

    def who(self, at: Any) -> str:
        """The subject of the row at this position, for a message."""
        return ", ".join(f"{key} {self.sheet.table.frame[key].iloc[at]}" for key in self.keys)


def combine(table: Table, columns: Sequence[str]) -> tuple[Integers, pd.DataFrame]:
    """Number the distinct combinations of some columns in sorted order, and list them."""
    codes, found = np.zeros(len(table.frame), np.int64), {}
    for column in columns:
        own, labels = found[column] = table.labels(column)
        if (own < 0).any():
            raise table.error("the cell is blank", "fill it in", column, (own < 0).argmax())
        codes = pd.factorize(codes * len(labels) + own, sort=True)[0]
    example = np.zeros(codes.max() + 1, np.int64)
    example[codes] = np.arange(len(codes))
    values = {c: [labels[i] for i in own[example]] for c, (own, labels) in found.items()}
    return codes, pd.DataFrame(values, index=range(len(example)))


def changes(*columns: Integers) -> Any:
    """Whether each row is the first, or differs from the one before."""
    return np.r_[True, np.logical_or.reduce([c[1:] != c[:-1] for c in columns])]


def read_log(sheet: Sheet) -> Log:
    """Order the rows and check their keys."""
    outer = [column for role in ("cell", "replicate", "session") for column in sheet.role(role)]
    keys = list(dict.fromkeys([*outer, *sheet.required("agent")]))
    subject = combine(sheet.table, keys)[0]
    step = _whole_numbers(sheet.table, sheet.required("step")[0])
    rounds = (
        _whole_numbers(sheet.table, sheet.role("round")[0]) if sheet.role("round") else 0 * step
    )
    log = Log(sheet, keys, subject, step, rounds)
    if sheet.options.get("repeated") == "order":
        log = _in_file_order(log)
    log = _without_repeats(log.take(np.lexsort((log.round, log.step, log.subject))))
    return _check_start(_check_gaps(log))


def _whole_numbers(table: Table, column: str) -> Integers:
    values = table.numbers(column)
    if (bad := (values != np.rint(values)) | (np.abs(values) > 1e15)).any():
        cause = f"{values[bad.argmax()]:g} is not a whole number of steps or rounds"
        raise table.error(cause, "count them 0, 1, 2, ... or 1, 2, 3, ...", column, bad.argmax())
    return values.astype(np.int64)


def _in_file_order(log: Log) -> Log:
    """Renumber the steps of just those subjects that repeat one."""
    keys = pd.DataFrame({"subject": log.subject, "step": log.step, "round": log.round})
    repeats = np.isin(log.subject, log.subject[keys.duplicated()])
    if log.round[repeats].any():
        fix = f"use {option('repeated', 'first')} or 'last'"
        raise log.sheet.table.error(
            "rows in batches cannot be renumbered", fix, at=repeats.argmax()
        )
    steps = keys.groupby("subject")["step"]
    step = np.where(repeats, steps.transform("min") + steps.cumcount(), log.step)
    count = len(np.unique(log.subject[repeats]))
    note = f"The steps of {count:,} subject(s) with a repeated step follow the order of the rows."
    return dataclasses.replace(log, step=step).noting(note if count else "")


def _without_repeats(log: Log) -> Log:
    fresh, rule = changes(log.subject, log.step, log.round), log.sheet.options.get("repeated")
    if fresh.all():
        return log
    if rule in ("first", "last"):
        note = f"{(~fresh).sum():,} row(s) that repeat a step were left out."
        return log.take(fresh if rule == "first" else np.r_[fresh[1:], True], note)
    at, table = fresh.argmin(), log.sheet.table
    cause = f"{log.who(at)} has step {log.step[at]} here and in row {table.frame.index[at - 1]}"
    fix = (
        f"if these are different subjects, name all the columns that tell them apart, like "
        f"{option('columns', {'agent': 'group,person'})}; if the order of the rows is right, use "
        f"{option('repeated', 'order')}; to keep one of the rows, 'first' or 'last'"
    )
    if log.sheet.find("case_id") and log.sheet.find("chosen"):
        fix = "this looks like the long layout; export the panel without it"
    raise table.error(cause, fix, at=at)


def _check_gaps(log: Log) -> Log:
    new_subject, new_step = changes(log.subject), changes(log.subject, log.step)
    skips_step = ~new_subject & (np.diff(log.step, prepend=0) > 1)
    firsts = np.flatnonzero(new_step)
    sizes = np.diff(firsts, append=len(log.step))
    batch = np.maximum.reduceat(sizes, np.flatnonzero(new_subject[firsts]))[log.subject[firsts]]
    lacks_round = ~new_step & (np.diff(log.round, prepend=0) > 1)
    lacks_round[firsts] |= sizes < batch
    if not (gaps := skips_step | lacks_round).any():
        return log
    if log.sheet.options.get("gaps") == "skip":
        return log.noting(f"Nothing is learnt in the missing rounds ({gaps.sum():,} gap(s)).")
    at = gaps.argmax()
    cause = (
        f"{log.who(at)} goes from step {log.step[at - 1]} to {log.step[at]}, so rounds are missing"
        if skips_step[at]
        else f"{log.who(at)} is missing rounds of step {log.step[at]}"
    )
    fix = (
        "attractions depend on every round, so restore the rows (simulate with record.every: 1); "
        f"if the subject did not play then, use {option('gaps', 'skip')}"
    )
    raise log.sheet.table.error(cause, fix, at=at)


def _check_start(log: Log) -> Log:
    firsts = np.flatnonzero(changes(log.subject))
    starts, stated = log.step[firsts], log.sheet.options.get("first_step")
    simulated = log.sheet.find("experience") and log.sheet.find("discounted_cost")
    # The simulator's agents all start at 0. People may count from 1, and may join late.
    at = firsts[starts.argmax() if simulated else starts.argmin()]
    if stated is None and log.step[at] > (0 if simulated else 1):
        cause = f"{log.who(at)} starts at step {log.step[at]}, and what it learnt before is unknown"
        fix = (
            "restore the earlier rows (simulate without record.last); if learning does start "
            f"there, say so with {option('first_step', int(log.step[at]))}"
        )
        raise log.sheet.table.error(cause, fix, at=at)
    if stated is not None and stated != starts.min():
        cause = f"the first step is {starts.min()}, not {stated}"
        raise log.sheet.table.error(cause, "correct first_step, or drop the earlier rows")
    late = int((starts > starts.min()).sum())
    note = f"{late:,} subject(s) enter after step {starts.min()}, with the initial attractions."
    return log.noting(note if late else "")


def read_choices(log: Log, strategies: Sequence[str], lack: str) -> tuple[Log, Integers]:
    """Each row's position among the strategies. `lack` says what is wrong with another choice."""
    table, column = log.sheet.table, log.sheet.required("choice")[0]
    stated = {
        plain(key): str(value) for key, value in (log.sheet.options.get("choices") or {}).items()
    }
    attempts = []
    for each in [table] if table.codes is None else [table, Table(table.codes)]:
        codes, labels = each.labels(column)
        found = _match([stated.get(plain(label), str(label)) for label in labels], strategies)
        attempts.append(np.array([*found, -1])[codes])
    choice = attempts[-1] if (attempts[0] < 0).all() else attempts[0]
    if not (bad := choice < 0).any():
        return log, choice
    if log.sheet.options.get("unknown") == "skip" and not bad.all():
        note = f"{bad.sum():,} row(s) with no known choice were left out, and teach nothing."
        return log.take(~bad, note), choice[~bad]
    cell = table.frame[column].iloc[bad.argmax()]
    fix = f"to leave out such rows, as for a timeout, use {option('unknown', 'skip')}"
    if pd.isna(cell) or not str(cell).strip():
        raise table.error("the choice is blank", fix, column, bad.argmax())
    fix = (
        f"the strategies are {', '.join(strategies)[:200]}; say which it means with "
        f"{option('choices', {str(cell): strategies[0]})}; or, {fix}"
    )
    raise table.error(f"the choice '{cell}' {lack}", fix, column, bad.argmax())


def _match(labels: list[str], strategies: Sequence[str]) -> list[int]:
    """By name, then by loose name, then as a number that ends just one strategy's name."""

    def number(name: str) -> str:
        return match[1] if (match := re.fullmatch(r"\D*(\d+)(?:[.,]0+)?", name)) else name

    def loose(name: str) -> str:
        return ("-" if name.startswith("-") else "") + plain(name).replace("_", "")

    def position(label: str) -> int:
        for form in (str, loose, number):
            same = [i for i, name in enumerate(strategies) if form(name) == form(label)]
            if form is number and not label[:1].isdigit():
                same = [i for i in same if strategies[i].isdigit()]
            if len(same) == 1:
                return same[0]
        return -1

    def bare(name: str) -> str:
        return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))

    found = [position(label) for label in labels]
    # Stata's column names lose accents and signs. Match without them only if nothing else could.
    for index, label in enumerate(labels):
        same = [i for i, name in enumerate(strategies) if bare(name) == bare(label)]
        if found[index] < 0 and len(same) == 1 and same[0] not in found and label[:1] != "-":
            found[index] = same[0]
    return found
