"""Whether a profile of pure strategies is a Nash equilibrium of the finite game."""

from simulator.compiled.jit import Floats, kernel
from simulator.games.board import Board
from simulator.games.prices import Prices, expect_shocks, price_move, price_round

_TIE = 1e-14


@kernel
def is_pure_nash(board: Board, prices: Prices, shares: Floats) -> bool:
    """Whether no agent gains, in expectation over shocks, by moving alone."""
    for cohort in board.cohorts:
        for slot in range(cohort.first_slot, cohort.stop_slot):
            prices.slot_users[slot] = round(shares[slot] * cohort.size)
    expect_shocks(board, prices)
    price_round(board, prices)
    for cohort in board.cohorts:
        for held in range(cohort.first_slot, cohort.stop_slot):
            origin, paid = board.slots[held], prices.slot_prices[held]
            for slot in range(
                cohort.first_slot, cohort.stop_slot if prices.slot_users[held] else 0
            ):
                moved = price_move(board, prices, slot, origin.first_use, origin.stop_use)
                if board.is_open[slot] and moved < paid - _TIE * abs(paid):
                    return False
    return True
