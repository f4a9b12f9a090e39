"""Does memory loss still prevent chaos when there are 3 to 10 routes?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from _finite import chaos_census, limit_regime, report, retitle
from _study import save, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.views.finite_sweeps import plot_population_bifurcation
from simulator.views.style import PALETTE, finish, house_style, new_figure

SLOPE_RATIO = 2  # any two routes alone are then in the predictable band once σ ≥ 1/2
INTENSITIES = (2, 100)  # of λ; without memory loss every game is stable below 2
FULL = {"routes": (2, 3, 4, 5, 7, 10), "sigmas": (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1), "games": 200}
QUICK = {"routes": (2, 10), "sigmas": (0, 0.75, 1), "games": 12}


def random_game(routes: int, rng: np.random.Generator) -> dict:
    """Parallel routes with linear costs, scaled so that each costs 1 at the Nash equilibrium."""
    slopes = SLOPE_RATIO ** rng.random(routes)
    slopes *= (1 / slopes).sum()
    resources = {f"r{j}": {"polynomial": [0, slope]} for j, slope in enumerate(slopes.tolist())}
    return {
        "game": {"kind": "congestion", "demand": 1, "resources": resources},
        "population": {
            "agents": 10**6,
            "learning": {"lambda": float(np.exp(rng.uniform(*np.log(INTENSITIES))))},
            "initial_split": rng.dirichlet(np.full(routes, 4)).tolist(),
        },
        "run": {"steps": 1, "seed": 1},
    }


def survey(routes: Sequence[int], sigmas: Sequence[float], games: int) -> pd.DataFrame:
    """The limit's regime in random games, each of which is played at every σ."""
    rows = []
    for count in routes:
        rng = np.random.default_rng(count)
        for game in range(games):
            scenario = random_game(count, rng)
            for sigma in sigmas:
                scenario["population"]["learning"]["sigma"] = sigma
                rows.append((count, game, sigma, limit_regime(scenario)))
    return pd.DataFrame(rows, columns=["routes", "game", "sigma", "regime"])


def draw_census(census: pd.DataFrame, ax: Axes) -> None:
    colours = PALETTE[:5] + PALETTE[7:]
    for (routes, rows), colour in zip(census.groupby("routes"), colours, strict=False):
        label = f"{routes} routes"
        ax.plot(rows["sigma"], rows["share"], "o-", ms=3, lw=0.9, color=colour, label=label)
        ax.fill_between(rows["sigma"], rows["low"], rows["high"], color=colour, alpha=0.15, lw=0)
    finish(ax, "Random games", "Memory loss, σ", "Share of games with a chaotic limit")


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    census = chaos_census(survey(**QUICK if options.quick else FULL), ["routes", "sigma"])
    report(census, "finite-many-routes", options)
    changes = {"sweep.population.learning.sigma": [0.1, 0.5, 1]} if options.quick else {}
    example = simulator.compare(simulator.run("study-many-routes", overrides=changes))
    shown = ["sigma", "limit_regime", "limit_period", "observed_regime", "observed_period"]
    report(example.table.drop_duplicates("cell")[shown], "finite-many-routes-example", options)
    figure, (left, right) = new_figure(1, 2, panel=(4.5, 3.5))
    draw_census(census, left)
    retitle(plot_population_bifurcation(example, right), "Five nearly equal routes, λ = 8")
    save(figure, "finite-many-routes", options)


if __name__ == "__main__":
    main()
