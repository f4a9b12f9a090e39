"""The compiled loop of the `arrays` engine.

One pass over the agents lets each learn from the last round and then choose for the next, so the
attractions cross the memory bus once a round.

The lanes are normally agents of one replicate. Many small populations are *bundled* instead: a
block is then one agent in WIDTH replicates, so that costs and records are worked out in lanes as
well. Both ways give the same bits.
"""

from typing import Any, NamedTuple

from numba import uint64
from numpy.typing import NDArray

from simulator.compiled.jit import Floats, Integers, Structs, formula, kernel
from simulator.compiled.lanes import WIDTH, Real, Row, align_stack, either, lanes, rows, total, view
from simulator.compiled.team import PROGRESS, meet, stopped
from simulator.engine.arrays.layout import SMALL_POPULATION, SUMS_PER_STRATEGY
from simulator.engine.arrays.tile import (
    Tile,
    choose,
    learn,
    note_payoffs,
    note_play,
    note_state,
    tally,
    weigh,
)
from simulator.games.cost_functions import cost_at, rosenthal_sum
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import (
    RoundCosts,
    draw_shocks,
    load_resources,
    sum_slot_costs,
    view_round_costs,
    work_out_costs,
    work_out_moves,
)
from simulator.learning.draws import HEADS_PER_BLOCK, Stream, fill_bundled_heads, fill_heads
from simulator.learning.rule_sets import RuleSet
from simulator.recording.step_records import (
    SWITCH_RATE,
    StepRecords,
    add_round,
    close_step,
    measure_potential,
    slot_place,
)


class AgentArrays(NamedTuple):
    """Arrays with a row for each replicate or bundle. `gains` and `probabilities` last a batch."""

    attractions: Floats
    choices: NDArray[Any]
    gains: Floats
    probabilities: Floats
    parameters: Floats
    state: Floats
    places: Integers  # of the rule's values in the last two, for each thread chunk
    rules: Integers  # each cohort's position in the RuleSet
    ages_alike: Integers  # whether a cohort's agents share what their rule's `age` works out
    thread_chunks: Structs


class Workspace(NamedTuple):
    """What one thread has to itself. `heads` is `head_words` seen as 16-bit numbers.

    For bundles, `by_users` [cost or potential, resource, users] saves working those out each round.
    """

    round_costs: RoundCosts
    by_users: Floats
    head_words: NDArray[Any]
    heads: NDArray[Any]
    draws: Floats
    choices: Floats
    weights: Floats
    probabilities: Floats
    lane_sums: Floats


class ThreadShare(NamedTuple):
    """What to play, and which part of it is this thread's."""

    seed: Any
    first_replicate: int
    first_step: int
    batch: int
    thread: int
    threads: int
    first_chunk: int
    stop_chunk: int


class Pass(NamedTuple):
    """One pass over one row of agents. `round` counts from the call's start."""

    stream: Stream
    row: int
    round: int
    run_round: int
    in_batch: int
    batch: int
    play: bool
    bundled: bool


@kernel
def advance(
    rules: RuleSet,
    share: ThreadShare,
    game: GameArrays,
    agents: AgentArrays,
    work: Workspace,
    sums: Floats,
    records: StepRecords,
    signals: Integers,
) -> None:
    """Play the records' steps. Every thread of a team calls this, and thread 0 records."""
    align_stack()
    _advance(0.0, 1, rules, share, game, agents, work, sums, records, signals)


@kernel
def advance_bundles(
    rules: RuleSet,
    share: ThreadShare,
    game: GameArrays,
    agents: AgentArrays,
    work: Workspace,
    sums: Floats,
    records: StepRecords,
    signals: Integers,
) -> None:
    """`advance`, for bundled replicates."""
    align_stack()
    costs, weight = game.cost_functions, game.weight
    for index in range(len(costs.resources)):
        for users in range(game.agents + 2):
            work.by_users[0, index, users] = cost_at(costs, index, users * weight)
            work.by_users[1, index, users] = rosenthal_sum(costs, index, float(users), weight)
    _advance(lanes(0.0), WIDTH, rules, share, game, agents, work, sums, records, signals)


@formula
def _advance(
    like: Real,
    width: int,
    rules: RuleSet,
    share: ThreadShare,
    game: GameArrays,
    agents: AgentArrays,
    work: Workspace,
    sums: Floats,
    records: StepRecords,
    signals: Integers,
) -> None:
    steps, batch, meetings = records.data.shape[1], share.batch, 0
    round_costs = view_round_costs(like, work.round_costs)
    for row in range(len(records.data)):
        stream = Stream(share.seed, share.first_replicate + row * width)
        step = in_batch = 0
        for round_ in range(steps * batch + 1):
            run_round = share.first_step * batch + round_
            now = Pass(stream, row, round_, run_round, in_batch, batch, step < steps, width > 1)
            # Two sets of sums take turns, so one meeting a round is enough.
            partial = view(like, sums[meetings & 1])
            for index in range(share.first_chunk, share.stop_chunk):
                if stopped(signals):
                    return
                _pass_over(rules, index, now, game, round_costs, agents, work, records.panel)
                _keep_sums(partial, agents.thread_chunks[index], game, work.lane_sums, now.play)
            if not now.play:
                break
            meetings += 1
            if share.threads > 1:
                meet(signals, share.thread, share.threads)
            _count_users(game, agents.thread_chunks, partial, round_costs)
            draw_shocks(game, work.round_costs.extras, stream, run_round, width)
            _find_costs(like, game, round_costs, work)
            if share.thread == 0:
                _record(
                    view(like, records.data[row, step]),
                    now,
                    game,
                    agents.thread_chunks,
                    partial,
                    round_costs,
                )
                signals[PROGRESS] += min(width, records.replicates - row * width)
            in_batch += 1
            if in_batch == batch:
                step, in_batch = step + 1, 0


@formula
def _pass_over(
    rules: RuleSet,
    index: int,
    now: Pass,
    game: GameArrays,
    round_costs: RoundCosts,
    agents: AgentArrays,
    work: Workspace,
    panel: Floats,
) -> None:
    """Let one thread chunk's agents learn from the last round, and choose for the next."""
    chunk, lane_sums = agents.thread_chunks[index], rows(work.lane_sums, 0)
    cohort, rule = game.cohorts[chunk.cohort], agents.rules[chunk.cohort]
    is_open = game.is_open[cohort.first_slot : cohort.stop_slot]
    for row in range(SUMS_PER_STRATEGY * len(is_open) + 1):
        lane_sums[row] = 0.0
    # A lone tile's choices stay in the workspace from the first pass to the last.
    resident = len(agents.thread_chunks) == 1 and chunk.agents <= chunk.tile
    for done in range(0, chunk.agents, chunk.tile):
        tile = _tile(index, done, cohort, now, agents, work)
        kept_choices = rows(agents.choices[now.row], chunk.choices + done)
        for block in range(0 if resident and now.round > 0 else tile.blocks):
            tile.choices[block] = kept_choices[block]
        followed = (
            0 if now.bundled else min(tile.blocks, (chunk.followed - done + WIDTH - 1) // WIDTH)
        )
        if now.round > 0:
            if followed > 0:
                note_payoffs(
                    tile,
                    followed,
                    game,
                    round_costs,
                    panel[now.row, now.round - 1],
                    chunk.panel + done,
                )
            learn(rules, rule, tile, game, round_costs, now.batch, now.in_batch or now.batch)
        if now.play:
            if now.in_batch == 0:
                weigh(rules, rule, tile, is_open)
            heads = _draw_heads(tile, now, work)
            choose(tile, is_open, heads, now.stream, now.run_round, work.draws, lane_sums)
            tally(tile, lane_sums + 1)
            if followed > 0:
                note_play(tile, followed, panel[now.row, now.round], chunk.panel + done)
            if followed > 0 and now.in_batch == 0:
                step_panel = panel[now.row, now.round : now.round + now.batch]
                note_state(rules, rule, tile, followed, step_panel, chunk.panel + done)
        for block in range(tile.blocks if now.play != resident else 0):
            kept_choices[block] = tile.choices[block]


@formula
def _tile(
    index: int, done: int, cohort: Any, now: Pass, agents: AgentArrays, work: Workspace
) -> Tile:
    """The tile that follows the first `done` agents of a thread chunk."""
    chunk, size = agents.thread_chunks[index], cohort.stop_slot - cohort.first_slot
    members, at = min(chunk.tile, chunk.agents - done), chunk.attractions + done * size
    first_agent = chunk.first_agent // WIDTH if now.bundled else chunk.first_agent + done
    probabilities = gains = rows(work.probabilities, 0)
    if now.batch > 1:  # they have to last the batch
        probabilities = rows(agents.probabilities[now.row], at)
        gains = rows(agents.gains[now.row], at)
    return Tile(
        first_agent,
        members,
        chunk.block_in_cohort + done // WIDTH,
        (members + WIDTH - 1) // WIDTH,
        cohort.first_slot,
        size,
        now.bundled,
        done == 0,
        agents.ages_alike[chunk.cohort] > 0,
        rows(agents.attractions[now.row], at),
        probabilities,
        gains,
        rows(work.choices, 0),
        rows(agents.parameters[now.row], 0),
        rows(agents.state[now.row], 0),
        rows(work.weights, 0),
        view(0.0, agents.places[index]),
    )


@formula
def _draw_heads(tile: Tile, now: Pass, work: Workspace) -> Row:
    first, skipped = tile.first_agent // HEADS_PER_BLOCK, tile.first_agent % HEADS_PER_BLOCK
    agents = tile.blocks if now.bundled else tile.agents
    needed = (skipped + agents + HEADS_PER_BLOCK - 1) // HEADS_PER_BLOCK
    if now.bundled:
        fill_bundled_heads(now.stream, first, needed, now.run_round, work.heads)
        return rows(work.heads, skipped * WIDTH)
    fill_heads(now.stream, first, needed, now.run_round, work.head_words)
    return rows(work.heads, skipped)


@formula
def _sums_in(chunk: Any, game: GameArrays) -> int:
    cohort = game.cohorts[chunk.cohort]
    return SUMS_PER_STRATEGY * (cohort.stop_slot - cohort.first_slot) + 1


@formula
def _fold_sums(
    partial: Floats, chunk: Any, game: GameArrays, lane_sums: Floats, played: bool
) -> None:
    for row in range(_sums_in(chunk, game) if played else 0):
        if game.agents > SMALL_POPULATION:
            partial[chunk.sums + row] = total(rows(lane_sums, 0)[row])
            continue
        folded = 0.0  # lane by lane, which is the order that a bundle adds in
        for lane in range(min(WIDTH, chunk.agents)):
            folded += lane_sums[row * WIDTH + lane]
        partial[chunk.sums + row] = folded


@formula
def _copy_sums(partial: Row, chunk: Any, game: GameArrays, lane_sums: Floats, played: bool) -> None:
    for row in range(_sums_in(chunk, game)):
        partial[chunk.sums + row] = rows(lane_sums, 0)[row]


@formula
def _work_out_costs(
    like: float, game: GameArrays, round_costs: RoundCosts, work: Workspace
) -> None:
    work_out_costs(game, round_costs)
    measure_potential(game, round_costs)


@formula
def _look_up_costs(like: Real, game: GameArrays, round_costs: RoundCosts, work: Workspace) -> None:
    load_resources(game, round_costs)
    arrays = work.round_costs
    for index in range(len(game.cost_functions.resources)):
        costs, areas = work.by_users[0, index], work.by_users[1, index]
        for place in range(uint64(index * WIDTH), uint64((index + 1) * WIDTH)):
            users = uint64(int(arrays.users[place]))
            arrays.costs[place], arrays.areas[place] = costs[users], areas[users]
            arrays.entry_costs[place] = costs[users + uint64(1)]
    sum_slot_costs(game, round_costs)
    work_out_moves(game, round_costs)


_keep_sums = either(_fold_sums, _copy_sums)
_find_costs = either(_work_out_costs, _look_up_costs)


@formula
def _count_users(
    game: GameArrays, thread_chunks: Structs, partial: Row, round_costs: RoundCosts
) -> None:
    for slot in range(len(game.slots)):
        round_costs.slot_users[slot] = 0.0
    for chunk in thread_chunks:
        cohort = game.cohorts[chunk.cohort]
        for strategy in range(cohort.stop_slot - cohort.first_slot):
            users = partial[chunk.sums + 1 + SUMS_PER_STRATEGY * strategy]
            round_costs.slot_users[cohort.first_slot + strategy] += users


@formula
def _record(
    record: Row,
    now: Pass,
    game: GameArrays,
    thread_chunks: Structs,
    partial: Row,
    round_costs: RoundCosts,
) -> None:
    for chunk in thread_chunks:
        cohort = game.cohorts[chunk.cohort]
        if now.run_round > 0:
            record[SWITCH_RATE] += partial[chunk.sums]
        for slot in range(cohort.first_slot, cohort.stop_slot if now.in_batch == 0 else 0):
            first = chunk.sums + 1 + SUMS_PER_STRATEGY * (slot - cohort.first_slot)
            for column in range(1, SUMS_PER_STRATEGY):  # in the order of the record's columns
                record[slot_place(game, slot) + column] += partial[first + column]
    add_round(record, game, round_costs)
    if now.in_batch == now.batch - 1:
        close_step(record, game, now.batch, min(now.batch, now.run_round))
