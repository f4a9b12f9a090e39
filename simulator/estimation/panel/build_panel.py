"""`build_panel`: what every strategy would have paid, from a log of who chose what."""

from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
import pandas as pd

from simulator import loading
from simulator.compiled.jit import Floats, Integers
from simulator.errors import InputError
from simulator.estimation.panel.choice_log import Log, read_log
from simulator.estimation.panel.choices import read_choices
from simulator.estimation.panel.matches import NO_CHECK, check_head_count, matches
from simulator.estimation.panel.row_costs import price_rows
from simulator.estimation.panel.subjects import combine
from simulator.estimation.panel.table import OUTER, Reading, Source, open_sheet
from simulator.model.setup import Setup, Stretch
from simulator.readers.user_table import plain


def build_panel(
    played: Source,
    scenario: loading.ScenarioSource,
    *,
    check: bool = True,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """Add `payoff_<s>` for every strategy to a log of choices, as the simulator would price them.

    Parameters
    ----------
    played
        A frame or a path, with `agent`, `step` and `choice` for every player. Those of one
        `session` or `replicate` (and `match` or `group`, if there is one) play together. A resource
        with a shock needs `shock_<resource>`, which is not 0 where it struck.
    scenario
        The game, its events, `population.agents` and `population.foregone`. Its step 0 is the
        log's first. With several groups, the log's `group` names each player's.
    check
        Whether each round must have the scenario's head count, and any `cost` or `payoff` in the
        log must be the game's.
    **reading
        As for `estimate`.

    Returns
    -------
    pandas.DataFrame
        The log in order, with the standard names for its keys, and its own index or row numbers.
        `available_<s>` comes with any strategy that was closed at times, or never chosen.
    """
    loaded, log = loading.load_scenario(scenario), read_log(open_sheet(played, reading))
    names = tuple(loaded.setup().stretches[0].game.strategies)
    log, choice = read_choices(log, names)
    play, table = matches(log, loaded.setup()), log.sheet.table
    payoffs, endowments = np.full((len(choice), len(names)), np.nan), np.empty(len(choice))
    for setup, stretch, rows in _stretches(log, loaded):
        rows = rows[np.argsort(play[rows], kind="stable")]
        if check:
            check_head_count(log, rows, play[rows], setup.agents)
        endowments[rows] = stretch.game.endowment
        payoffs[rows] = stretch.game.endowment - price_rows(
            log, setup, stretch, rows, play[rows], choice[rows]
        )
    own = payoffs[np.arange(len(choice)), choice]
    if np.isnan(own).any():
        at = np.isnan(own).argmax()
        raise table.error(f"{names[choice[at]]} is closed in this step", "check the events", at=at)
    derived = {"cost": endowments - own, "payoff": own}
    for name, values in derived.items() if check else ():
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


def _stretches(log: Log, scenario: loading.Scenario) -> Iterator[tuple[Setup, Stretch, Integers]]:
    table, column = log.sheet.table, log.sheet.role("cell")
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


def _check_recorded(log: Log, name: str, derived: Floats) -> None:
    if not (column := log.sheet.outcome(name)):
        return
    recorded = log.sheet.table.numbers(column, allow_blank=True)
    if (wrong := np.abs(recorded - derived) > 0.0051 + 1e-6 * np.abs(derived)).any():  # to cents
        at = wrong.argmax()
        cause = f"it is {recorded[at]:g}, and the scenario gives {derived[at]:g}"
        fix = (
            "check the game, its endowment and who plays together; "
            f"if the column is only rounded or in other units, use {NO_CHECK}"
        )
        raise log.sheet.table.error(cause, fix, column, at)


def _with_keys(log: Log, derived: dict[str, Any]) -> pd.DataFrame:
    """The log under the standard names, so that `estimate` needs no options to read it."""
    sheet, keys = log.sheet, dict[str, Any]()
    for role in (*OUTER, "block", "agent"):
        if columns := sheet.role(role):
            codes, values = combine(sheet.table, columns)
            names = (
                values.iloc[:, 0] if len(columns) == 1 else values.astype(str).agg("/".join, axis=1)
            )
            keys[role] = names.to_numpy()[codes]
    made = {**keys, "step": log.step, "round": log.round, **derived}
    stale = {*sheet.family("payoff").values(), *sheet.family("cost").values()}
    stale |= {*sheet.role("block")}  # under its own name it might pass for a session again
    rest = [
        c for c in sheet.table.frame if c and plain(c) not in map(plain, made) and c not in stale
    ]
    return pd.concat([pd.DataFrame(made), sheet.table.frame[rest].reset_index(drop=True)], axis=1)
