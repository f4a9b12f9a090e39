"""The short loops that a tile of agents goes through while it sits in the fastest cache.

A tile is a few blocks of one cohort. Its arrays hold one row of lanes for each block, or for each
block and strategy.
"""

from typing import Any, NamedTuple

from simulator.compiled.jit import Floats, formula, routine
from simulator.compiled.lanes import (
    WIDTH,
    Mask,
    Real,
    Row,
    align_stack,
    count,
    fma,
    lane_numbers,
    lanes,
    prefetch,
    rows,
    where,
)
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import RoundCosts, cost_paid, cost_seen, strategy_costs
from simulator.learning.choice import last_open, pick
from simulator.learning.compiled_self import RuleSelf, agents_of
from simulator.learning.draws import HEAD_STEP, Stream, choice_draw
from simulator.learning.rule import Outcome
from simulator.learning.rule_sets import count_values, for_each_rule, if_separable
from simulator.recording.step_records import (
    ATTRACTIONS,
    CHOICE,
    PAID,
    PAYOFFS,
    PROBABILITIES,
    panel_column,
    state_column,
)


class Tile(NamedTuple):
    """Some blocks of one cohort, with `size` strategies."""

    first_agent: int
    agents: int
    first_block: int  # in the cohort
    blocks: int
    first_slot: int
    size: int
    bundled: bool
    opens_chunk: bool  # whether it is the first of its thread chunk
    ages_alike: bool
    attractions: Row
    probabilities: Row
    gains: Row
    choices: Row
    # The rule's values, as `agents_of` takes them.
    parameters: Row
    state: Row
    weights: Row
    places: Any


@formula
def _agents(rule: Any, tile: Tile, block: int) -> RuleSelf:
    attractions = tile.attractions + block * tile.size
    values = tile.parameters, tile.state, tile.weights, tile.places
    return agents_of(rule, attractions, tile.size, *values, tile.first_block + block)


@formula
def _row_of(tile: Tile, value: int, block: int) -> int:
    """Where a block has the rule's value with this position."""
    return tile.places[2 * value] + (tile.first_block + block) * tile.places[2 * value + 1]


@formula
def _present(tile: Tile, block: int) -> Mask:
    return lane_numbers() < tile.agents - block * WIDTH


@for_each_rule
def learn(
    rule: Any, tile: Tile, game: GameArrays, round_costs: RoundCosts, batch: int, played: int
) -> None:
    """Take in the last round, which was number `played`, from 1, of its batch."""
    at_once = batch == 1
    for slot in range(tile.first_slot, tile.first_slot + tile.size):
        at_once &= game.is_open[slot]
    if not (at_once and _learn_at_once(rule, tile, game, round_costs)):
        _learn(rule, tile, game, round_costs, batch, played)


@formula
def _learn(
    rule: Any, tile: Tile, game: GameArrays, round_costs: RoundCosts, batch: int, played: int
) -> None:
    for block in range(tile.blocks):
        agents, choice = _agents(rule, tile, block), tile.choices[block]
        gains = tile.gains + (block * tile.size if batch > 1 else 0)
        for strategy in range(tile.size):
            if game.is_open[tile.first_slot + strategy]:
                gain = agents.gain(_outcome(tile, game, round_costs, strategy, choice))
            else:  # a closed strategy counts as the chosen one
                paid = _paid(tile, round_costs, choice)
                payoff = game.endowment - paid
                gain = agents.gain(Outcome(payoff, paid, choice == choice, payoff))
            gains[strategy] = gain if played == 1 else gain + gains[strategy]
        agents.observe(choice, game.endowment - _paid(tile, round_costs, choice))
        if played == batch:
            for strategy in range(tile.size if batch > 1 else 0):
                gains[strategy] /= batch
            _age(agents, tile, block)
            agents.update(gains)


@if_separable
def _learn_at_once(rule: Any, tile: Tile, game: GameArrays, round_costs: RoundCosts) -> None:
    """The usual case, of one round with nothing closed. Keeping no gains saves 5 to 10%."""
    for block in range(tile.blocks):
        agents, choice = _agents(rule, tile, block), tile.choices[block]
        _age(agents, tile, block)
        for strategy in range(tile.size):
            gain = agents.gain(_outcome(tile, game, round_costs, strategy, choice))
            agents.attractions[strategy] = agents.next_attraction(
                agents.attractions[strategy], gain
            )


@formula
def _outcome(
    tile: Tile, game: GameArrays, round_costs: RoundCosts, strategy: int, choice: Real
) -> Outcome:
    """The compiler drops what the rule has no use for."""
    alternatives = strategy_costs(game, round_costs, tile.first_slot, strategy)
    cost = cost_seen(game, round_costs, alternatives, choice)
    received = game.endowment - _paid(tile, round_costs, choice)
    return Outcome(game.endowment - cost, cost, choice == alternatives.strategy, received)


@formula
def _paid(tile: Tile, round_costs: RoundCosts, choice: Real) -> Real:
    return lanes(cost_paid(round_costs, tile.first_slot, tile.size, choice))


@formula
def _age(agents: RuleSelf, tile: Tile, block: int) -> None:
    """Agents that age alike do so once, in the first block of their thread chunk."""
    if not tile.ages_alike or (tile.opens_chunk and block == 0):
        agents.age()


@for_each_rule
def weigh(rule: Any, tile: Tile, is_open: Any) -> None:
    """Turn the attractions into probabilities."""
    _weigh(rule, tile, is_open)


@routine
def _weigh(rule: Any, tile: Tile, is_open: Any) -> None:
    """As a function of its own, the logit has the registers to itself, which saves about 2%."""
    align_stack()
    for block in range(tile.blocks):
        if not tile.bundled:
            _fetch_ahead(rule, tile, tile.blocks + block)
        _agents(rule, tile, block).choose(is_open, tile.probabilities + block * tile.size)


@formula
def _fetch_ahead(rule: Any, tile: Tile, block: int) -> None:
    """The next tile's numbers arrive while this one waits for its arithmetic."""
    for strategy in range(tile.size):
        prefetch(tile.attractions, block * tile.size + strategy)
    parameters, state = count_values(rule)
    for value in range(parameters + state):
        if tile.places[2 * value + 1]:
            array = tile.parameters if value < parameters else tile.state
            prefetch(array, _row_of(tile, value, block))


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
                agent = tile.first_agent + (block if tile.bundled else block * WIDTH + lane)
                replicate = Stream(stream.seed, stream.replicate + lane * tile.bundled)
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

    A bundle first adds up the agents that would otherwise share a lane, to keep the same order.
    """
    stride = WIDTH if tile.bundled and tile.blocks > WIDTH else 1
    alone = tile.bundled and stride == 1  # each agent's p(1 - p) would be rounded in its own lane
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


@for_each_rule
def note_state(rule: Any, tile: Tile, blocks: int, panels: Floats, lane: int) -> None:
    """Copy the state with which the followed blocks begin a step into the panels of its rounds."""
    parameters, state = count_values(rule)
    for round_ in range(len(panels)):
        for position in range(state):
            column = rows(panels[round_, state_column(position)], lane)
            for block in range(blocks):
                column[block] = tile.state[_row_of(tile, parameters + position, block)]


@formula
def note_play(tile: Tile, blocks: int, panel: Floats, lane: int) -> None:
    """Copy what the followed blocks played with into a round's panel."""
    for block in range(blocks):
        rows(panel[CHOICE], lane)[block] = tile.choices[block]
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
    """Copy what the followed blocks paid and saw into a round's panel."""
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
