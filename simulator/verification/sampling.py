"""Exact laws of the choices: an enumerated tiny game, and binomial counts at any N."""

import collections
import itertools
from collections.abc import Iterator

import numpy as np
from scipy import special, stats

from simulator.compiled.jit import Floats
from simulator.verification.evidence import Evidence, two_sided, unit_variance
from simulator.verification.small_game import EXPERIENCE, START, SmallGame, learn, logit
from simulator.verification.trials import Trial, by_step

_TINY_AGENTS, _TINY_STEPS = 3, 3


def enumeration(trial: Trial) -> Iterator[Evidence]:
    """How often each history of counts occurs among three agents, against its exact chance."""
    if not trial.games:
        return
    game = SmallGame(_TINY_AGENTS, alike=trial.engine == "counts")
    trace = trial.play(game.scenario(), _TINY_STEPS, trial.games).trace
    counts = np.rint(by_step(trace, "share") * game.agents).reshape(trial.games, -1)
    seen = collections.Counter(map(tuple, counts.astype(int).tolist()))
    law = _law_of_histories(game)
    histories = [*law.keys() | seen.keys()]
    found = np.array([seen[history] for history in histories])
    exact = stats.binom(trial.games, [law.get(history, 0.0) for history in histories])
    yield Evidence("enumerated histories", p_value=two_sided(exact.cdf(found), exact.sf(found - 1)))


def _law_of_histories(game: SmallGame) -> dict[tuple[int, ...], float]:
    law: dict[tuple[int, ...], float] = collections.defaultdict(float)
    profiles = np.array([*itertools.product(range(len(START)), repeat=game.agents)])
    counts = [np.bincount(profile, minlength=len(START)) for profile in profiles]
    gains = [game.gains(n / game.agents)[each] for n, each in zip(counts, profiles, strict=True)]

    def follow(history: tuple[int, ...], chance: float, state: tuple[Floats, float]) -> None:
        if len(history) == _TINY_STEPS * len(START):
            law[history] += chance
            return
        chances = logit(state[0])[np.arange(game.agents), profiles].prod(axis=1)
        for users, gain, given in zip(counts, gains, chances, strict=True):
            follow((*history, *users.tolist()), chance * given, learn(state[0], gain, state[1]))

    follow((), 1.0, (np.tile(START, (game.agents, 1)), EXPERIENCE))
    return law


def multinomial_counts(trial: Trial) -> Iterator[Evidence]:
    """Given the past, the counts of agents who are alike are multinomial: a chain of binomials."""
    scenario = SmallGame(trial.agents, alike=True).scenario()
    trace = trial.play(scenario, trial.steps, trial.replicates).trace
    counts, chances = np.rint(by_step(trace, "share") * trial.agents), by_step(trace, "probability")
    left, chance_left = (np.cumsum(x[..., ::-1], axis=2)[..., :0:-1] for x in (counts, chances))
    scores = _normal_scores(trial, counts[..., :-1], left, chances[..., :-1] / chance_left)
    yield _centred("counts, mean", scores)
    yield unit_variance("counts, variance", scores)
    bins = np.bincount(np.minimum(special.ndtr(scores.ravel()) * 20, 19).astype(int), minlength=20)
    even = stats.binom(scores.size, 1 / 20)
    yield Evidence("counts, shape", p_value=two_sided(even.cdf(bins), even.sf(bins - 1)))
    for axis, name in enumerate(("replicates", "steps", "strategies")):
        along = np.moveaxis(scores, axis, 0)
        if len(along) > 1:
            pairs = (along[:-1:2] + along[1::2]) / np.sqrt(2)
            yield unit_variance(f"independent {name}", pairs)


def switching(trial: Trial) -> Iterator[Evidence]:
    """With λ = 0 and three strategies, each agent switches with chance 2/3, independently."""
    scenario = SmallGame(trial.agents, alike=True).scenario()
    scenario["population"]["learning"]["lambda"] = 0
    totals = trial.play(scenario, trial.steps // 4, trial.replicates).totals
    switches = np.rint(by_step(totals, "switch_rate")[:, 1:] * trial.agents)
    scores = _normal_scores(trial, switches, trial.agents, 2 / 3)
    yield _centred("switches, mean", scores)
    yield unit_variance("switches, variance", scores)


def _normal_scores(trial: Trial, hits: Floats, tries: Floats | int, p: Floats | float) -> Floats:
    """Turn counts into scores that are exactly standard normal if the counts are binomial.

    Each count takes a random place within its step of the distribution function.
    """
    law, place = stats.binom(tries, p), np.random.default_rng(trial.seed).random(hits.shape)
    return special.ndtri(np.clip(law.cdf(hits) - place * law.pmf(hits), 1e-16, 1 - 1e-16))


def _centred(check: str, scores: Floats) -> Evidence:
    z = scores.sum() / np.sqrt(scores.size)
    return Evidence(check, p_value=two_sided(special.ndtr(z), special.ndtr(-z)))
