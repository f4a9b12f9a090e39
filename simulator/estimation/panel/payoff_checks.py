"""Checks that the payoff columns of a panel hold what they seem to."""

import itertools
import re
from typing import Any

import numpy as np

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.estimation.panel.choice_log import ChoiceLog
from simulator.estimation.panel.name_matching import paired
from simulator.estimation.panel.options import as_list
from simulator.estimation.panel.table import PanelTable
from simulator.readers.option_text import option

_STRAY = 10  # times the range of all other payoffs


def check_own_outcome(log: ChoiceLog, kind: str, chosen_values: Floats) -> ChoiceLog:
    """Note a `payoff` or `cost` column that is not the chosen strategy's: names may be swapped."""
    table, column = log.table, log.table.outcome(kind)
    if column is None:
        return log
    try:
        recorded = table.numbers(column, allow_blank=True)
    except InputError:  # the fit does not need it
        return log
    differs = np.abs(recorded - chosen_values) > 1e-3 * np.nanmax(np.abs(chosen_values), initial=0)
    if not differs.any():
        return log
    return log.with_note(
        f"In {differs.sum():,} rows, such as row {table.frame.index[differs.argmax()]}, "
        f"{column} is not the chosen strategy's {kind}. Check the names and the codes."
    )


def check_stray_values(log: ChoiceLog, columns: list[str], values: Floats) -> ChoiceLog:
    """Note a payoff far from all others. One missing-value code like -999 ruins every estimate."""
    least, most = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    inner = (values > least) & (values < most)
    low, high = values.min(initial=most, where=inner), values.max(initial=least, where=inner)
    for extreme, beyond in ((least, low - least), (most, most - high)):
        is_code = re.fullmatch(r"-?(9{2,}|8{2,}|7{2,})", f"{extreme:.15g}")
        if beyond > (1 if is_code else _STRAY) * (high - low) > 0:
            places = np.argwhere(values == extreme)
            row, column = log.table.frame.index[places[0, 0]], columns[places[0, 1]]
            log = log.with_note(
                f"{extreme:g} stands in {len(places):,} cell(s), such as {column} in row {row}, "
                f"far from the usual {low:g} to {high:g}. If it marks a missing value, these "
                "estimates are wrong."
            )
    return log


def check_unused(log: ChoiceLog, columns: dict[str, str], used: Any) -> ChoiceLog:
    """Refuse or note a strategy that nobody chose. It may be a column like payoff_total."""

    def pattern(name: str) -> str:
        return "?" if len(name) == 1 and name.isalpha() else re.sub(r"\d+", "0", name)

    def listing(names: list[str]) -> str:
        plainly = all(as_list(name) == [name] for name in names)
        return option("strategies", ",".join(names) if plainly else names)

    if used.all() or as_list(log.table.options.get("strategies")):
        return log
    names = list(columns)
    patterns = {pattern(name) for name in itertools.compress(names, used)}
    availability = _availability(log.table, names)
    unused = [name for name in itertools.compress(names, ~used) if name not in availability]
    if doubtful := [name for name in unused if pattern(name) not in patterns]:
        others = [name for name in names if name not in doubtful]
        fix = (
            f"if {', '.join(doubtful)} could not be chosen, use {listing(others)}; "
            f"if every column is a strategy, {listing(names)}"
        )
        cause = "nobody chose it, so it may be no strategy"
        raise log.table.error(cause, fix, columns[doubtful[0]])
    for name in unused:
        log = log.with_note(f"Nobody chose {name}, which is taken to have been open.")
    return log


def check_blanks(
    log: ChoiceLog, columns: dict[str, str], blank: Any, chosen: Any, new_step: Any
) -> ChoiceLog:
    """Refuse a blank payoff, unless the user or another column says that it means closed."""
    table, names = log.table, list(columns.values())

    def refuse(bad: Any, cause: str, fix: str) -> None:
        if bad.any():
            at, strategy = np.argwhere(bad)[0]
            raise table.error(cause, fix, names[strategy], at)

    refuse(blank & chosen, "the cell of the chosen strategy is blank", "fill it in")
    varies = (blank != np.roll(blank, 1, axis=0)) & ~new_step[:, None]
    refuse(varies, "it is blank in only some rounds of the step", "fill it in")
    if log.table.options.get("blanks") == "closed":
        return log
    doubtful, availability = blank.copy(), _availability(log.table, list(columns))
    for strategy, name in enumerate(columns):
        if column := availability.get(name):
            doubtful[:, strategy] &= table.numbers(column, allow_blank=True) > 0
    fix = (
        f"if it could not be chosen, use {option('blanks', 'closed')}; if its payoff went "
        "unrecorded, fill it in or derive it with build_panel (--scenario FILE)"
    )
    refuse(doubtful, "the cell is blank, which may or may not mean a closed strategy", fix)
    return log


def _availability(table: PanelTable, strategies: list[str]) -> dict[str, str]:
    """For each strategy that has one, a column that is above 0 wherever it could be chosen."""
    found = [
        paired(strategies, table.columns_of_kind(kind)) for kind in ("probability", "available")
    ]
    return found[0] | found[1]
