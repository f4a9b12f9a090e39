"""Whether a profile of pure strategies is a Nash equilibrium of the finite game."""

from simulator.compiled.jit import Floats, kernel
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import RoundCosts, cost_of_move, expect_shocks, work_out_costs

_TIE = 1e-14


@kernel
def is_pure_nash(game: GameArrays, round_costs: RoundCosts, shares: Floats) -> bool:
    """Whether no agent gains, in expectation over shocks, by moving alone."""
    for cohort in game.cohorts:
        for slot in range(cohort.first_slot, cohort.stop_slot):
            round_costs.slot_users[slot] = round(shares[slot] * cohort.size)
    expect_shocks(game, round_costs)
    work_out_costs(game, round_costs)
    for cohort in game.cohorts:
        for held in range(cohort.first_slot, cohort.stop_slot):
            origin, paid = game.slots[held], round_costs.slot_costs[held]
            for slot in range(
                cohort.first_slot, cohort.stop_slot if round_costs.slot_users[held] else 0
            ):
                moved = cost_of_move(game, round_costs, slot, origin.first_use, origin.stop_use)
                if game.is_open[slot] and moved < paid - _TIE * abs(paid):
                    return False
    return True
