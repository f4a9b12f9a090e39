"""Where does learning destabilise a road network, at what cost? Do tolls or memory loss help?"""

import argparse
import math
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from _study import report, save, set_titles, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.theory.equilibria import Equilibrium
from simulator.views.networks import plot_link_map
from simulator.views.style import PALETTE, finish, house_style, new_figure

# λ, in units of the threshold with no tolls and no memory loss.
MULTIPLES = [0.25, 0.5, 0.8, 0.95, 1.2, 2.0, 4.0]
QUICK_MULTIPLES = [0.5, 2.0]
MAPPED_MULTIPLE = 2.0
FEWEST_AGENTS_A_PAIR = 10
LAMBDA = "population.learning.lambda"


def base_scenario(options: argparse.Namespace) -> dict[str, Any]:
    """Identical sEWA agents who see a traffic report, so that the `counts` engine applies."""
    net = options.net or Path(str(files("simulator.examples") / "grid_net.tntp"))
    trips, nodes = (net.with_name(net.name.replace("_net", part)) for part in ("_trips", "_node"))
    nodes = options.nodes or (nodes if nodes != net and nodes.exists() else None)
    game = {"kind": "network", "net": str(net), "trips": str(options.trips or trips)}
    game |= {"nodes": str(nodes)} if nodes else {}
    factors = {"toll_factor": options.toll_factor, "distance_factor": options.distance_factor}
    steps = 200 if options.quick else 1000
    return {
        "game": game | {key: value for key, value in factors.items() if value is not None},
        "population": {"agents": 10**12, "foregone": "observed", "learning": {"lambda": 1}},
        "run": {"steps": steps, "seed": 1, "engine": "counts"},
        "record": {"last": steps // 2},
    }


def agents_needed(plain: Equilibrium) -> int:
    """One for each trip, or more where a pair would otherwise have only a handful."""
    roads = plain.setup.roads
    assert roads is not None
    return math.ceil(roads.demand * max(1, FEWEST_AGENTS_A_PAIR / roads.trips.demands.min()))


def policies(plain: Equilibrium, sigma: float) -> dict[str, dict[str, Any]]:
    """Overrides by name. The tolls are fixed at their values for the system optimum."""
    links = plain.resources.set_index("resource")["marginal_toll"]
    tolls = {f"game.resources.{link}.toll": toll for link, toll in links.items()}
    forgetting = {"population.learning.sigma": sigma}
    return {"neither": {}, "tolls": tolls, "memory loss": forgetting, "both": tolls | forgetting}


def link_swings(resources: pd.DataFrame) -> pd.Series:
    """The standard deviation of each link's load over time."""
    return resources.groupby("resource", observed=True)["load"].std()


def outcome(totals: pd.DataFrame, resources: pd.DataFrame, plain: Equilibrium) -> dict[str, float]:
    """The cost against the optimum's, and the swings' L2 norm against the Wardrop loads'."""
    swing = np.linalg.norm(link_swings(resources)) / np.linalg.norm(plain.resources["load"])
    cost = totals["social_cost"].mean() / plain.optimal_social_cost
    return {"cost_over_optimum": float(cost), "swing": float(swing)}


def measure(run: simulator.Run, plain: Equilibrium) -> pd.DataFrame:
    """Each cell's outcome over the recorded steps, in the population and in its limit."""
    rows, tables = [], ("totals", "resources")
    for cell in run.cells["cell"]:
        totals, resources = (run.table(name, cells=[cell]) for name in tables)
        limit_totals, limit_resources = (
            simulator.limit_trace(run.scenario.cell(cell), table=name).query(
                f"step >= {totals['step'].min()}"
            )
            for name in tables
        )
        limit = outcome(limit_totals, limit_resources, plain)
        rows.append(outcome(totals, resources, plain) | {f"limit_{k}": limit[k] for k in limit})
    return run.cells.drop(columns="cell").join(pd.DataFrame(rows))


def draw(cells: pd.DataFrame, column: str, label: str, ax: Axes) -> None:
    """Dots are the population, lines its limit, and dotted verticals the thresholds."""
    for (case, rows), colour in zip(cells.groupby("case", sort=False), PALETTE, strict=False):
        ax.plot(rows["lambda"], rows[f"limit_{column}"], color=colour, lw=0.9)
        ax.plot(rows["lambda"], rows[column], "o", ms=3, color=colour, label=case)
        ax.axvline(rows["critical_lambda"].iloc[0], color=colour, lw=0.8, ls=":")
    rates = cells["lambda"].unique()[[0, cells["lambda"].nunique() // 2, -1]]
    ax.set_xscale("log")
    ax.set_xticks(rates, [f"{rate:.2g}" for rate in rates])
    ax.minorticks_off()
    finish(ax, "", "Intensity of choice, λ", label)


def draw_map(plain: Equilibrium, swings: pd.Series, rate: float, ax: Axes) -> None:
    roads = plain.setup.roads
    assert roads is not None and roads.places is not None
    values = swings[plain.resources["resource"]]
    plot_link_map(roads.trips.network, roads.places, values, ax, label="Standard deviation of load")
    ax.set_title(f"Where flows swing, λ = {rate:.3g}")


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = study_parser(__doc__)
    parser.add_argument("net", nargs="?", type=Path, help="NAME_net.tntp; the example grid if none")
    parser.add_argument("--trips", type=Path, help="NAME_trips.tntp beside it, unless given")
    parser.add_argument("--nodes", type=Path, help="NAME_node.tntp beside it, if there is one")
    parser.add_argument("--toll-factor", type=float)
    parser.add_argument("--distance-factor", type=float)
    parser.add_argument("--sigma", type=float, default=0.1, help="the memory loss to try")
    return parser.parse_args(arguments)


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    scenario = base_scenario(options)
    plain = simulator.equilibrium(scenario)
    cases = policies(plain, options.sigma)
    thresholds = {
        name: simulator.equilibrium(scenario, overrides=changes).critical_lambda or math.nan
        for name, changes in cases.items()
    }
    if not math.isfinite(unit := thresholds["neither"]):
        raise simulator.InputError("learning has no threshold here", "try a congested network")
    multiples = QUICK_MULTIPLES if options.quick else MULTIPLES
    scenario["population"]["agents"] = agents = agents_needed(plain)
    scenario["sweep"] = {"cases": cases, LAMBDA: [unit * multiple for multiple in multiples]}
    run = simulator.run(scenario)
    cells = measure(run, plain)
    cells["critical_lambda"] = [thresholds[case] for case in cells["case"]]
    print(f"{agents:,} agents; the price of anarchy is {plain.price_of_anarchy:.4f}")
    report(cells, "networks-stability", options)

    mapped = multiples.index(MAPPED_MULTIPLE)  # the first case has neither policy
    swings = link_swings(run.table("resources", cells=[mapped]))
    worst = swings.nlargest(10).rename("standard_deviation").reset_index()
    report(worst.merge(plain.resources[["resource", "load"]]), "networks-swings", options)
    has_map = "nodes" in scenario["game"]
    figure, axes = new_figure(1, 2 + has_map, panel=(3.6, 3.6))
    draw(cells, "swing", "Swing of the link loads", axes[0])
    draw(cells, "cost_over_optimum", "Social cost over the optimum's", axes[1])
    set_titles(axes[:2], "Where learning turns unstable", "What that costs")
    if has_map:
        draw_map(plain, swings, unit * MAPPED_MULTIPLE, axes[2])
    save(figure, "networks-stability", options)


if __name__ == "__main__":
    try:
        main()
    except simulator.InputError as error:
        study_parser(__doc__).exit(2, f"{error}\n")
