"""Does memory loss still prevent chaos when there are 3 to 10 routes?"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from _finite import chaos_census, limit_regime, regime_ranges
from _study import report, save, set_titles, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.views.finite_sweeps import plot_population_bifurcation
from simulator.views.style import PALETTE, finish, house_style, new_figure

SLOPE_RATIO = 2  # any two routes alone are then in the predictable band once σ ≥ 1/2
INTENSITIES = (2, 100)  # of λ; without memory loss every game is stable below 2
COLOURS = dict(zip((2, 3, 4, 5, 7, 10), PALETTE[:5] + PALETTE[7:], strict=False))
HALF_AND_HALF = {"choice": [0.5, 1]}


def random_game(routes: int, rng: np.random.Generator, sigma: Any, span: Sequence[float]) -> dict:
    """Parallel routes with linear costs, scaled so that each costs 1 at the Nash equilibrium."""
    slopes = SLOPE_RATIO ** rng.random(routes)
    slopes *= (1 / slopes).sum()
    resources = {f"r{j}": {"polynomial": [0, slope]} for j, slope in enumerate(slopes.tolist())}
    return {
        "game": {"kind": "congestion", "demand": 1, "resources": resources},
        "population": {
            "agents": 10**6,
            "learning": {"lambda": float(np.exp(rng.uniform(*np.log(span)))), "sigma": sigma},
            "initial_split": rng.dirichlet(np.full(routes, 4)).tolist(),
        },
        "run": {"steps": 1, "seed": 1},
    }


def survey(
    routes: Sequence[int], games: int, key: str, settings: Mapping[Any, Any]
) -> pd.DataFrame:
    """The share of chaotic limits at each setting (σ, range of λ), over the same games."""
    rows = [
        (count, name, limit_regime(random_game(count, np.random.default_rng([count, game]), *each)))
        for count in routes
        for name, each in settings.items()
        for game in range(games)
    ]
    return chaos_census(pd.DataFrame(rows, columns=["routes", key, "regime"]), ["routes", key])


def draw_census(census: pd.DataFrame, key: str, label: str, ax: Axes) -> None:
    for routes, rows in census.groupby("routes"):
        colour = COLOURS[routes]
        ax.plot(
            rows[key], rows["share"], "o-", ms=3, lw=0.9, color=colour, label=f"{routes} routes"
        )
        ax.fill_between(rows[key], rows["low"], rows["high"], color=colour, alpha=0.15, lw=0)
    finish(ax, "", label, "Share of games in chaos")


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    routes, games = ((2, 10), 12) if options.quick else (list(COLOURS), 200)
    sigmas = (0, 0.75, 1) if options.quick else (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
    by_sigma = survey(routes, games, "sigma", {sigma: (sigma, INTENSITIES) for sigma in sigmas})
    report(by_sigma, "finite-many-routes", options)
    middles = 10.0 ** np.arange(1, 8, 6 if options.quick else 1)
    spans = {middle: (0.75, (middle / 3, middle * 3)) for middle in middles}
    by_lambda = survey(routes, games // 2, "lambda", spans)
    report(by_lambda, "finite-many-routes-intensity", options)
    mixed = survey(routes, games // 2, "sigma", {"0.5 or 1": (HALF_AND_HALF, INTENSITIES)})
    report(mixed, "finite-many-routes-mixed", options)
    changes = {"sweep.population.learning.sigma": [0.1, 0.5, 1]} if options.quick else {}
    example = simulator.compare(simulator.run("study-many-routes", overrides=changes))
    report(regime_ranges(example, "sigma"), "finite-many-routes-example", options)

    figure, axes = new_figure(1, 3, panel=(3.7, 3.5))
    draw_census(by_sigma, "sigma", "Memory loss, σ", axes[0])
    draw_census(by_lambda, "lambda", "Intensity of choice, λ", axes[1])
    axes[1].set_xscale("log")
    plot_population_bifurcation(example, axes[2])
    set_titles(axes, "λ from 2 to 100", "σ = 0.75", "Five nearly equal routes, λ = 8")
    save(figure, "finite-many-routes", options)


if __name__ == "__main__":
    main()
