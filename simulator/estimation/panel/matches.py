"""Which rows of a log played a round together."""

import numpy as np
import pandas as pd

from simulator.compiled.jit import Integers
from simulator.estimation.panel.choice_log import Log, changes
from simulator.estimation.panel.subjects import candidates, combine
from simulator.estimation.panel.table import OUTER
from simulator.model.setup import Setup

NO_CHECK = "check=False (--no-check)"


def matches(log: Log, setup: Setup) -> Integers:
    """A number for each row: the same for those who played one round together."""
    sheet = log.sheet
    whole = _numbered(log, [])
    # Where the scenario has groups, the log's `group` names those, and all of them play together.
    columns = sheet.role("match") or (sheet.role("group") if len(setup.groups) == 1 else [])
    if not columns:
        return whole
    parted = _numbered(log, columns)
    whole_gap, parted_gap = (
        abs(np.log(np.median(np.bincount(each)) / setup.agents)) for each in (whole, parted)
    )
    # A column that was only found by its name gives way to the head count.
    is_meant = whole_gap > 0 and (sheet.role("match") or sheet.states("group"))
    return parted if sheet.states("match") or is_meant or parted_gap <= whole_gap else whole


def _numbered(log: Log, columns: list[str]) -> Integers:
    outer = [column for role in (*OUTER, "block") for column in log.sheet.role(role)]
    keys = combine(log.sheet.table, [*outer, *columns])[0], log.step, log.round
    return pd.Series(0, [*keys]).groupby(level=[0, 1, 2]).ngroup().to_numpy()


def check_head_count(log: Log, rows: Integers, match: Integers, agents: int) -> None:
    """Refuse a round with other than `agents` players. The rows come sorted by `match`."""
    firsts = np.flatnonzero(changes(match))
    sizes = np.diff(firsts, append=len(match))
    if not (wrong := sizes != agents).any():
        return
    size, usual = sizes[wrong.argmax()], np.median(sizes)
    cause = f"{size} play in this round, and the scenario has {agents} agents"
    if usual > agents:
        fix = _fix_for_crowds(log, agents)
    elif size > agents:
        fix = f"correct who plays together; if so many did play, use {NO_CHECK}"
    else:
        fix = (
            "give every player's rows, since the payoffs depend on all their choices; "
            f"if the others did not play, use {NO_CHECK}"
        )
    if (sizes == size).all():
        fix += f"; if the game has {size} players, correct population.agents in the scenario"
    raise log.sheet.table.error(cause, fix, at=rows[firsts[wrong.argmax()]])


def _fix_for_crowds(log: Log, agents: int) -> str:
    """Leaving the check out is no remedy here: it would price several games as one."""
    sheet, whole = log.sheet, _numbered(log, [])
    fitting: list[list[str]] = []
    for columns, codes in candidates(sheet.table, sheet.spare()):
        sizes = pd.Series(0, [whole, codes]).groupby(level=[0, 1]).size()
        is_new = not any({*each} <= {*columns} for each in fitting)
        if is_new and (sizes == agents).mean() > 0.8:
            fitting.append(columns)
    fixes = [
        f"if those with the same {' and '.join(columns)} play together, "
        f"use {sheet.with_columns({'match': ','.join(columns)})}"
        for columns in fitting[:3]
    ]
    unknown = sheet.with_columns({"match": "NAME"})
    return "; ".join(fixes) or f"name the column that says who plays together, with {unknown}"
