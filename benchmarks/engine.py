"""The `arrays` engine beside NumPy, Numba, JAX and Mesa. Needs `pip install jax`.

ewasim is timed through `simulator.run(...)`, from the scenario to a pandas table. With --avx2,
every side is held to the instructions that most laptops have.
"""

import argparse
import dataclasses
import functools
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import peers
import processor
from measure import CORES, best_time, best_times, command, on_cores
from peers import Job
from performance_page import Row, table

import simulator
from simulator.engine.arrays import kernel as array_kernel

GENERATORS = ("threefry2x32", "rbg", "unsafe_rbg", "philox4x32")
REPEATS = 7


Play = Callable[[Job], Any]


def trace(job: Job, threads: int = 1) -> Any:
    return simulator.run(job.scenario(), threads=threads).trace


def trace_on_two_cores(job: Job) -> Any:
    with on_cores(2):
        return trace(job, 2)


def summary(job: Job) -> Any:
    return simulator.run(job.scenario() | {"record": {"trace": False}}, threads=1).summary


def nanoseconds(plays: Sequence[Play], job: Job, repeats: int) -> list[float]:
    """For an agent's round, on one core unless a play asks for more."""
    with on_cores(1):
        times = best_times([functools.partial(play, job) for play in plays], repeats)
    return [time / job.rounds * 1e9 for time in times]


def best_jax(job: Job) -> Play:
    brief = dataclasses.replace(
        job, agents=min(job.agents, 10**4), steps=100, replicates=min(job.replicates, 500)
    )
    plays = [functools.partial(peers.with_jax, generator=name) for name in GENERATORS]
    return plays[np.argmin(nanoseconds(plays, brief, 3))]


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


def sides_that_use_avx512() -> list[str]:
    """As their machine code shows, once `check_same_model` has run them."""
    job = Job(10**4, 2, True, 10)
    uses = {
        "ewasim": processor.numba_uses_avx512(array_kernel.advance),
        "NumPy": processor.numpy_uses_avx512(),
        "Numba": processor.numba_uses_avx512(peers.numba_loop),
        "JAX": processor.jax_uses_avx512(peers.lowered_jax(job)),
    }
    return [side for side, found in uses.items() if found]


def against_peers(row: Row) -> None:
    for agents, work in ((10**4, 1.6e8), (2 * 10**6, 4e8)):
        for routes in (2, 5):
            for mixed in (False, True):
                job = Job(agents, routes, mixed, int(work / agents / routes))
                ours, jax = nanoseconds([trace, best_jax(job)], job, REPEATS)
                # Apart from JAX, which leaves the next run to fetch its memory afresh.
                one, both = nanoseconds([trace, trace_on_two_cores], job, REPEATS)
                times = [*nanoseconds([peers.with_numpy, peers.with_numba], job, 2), jax]
                (mesa,) = nanoseconds([peers.with_mesa], Job(10**4, routes, mixed, 20), 1)
                case = f"{agents:,}", routes, "mixed" if mixed else "identical"
                gain = one / both if CORES[1:] else ""
                row(*case, ours, *(time / ours for time in times), round(mesa / ours), gain)


def laboratory(row: Row) -> None:
    for routes, mixed in ((2, False), (2, True), (5, False), (5, True)):
        job = Job(18, routes, mixed, 200, 10_000)
        others = [
            lambda job, play=play: peers.summarise(job, play(job))
            for play in (peers.with_numpy, peers.with_numba, best_jax(job))
        ]
        ours, *times = nanoseconds([summary, *others], job, REPEATS)
        row(routes, "mixed" if mixed else "identical", ours, *(time / ours for time in times))


def largest_population(row: Row) -> None:
    """The floor is one pass that rewrites the same bytes in place, as a step must."""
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--avx2", action="store_true", help="leave AVX-512 unused")
    if avx2 := parser.parse_args().avx2:
        processor.hold_to_avx2()
    with on_cores(1):  # JAX sizes its thread pool when it starts.
        check_same_model()
        if processor.is_held() and (sides := sides_that_use_avx512()):
            raise SystemExit(f"These still use AVX-512: {', '.join(sides)}")
    with table("engine", "JAX", "Mesa") as row:
        against_peers(row)
    with table("laboratory", "JAX") as row:
        laboratory(row)
    if not avx2:
        with table("largest") as row:
            largest_population(row)


if __name__ == "__main__":
    main()
