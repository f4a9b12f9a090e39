"""The compiled loop of the `arrays` engine.

One pass over the agents lets each learn from the last round and then choose for the next, so the
attractions cross the memory bus once a round.
"""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from simulator.compiled.jit import Floats, Integers, Records, formula, kernel
from simulator.compiled.lanes import WIDTH, rows, total
from simulator.compiled.team import PROGRESS, meet, stopped
from simulator.engine.layout import SUMS_PER_STRATEGY
from simulator.engine.tile import Tile, age, choose, learn, note_payoffs, note_play, tally, weigh
from simulator.games.board import Board
from simulator.games.prices import Prices, draw_shocks, price_moves, price_slots
from simulator.learning.draws import HEADS_PER_BLOCK, Stream, fill_heads
from simulator.scenario.frames import SWITCH_RATE, Frames, add_round, close_step

BLOCKS_IN_A_TILE = 16
ROWS_IN_A_TILE = 64


class Agents(NamedTuple):
    """Arrays with a row for each replicate. `gains` and `probabilities` last through a batch."""

    attractions: Floats
    experience: Floats
    choices: NDArray[Any]
    gains: Floats
    probabilities: Floats
    parameters: Floats
    # Where each cohort's rate, η, δ and κ start in `parameters`, and 0 or 1 blocks to the next.
    parameter_starts: Integers
    parameter_strides: Integers
    linear: NDArray[Any]
    spans: Records


class Workspace(NamedTuple):
    """What one worker has to itself. `heads` is `head_words` seen as 16-bit numbers."""

    prices: Prices
    head_words: NDArray[Any]
    heads: NDArray[Any]
    draws: Floats
    choices: Floats
    weights: Floats
    probabilities: Floats
    lane_sums: Floats


class Orders(NamedTuple):
    """What to play, and which part of it is this worker's."""

    seed: Any
    first_replicate: int
    first_step: int
    batch: int
    worker: int
    workers: int
    first_span: int
    stop_span: int


class Pass(NamedTuple):
    """One pass over the agents. `round` counts from the call's start, `run_round` from step 0."""

    stream: Stream
    replicate: int
    round: int
    run_round: int
    in_batch: int
    batch: int
    play: bool


@kernel
def advance(
    orders: Orders,
    board: Board,
    agents: Agents,
    work: Workspace,
    sums: Floats,
    frames: Frames,
    signals: Integers,
) -> None:
    """Play the frames' steps. Every worker of a team calls this, and worker 0 records."""
    replicates, steps = frames.totals.shape[1:]
    batch, meetings = orders.batch, 0
    for replicate in range(replicates):
        stream = Stream(orders.seed, orders.first_replicate + replicate)
        step = in_batch = 0
        for round_ in range(steps * batch + 1):
            run_round = orders.first_step * batch + round_
            now = Pass(stream, replicate, round_, run_round, in_batch, batch, step < steps)
            partial = sums[meetings & 1]  # two sets take turns, so one meeting a round is enough
            for index in range(orders.first_span, orders.stop_span):
                if stopped(signals):
                    return
                _pass_over(agents.spans[index], now, board, agents, work, partial, frames.panel)
            if not now.play:
                break
            meetings += 1
            if orders.workers > 1:
                meet(signals, orders.worker, orders.workers)
            _price_round(now, board, agents.spans, partial, work.prices)
            if orders.worker == 0:
                _record_round(now, step, board, agents.spans, partial, work.prices, frames)
                signals[PROGRESS] += 1
            in_batch += 1
            if in_batch == batch:
                step, in_batch = step + 1, 0


@formula
def _pass_over(
    span: Any,
    now: Pass,
    board: Board,
    agents: Agents,
    work: Workspace,
    partial: Floats,
    panel: Floats,
) -> None:
    cohort = board.cohorts[span.cohort]
    is_open = board.is_open[cohort.first_slot : cohort.stop_slot]
    sums, lane_sums = SUMS_PER_STRATEGY * len(is_open) + 1, rows(work.lane_sums, 0)
    for row in range(sums):
        lane_sums[row] = 0.0
    tile_agents = max(1, min(BLOCKS_IN_A_TILE, ROWS_IN_A_TILE // len(is_open))) * WIDTH
    for done in range(0, span.agents, tile_agents):
        tile = _tile(span, done, min(tile_agents, span.agents - done), cohort, now, agents, work)
        kept_choices = rows(agents.choices[now.replicate], span.choices + done)
        for block in range(tile.blocks):
            tile.choices[block] = kept_choices[block]
        watched, lane = (
            min(tile.blocks, (span.watched - done + WIDTH - 1) // WIDTH),
            span.panel + done,
        )
        if now.round > 0:
            note_payoffs(
                tile, watched, board, work.prices, panel[now.replicate, now.round - 1], lane
            )
            if now.in_batch == 0 and (done == 0 or span.experience_stride):
                age(tile)
            learn(tile, board, work.prices, now.batch, now.in_batch or now.batch)
        if not now.play:
            continue
        if now.in_batch == 0:
            weigh(tile, is_open)
        first, skipped = tile.first_agent // HEADS_PER_BLOCK, tile.first_agent % HEADS_PER_BLOCK
        needed = (skipped + tile.agents + HEADS_PER_BLOCK - 1) // HEADS_PER_BLOCK
        fill_heads(now.stream, first, needed, now.run_round, work.head_words)
        heads = rows(work.heads, skipped)
        choose(tile, is_open, heads, now.stream, now.run_round, work.draws, lane_sums)
        tally(tile, lane_sums + 1)
        for block in range(tile.blocks):
            kept_choices[block] = tile.choices[block]
        note_play(tile, watched, panel[now.replicate, now.round], lane)
    for row in range(sums if now.play else 0):
        partial[span.sums + row] = total(lane_sums[row])


@formula
def _tile(
    span: Any, done: int, members: int, cohort: Any, now: Pass, agents: Agents, work: Workspace
) -> Tile:
    size, replicate = cohort.stop_slot - cohort.first_slot, now.replicate
    at, in_cohort = span.attractions + done * size, span.block_in_cohort * WIDTH + done
    starts, strides = agents.parameter_starts[span.cohort], agents.parameter_strides[span.cohort]
    parameters, own = agents.parameters[replicate], span.experience_stride
    return Tile(
        span.first_agent + done,
        members,
        (members + WIDTH - 1) // WIDTH,
        cohort.first_slot,
        size,
        agents.linear[span.cohort],
        rows(agents.attractions[replicate], at),
        rows(agents.probabilities[replicate], at) if now.batch > 1 else rows(work.probabilities, 0),
        rows(agents.gains[replicate], at),
        rows(work.choices, 0),
        rows(work.weights, 0),
        (rows(agents.experience[replicate], span.experience + done * own), own),
        (rows(parameters, starts[0] + in_cohort * strides[0]), strides[0]),
        (rows(parameters, starts[1] + in_cohort * strides[1]), strides[1]),
        (rows(parameters, starts[2] + in_cohort * strides[2]), strides[2]),
        (rows(parameters, starts[3] + in_cohort * strides[3]), strides[3]),
    )


@formula
def _price_round(now: Pass, board: Board, spans: Records, partial: Floats, prices: Prices) -> None:
    for slot in range(len(board.slots)):
        prices.slots[slot].users = 0.0
    for span in spans:
        cohort = board.cohorts[span.cohort]
        for strategy in range(cohort.stop_slot - cohort.first_slot):
            users = partial[span.sums + 1 + SUMS_PER_STRATEGY * strategy]
            prices.slots[cohort.first_slot + strategy].users += users
    draw_shocks(board, prices, now.stream, now.run_round)
    price_slots(board, prices)
    price_moves(board, prices)


@formula
def _record_round(
    now: Pass,
    step: int,
    board: Board,
    spans: Records,
    partial: Floats,
    prices: Prices,
    frames: Frames,
) -> None:
    for span in spans:
        cohort = board.cohorts[span.cohort]
        if now.run_round > 0:
            frames.totals[SWITCH_RATE, now.replicate, step] += partial[span.sums]
        for slot in range(cohort.first_slot, cohort.stop_slot if now.in_batch == 0 else 0):
            first = span.sums + 1 + SUMS_PER_STRATEGY * (slot - cohort.first_slot)
            for column in range(1, SUMS_PER_STRATEGY):  # in the order of the frames' columns
                frames.slots[column, now.replicate, step, slot] += partial[first + column]
    add_round(frames, now.replicate, step, board, prices, True)
    if now.in_batch == now.batch - 1:
        close_step(frames, now.replicate, step, board, now.batch, min(now.batch, now.run_round))
