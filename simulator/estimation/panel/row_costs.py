"""What each strategy cost each player of a log, by the game's own formulas."""

import numpy as np

from simulator.compiled.jit import Floats, Integers, kernel
from simulator.errors import did_you_mean
from simulator.estimation.panel.choice_log import ChoiceLog, changes
from simulator.estimation.panel.name_matching import paired, positions
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import (
    RoundCosts,
    cost_seen,
    new_round_costs,
    strategy_costs,
    work_out_costs,
)
from simulator.model.setup import Setup, Stretch
from simulator.readers.spreadsheet_text import unescaped

_ROUNDS_AT_ONCE = 1024


def _slots(log: ChoiceLog, setup: Setup, rows: Integers, choice: Integers) -> Integers:
    """Each row's slot: its choice, within its group."""
    table, names = log.table, list(setup.stretches[0].game.strategies)
    kinds = {(cohort.strategies, cohort.counterfactual) for cohort in setup.cohorts}
    codes, groups = np.zeros(len(rows), int), [setup.cohorts[0].group]
    if len(kinds) > 1 and len(setup.groups) > 1:
        codes, groups = table.take(rows).texts(log.table.required("group")[0])
    known = list(dict.fromkeys(cohort.group for cohort in setup.cohorts))
    meant = positions([group if group in known else unescaped(group) for group in groups], known)
    found = {
        (known.index(c.group), name): slot
        for slot, (c, name) in reversed([*enumerate(setup.slots)])
    }
    lookup = [[found.get((group, name), -1) for name in names] for group in [*meant, -1]]
    slots = np.array(lookup)[codes, choice]
    if (slots < 0).any():
        at = (slots < 0).argmax()
        group = str([*groups, ""][codes[at]])
        cause = f"the scenario has no group '{group}' that can choose {names[choice[at]]}"
        raise table.error(cause, did_you_mean(group, known), at=rows[at])
    return slots


def _extras(log: ChoiceLog, stretch: Stretch, rows: Integers, firsts: Integers) -> Floats:
    """What is added to each resource's cost, as [round, resource]: its toll and any shock."""
    resources, table = stretch.game.resources, log.table
    columns = paired([resource.name for resource in resources], log.table.columns_of_kind("shock"))
    extras = np.tile([float(resource.toll) for resource in resources], (len(firsts), 1))
    for index, resource in enumerate(resources):
        if column := columns.get(resource.name):
            struck = table.take(rows).numbers(column) != 0
            differs = struck != np.repeat(struck[firsts], np.diff(firsts, append=len(rows)))
            if differs.any():
                cause = "it differs among those who played this round together"
                raise table.error(cause, "correct it", column, rows[differs.argmax()])
            extras[:, index] += resource.shock * struck[firsts]
        elif resource.shock and resource.shock_probability == 1:
            extras[:, index] += resource.shock
        elif resource.shock and resource.shock_probability:
            named = log.table.columns_option({f"shock_{resource.name}": "NAME"})
            fix = f"add a column shock_{resource.name} of 0 and 1, or name one with {named}"
            raise table.error(f"the log does not say when the shock struck {resource.name}", fix)
    return extras


def row_costs(
    log: ChoiceLog,
    setup: Setup,
    stretch: Stretch,
    rows: Integers,
    match: Integers,
    choice: Integers,
) -> Floats:
    """Each strategy's cost as [row, strategy], or NaN where it cannot be chosen.

    `match` numbers the rounds that were played together, and the rows come sorted by it.
    """
    game, names = stretch.game_arrays, {name: j for j, name in enumerate(stretch.game.strategies)}
    firsts, slots = np.flatnonzero(changes(match)), _slots(log, setup, rows, choice)
    extras, edges = _extras(log, stretch, rows, firsts), np.r_[firsts, len(rows)]
    sizes = game.cohorts["stop_slot"] - game.cohorts["first_slot"]
    cohort_of = np.repeat(np.arange(len(sizes)), sizes)
    strategy_of = np.array([names[name] for _, name in setup.slots])
    costs, round_costs = np.full((len(rows), len(names)), np.nan), new_round_costs(game)
    for first in range(0, len(firsts), _ROUNDS_AT_ONCE):
        own_edges = edges[first : first + _ROUNDS_AT_ONCE + 1]
        _fill_costs(
            game, round_costs, own_edges, extras[first:], slots, cohort_of, strategy_of, costs
        )
    return costs


@kernel
def _fill_costs(
    game: GameArrays,
    round_costs: RoundCosts,
    edges: Integers,
    extras: Floats,
    slots: Integers,
    cohort_of: Integers,
    strategy_of: Integers,
    costs: Floats,
) -> None:
    for match in range(len(edges) - 1):
        for slot in range(len(game.slots)):
            round_costs.slot_users[slot] = 0.0
        for row in range(edges[match], edges[match + 1]):
            round_costs.slot_users[slots[row]] += 1
        for index in range(len(round_costs.extras)):
            round_costs.extras[index] = extras[match, index]
        work_out_costs(game, round_costs)
        for row in range(edges[match], edges[match + 1]):
            cohort = game.cohorts[cohort_of[slots[row]]]
            choice = float(slots[row] - cohort.first_slot)
            for slot in range(cohort.first_slot, cohort.stop_slot):
                if game.is_open[slot]:
                    alternatives = strategy_costs(
                        game, round_costs, cohort.first_slot, slot - cohort.first_slot
                    )
                    costs[row, strategy_of[slot]] = cost_seen(
                        game, round_costs, alternatives, choice
                    )
