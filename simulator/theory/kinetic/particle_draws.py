"""The particles' choices, drawn so that they stray far less from their means than agents' do.

Particles with like probabilities share a *bucket*, and take their draws from it in turn. These go
round a circle by an irrational stride, so they fill it evenly. Each bucket starts every round at
a fresh random place, which leaves each particle's own draws uniform and independent. It is the
idea of array-RQMC (L'Ecuyer, Lécot and Tuffin, 2008), without the sorting.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from simulator.compiled.jit import Floats, formula, routine
from simulator.compiled.lanes import WIDTH, aligned_zeros, lanes, rows, where
from simulator.learning.binomial import binomial
from simulator.learning.choice import last_open, pick
from simulator.learning.draws import PARTICLES, Stream, open_unit, parameter_draws, random_block

_LONGEST_DRAWN_BATCH = 64  # beyond it, a binomial count is quicker than each round's choice
_PARTICLES_IN_A_BUCKET, _STRIDES = 32, 1024
_ROUNDER = 1.5 * 2.0**52  # adding and subtracting it rounds to a whole number


class Draws(NamedTuple):
    """The random numbers of some steps, and room for one block's choices."""

    stream: Stream
    first_step: int
    levels: float  # that a probability is rounded to, or 0 if each block is a bucket
    strides: Floats
    buckets: Floats  # [round, bucket, its next draw or its stride]
    keys: Floats
    uniforms: Floats
    chosen: Floats  # the part of the batch that each particle spent on each strategy


def new_draws(
    trial: int, first_step: int, particles: int, strategies: int, batch: int, by_state: bool
) -> Draws:
    """Without `by_state` a particle's draws do not depend on its state, so twins stay in step."""
    buckets = 2 ** math.ceil(math.log2(particles / _PARTICLES_IN_A_BUCKET))
    levels = 1
    while levels < buckets and math.comb(levels + strategies, strategies - 1) <= buckets:
        levels += 1 + levels // 8
    rounds = batch if batch <= _LONGEST_DRAWN_BATCH else 0
    keys, uniforms = aligned_zeros(2, WIDTH)
    return Draws(
        Stream(np.uint64(0), trial),  # the limit is the same whatever the scenario's seed
        first_step,
        0.75 * levels + 1 if by_state else 0.0,
        _strides(),
        np.empty((rounds, buckets, 2)),
        keys,
        uniforms,
        aligned_zeros(strategies * WIDTH),
    )


@functools.cache
def _strides() -> Floats:
    """Numbers whose continued fractions have only small terms, as the golden ratio's has."""
    strides = np.full(_STRIDES, 0.5)
    for terms in np.ceil(3 * parameter_draws(0, "strides", range(24), range(_STRIDES))):
        strides = 1 / (terms + strides)
    return strides


@routine
def start_step(draws: Draws, cohort: int, step: int) -> None:
    """Give every bucket its first draws and strides for one cohort's step."""
    rounds, buckets, _ = draws.buckets.shape
    for round_ in range(rounds):
        number = (draws.first_step + step) * rounds + round_
        for bucket in range(buckets):
            place, stride = random_block(draws.stream, bucket, number, PARTICLES + 256 * cohort)
            draws.buckets[round_, bucket, 0] = open_unit(place)
            draws.buckets[round_, bucket, 1] = draws.strides[stride % uint64(_STRIDES)]


@formula
def draw_choices(
    draws: Draws, probabilities: Floats, is_open: Any, batch: int, block: int, step: int
) -> None:
    """Fill in `draws.chosen`, for a block whose rows of probabilities are the first ones given."""
    if not len(draws.buckets):
        _draw_counts(draws, probabilities, len(is_open), batch, block, step)
        return
    chosen, chances, last = rows(draws.chosen, 0), rows(probabilities, 0), last_open(is_open)
    key = lanes(0.0 if draws.levels else block)
    for strategy in range(len(is_open)):
        chosen[strategy] = 0.0
    for strategy in range(last):
        level = (chances[strategy] * draws.levels + _ROUNDER) - _ROUNDER
        key += level * ((strategy * 40_503 + 1) ** 2 % 2**20)  # a hash
    rows(draws.keys, 0)[0] = key
    for round_ in range(batch):
        buckets, mask = draws.buckets[round_], draws.buckets.shape[1] - 1
        for lane in range(WIDTH):
            bucket = uint64(int(draws.keys[lane]) & mask)
            draws.uniforms[lane] = buckets[bucket, 0]
            buckets[bucket, 0] += buckets[bucket, 1]
        turns = rows(draws.uniforms, 0)[0]
        rest = turns - ((turns + _ROUNDER) - _ROUNDER)
        choice, _ = pick(chances, last, where(rest < 0.0, rest + 1.0, rest))
        for strategy in range(last + 1):
            chosen[strategy] += where(choice == strategy, 1 / batch, 0.0)


@routine
def _draw_counts(
    draws: Draws, probabilities: Floats, size: int, batch: int, block: int, step: int
) -> None:
    """Multinomial counts. Each has random numbers of its own, so that twins stay in step."""
    round_ = draws.first_step + step
    for lane in range(WIDTH):
        stream, left = Stream(uint64(draws.stream.replicate), block * WIDTH + lane), float(batch)
        for strategy in range(size):
            chance, rest = probabilities[strategy * WIDTH + lane], 0.0
            for later in range(strategy, size):
                rest += probabilities[later * WIDTH + lane]
            count, _ = binomial(stream, round_, strategy << 16, left, chance / (rest or 1.0))
            draws.chosen[strategy * WIDTH + lane], left = count / batch, left - count
