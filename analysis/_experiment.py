"""The simulated route experiment that the estimation studies share."""

from typing import Any

import pandas as pd

import simulator

GAME = {
    "kind": "congestion",
    "demand": "agents",
    "endowment": 40,
    "resources": {"main": {"polynomial": [6, 2]}, "side": {"polynomial": [12, 3]}},
}
TRUTH = {"lambda": 0.3, "eta": 0.85, "delta": 0.5, "kappa": 0.0}


def experiments(
    count: int, sessions: int, steps: int, seed: int, learning: dict[str, Any] | None = None
) -> pd.DataFrame:
    """A panel of independent sessions, with a column that deals them out to `count` experiments."""
    scenario = {
        "game": GAME,
        "population": {"agents": 18, "learning": TRUTH | (learning or {})},
        "run": {"steps": steps, "replicates": count * sessions, "seed": seed},
        "record": {"agents": "all", "trace": False},
    }
    columns = ["replicate", "agent", "step", "choice", "payoff_main", "payoff_side"]
    panel = simulator.run(scenario).table("panel", columns=columns)
    return panel.assign(experiment=panel["replicate"] // sessions)
