"""A panel as arrays: what each subject chose in each step, and what each strategy paid."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Floats, Integers
from simulator.estimation.panel.choice_log import ChoiceLog, changes, read_log
from simulator.estimation.panel.choices import read_choices
from simulator.estimation.panel.payoff_checks import (
    check_blanks,
    check_own_outcome,
    check_stray_values,
    check_unused,
)
from simulator.estimation.panel.payoff_columns import payoff_columns
from simulator.estimation.panel.table import PanelTable

MAX_CELLS = 5 * 10**6  # one subject's steps times strategies, which take a fraction of a second


@dataclasses.dataclass(frozen=True, eq=False)
class Histories:
    """Every subject's choices and payoffs, one subject after another.

    Subject i has the steps `starts[i]:starts[i + 1]`. The four arrays after `starts` are [step,
    strategy]. A step may be a batch of several rounds:

    - `counts` is how often the strategy was chosen, and `is_open` whether it could be.
    - `payoffs` is its mean payoff over the rounds.
    - `earned` is the mean of that payoff where it was chosen, and of 0 where it was not.

    In the last two, a closed strategy counts as chosen, with the payoff of the one that was. If the
    panel gave costs, the payoffs are `endowment` - cost; otherwise `endowment` is None.
    """

    strategies: tuple[str, ...]
    endowment: float | None
    starts: Integers
    counts: Floats
    is_open: NDArray[np.bool_]
    payoffs: Floats
    earned: Floats

    @property
    def lengths(self) -> Integers:
        """Each subject's number of steps."""
        return np.diff(self.starts)

    def with_endowment(self, endowment: float) -> "Histories":
        """The same choices and costs, with the payoffs that another endowment would give."""
        assert self.endowment is not None
        amount = endowment - self.endowment
        share = np.where(self.is_open, self.counts / self.counts.sum(axis=1, keepdims=True), 1.0)
        return dataclasses.replace(
            self,
            endowment=endowment,
            payoffs=self.payoffs + amount,
            earned=self.earned + amount * share,
        )

    def truncated(self, lengths: Integers) -> "Histories":
        """Only the first `lengths[i]` steps of each subject i."""
        kept = np.arange(self.starts[-1]) < np.repeat(self.starts[:-1] + lengths, self.lengths)
        return dataclasses.replace(
            self,
            starts=np.r_[0, np.cumsum(lengths)],
            counts=self.counts[kept],
            is_open=self.is_open[kept],
            payoffs=self.payoffs[kept],
            earned=self.earned[kept],
        )


def read_histories(
    table: PanelTable, endowment: float | None, level_matters: bool
) -> tuple[ChoiceLog, Histories]:
    """Check a panel, and return its rows in order and their sums by step.

    Costs need an `endowment` if `level_matters`: if a constant added to all payoffs changes the
    fit.
    """
    log = read_log(table)
    kind, columns = payoff_columns(table, endowment, level_matters)
    strategies = tuple(columns)
    log, choice = read_choices(log, strategies, kind)
    values = np.column_stack([log.table.numbers(c, allow_blank=True) for c in columns.values()])
    log = check_own_outcome(log, kind, values[np.arange(len(choice)), choice])
    log = check_stray_values(log, list(columns.values()), values)
    if kind == "cost":
        endowment = endowment or 0.0
        values = endowment - values
    chosen, blank = choice[:, None] == np.arange(len(strategies)), np.isnan(values)
    new_step = changes(log.subject, log.step)
    if blank.any():
        log = check_blanks(log, columns, blank, chosen, new_step)
        values = np.where(blank, values[chosen][:, None], values)
    firsts = np.flatnonzero(new_step)

    def sum_by_step(array: Any) -> Floats:
        return array if new_step.all() else np.add.reduceat(array, firsts)

    rounds = np.diff(firsts, append=len(choice))[:, None]
    histories = Histories(
        strategies=strategies,
        endowment=endowment,
        starts=np.r_[np.flatnonzero(changes(log.subject[firsts])), len(firsts)],
        counts=sum_by_step(chosen.astype(float)),
        is_open=~blank[firsts],
        payoffs=sum_by_step(values) / rounds,
        earned=sum_by_step(values * (chosen | blank)) / rounds,
    )
    if histories.lengths.max() * len(strategies) > MAX_CELLS:
        cause = f"a subject's steps times strategies are over {MAX_CELLS:,}"
        raise table.error(cause, "keep only the earlier steps")
    log = check_unused(log, columns, chosen.any(axis=0))
    return log, histories
