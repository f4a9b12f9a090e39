"""`build_panel`: what every strategy would have paid, from a log of who chose what."""

from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
import pandas as pd

from simulator import loading
from simulator.compiled.jit import Floats, Integers
from simulator.errors import InputError
from simulator.estimation.panel.choice_log import ChoiceLog, read_log
from simulator.estimation.panel.choices import read_choices
from simulator.estimation.panel.matches import NO_CHECK, check_head_count, matches
from simulator.estimation.panel.opening import PanelSource, open_table
from simulator.estimation.panel.options import OUTER_ROLES, ReadingOptions
from simulator.estimation.panel.row_costs import row_costs
from simulator.estimation.panel.subjects import number_combinations
from simulator.model.setup import Setup, Stretch
from simulator.readers.user_table import plain


def build_panel(
    played: PanelSource,
    scenario: loading.ScenarioSource,
    *,
    check: bool = True,
    **reading: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Add every strategy's payoff to a log of choices, by working it out from the game.

    `estimate` needs to know what each strategy would have paid, and experiments often record only
    what was chosen.

    Parameters
    ----------
    played : pandas.DataFrame or path
        The log, with `agent`, `step` and `choice` for every player. Those of one `session` or
        `replicate` (and `match` or `group`, if there is one) play together. A resource with a shock
        needs a column `shock_<resource>`, which is not 0 where the shock struck.
    scenario : str, path, mapping or Scenario
        Gives the game, its events, `population.agents` and `population.foregone`. Its step 0 is the
        log's first step. If it has several groups, the log's `group` names each player's.
    check : bool, default True
        Whether to refuse a round that has another number of players than the scenario, and a `cost`
        or `payoff` in the log that is not the game's.
    **reading
        How to read the log: any of the options below.

    Other Parameters
    ----------------
    columns : mapping, optional
        The column that plays each role, where the usual names do not show it, as in `{"agent":
        "group,person", "choice": "route", "payoff_*": "earn_*"}`.
    choices : mapping, optional
        The strategy that each value of the choice column means, as in `{0: "main", 1: "side"}`.
    strategies : str or list of str, optional
        Has no effect here, since the game names the strategies.
    where : mapping, optional
        Use only the rows with this value, or one of these values, in each named column, as in
        `{"treatment": [1, 2]}`.
    repeated : {"error", "order", "first", "last"}, default "error"
        What to do if a subject has a step twice: stop, renumber its steps in the order of the rows,
        or keep the first or the last of the rows.
    gaps : {"error", "skip"}, default "error"
        What to do if a subject lacks rounds: stop, or take it that it did not play them.
    unknown : {"error", "skip"}, default "error"
        What to do with a choice that is blank or names no strategy: stop, or leave out the row.
    blanks : {"error", "closed"}, default "error"
        Has no effect here, since the game gives the payoffs.
    first_step : int, optional
        The step at which learning starts. It must be given if that is later than 1.
    sheet : str, optional
        Which sheet of a workbook to read.
    decimal : {".", ","}, optional
        The decimal mark, where numbers such as 1.200 leave it in doubt.

    Returns
    -------
    pandas.DataFrame
        The log by subject and step, with `cost`, `payoff` and each `payoff_<s>`. Its keys have
        their standard names, and its index is the frame's own or the file's row numbers. A strategy
        that was closed at times, or never chosen, also gets `available_<s>`.

    Raises
    ------
    InputError
        If the log is faulty or ambiguous, or does not fit the scenario.

    Examples
    --------
    Three players have an endowment of 10, and two roads that cost n and 2n with n users.

    >>> import pandas as pd
    >>> import simulator
    >>> roads = {"main": {"polynomial": [0, 1]}, "side": {"polynomial": [0, 2]}}
    >>> scenario = {
    ...     "game": {"kind": "congestion", "demand": "agents", "endowment": 10, "resources": roads},
    ...     "population": {"agents": 3, "learning": {"lambda": 1, "eta": 0.9}},
    ...     "run": {"steps": 1},
    ... }
    >>> log = pd.DataFrame({"agent": [1, 2, 3], "step": 1, "choice": ["main", "main", "side"]})
    >>> simulator.build_panel(log, scenario)[["agent", "choice", "payoff_main", "payoff_side"]]
       agent choice  payoff_main  payoff_side
    0      1   main          8.0          6.0
    1      2   main          8.0          6.0
    2      3   side          7.0          8.0
    """
    loaded, log = loading.load_scenario(scenario), read_log(open_table(played, reading))
    names = tuple(loaded.setup().stretches[0].game.strategies)
    log, choice = read_choices(log, names)
    match, table = matches(log, loaded.setup()), log.table
    payoffs, endowments = np.full((len(choice), len(names)), np.nan), np.empty(len(choice))
    for setup, stretch, rows in _stretches(log, loaded):
        rows = rows[np.argsort(match[rows], kind="stable")]
        if check:
            check_head_count(log, rows, match[rows], setup.agents)
        endowments[rows] = stretch.game.endowment
        payoffs[rows] = stretch.game.endowment - row_costs(
            log, setup, stretch, rows, match[rows], choice[rows]
        )
    own = payoffs[np.arange(len(choice)), choice]
    if np.isnan(own).any():
        at = np.isnan(own).argmax()
        raise table.error(f"{names[choice[at]]} is closed in this step", "check the events", at=at)
    derived = {"cost": endowments - own, "payoff": own}
    if check:
        for name, values in derived.items():
            _check_recorded(log, name, values)
    derived |= {f"payoff_{name}": payoffs[:, j] for j, name in enumerate(names)}
    unused = np.bincount(choice, minlength=len(names)) == 0
    closed = np.flatnonzero(np.isnan(payoffs).any(axis=0) | unused)
    derived |= {f"available_{names[j]}": 1 - np.isnan(payoffs[:, j]) for j in closed}
    panel = _with_keys(log, {"choice": pd.Categorical.from_codes(choice, names), **derived})
    numbers = table.frame.index.rename("row")
    return panel.set_axis(
        played.index[numbers - 1] if isinstance(played, pd.DataFrame) else numbers
    )


def _stretches(
    log: ChoiceLog, scenario: loading.Scenario
) -> Iterator[tuple[Setup, Stretch, Integers]]:
    """Each stretch between events, in each cell of a sweep, with the log's rows that lie in it."""
    table, column = log.table, log.table.role("cell")
    if scenario.sweep.axes and not column:
        raise InputError("the scenario is a sweep", "give one of its cells, or a column cell")
    cell = table.numbers(column[0]).astype(int) if scenario.sweep.axes else 0 * log.step
    step = log.step - log.step.min()
    for number, rows in pd.Series(cell).groupby(cell).indices.items():
        setup = scenario.setup(int(number))
        stretch_of_row = (
            np.searchsorted([s.first_step for s in setup.stretches], step[rows], "right") - 1
        )
        for index in np.unique(stretch_of_row):
            yield setup, setup.stretches[index], rows[stretch_of_row == index]


def _check_recorded(log: ChoiceLog, name: str, derived: Floats) -> None:
    """Refuse a log whose own `cost` or `payoff` column is not what the game gives."""
    if not (column := log.table.outcome(name)):
        return
    recorded = log.table.numbers(column, allow_blank=True)
    if (wrong := np.abs(recorded - derived) > 0.0051 + 1e-6 * np.abs(derived)).any():  # to cents
        at = wrong.argmax()
        cause = f"it is {recorded[at]:g}, and the scenario gives {derived[at]:g}"
        fix = (
            "check the game, its endowment and who plays together; "
            f"if the column is only rounded or in other units, use {NO_CHECK}"
        )
        raise log.table.error(cause, fix, column, at)


def _with_keys(log: ChoiceLog, derived: dict[str, Any]) -> pd.DataFrame:
    """The log's columns and the derived ones, under names that `estimate` needs no options for."""
    table, keys = log.table, dict[str, Any]()
    for role in (*OUTER_ROLES, "block", "agent"):
        if columns := table.role(role):
            codes, values = number_combinations(table, columns)
            names = (
                values.iloc[:, 0] if len(columns) == 1 else values.astype(str).agg("/".join, axis=1)
            )
            keys[role] = names.to_numpy()[codes]
    made = {**keys, "step": log.step, "round": log.round, **derived}
    stale = {*table.columns_of_kind("payoff").values(), *table.columns_of_kind("cost").values()}
    stale |= {*table.role("block")}  # under its own name it might pass for a session again
    rest = [c for c in table.frame if c and plain(c) not in map(plain, made) and c not in stale]
    return pd.concat([pd.DataFrame(made), table.frame[rest].reset_index(drop=True)], axis=1)
