"""The kinetic limit against simulating to the same accuracy, on one core.

The limit's time includes its error and its regime. A simulation's is measured with a million agents
in all, and scaled to the agents that would bring its standard error down to the limit's error.
"""

from typing import Any

from measure import best_time, on_cores
from performance_page import table

import simulator
from simulator.theory.kinetic.solving import solve

AGENTS, REPLICATES, STEPS = 2**14, 64, 400


def two_routes(endowment: float, batch: int = 1, **learning: Any) -> dict[str, Any]:
    return {
        "game": {"kind": "two_route", "b": 0.37, "endowment": endowment},
        "population": {"batch": batch, "learning": {"delta": 0.45, **learning}},
    }


def routes(count: int, intensity: float, **learning: Any) -> dict[str, Any]:
    resources = {f"r{i}": {"polynomial": [0.05 * i, 1.1 - 0.1 * i]} for i in range(count)}
    return {
        "game": {"kind": "congestion", "demand": 1, "endowment": 1.2, "resources": resources},
        "population": {"learning": {"lambda": intensity, "delta": 0.45, **learning}},
    }


CASES = {
    "2 routes": two_routes(1, a=5, eta=0.8, kappa=0),
    "2 routes, negative payoffs": two_routes(0, a=8, eta=0.7, kappa=1),
    "2 routes, habits": two_routes(1, a=3, eta=0.85, kappa=1),
    "2 routes, batches of 10": two_routes(1, 10, a=5, eta=0.8, kappa=0),
    "2 routes, λ drawn": two_routes(1, a={"lognormal": [1.2, 0.4]}, eta=0.8, kappa=0),
    "3 routes": routes(3, 5, eta=0.8, kappa=0),
    "6 routes, habits": routes(6, 3, eta=0.85, kappa=1),
}


def measure(scenario: dict[str, Any]) -> tuple[float, float, float]:
    """The limit's error and seconds, and how many times longer simulating would take."""
    sizes = {"population.agents": AGENTS, "run.replicates": REPLICATES, "run.steps": STEPS}
    loaded = simulator.load_scenario(scenario, sizes | {"run.seed": 1, "record.trace": False})
    error = solve(loaded.setup()).paths[-1].error.max()
    seconds = best_time(lambda: solve(loaded.setup()))
    summary = simulator.run(loaded, threads=1, progress=False).summary
    sampling = summary.groupby("strategy", observed=True)["mean_share"].sem().max()
    simulating = best_time(lambda: simulator.run(loaded, threads=1, progress=False), 1)
    return error, seconds, simulating * (sampling / error) ** 2 / seconds


if __name__ == "__main__":
    with on_cores(1), table("kinetic") as row:
        for name, scenario in CASES.items():
            error, seconds, ratio = measure(scenario)
            row(name, f"{error:.0e}", 1000 * seconds, float(f"{ratio:.2g}"))
