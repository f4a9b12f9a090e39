"""Who chose what, and when: a panel's rows in order, with no step twice or missing."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from simulator.compiled.jit import Integers
from simulator.estimation.panel.subjects import (
    check_split_subjects,
    distinguishing_columns,
    number_combinations,
    recurring_names,
    subject_keys,
)
from simulator.estimation.panel.table import PanelTable
from simulator.readers.option_text import option
from simulator.readers.user_table import UserTable


@dataclasses.dataclass(frozen=True, eq=False)
class ChoiceLog:
    """A panel's rows, sorted by subject, step and round.

    `subject` (numbered from 0), `step` and `round` have a value for each row of `table`. `keys` are
    the columns that identify a subject, and `notes` tell the user what was assumed.
    """

    table: PanelTable
    keys: list[str]
    subject: Integers
    step: Integers
    round: Integers
    notes: tuple[str, ...] = ()

    @property
    def step_of_row(self) -> Integers:
        """Each row's index in the arrays of `Histories`, where the rounds of a batch share one."""
        return np.cumsum(changes(self.subject, self.step)) - 1

    def take(self, kept: Any, note: str = "") -> "ChoiceLog":
        """Some of the rows, with a note on those that were left out."""
        return dataclasses.replace(
            self,
            table=self.table.take(kept),
            subject=self.subject[kept],
            step=self.step[kept],
            round=self.round[kept],
        ).with_note(note)

    def with_note(self, note: str) -> "ChoiceLog":
        """The log with one more note, unless that is empty."""
        return dataclasses.replace(self, notes=(*self.notes, note)) if note else self

    def who(self, at: Any) -> str:
        """The subject of the row at this position, for a message."""
        return ", ".join(f"{key} {self.table.frame[key].iloc[at]}" for key in self.keys)


def changes(*columns: Integers) -> Any:
    """Whether each row starts a run: it is the first, or differs from the one before."""
    return np.r_[True, np.logical_or.reduce([c[1:] != c[:-1] for c in columns])]


def read_log(table: PanelTable) -> ChoiceLog:
    """Order the rows and check their keys."""
    keys = subject_keys(table)
    subject, subjects = number_combinations(table, keys)
    step = _whole_numbers(table, table.required("step")[0])
    rounds = _whole_numbers(table, table.role("round")[0]) if table.role("round") else 0 * step
    if not table.is_simulated:
        check_split_subjects(table, subject, subjects, step)
    log = ChoiceLog(table, keys, subject, step, rounds).with_note(recurring_names(table, subjects))
    if table.options.get("repeated") == "order":
        log = _in_file_order(log)
    log = _without_repeats(log.take(np.lexsort((log.round, log.step, log.subject))))
    return _check_start(_check_gaps(log))


def _whole_numbers(table: UserTable, column: str) -> Integers:
    values = table.numbers(column)
    if (bad := (values != np.rint(values)) | (np.abs(values) > 1e15)).any():
        cause = f"{values[bad.argmax()]:g} is not a whole number of steps or rounds"
        raise table.error(cause, "count them 0, 1, 2, ... or 1, 2, 3, ...", column, bad.argmax())
    return values.astype(np.int64)


def _in_file_order(log: ChoiceLog) -> ChoiceLog:
    """Renumber the steps of just those subjects that repeat one."""
    keys = pd.DataFrame({"subject": log.subject, "step": log.step, "round": log.round})
    repeats = np.isin(log.subject, log.subject[keys.duplicated()])
    if log.round[repeats].any():
        fix = f"keep one row with {option('repeated', 'first')} or {option('repeated', 'last')}"
        raise log.table.error("rows in batches cannot be renumbered", fix, at=repeats.argmax())
    log = _check_order(log, keys[repeats])
    steps = keys.groupby("subject")["step"]
    step = np.where(repeats, steps.transform("min") + steps.cumcount(), log.step)
    count = len(np.unique(log.subject[repeats]))
    note = f"The steps of {count:,} subject(s) with a repeated step follow the order of the rows."
    return dataclasses.replace(log, step=step).with_note(note if count else "")


def _check_order(log: ChoiceLog, keys: pd.DataFrame) -> ChoiceLog:
    """Refuse or note rows whose order in the file cannot be the order of play.

    If each block counts its steps from 1, sorting the file by step shuffles the blocks together.
    """
    table, subject = log.table, keys["subject"]
    rank = keys.groupby("subject")["step"].rank(method="dense")
    # In the order of play a row has the next step or starts afresh, apart from a slip or two.
    is_odd = (rank.groupby(subject).diff().fillna(1) != 1) & (rank > 1)
    odd = is_odd.groupby(subject).agg(["sum", "mean"])
    mixed = odd.index[(odd["sum"] > 2) & (odd["mean"] > 0.25)]
    if mixed.empty:
        return log
    at = keys.index[subject.isin(mixed)][0]
    shown = ", ".join(map(str, log.step[log.subject == log.subject[at]][:6]))
    cause = f"rows of {log.who(at)} have the steps {shown}, ..."
    blocks = log.table.role("block")
    if (
        blocks
        and not keys.assign(block=number_combinations(table, blocks)[0][keys.index])
        .duplicated()
        .any()
    ):
        fix = (
            f"sort the rows by {', '.join(blocks)} and then by step, with the blocks in the order "
            "of play; if the rows are in that order, number each subject's steps through"
        )
        raise table.error(f"the {cause}, so its blocks are mixed up", fix, at=at)
    return log.with_note(
        f"The {cause} If that is not the order of play, these estimates are wrong."
    )


def _without_repeats(log: ChoiceLog) -> ChoiceLog:
    """Keep one row of each repeated step if the user has said which, or else refuse."""
    fresh, rule = changes(log.subject, log.step, log.round), log.table.options.get("repeated")
    if fresh.all():
        return log
    if rule in ("first", "last"):
        note = f"{(~fresh).sum():,} row(s) that repeat a step were left out."
        return log.take(fresh if rule == "first" else np.r_[fresh[1:], True], note)
    at, table = fresh.argmin(), log.table
    cause = f"{log.who(at)} has step {log.step[at]} here and in row {table.frame.index[at - 1]}"
    raise table.error(cause, _fix_for_repeats(log, np.flatnonzero(~fresh)), at=at)


def _fix_for_repeats(log: ChoiceLog, repeats: Integers) -> str:
    """The advice for a repeated step, with only the remedies that suit these rows.

    Any other would silently give a wrong fit.
    """
    table, frame = log.table, log.table.frame
    if table.find("case_id") and table.find("chosen"):
        return "this looks like the long layout; export the panel without it"
    order, first, last = (option("repeated", rule) for rule in ("order", "first", "last"))
    if frame.iloc[repeats].set_axis(repeats).equals(frame.iloc[repeats - 1].set_axis(repeats)):
        return f"the rows are copies, so keep one of each with {first}"
    added = distinguishing_columns(table, log.subject, log.step, log.round)
    key = table.columns_option(
        {"agent": ",".join([*(added or ["NAME"]), *table.required("agent")])}
    )
    fixes = [
        f"if rows that differ in {' or '.join(added)} are of different subjects, use {key}"
        if added
        else f"if these are different subjects, name the column that tells them apart, with {key}",
        f"if one subject played them all, in the order of the rows, use {order}",
        f"if only one of the rows counts, use {first} or {last}",
    ]
    return "; ".join(fixes[::2] if log.round.any() else fixes)


def _check_gaps(log: ChoiceLog) -> ChoiceLog:
    """Refuse missing steps or rounds, unless the user has allowed them."""
    new_subject, new_step = changes(log.subject), changes(log.subject, log.step)
    skips_step = ~new_subject & (np.diff(log.step, prepend=0) > 1)
    firsts = np.flatnonzero(new_step)
    sizes = np.diff(firsts, append=len(log.step))
    batch = np.maximum.reduceat(sizes, np.flatnonzero(new_subject[firsts]))[log.subject[firsts]]
    lacks_round = ~new_step & (np.diff(log.round, prepend=0) > 1)
    lacks_round[firsts] |= sizes < batch
    if not (gaps := skips_step | lacks_round).any():
        return log
    if log.table.options.get("gaps") == "skip":
        return log.with_note(f"Nothing is learnt in the missing rounds ({gaps.sum():,} gap(s)).")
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
    raise log.table.error(cause, fix, at=at)


def _check_start(log: ChoiceLog) -> ChoiceLog:
    """Refuse a panel that seems to lack its first steps, and note subjects who enter late."""
    firsts = np.flatnonzero(changes(log.subject))
    starts, stated = log.step[firsts], log.table.options.get("first_step")
    simulated = log.table.is_simulated
    # The simulator's agents all start at 0. People may count from 1, and may join late.
    at = firsts[starts.argmax() if simulated else starts.argmin()]
    first_step = option("first_step", int(starts.min()))
    if stated is None and log.step[at] > (0 if simulated else 1):
        cause = f"{log.who(at)} starts at step {log.step[at]}, and what it learnt before is unknown"
        fix = (
            "restore the earlier rows (simulate without record.last); if learning does start "
            f"there, say so with {first_step}"
        )
        raise log.table.error(cause, fix, at=at)
    if stated is not None and stated != starts.min():
        cause = f"the first step is {starts.min()}, not {stated}"
        other = "drop" if starts.min() < stated else "restore"
        fix = f"if learning starts there, use {first_step}; otherwise {other} the earlier rows"
        raise log.table.error(cause, fix)
    late = int((starts > starts.min()).sum())
    note = f"{late:,} subject(s) enter after step {starts.min()}, with the initial attractions."
    return log.with_note(note if late else "")
