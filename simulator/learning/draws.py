"""Random numbers as a pure function of seed, replicate, agent, round and purpose.

The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). A choice draw has 52 bits.
Its first 16 come eight agents to a block and nearly always settle the choice; the other 36 are
worked out only where they matter, which changes no result.
"""

import zlib
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from simulator.compiled.jit import Floats, formula, kernel, routine
from simulator.compiled.lanes import WIDTH

# What a draw is for. Renumbering these would change every seeded result. 12 to 255 are free, and
# a purpose that needs several draws at once adds multiples of 256.
CHOICE_HEAD, CHOICE_TAIL, SHOCK, COUNTS, OWN_RULE = range(5)
_NUMBERED_PARAMETERS = {
    "lambda": 5,
    "epsilon": 5,
    "eta": 6,
    "delta": 7,
    "kappa": 8,
    "initial_experience": 9,
}
_OTHER_PARAMETER = 10
PARTICLES = 11

HEADS_PER_BLOCK = 8
HEAD_STEP = 2.0**-16
_WORD = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)


class Stream(NamedTuple):
    """The draws of one replicate."""

    seed: np.uint64
    replicate: int


@formula
def philox(c0: Any, c1: Any, c2: Any, c3: Any, key: Any) -> tuple[Any, Any]:
    """Four 32-bit counter words to four random ones, packed low word first into two of 64 bits."""
    k0, k1 = key & _WORD, key >> _HALF
    for _ in range(10):
        first = uint64(0xD2511F53) * (c0 & _WORD)
        second = uint64(0xCD9E8D57) * (c2 & _WORD)
        c0, c1, c2, c3 = (second >> _HALF) ^ c1 ^ k0, second, (first >> _HALF) ^ c3 ^ k1, first
        k0, k1 = k0 + uint64(0x9E3779B9), k1 + uint64(0xBB67AE85)
    return (c0 & _WORD) | (c1 << _HALF), (c2 & _WORD) | (c3 << _HALF)


@formula
def random_block(stream: Stream, index: int, round_: int, purpose: int) -> tuple[Any, Any]:
    """128 random bits. Index and replicate have 32 bits, the round 48 and the purpose 16."""
    tag = (uint64(round_) >> _HALF << uint64(16)) | uint64(purpose)
    return philox(uint64(index), uint64(round_), uint64(stream.replicate), tag, stream.seed)


@formula
def open_unit(bits: Any) -> float:
    """The top 52 of 64 bits as a number strictly between 0 and 1."""
    return (float(bits >> uint64(12)) + 0.5) * 2.0**-52


@kernel
def uniform(stream: Stream, index: int, round_: int, purpose: int) -> float:
    """One draw strictly between 0 and 1."""
    return open_unit(random_block(stream, index, round_, purpose)[0])


def parameter_draws(seed: int, name: str, replicates: range, agents: range) -> Floats:
    """Each agent's draw for one of its parameters, as [replicate, agent].

    A parameter without a purpose of its own has a hash of its name in place of the round, so that
    adding one moves no other's draws.
    """
    purpose = _NUMBERED_PARAMETERS.get(name, _OTHER_PARAMETER)
    round_ = zlib.crc32(name.encode()) if purpose == _OTHER_PARAMETER else 0
    draws = np.empty((len(replicates), len(agents)))
    _fill_uniforms(np.uint64(seed), replicates.start, agents.start, round_, purpose, draws)
    return draws


@kernel
def _fill_uniforms(
    seed: Any, first_replicate: int, first: int, round_: int, purpose: int, out: Floats
) -> None:
    for row in range(out.shape[0]):
        stream = Stream(seed, first_replicate + row)
        for column in range(out.shape[1]):
            out[row, column] = open_unit(random_block(stream, first + column, round_, purpose)[0])


@routine
def fill_heads(stream: Stream, first_block: int, blocks: int, round_: int, words: Any) -> None:
    """The first 16 bits of the choice draws of `blocks` times eight agents, as 64-bit words."""
    for block in range(blocks):
        low, high = random_block(stream, first_block + block, round_, CHOICE_HEAD)
        words[2 * block] = low
        words[2 * block + 1] = high


@routine
def fill_bundled_heads(
    stream: Stream, first_block: int, blocks: int, round_: int, heads: Any
) -> None:
    """`fill_heads` for WIDTH replicates from the stream's on, as heads[agent·WIDTH + replicate]."""
    for block in range(blocks):
        own = heads[block * HEADS_PER_BLOCK * WIDTH :]
        for lane in range(WIDTH):
            replicate = Stream(stream.seed, stream.replicate + lane)
            low, high = random_block(replicate, first_block + block, round_, CHOICE_HEAD)
            for part in range(4):
                own[part * WIDTH + lane] = low >> uint64(16 * part)
                own[(4 + part) * WIDTH + lane] = high >> uint64(16 * part)


@kernel
def choice_draw(stream: Stream, agent: int, round_: int) -> float:
    """An agent's whole choice draw, in [0, 1)."""
    low, high = random_block(stream, agent // HEADS_PER_BLOCK, round_, CHOICE_HEAD)
    word = high if agent & 4 else low
    head = (word >> uint64(16 * (agent & 3))) & uint64(0xFFFF)
    tail = random_block(stream, agent, round_, CHOICE_TAIL)[0] >> uint64(28)
    return float(head) * HEAD_STEP + float(tail) * 2.0**-52
