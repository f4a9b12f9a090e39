"""Which rows of a log played a round together."""

import numpy as np
import pandas as pd

from simulator.compiled.jit import Integers
from simulator.estimation.panel.choice_log import ChoiceLog, changes
from simulator.estimation.panel.options import OUTER_ROLES
from simulator.estimation.panel.subjects import candidates, number_combinations
from simulator.model.setup import Setup

NO_CHECK = "check=False (--no-check)"


def matches(log: ChoiceLog, setup: Setup) -> Integers:
    """A number for each row: the same for those who played one round together."""
    table = log.table
    whole = _numbered(log, [])
    # Where the scenario has groups, the log's `group` names those, and all of them play together.
    columns = table.role("match") or (table.role("group") if len(setup.groups) == 1 else [])
    if not columns:
        return whole
    parted = _numbered(log, columns)
    whole_gap, parted_gap = (
        abs(np.log(np.median(np.bincount(each)) / setup.agents)) for each in (whole, parted)
    )
    # A column that was only found by its name gives way to the head count.
    is_meant = whole_gap > 0 and (table.role("match") or table.is_named("group"))
    return parted if table.is_named("match") or is_meant or parted_gap <= whole_gap else whole


def _numbered(log: ChoiceLog, columns: list[str]) -> Integers:
    outer = [column for role in (*OUTER_ROLES, "block") for column in log.table.role(role)]
    keys = number_combinations(log.table, [*outer, *columns])[0], log.step, log.round
    return pd.Series(0, [*keys]).groupby(level=[0, 1, 2]).ngroup().to_numpy()


def check_head_count(log: ChoiceLog, rows: Integers, match: Integers, agents: int) -> None:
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
    raise log.table.error(cause, fix, at=rows[firsts[wrong.argmax()]])


def _fix_for_crowds(log: ChoiceLog, agents: int) -> str:
    """The advice for rounds with too many players: name the column that parts them into games.

    Leaving out the check is no remedy here, as it would treat several games as one.
    """
    table, whole = log.table, _numbered(log, [])
    fitting: list[list[str]] = []
    for columns, codes in candidates(table, table.spare()):
        sizes = pd.Series(0, [whole, codes]).groupby(level=[0, 1]).size()
        is_new = not any({*each} <= {*columns} for each in fitting)
        if is_new and (sizes == agents).mean() > 0.8:
            fitting.append(columns)
    fixes = [
        f"if those with the same {' and '.join(columns)} play together, "
        f"use {table.columns_option({'match': ','.join(columns)})}"
        for columns in fitting[:3]
    ]
    unknown = table.columns_option({"match": "NAME"})
    return "; ".join(fixes) or f"name the column that says who plays together, with {unknown}"
