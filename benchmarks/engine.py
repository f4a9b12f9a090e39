"""The `arrays` engine beside NumPy, Numba, JAX and Mesa. Needs `pip install jax`.

ewasim is timed through `simulator.run(...)`, from the scenario to a pandas table.
"""

import dataclasses
import functools
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
import peers
from measure import CORES, best_time, command, heading, on_cores, row
from peers import Job

import simulator

GENERATORS = ("threefry2x32", "rbg", "unsafe_rbg", "philox4x32")


def trace(job: Job, threads: int = 1) -> Any:
    return simulator.run(job.scenario(), threads=threads).trace


def nanoseconds(play: Callable[[Job], Any], job: Job, repeats: int = 7) -> float:
    return best_time(lambda: play(job), repeats) / job.rounds * 1e9


def peer_times(
    job: Job, finish: Callable[[Job, Any], Any] = lambda job, shares: None
) -> list[float]:
    """NumPy's, Numba's and JAX's nanoseconds for an agent's round, JAX with its best generator."""
    brief = dataclasses.replace(
        job, agents=min(job.agents, 10**4), steps=100, replicates=min(job.replicates, 500)
    )
    with_jax = [functools.partial(peers.with_jax, generator=name) for name in GENERATORS]
    plays = (
        peers.with_numpy,
        peers.with_numba,
        min(with_jax, key=lambda play: nanoseconds(play, brief, 3)),
    )
    return [nanoseconds(lambda job, play=play: finish(job, play(job)), job, 2) for play in plays]


def check_same_model() -> None:
    for mixed in (False, True):
        job = Job(5000, 3, mixed, 60)
        ours = trace(job)["share"].to_numpy().reshape(job.steps, -1)[20:].mean(axis=0)
        for play in (
            peers.with_numpy,
            peers.with_numba,
            peers.with_mesa,
            functools.partial(peers.with_jax, generator="rbg"),
        ):
            np.testing.assert_allclose(play(job)[20:].mean(axis=(0, 2)), ours, atol=0.006)


def against_peers() -> None:
    columns = "N", "strategies", "agents", "ewasim, ns", "× NumPy", "× Numba", "× JAX", "× Mesa"
    heading("One core, with the trace recorded", *columns, "two cores")
    for agents, work in ((10**4, 1.6e8), (2 * 10**6, 4e8)):
        for routes in (2, 5):
            for mixed in (False, True):
                job = Job(agents, routes, mixed, int(work / agents / routes))
                with on_cores(1):
                    ours, times = nanoseconds(trace, job), peer_times(job)
                    times.append(nanoseconds(peers.with_mesa, Job(10**4, routes, mixed, 20), 1))
                both = (
                    nanoseconds(functools.partial(trace, threads=2), job) if CORES[1:] else np.nan
                )
                *ratios, mesa = (time / ours for time in times)
                row(
                    f"{agents:,}",
                    routes,
                    "mixed" if mixed else "identical",
                    ours,
                    *ratios,
                    round(mesa),
                    ours / both,
                )


def laboratory() -> None:
    heading(
        "18 agents, 10,000 replicates, summaries only",
        "strategies",
        "agents",
        "ewasim, ns",
        "× NumPy",
        "× Numba",
        "× JAX",
    )
    for routes, mixed in ((2, False), (2, True), (5, False), (5, True)):
        job = Job(18, routes, mixed, 200, 10_000)
        scenario = job.scenario() | {"record": {"trace": False}}
        with on_cores(1):
            ours = nanoseconds(
                lambda job, scenario=scenario: simulator.run(scenario, threads=1).summary, job
            )
            ratios = [time / ours for time in peer_times(job, peers.summarise)]
        row(routes, "mixed" if mixed else "identical", ours, *ratios)


def largest_population() -> None:
    """The floor is one pass that rewrites the same bytes in place, as a step must."""
    heading(
        "10⁸ agents on two routes",
        "peak memory, GB",
        "a step on one core, s",
        "× the memory-bandwidth floor",
    )
    with tempfile.TemporaryDirectory() as folder:
        size = "--set", "population.agents=1e8", "--set", "run={steps: 4, replicates: 2}"
        memory = command("run", "stable", *size, "--out", folder).megabytes / 1000
    with on_cores(1):
        short, long = (
            best_time(lambda steps=steps: trace(Job(10**8, 2, False, steps)), 1)
            for steps in (2, 22)
        )
        state = np.ones(10**8 * 18 // 8)
        floor = best_time(lambda: np.negative(state, out=state))
    row(memory, (long - short) / 20, (long - short) / 20 / floor)


def main() -> None:
    with on_cores(1):  # JAX sizes its thread pool when it starts.
        check_same_model()
    against_peers()
    laboratory()
    largest_population()


if __name__ == "__main__":
    main()
