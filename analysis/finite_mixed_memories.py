"""On two routes, does memory loss still prevent chaos when agents differ in it?"""

import numpy as np
import pandas as pd
from _finite import chaos_census, limit_regime, regime_ranges
from _study import report, save, set_titles, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.theory.sewa import predictable_band
from simulator.views.diagrams import plot_bifurcation
from simulator.views.finite_sweeps import plot_population_bifurcation
from simulator.views.style import PALETTE, finish, house_style, new_figure

INTENSITIES = (2, 100)  # of a·b(1 - b), as λ is in the study of many routes
BANDS = ("every type", "the mean, not every type", "not the mean")
POPULATIONS = ("mixed", "all at the mean σ", "all at the least σ")


def survey(games: int) -> pd.DataFrame:
    """The limit's regime for random mixtures of 2 to 4 memories, and for two uniform crowds."""
    rows, rng = [], np.random.default_rng(1)
    for game in range(games):
        b, start, types = rng.uniform(0.2, 0.5), rng.uniform(0.1, 0.9), rng.integers(2, 5)
        a = np.exp(rng.uniform(*np.log(INTENSITIES))) / (b * (1 - b))
        sigmas, weights = rng.random(types), rng.dirichlet(np.full(types, 2))
        least, mean = float(sigmas.min()), float(sigmas @ weights)
        band = BANDS[sum(b <= predictable_band(sigma)[0] for sigma in (least, mean))]
        mixed = {"choice": sigmas.tolist(), "weights": weights.tolist()}
        for name, sigma in zip(POPULATIONS, (mixed, mean, least), strict=True):
            population = {"learning": {"a": float(a), "sigma": sigma}, "initial_split": start}
            scenario = {
                "game": {"kind": "two_route", "b": b},
                "population": {"agents": 10**6, **population},
                "run": {"steps": 1, "seed": 1},
            }
            rows.append((game, band, name, limit_regime(scenario)))
    return pd.DataFrame(rows, columns=["game", "in_band", "population", "regime"])


def draw_census(census: pd.DataFrame, ax: Axes) -> None:
    for offset, (name, colour) in enumerate(zip(POPULATIONS, PALETTE, strict=False)):
        rows = census[census["population"] == name]
        places = rows["in_band"].map(BANDS.index) + 0.27 * (offset - 1)
        ax.bar(places, rows["share"], 0.25, color=colour, label=name)
        ax.vlines(places, rows["low"], rows["high"], color="black", lw=0.8)
    ax.set_xticks(range(len(BANDS)), [band.replace(", ", ",\n") for band in BANDS])
    finish(
        ax,
        "Random mixtures",
        "Whose predictable band holds b",
        "Share of games in chaos",
    )


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    games = survey(150 if options.quick else 10_000)
    census = chaos_census(games, ["in_band", "population"])
    report(census, "finite-mixed-memories", options)
    chaotic = (
        games.pivot(index=["in_band", "game"], columns="population", values="regime") == "chaos"
    )
    paired = chaotic.groupby("in_band").value_counts().sort_index().reset_index(name="games")
    report(paired, "finite-mixed-memories-paired", options)
    changes = {"sweep.population.learning.a": [10, 70, 120]} if options.quick else {}
    example = simulator.compare(simulator.run("study-mixed-memories", overrides=changes))
    report(regime_ranges(example, "a"), "finite-mixed-memories-example", options)

    figure, axes = new_figure(1, 3, panel=(3.6, 3.4), width_ratios=[1.4, 1.2, 0.7])
    draw_census(census, axes[0])
    plot_population_bifurcation(example, axes[1])
    plot_bifurcation((2, 150), 0.45, 0.5, ax=axes[2], resolution=100 if options.quick else 600)
    axes[2].sharey(axes[1])
    finish(axes[2], "", axes[1].get_xlabel(), "")
    set_titles(axes, "Random mixtures", "Half σ = 0.1 and half σ = 0.9", "All at σ = 0.5")
    save(figure, "finite-mixed-memories", options)


if __name__ == "__main__":
    main()
