"""A panel as the likelihood needs it: what each subject did and saw in each step."""

import dataclasses
import itertools
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Floats, Integers
from simulator.errors import InputError
from simulator.estimation.panel.choice_log import Log, changes, read_log
from simulator.estimation.panel.choices import read_choices
from simulator.estimation.panel.name_matching import paired
from simulator.estimation.panel.payoff_columns import payoff_columns
from simulator.estimation.panel.table import Sheet, listed
from simulator.readers.option_text import option

MAX_CELLS = 5 * 10**6  # one subject's steps times strategies, which take a fraction of a second
_STRAY = 10  # times the range of all other payoffs


@dataclasses.dataclass(frozen=True, eq=False)
class Steps:
    """Subject i has the steps `starts[i]:starts[i + 1]`. The other arrays are [step, strategy].

    `payoffs` is the mean over a step's rounds, and `earned` the mean of 1(chosen)·payoff. A closed
    strategy counts as chosen in both, with the chosen one's payoff.
    """

    starts: Integers
    counts: Floats
    is_open: NDArray[np.bool_]
    payoffs: Floats
    earned: Floats

    @property
    def lengths(self) -> Integers:
        """Each subject's number of steps."""
        return np.diff(self.starts)

    def shifted(self, amount: float) -> "Steps":
        """The same play with a constant added to every payoff."""
        share = np.where(self.is_open, self.counts / self.counts.sum(axis=1, keepdims=True), 1.0)
        return dataclasses.replace(
            self, payoffs=self.payoffs + amount, earned=self.earned + amount * share
        )

    def first(self, lengths: Integers) -> "Steps":
        """Only so many of each subject's steps."""
        kept = np.arange(self.starts[-1]) < np.repeat(self.starts[:-1] + lengths, self.lengths)
        arrays: Any = self.counts, self.is_open, self.payoffs, self.earned
        return Steps(np.r_[0, np.cumsum(lengths)], *(array[kept] for array in arrays))


@dataclasses.dataclass(frozen=True, eq=False)
class Panel:
    """`step_of_row` places each of the log's rows among `steps`. Costs come with an `endowment`."""

    log: Log
    strategies: tuple[str, ...]
    steps: Steps
    step_of_row: Integers
    endowment: float | None

    def noting(self, note: str) -> "Panel":
        """The panel with one more note."""
        return dataclasses.replace(self, log=self.log.noting(note))


def read_panel(sheet: Sheet, endowment: float | None, level_matters: bool) -> Panel:
    """Check a panel and sum it by step."""
    log = read_log(sheet)
    kind, columns = payoff_columns(sheet, endowment, level_matters)
    strategies = tuple(columns)
    log, choice = read_choices(log, strategies, kind)
    values = np.column_stack(
        [log.sheet.table.numbers(c, allow_blank=True) for c in columns.values()]
    )
    log = _check_own_outcome(log, kind, values[np.arange(len(choice)), choice])
    log = _check_stray_values(log, list(columns.values()), values)
    if kind == "cost":
        endowment = endowment or 0.0
        values = endowment - values
    chosen, blank = choice[:, None] == np.arange(len(strategies)), np.isnan(values)
    new_step = changes(log.subject, log.step)
    if blank.any():
        log = _check_blanks(log, columns, blank, chosen, new_step)
        values = np.where(blank, values[chosen][:, None], values)
    firsts = np.flatnonzero(new_step)

    def summed(array: Any) -> Floats:
        return array if new_step.all() else np.add.reduceat(array, firsts)

    rounds = np.diff(firsts, append=len(choice))[:, None]
    steps = Steps(
        np.r_[np.flatnonzero(changes(log.subject[firsts])), len(firsts)],
        summed(chosen.astype(float)),
        ~blank[firsts],
        summed(values) / rounds,
        summed(values * (chosen | blank)) / rounds,
    )
    if steps.lengths.max() * len(strategies) > MAX_CELLS:
        cause = f"a subject's steps times strategies are over {MAX_CELLS:,}"
        raise sheet.table.error(cause, "keep only the earlier steps")
    log = _check_unused(log, columns, chosen.any(axis=0))
    return Panel(log, strategies, steps, np.cumsum(new_step) - 1, endowment)


def _check_own_outcome(log: Log, kind: str, chosen_values: Floats) -> Log:
    """A plain `payoff` or `cost` column that disagrees hints at swapped names or codes."""
    table, column = log.sheet.table, log.sheet.outcome(kind)
    if column is None:
        return log
    try:
        recorded = table.numbers(column, allow_blank=True)
    except InputError:  # the fit does not need it
        return log
    differs = np.abs(recorded - chosen_values) > 1e-3 * np.nanmax(np.abs(chosen_values), initial=0)
    if not differs.any():
        return log
    return log.noting(
        f"In {differs.sum():,} rows, such as row {table.frame.index[differs.argmax()]}, "
        f"{column} is not the chosen strategy's {kind}. Check the names and the codes."
    )


def _check_stray_values(log: Log, columns: list[str], values: Floats) -> Log:
    """One code for a missing value, such as -999, is enough to ruin every estimate."""
    least, most = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    inner = (values > least) & (values < most)
    low, high = values.min(initial=most, where=inner), values.max(initial=least, where=inner)
    for extreme, beyond in ((least, low - least), (most, most - high)):
        is_code = re.fullmatch(r"-?(9{2,}|8{2,}|7{2,})", f"{extreme:.15g}")
        if beyond > (1 if is_code else _STRAY) * (high - low) > 0:
            places = np.argwhere(values == extreme)
            row, column = log.sheet.table.frame.index[places[0, 0]], columns[places[0, 1]]
            log = log.noting(
                f"{extreme:g} stands in {len(places):,} cell(s), such as {column} in row {row}, "
                f"far from the usual {low:g} to {high:g}. If it marks a missing value, these "
                "estimates are wrong."
            )
    return log


def _availability(sheet: Sheet, strategies: list[str]) -> dict[str, str]:
    """For each strategy that has one, a column that is above 0 wherever it could be chosen."""
    found = [paired(strategies, sheet.family(kind)) for kind in ("probability", "available")]
    return found[0] | found[1]


def _check_unused(log: Log, columns: dict[str, str], used: Any) -> Log:
    """A column like payoff_total must not pass for a strategy that nobody chose."""

    def pattern(name: str) -> str:
        return "?" if len(name) == 1 and name.isalpha() else re.sub(r"\d+", "0", name)

    def listing(names: list[str]) -> str:
        plainly = all(listed(name) == [name] for name in names)
        return option("strategies", ",".join(names) if plainly else names)

    if used.all() or listed(log.sheet.options.get("strategies")):
        return log
    names = list(columns)
    patterns = {pattern(name) for name in itertools.compress(names, used)}
    availability = _availability(log.sheet, names)
    unused = [name for name in itertools.compress(names, ~used) if name not in availability]
    if doubtful := [name for name in unused if pattern(name) not in patterns]:
        others = [name for name in names if name not in doubtful]
        fix = (
            f"if {', '.join(doubtful)} could not be chosen, use {listing(others)}; "
            f"if every column is a strategy, {listing(names)}"
        )
        cause = "nobody chose it, so it may be no strategy"
        raise log.sheet.table.error(cause, fix, columns[doubtful[0]])
    for name in unused:
        log = log.noting(f"Nobody chose {name}, which is taken to have been open.")
    return log


def _check_blanks(log: Log, columns: dict[str, str], blank: Any, chosen: Any, new_step: Any) -> Log:
    """A blank means closed only where available_<s>, probability_<s> or the user says so."""
    table, names = log.sheet.table, list(columns.values())

    def refuse(bad: Any, cause: str, fix: str) -> None:
        if bad.any():
            at, strategy = np.argwhere(bad)[0]
            raise table.error(cause, fix, names[strategy], at)

    refuse(blank & chosen, "the cell of the chosen strategy is blank", "fill it in")
    varies = (blank != np.roll(blank, 1, axis=0)) & ~new_step[:, None]
    refuse(varies, "it is blank in only some rounds of the step", "fill it in")
    if log.sheet.options.get("blanks") == "closed":
        return log
    doubtful, availability = blank.copy(), _availability(log.sheet, list(columns))
    for strategy, name in enumerate(columns):
        if column := availability.get(name):
            doubtful[:, strategy] &= table.numbers(column, allow_blank=True) > 0
    fix = (
        f"if it could not be chosen, use {option('blanks', 'closed')}; if its payoff went "
        "unrecorded, fill it in or derive it with build_panel (--scenario FILE)"
    )
    refuse(doubtful, "the cell is blank, which may or may not mean a closed strategy", fix)
    return log
