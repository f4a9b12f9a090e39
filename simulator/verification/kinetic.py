"""Agents with δ < 1 against their kinetic limit and its noise theory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, special

from simulator.compiled.jit import Floats
from simulator.loading import load_scenario
from simulator.storage.run import Run
from simulator.verification.evidence import Evidence, two_sided, unit_variance
from simulator.verification.random_games import cost_reach, random_game
from simulator.verification.trials import Trial, by_step

# The seed picks one of these games for each method. Their limits do not depend on it, so the
# allowances below, and with them the false alarms, can be checked for every game.
GAMES = 10
METHODS = "grid", "particles"
AGENTS, STEPS, _BURN_IN = 2000, 200, 32
_GAP = 8  # steps this far apart are as good as independent
SHIFT = 1.0  # over N: how far a mean share may lie from the limit's
_VARIANCE_SLACK, _SMALL_N_SLACK = 0.03, 10.0  # the second over N
_LIMIT_ERRORS = 4
_SIZES = 100, 1000, 10_000, 100_000


def kinetic_limit(trial: Trial) -> Iterator[Evidence]:
    """Only plain `arrays` plays these, since the other ways of playing make the same choices."""
    if trial.name != "arrays":
        return
    replicates = 40 * trial.replicates
    for method in METHODS:
        scenario = mild_game(trial.seed % GAMES, method)
        run = _play(trial, scenario, AGENTS, replicates)
        yield from _means(method, scenario, run.summary)
        limit = run.summary[run.summary["replicate"] == 0]
        slot = int(limit["predicted_variance"].fillna(0).to_numpy().argmax())
        centre, variance = limit[["limit_mean_share", "predicted_variance"]].iloc[slot]
        # Contrasts leave out each replicate's own mean, which its draw of parameters shifts.
        shares = _spaced_shares(run, slot)
        scores = shares @ linalg.helmert(shares.shape[1]).T / np.sqrt(variance)
        yield unit_variance(f"{method}, variance", scores, _VARIANCE_SLACK)
        if method == "grid":
            for agents in _SIZES:
                fewer = max(replicates * 1000 // max(agents, 1000) // 2, trial.replicates)
                distances = _spaced_shares(_play(trial, scenario, agents, fewer), slot) - centre
                scores = distances / np.sqrt(variance * AGENTS / agents)
                slack = _VARIANCE_SLACK + _SMALL_N_SLACK / agents
                yield unit_variance(f"1/√N law, N = {agents:,}", scores, slack)


def mild_game(number: int, method: str) -> dict[str, Any]:
    """A game that the method solves. The grid's has batches, and the particles' distributions."""
    on_grid = method == "grid"
    scenario = random_game(number, STEPS, strategies=2 if on_grid else 3, mild=True)
    scenario["population"]["batch"] = 2 if on_grid else 1 + number % 2
    # Near an even split all the limits agree, and a wrong one would pass.
    scenario["game"]["resources"]["own0"]["toll"] = 1.0
    for group in scenario["population"]["groups"]:
        learning = group["learning"]
        for name, value in learning.items():
            if on_grid and isinstance(value, dict):
                learning[name] = max(*value.values())
    if not on_grid:
        learning["lambda"] = {"uniform": [0.1, 2.0]}
    return scenario


def _play(trial: Trial, scenario: dict[str, Any], agents: int, replicates: int) -> Run:
    sized = scenario | {"population": scenario["population"] | {"agents": agents}}
    return trial.play(sized, STEPS, replicates)


def _spaced_shares(run: Run, slot: int) -> Floats:
    return by_step(run.trace, "share")[:, _BURN_IN::_GAP, slot]


def _means(method: str, scenario: dict[str, Any], summary: pd.DataFrame) -> Iterator[Evidence]:
    """Student's test that each mean is the limit's, but for its error and a term of order 1/N."""
    replicates = summary["replicate"].nunique()
    slack = SHIFT / AGENTS + _LIMIT_ERRORS * summary["limit_error"].max()
    behaviours = load_scenario(scenario).setup().stretches[0].behaviours
    reach = cost_reach(scenario, max(each.eta_bounds[1] for each in behaviours))
    for name, allowed in (("mean_share", slack), ("mean_discounted_cost", slack * reach)):
        gaps = (summary[name] - summary[f"limit_{name}"]).to_numpy().reshape(replicates, -1)
        mean, error = gaps.mean(axis=0), gaps.std(axis=0, ddof=1) / np.sqrt(replicates)
        tails = (special.stdtr(replicates - 1, (allowed + side * mean) / error) for side in (1, -1))
        check = name.removeprefix("mean_").replace("_", " ")
        yield Evidence(f"{method}, {check}", p_value=two_sided(*tails))
