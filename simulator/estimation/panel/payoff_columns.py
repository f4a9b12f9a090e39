"""Which columns of a panel hold the strategies' payoffs or costs."""

import numpy as np

from simulator.errors import InputError, did_you_mean
from simulator.estimation.panel.name_matching import positions
from simulator.estimation.panel.options import as_list
from simulator.estimation.panel.table import PanelTable
from simulator.readers.option_text import Placeholder, option


def payoff_columns(
    table: PanelTable, endowment: float | None, level_matters: bool
) -> tuple[str, dict[str, str]]:
    """Whether the panel gives each strategy's `payoff` or `cost`, and the column of each."""
    payoffs, costs = table.columns_of_kind("payoff"), table.columns_of_kind("cost")
    uses_costs = len(costs) > 1 and (endowment is not None or len(payoffs) < 2)
    kind, columns = ("cost", costs) if uses_costs else ("payoff", payoffs)
    if len(columns) < 2:
        cause = "it needs a payoff_<s> or cost_<s> column for each strategy"
        raise table.error(cause, _fix_for_other_names(table))
    columns = _stated_strategies(table, kind, columns)
    if uses_costs and endowment is None and level_matters:
        cause = "it gives costs, and the estimates depend on the constant that makes them payoffs"
        stated = option("endowment", _recorded_endowment(table))
        fix = f"give what subjects got each round before costs, with {stated}"
        raise table.error(cause, fix)
    if not uses_costs and endowment is not None:
        raise table.error("it gives payoffs, which need no endowment", "drop the endowment")
    return kind, columns


def _stated_strategies(table: PanelTable, kind: str, columns: dict[str, str]) -> dict[str, str]:
    stated, names = table.options.get("strategies"), list(columns)
    entries = [] if stated is None else [stated] if isinstance(stated, str) else map(str, stated)
    # A comma parts two names, unless it is within one.
    wanted = [name for each in entries for name in ([each] if each in columns else as_list(each))]
    places = positions(wanted, names)
    if -1 in places:
        name = wanted[places.index(-1)]
        raise table.error(f"there is no column {kind}_{name}", did_you_mean(name, columns))
    if len({*places}) == 1:
        raise InputError("one strategy leaves no choice", "list at least two", "strategies")
    return {names[place]: columns[names[place]] for place in places} or columns


def _fix_for_other_names(table: PanelTable) -> str:
    """Look for columns that are alike but for the choices' names, like earn_main and earn_side."""
    choice = table.role("choice")
    names = [text.strip() for text in table.texts(choice[0])[1]] if choice else []
    columns = {column.casefold() for column in table.frame}
    pattern = "NAME_*"
    if len(names) > 1:
        for column in table.frame:
            before, name, after = column.casefold().rpartition(names[0].casefold())
            if name and all(f"{before}{each.casefold()}{after}" in columns for each in names):
                pattern = f"{before}*{after}"
                break
    payoffs, costs = (table.columns_option({f"{kind}_*": pattern}) for kind in ("payoff", "cost"))
    return (
        f"if columns like {pattern} hold the payoffs, use {payoffs}; if costs, {costs}; "
        "or derive them from the game with build_panel (--scenario FILE)"
    )


def _recorded_endowment(table: PanelTable) -> float | Placeholder:
    """What the subject's own payoff and cost add up to, or else X: an example would get copied."""
    columns = [column for kind in ("payoff", "cost") if (column := table.outcome(kind))]
    try:
        sums = np.sum([table.numbers(column) for column in columns], axis=0)
    except InputError:
        return Placeholder("X")
    known = len(columns) == 2 and np.ptp(sums) <= 1e-9 * np.abs(sums).max()
    return float(f"{sums[0]:.10g}") if known else Placeholder("X")
