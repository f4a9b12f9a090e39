"""How fast is a pooled fit, beside NumPy under SciPy and JAX with automatic gradients?

All run on one core, from the same starting points, to the same maximum. The peers get ready arrays,
compute no standard errors, and are compiled beforehand, so their like is ewasim's search. Its whole
fit also checks and packs a frame, and gives standard errors. Needs jax.
"""

import os

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from performance_page import Row, table
from scipy import optimize

import simulator
from simulator import estimate
from simulator.estimation.likelihood.search import first_guesses, search

jax.config.update("jax_enable_x64", True)
KAPPA = 0.0
BOUNDS = [(0, None), (0, 1), (0, 1)]


def simulate(subjects: int, steps: int, routes: int) -> pd.DataFrame:
    """A panel of sessions of 20."""
    resources = {f"r{j}": {"polynomial": [j, 1]} for j in range(routes)}
    game = {"kind": "congestion", "demand": "agents", "endowment": 12, "resources": resources}
    learning = {"lambda": 0.6, "eta": 0.85, "delta": 0.5, "kappa": KAPPA}
    scenario = {
        "game": game,
        "population": {"agents": 20, "learning": learning},
        "run": {"steps": steps, "replicates": subjects // 20, "seed": 1},
        "record": {"agents": "all", "trace": False},
    }
    return simulator.run(scenario).panel


def arrays(panel: pd.DataFrame) -> tuple[Any, Any]:
    """Payoffs and choices as [step, strategy, subject], the quickest layout for both peers."""
    ordered = panel.sort_values(["step", "replicate", "agent"])
    payoffs = ordered.filter(regex="^payoff_").to_numpy()
    chosen = np.eye(payoffs.shape[1])[ordered["choice"].cat.codes]
    shape = (panel["step"].nunique(), -1, payoffs.shape[1])
    return tuple(a.reshape(shape).transpose(0, 2, 1).copy() for a in (payoffs, chosen))


def one_step(xp: Any, x: Any, state: Any, played: Any) -> tuple[Any, Any]:
    """The next state and this step's log-likelihood, in NumPy or JAX."""
    (attractions, experience), (earned, foregone, chosen) = state, played
    scores = x[0] * (attractions - attractions.max(axis=0))
    value = (scores * chosen).sum() - xp.log(xp.exp(scores).sum(axis=0)).sum()
    aged = x[1] * (1 - KAPPA) * experience + 1
    return ((x[1] * experience * attractions + earned + x[2] * foregone) / aged, aged), value


def peers(panel: pd.DataFrame) -> dict[str, Callable[[Any], Any]]:
    """For each peer, a function from a start to SciPy's result."""
    payoffs, chosen = arrays(panel)
    played = payoffs * chosen, payoffs * (1 - chosen), chosen
    start, count = (np.zeros(payoffs.shape[1:]), 1.0), len(panel)

    def with_numpy(x: Any) -> float:
        state, total = start, 0.0
        for step in zip(*played, strict=True):
            state, value = one_step(np, x, state, step)
            total += value
        return -total / count

    @jax.jit
    @jax.value_and_grad
    def with_jax(x: Any, data: Any) -> Any:
        values = jax.lax.scan(lambda s, p: one_step(jax.numpy, x, s, p), start, data)[1]
        return -values.sum() / count

    data = jax.device_put(played)
    options: dict[str, Any] = {"method": "L-BFGS-B", "bounds": BOUNDS}
    return {
        "NumPy": lambda x: optimize.minimize(with_numpy, x, **options),
        "JAX": lambda x: optimize.minimize(
            lambda x: jax.device_get(with_jax(x, data)), x, jac=True, **options
        ),
    }


def timed(work: Callable[..., Any], *arguments: Any, repeats: int = 5) -> tuple[float, Any]:
    """The best of several CPU times, and the result."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        result = work(*arguments)
        times.append(time.process_time() - began)
    return min(times), result


def fit(panel: Any, starts: int) -> Any:
    """A whole fit."""
    result = estimate(panel, fix={"kappa": KAPPA}, starts=starts)
    assert result.converged and result.standard_errors.notna().any()
    return result


def best_of(climb: Callable[[Any], Any], begun: Any) -> Any:
    """A peer's best result over the starts."""
    return min(map(climb, begun), key=lambda result: result.fun)


def against_peers(row: Row) -> None:
    for subjects, steps, routes in [(400, 80, 5), (1000, 100, 2)]:
        panel = simulate(subjects, steps, routes)
        others, size = peers(panel), f"{subjects:,} agents, {steps} steps, {routes} routes"
        for starts in (8, 1):
            seconds, own = timed(fit, panel, starts)
            model, sample = own.model, own.solution.sample
            begun = first_guesses(model, sample, starts)[:, 0]
            searching, times = timed(search, model, sample, starts)[0], []
            for name, climb in others.items():
                theirs, best = timed(best_of, climb, begun, repeats=3)
                gap = own.log_likelihood + best.fun * len(panel)
                assert abs(gap) < 0.01, f"{name} ends {gap} lower"
                times.append(theirs)
            for part, ours in (("whole fit", seconds), ("search", searching)):
                row(size, starts, part, ours, *(theirs / ours for theirs in times))


def large_fits(row: Row) -> None:
    for subjects, steps in [(10_000, 100), (20, 50_000)]:
        panel, size = simulate(subjects, steps, 3), f"{subjects:,} agents, {steps:,} steps"
        row(f"{size}, from a frame", timed(fit, panel, 8, repeats=1)[0])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "panel.csv"
        panel.filter(regex="^(agent|step|choice|payoff_)").to_csv(path, index=False)
        row(f"{size}, from a CSV file", timed(fit, path, 8, repeats=1)[0])


def main() -> None:
    with table("fits", "SciPy", "JAX") as row:
        against_peers(row)
    with table("large fits") as row:
        large_fits(row)


if __name__ == "__main__":
    main()
