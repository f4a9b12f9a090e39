"""Every check on every engine, under one false-alarm budget."""

import itertools
import secrets
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from simulator.errors import InputError, did_you_mean
from simulator.verification.fluctuations import noise_theory
from simulator.verification.identities import same_choices, update_rule
from simulator.verification.sampling import enumeration, multinomial_counts, switching
from simulator.verification.trials import TRIALS

FALSE_ALARM_RATE = 1e-6
_ROUNDING = 1e-9
_QUICKER = 10
_LAWS = update_rule, same_choices, enumeration, multinomial_counts, switching, noise_theory


class Finding(NamedTuple):
    """An identity passes with an `error` up to `bound`, and a test with a `p_value` above it."""

    engine: str
    check: str
    error: float | None
    p_value: float | None
    bound: float
    passed: bool


class Verification(NamedTuple):
    """The findings, and the seed that repeats them."""

    seed: int
    findings: list[Finding]

    @property
    def failures(self) -> list[Finding]:
        """The checks that did not pass."""
        return [finding for finding in self.findings if not finding.passed]


def verify(
    seed: int | None = None,
    *,
    quick: bool = False,
    engines: Collection[str] = (),
    on_start: Callable[[str], object] = lambda engine: None,
) -> Verification:
    """Check the engines against exact laws and the noise theory.

    The statistical tests share `FALSE_ALARM_RATE` equally, so by Bonferroni's bound a sound
    installation fails with at most that probability.

    Parameters
    ----------
    seed
        A fresh one unless given.
    quick
        Whether to play a tenth as much.
    engines
        Some of arrays, packed, threads, mesa and counts. All unless given.
    on_start
        Called with each engine's name before its checks.
    """
    names = [trial.name for trial in TRIALS]
    for name in set(engines).difference(names):
        raise InputError(f"there is no engine '{name}'", did_you_mean(name, names))
    seed = secrets.randbits(48) if seed is None else seed
    if seed < 0:
        raise InputError(f"it cannot be {seed}", "use a whole number from 0", "seed")
    found = []
    for index, trial in enumerate(TRIALS):
        if engines and trial.name not in engines:
            continue
        on_start(trial.name)
        own_seed = int(np.random.default_rng([index, seed]).integers(2**64, dtype=np.uint64))
        sized = trial.shortened(_QUICKER if quick else 1)._replace(seed=own_seed)
        evidence = itertools.chain.from_iterable(law(sized) for law in _LAWS)
        found += [(trial.name, *each) for each in evidence]
    level = FALSE_ALARM_RATE / sum(p_value is not None for *_, p_value in found)
    return Verification(seed, [_judge(*each, level) for each in found])


def _judge(
    engine: str, check: str, error: float | None, p_value: float | None, level: float
) -> Finding:
    """A value that is not a number fails, since it meets no bound."""
    if p_value is not None:
        return Finding(engine, check, error, p_value, level, p_value > level)
    return Finding(engine, check, error, None, _ROUNDING, error is not None and error <= _ROUNDING)
