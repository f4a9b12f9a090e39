"""The short loops that a tile of agents goes through while it sits in the fastest cache.

A tile is a few blocks of one cohort. Its arrays hold one row of lanes for each block, or for each
block and strategy. A parameter is a pair: its rows, and 1 if agents differ in it or else 0.
"""

from typing import Any, NamedTuple

from simulator.compiled.jit import Floats, formula
from simulator.compiled.lanes import (
    WIDTH,
    Mask,
    Real,
    Row,
    count,
    fma,
    lane_numbers,
    prefetch,
    rows,
    where,
)
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import RoundCosts, cost_paid, cost_seen, strategy_costs
from simulator.learning.choice import last_open, logit, pick
from simulator.learning.draws import HEAD_STEP, Stream, choice_draw
from simulator.learning.rules import (
    EWA,
    age_experience,
    choice_intensity,
    finish_update,
    round_gain,
    updated,
)
from simulator.recording.step_records import (
    ATTRACTIONS,
    CHOICE,
    EXPERIENCE,
    PAID,
    PAYOFFS,
    PROBABILITIES,
    panel_column,
)


class Tile(NamedTuple):
    """`size` counts its strategies; `weights` holds the update weights of a shared experience."""

    first_agent: int
    agents: int
    blocks: int
    first_slot: int
    size: int
    rule: int
    packed: bool
    attractions: Row
    probabilities: Row
    gains: Row
    choices: Row
    weights: Row
    experience: Any
    rate: Any
    eta: Any
    delta: Any
    kappa: Any


@formula
def _of(parameter: Any, block: int) -> Real:
    return parameter[0][block * parameter[1]]


@formula
def _present(tile: Tile, block: int) -> Mask:
    return lane_numbers() < tile.agents - block * WIDTH


@formula
def _age(tile: Tile, block: int) -> tuple[Real, Real]:
    """Age a block's experience, and give the weights of this step's update."""
    experience = tile.experience[0]
    eta, kappa = _of(tile.eta, block), _of(tile.kappa, block)
    experience[block], memory, inverse_experience = age_experience(experience[block], eta, kappa)
    return memory, inverse_experience


@formula
def learn(
    tile: Tile, game: GameArrays, round_costs: RoundCosts, batch: int, played: int, opens_span: bool
) -> None:
    """Take in the last round, which was number `played`, from 1, of its batch.

    Agents that share their experience age it once, in the first tile of their span.
    """
    if played == batch and opens_span and not tile.experience[1]:
        tile.weights[0], tile.weights[1] = _age(tile, 0)
    plain = batch == 1 and tile.rule == EWA
    for slot in range(tile.first_slot, tile.first_slot + tile.size):
        plain &= game.is_open[slot]
    if plain:
        _learn_at_once(tile, game, round_costs)
        return
    _gather(tile, game, round_costs, played == 1)
    if played == batch:
        _update(tile, batch)


@formula
def _weights(tile: Tile, block: int) -> tuple[Real, Real]:
    return _age(tile, block) if tile.experience[1] else (tile.weights[0], tile.weights[1])


@formula
def _learn_at_once(tile: Tile, game: GameArrays, round_costs: RoundCosts) -> None:
    """The usual case: one round, EWA, and nothing closed."""
    for block in range(tile.blocks):
        memory, inverse_experience = _weights(tile, block)
        choice, delta = tile.choices[block], _of(tile.delta, block)
        attractions = tile.attractions + block * tile.size
        for strategy in range(tile.size):
            alternatives = strategy_costs(game, round_costs, tile.first_slot, strategy)
            cost = cost_seen(game, round_costs, alternatives, choice)
            gain = round_gain(EWA, game.endowment, cost, choice == alternatives.strategy, delta)
            attractions[strategy] = updated(
                EWA, attractions[strategy], gain, 0.0, memory, inverse_experience
            )


@formula
def _gather(tile: Tile, game: GameArrays, round_costs: RoundCosts, first: bool) -> None:
    """Add the round to the batch's gains. A closed strategy counts as the chosen one."""
    for strategy in range(tile.size):
        alternatives = strategy_costs(game, round_costs, tile.first_slot, strategy)
        is_open = game.is_open[tile.first_slot + strategy]
        for block in range(tile.blocks):
            choice, row = tile.choices[block], block * tile.size + strategy
            if is_open:
                cost = cost_seen(game, round_costs, alternatives, choice)
            else:
                cost = cost_paid(round_costs, tile.first_slot, tile.size, choice)
            chosen = (choice == alternatives.strategy) | (not is_open)
            gain = round_gain(tile.rule, game.endowment, cost, chosen, _of(tile.delta, block))
            tile.gains[row] = gain if first else gain + tile.gains[row]


@formula
def _update(tile: Tile, batch: int) -> None:
    for block in range(tile.blocks):
        memory, inverse_experience = _weights(tile, block)
        attractions, gains = tile.attractions + block * tile.size, tile.gains + block * tile.size
        rate = _of(tile.rate, block)
        for strategy in range(tile.size):
            before, gain = attractions[strategy], gains[strategy] / batch
            attractions[strategy] = updated(
                tile.rule, before, gain, rate, memory, inverse_experience
            )
        finish_update(tile.rule, attractions, tile.size)


@formula
def weigh(tile: Tile, is_open: Any) -> None:
    """Turn the attractions into probabilities."""
    for block in range(tile.blocks):
        intensity, first = choice_intensity(tile.rule, _of(tile.rate, block)), block * tile.size
        if not tile.packed:
            _fetch_ahead(tile, block)
        logit(tile.attractions + first, intensity, is_open, tile.probabilities + first)


@formula
def _fetch_ahead(tile: Tile, block: int) -> None:
    """The next tile's numbers arrive while this one waits for its arithmetic."""
    for strategy in range(tile.size):
        prefetch(tile.attractions, (tile.blocks + block) * tile.size + strategy)
    for values, varies in (tile.experience, tile.rate, tile.eta, tile.delta, tile.kappa):
        if varies:
            prefetch(values, tile.blocks + block)


@formula
def choose(
    tile: Tile, is_open: Any, heads: Row, stream: Stream, round_: int, draws: Floats, switches: Row
) -> None:
    """Draw the choices, and count in `switches[0]` those that differ from the last ones."""
    last, switched = last_open(is_open), switches[0]
    for block in range(tile.blocks):
        probabilities = tile.probabilities + block * tile.size
        choice, margin = pick(probabilities, last, fma(heads[block], HEAD_STEP, HEAD_STEP / 2))
        if count(margin <= HEAD_STEP / 2):
            for lane in range(min(WIDTH, tile.agents - block * WIDTH)):
                agent = tile.first_agent + (block if tile.packed else block * WIDTH + lane)
                replicate = Stream(stream.seed, stream.replicate + lane * tile.packed)
                draws[lane] = choice_draw(replicate, agent, round_)
            choice, margin = pick(probabilities, last, rows(draws, 0)[0])
        if (block + 1) * WIDTH > tile.agents:  # padding takes a strategy that does not exist
            choice = where(_present(tile, block), choice, tile.size)
        switched = where(choice != tile.choices[block], switched + 1.0, switched)
        tile.choices[block] = choice
    switches[0] = switched


@formula
def tally(tile: Tile, sums: Row) -> None:
    """Add users, p, Q and p(1 - p) to four rows for each strategy.

    A pack first adds up the agents that would otherwise share a lane, to keep the same order.
    """
    stride = WIDTH if tile.packed and tile.blocks > WIDTH else 1
    alone = tile.packed and stride == 1  # each agent's p(1 - p) would be rounded in its own lane
    for strategy in range(tile.size):
        mine = sums + 4 * strategy
        all_users = mine[0]
        all_probabilities = mine[1]
        all_attractions = mine[2]
        all_mixing = mine[3]
        for first in range(min(stride, tile.blocks)):
            probabilities = attractions = mixing = 0.0
            for block in range(first, tile.blocks, stride):
                probability = tile.probabilities[block * tile.size + strategy]
                attraction = tile.attractions[block * tile.size + strategy]
                if (block + 1) * WIDTH > tile.agents:
                    probability = where(_present(tile, block), probability, 0.0)
                    attraction = where(_present(tile, block), attraction, 0.0)
                all_users = where(tile.choices[block] == strategy, all_users + 1.0, all_users)
                probabilities += probability
                attractions += attraction
                rest = 1.0 - probability
                mixing = mixing + probability * rest if alone else fma(probability, rest, mixing)
            all_probabilities += probabilities
            all_attractions += attractions
            all_mixing += mixing
        mine[0] = all_users
        mine[1] = all_probabilities
        mine[2] = all_attractions
        mine[3] = all_mixing


@formula
def note_play(tile: Tile, blocks: int, panel: Floats, lane: int) -> None:
    """Copy what the watched blocks played with into a round's panel."""
    for block in range(blocks):
        rows(panel[CHOICE], lane)[block] = tile.choices[block]
        rows(panel[EXPERIENCE], lane)[block] = _of(tile.experience, block)
        for strategy in range(tile.size):
            row = block * tile.size + strategy
            rows(panel[panel_column(ATTRACTIONS, strategy)], lane)[block] = tile.attractions[row]
            rows(panel[panel_column(PROBABILITIES, strategy)], lane)[block] = tile.probabilities[
                row
            ]


@formula
def note_payoffs(
    tile: Tile, blocks: int, game: GameArrays, round_costs: RoundCosts, panel: Floats, lane: int
) -> None:
    """Copy what the watched blocks paid and saw into a round's panel."""
    for block in range(blocks):
        choice = tile.choices[block]
        rows(panel[PAID], lane)[block] = cost_paid(round_costs, tile.first_slot, tile.size, choice)
        for strategy in range(tile.size):
            cost = cost_seen(
                game,
                round_costs,
                strategy_costs(game, round_costs, tile.first_slot, strategy),
                choice,
            )
            rows(panel[panel_column(PAYOFFS, strategy)], lane)[block] = game.endowment - cost
