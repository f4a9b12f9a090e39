"""Every feature through Python and the command line, and how each grows with its input.

Sizes here are unlike those of the other benchmarks, and nothing is tuned to them.
"""

import itertools
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import best_time, command, on_cores
from performance_page import Row, table

import simulator
from simulator.engine.arrays import kernel as array_kernel

Scenario = dict[str, Any]
_names = itertools.count()


def routes(count: int = 3, overlapping: bool = False, **changes: Any) -> Scenario:
    resources = {f"r{i}": {"polynomial": [0.05 * i / count, 0.7, 0.3]} for i in range(count)}
    game: Scenario = {"kind": "congestion", "demand": 1, "endowment": 4, "resources": resources}
    if overlapping:
        game["strategies"] = {
            f"s{i}": [f"r{(i + k) % count}" for k in (0, 1, 3)] for i in range(count)
        }
    scenario: Scenario = {
        "game": game,
        "population": {"agents": 3001, "learning": {"lambda": 1.3, "eta": 0.83}},
        "run": {"steps": 310, "seed": 5},
        "record": {},
    }
    for key, value in changes.items():
        section = {
            "agents": "population",
            "batch": "population",
            "followed": "record",
            "trace": "record",
        }.get(key, "run")
        scenario[section]["agents" if key == "followed" else key] = value
    return scenario


def swept(cells: int, **changes: Any) -> Scenario:
    sweep = {"population.learning.lambda": {"from": 0.5, "to": 3, "count": cells}}
    return routes(trace=False, **changes) | {"sweep": sweep}


def saved(scenario: Scenario) -> str:
    path = Path(f"scenario-{next(_names)}.yaml")
    path.write_text(json.dumps(scenario))
    return str(path)


def fresh() -> str:
    shutil.rmtree("scratch", ignore_errors=True)
    return "scratch"


def both_ways(
    row: Row, name: str, in_python: Callable[[], Any], arguments: Callable[[], list[Any]]
) -> None:
    python = best_time(in_python, 1)
    line = command(*arguments())
    row(name, python, line.seconds, round(line.megabytes))


def runs(row: Row) -> None:
    inputs = {
        "N = 2": routes(agents=2),
        "N = 3,001": routes(),
        "N = 3·10⁶": routes(agents=3 * 10**6),
        "N = 10⁸, 2 routes, 5 steps": routes(2, agents=10**8, steps=5),
        "50 strategies, N = 30,001": routes(50, agents=30_001),
        "50 overlapping strategies, N = 30,001": routes(50, True, agents=30_001),
        "batches of 300": routes(batch=300),
        "a panel of 9 million rows": routes(followed="all", replicates=10),
        "2 million steps, N = 40": routes(agents=40, steps=2 * 10**6),
        "3,000 replicates, N = 40": routes(agents=40, replicates=3000),
        "`mesa`, 100 steps": routes(engine="mesa", steps=100),
        "`counts`, N = 10¹², 10⁵ steps": routes(engine="counts", agents=10**12, steps=10**5),
        "1,000 cells": swept(1000),
    }
    inputs["`counts`, N = 10¹², 10⁵ steps"]["population"]["foregone"] = "observed"
    for name, scenario in inputs.items():
        file = saved(scenario)
        both_ways(
            row,
            name,
            lambda file=file: simulator.compare(simulator.run(file, fresh())).verdict,
            lambda file=file: ["run", file, "--out", fresh(), "--no-figure"],
        )
    both_ways(
        row,
        "the `grid` example",
        lambda: simulator.compare(simulator.run("grid", fresh())),
        lambda: ["run", "grid", "--out", fresh(), "--no-figure"],
    )


def uses(row: Row) -> None:
    for size, scenario in (
        ("small", routes(agents=20, followed="all")),
        ("large", routes(followed="all", replicates=2)),
    ):
        folder = f"{size}-run"
        run = simulator.run(scenario, folder)
        rows = f"{len(run.table('panel', columns=['step'])):,} rows"
        both_ways(
            row,
            f"compare with adiabatic, {size}",
            lambda f=folder: simulator.compare(f, "adiabatic"),
            lambda f=folder: ["compare", f, "--limit", "adiabatic", "--no-figure"],
        )
        for to in ("panel.csv", "panel.parquet", "panel.dta"):
            both_ways(
                row,
                f"export {to}, {rows}",
                lambda f=folder, to=to: simulator.export(f, "panel", to),
                lambda f=folder, to=to: ["export", f, "--table", "panel", "--to", to],
            )
        for file in ("panel.parquet", "panel.csv"):
            both_ways(
                row,
                f"estimate from {file}, {rows}",
                lambda file=file: simulator.estimate(file, fix={"kappa": 1}),
                lambda file=file: ["estimate", file, "--fix", "kappa=1"],
            )
        both_ways(
            row,
            f"report, {size}",
            lambda f=folder: simulator.report(f),
            lambda f=folder: ["report", f],
        )
    both_ways(
        row,
        "equilibrium of the grid",
        lambda: [simulator.equilibrium("grid", i).figures() for i in (0, 1)],
        lambda: ["equilibrium", "grid"],
    )
    both_ways(
        row,
        "theory",
        lambda: simulator.SEWAMap(a=23, b=0.31, sigma=0.1).to_dict(),
        lambda: ["theory", "--a", 23, "--b", 0.31, "--sigma", 0.1],
    )
    for kind in ("sewa", "adiabatic"):
        row(
            f"{kind} limit, 10⁵ steps",
            best_time(lambda kind=kind: simulator.limit_trace(routes(steps=10**5), kind), 1),
            "",
            "",
        )


def growth(row: Row) -> None:
    inputs: dict[str, Callable[[int], Scenario]] = {
        "agents, from 3·10⁵": lambda k: routes(agents=300_000 * k),
        "steps, from 50,000": lambda k: routes(steps=50_000 * k),
        "replicates, from 600": lambda k: routes(replicates=600 * k, agents=301),
        "replicates, from 6,000": lambda k: routes(replicates=6000 * k, agents=301),
        "cells, from 300": lambda k: swept(300 * k),
        "panel rows, from 2.8 million": lambda k: routes(followed="all", replicates=3 * k),
    }
    for name, make in inputs.items():
        times = [
            best_time(lambda k=k, make=make: simulator.run(make(k), fresh()), 2) for k in (1, 10)
        ]
        memory = [
            command("run", saved(make(k)), "--out", fresh(), "--no-figure").megabytes
            for k in (1, 10)
        ]
        row(name, times[1] / times[0], memory[1] / memory[0])


def sweeps(row: Row) -> None:
    for side, agents in ((20, 10**4), (100, 100)):
        sweep = {
            "population.learning.a": {"from": 2, "to": 40, "count": side},
            "game.b": {"from": 0.1, "to": 0.5, "count": side},
        }
        changes = {
            "population.agents": agents,
            "run": {"steps": 1000, "replicates": 1, "burn_in": "half"},
            "record.trace": False,
            "sweep": sweep,
        }
        file = saved(simulator.load_scenario("stable", changes).to_dict())
        memory = command("run", file, "--out", fresh(), "--no-figure").megabytes
        if agents < 10**4:
            row(f"{side**2:,}", f"{agents * 1000:,}", "", "", round(memory))
            continue
        two = best_time(lambda file=file: simulator.run(file, fresh(), threads=2), 2)
        with on_cores(1):
            whole, kernel = min(_with_kernel_time(file) for _ in range(2))
        row(
            f"{side**2:,}",
            f"{agents * 1000:,}",
            f"{whole / kernel - 1:.0%}",
            whole / two,
            round(memory),
        )


def _with_kernel_time(file: str) -> tuple[float, float]:
    kernel, spent = array_kernel.advance, []

    def timed(*arguments: Any) -> None:
        began = time.perf_counter()
        kernel(*arguments)
        spent.append(time.perf_counter() - began)

    array_kernel.advance, folder, began = timed, fresh(), time.perf_counter()
    simulator.run(file, folder, threads=1)
    array_kernel.advance = kernel
    return time.perf_counter() - began, sum(spent)


def start_up(row: Row) -> None:
    row("`ewasim --help`", min(command("--help").seconds for _ in range(5)))
    for name in ("compiling", "compiled"):
        row(
            f"`ewasim run lock-in`, {name}",
            command("run", "lock-in", "--out", fresh(), NUMBA_CACHE_DIR="cache").seconds,
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in (start_up, runs, uses, growth, sweeps):
            with table(part.__name__.replace("_", "-")) as row:
                part(row)


if __name__ == "__main__":
    main()
