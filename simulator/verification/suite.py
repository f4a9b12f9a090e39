"""Every check on every engine, under one false-alarm budget."""

import secrets
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from simulator.errors import InputError, did_you_mean
from simulator.verification.evidence import Evidence
from simulator.verification.fluctuations import noise_theory
from simulator.verification.identities import same_choices, update_rule
from simulator.verification.kinetic import kinetic_limit
from simulator.verification.sampling import enumeration, multinomial_counts, switching
from simulator.verification.trials import TRIALS

FALSE_ALARM_RATE = 1e-6
_ROUNDING = 1e-9
_QUICKER = 10
_LAWS = (
    update_rule,
    same_choices,
    enumeration,
    multinomial_counts,
    switching,
    noise_theory,
    kinetic_limit,
)


class Finding(NamedTuple):
    """The outcome of one check on one engine.

    A check is either an identity, which must hold but for rounding, or a statistical test.

    Attributes
    ----------
    engine
        `arrays`, `packed`, `threads`, `mesa` or `counts`.
    check
        The check's name.
    error
        An identity's largest error, or None for a test.
    p_value
        A test's p-value, or None for an identity.
    bound
        An identity passes with an `error` up to this, and a test with a `p_value` above it.
    passed
        Whether the check passed.

    Examples
    --------
    >>> from simulator.verification import verify
    >>> result = verify(seed=1, quick=True, engines=["threads"])
    >>> first = result.findings[0]
    >>> first.check, first.bound, first.passed
    ('update, observed costs', 1e-09, True)
    """

    engine: str
    check: str
    error: float | None
    p_value: float | None
    bound: float
    passed: bool


class Verification(NamedTuple):
    """The outcome of `verify`.

    Attributes
    ----------
    seed
        The seed that repeats it.
    findings
        A `Finding` for each check on each engine.

    Examples
    --------
    >>> from simulator.verification import verify
    >>> result = verify(seed=1, quick=True, engines=["threads"])
    >>> result.seed, {finding.engine for finding in result.findings}
    (1, {'threads'})
    """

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
    """Check this installation's engines against exact laws, the kinetic limit and noise theory.

    The statistical tests share `FALSE_ALARM_RATE`, one in a million, equally. So by Bonferroni's
    bound a sound installation fails with at most that probability.

    Parameters
    ----------
    seed
        The seed of all the checks. A fresh one is drawn unless it is given.
    quick
        Whether to play a tenth as much.
    engines
        Some of `arrays`, `packed`, `threads`, `mesa` and `counts`. All unless given.
    on_start
        A function to call with each engine's name before its checks, to show progress.

    Returns
    -------
    Verification
        Every check's outcome. A failed check raises no error, so look at `failures`.

    Examples
    --------
    >>> from simulator.verification import verify
    >>> result = verify(seed=1, quick=True, engines=["threads"])
    >>> result.failures
    []
    """
    names = [trial.name for trial in TRIALS]
    for name in engines:
        if name not in names:
            raise InputError(f"there is no engine '{name}'", did_you_mean(name, names))
    seed = secrets.randbits(48) if seed is None else seed
    if seed < 0:
        raise InputError(f"it cannot be {seed}", "use a whole number from 0", "seed")
    found: list[tuple[str, Evidence]] = []
    for index, trial in enumerate(TRIALS):
        if engines and trial.name not in engines:
            continue
        on_start(trial.name)
        own_seed = int(np.random.default_rng([index, seed]).integers(2**64, dtype=np.uint64))
        sized = trial.shortened(_QUICKER if quick else 1)._replace(seed=own_seed)
        for law in _LAWS:
            found += [(trial.name, evidence) for evidence in law(sized)]
    level = FALSE_ALARM_RATE / sum(evidence.p_value is not None for _, evidence in found)
    return Verification(seed, [_judge(engine, evidence, level) for engine, evidence in found])


def _judge(engine: str, evidence: Evidence, level: float) -> Finding:
    """Pass or fail one check. A NaN fails, since it meets no bound."""
    check, error, p_value = evidence
    if p_value is not None:
        return Finding(engine, check, error, p_value, level, p_value > level)
    return Finding(engine, check, error, None, _ROUNDING, error is not None and error <= _ROUNDING)
