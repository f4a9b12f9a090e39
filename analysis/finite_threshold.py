"""How large are the fluctuations where the fixed point loses its stability?"""

import numpy as np
import pandas as pd
from _finite import route_1
from _study import report, save, set_titles, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.views.finite_sweeps import plot_scaling
from simulator.views.style import LIMIT, PALETTE, finish, house_style, new_figure

B, SIGMA = 0.4, 0.25
THRESHOLD = simulator.SEWAMap(a=5, b=B, sigma=SIGMA).stability_threshold
QUICK = {"run.steps": 50_000, "run.burn_in": 5000, "run.replicates": 4}


def normal_form(a: float, agents: float) -> float:
    """The share's standard deviation near the threshold, to leading order in N.

    Log-odds z from the fixed point follow z′ = μz + qz² + cz³ + noise of variance D = a²v/N. The
    amplitude of their alternation then has the density exp((-(1 + μ)z² - (c + q²)z⁴/2)/D).
    """
    sewa = simulator.SEWAMap(a=a, b=B, sigma=SIGMA)
    v = sewa.fixed_point * (1 - sewa.fixed_point)
    q, c = -a * v * (1 - 2 * sewa.fixed_point) / 2, -a * v * (1 - 6 * v) / 6
    z = np.linspace(0, 20, 2001) * agents**-0.25
    logs = (-(1 + sewa.multiplier) * z**2 - (c + q**2) * z**4 / 2) * agents / (a**2 * v)
    density = np.exp(logs - logs.max())
    return v * np.sqrt(np.trapezoid(density * z**2) / np.trapezoid(density))


def near_threshold(agents: int, distances: np.ndarray, changes: dict) -> pd.DataFrame:
    """N^(1/4) times the standard deviation, at a = threshold + distance/√N."""
    sweep = {"population.learning.a": (THRESHOLD + distances / np.sqrt(agents)).tolist()}
    run = simulator.run(
        "study-threshold", overrides=changes | {"population.agents": agents, "sweep": sweep}
    )
    cells = route_1(simulator.compare(run).table)
    scaled = np.sqrt(cells["variance"]) * agents**0.25
    return pd.DataFrame(
        {
            "agents": agents,
            "distance": distances,
            "scaled_sd": scaled,
            "scaled_sd_se": scaled * cells["variance_se"] / cells["variance"] / 2,
            "normal_form": [normal_form(a, agents) * agents**0.25 for a in cells["a"]],
        }
    )


def draw_collapse(table: pd.DataFrame, ax: Axes) -> None:
    distances = np.linspace(table["distance"].min(), table["distance"].max(), 100)
    curve = [1e3 * normal_form(THRESHOLD + distance / 1e6, 1e12) for distance in distances]
    ax.plot(distances, curve, color=LIMIT, lw=0.9, label="normal form")
    groups = table.groupby("agents")
    for (agents, rows), colour, marker in zip(groups, PALETTE[2:], "os^", strict=False):
        look = {"fmt": marker, "ms": 4, "mfc": "none", "mew": 0.8, "lw": 0.8, "color": colour}
        label = f"N = $10^{np.log10(agents):.0f}$"
        ax.errorbar(
            rows["distance"], rows["scaled_sd"], 2 * rows["scaled_sd_se"], label=label, **look
        )
    finish(ax, "", "", "")
    ax.set(xlabel=r"$(a - a_0)\,\sqrt{N}$", ylabel="$N^{1/4}$ × standard deviation")


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    changes = QUICK if options.quick else {}
    fewer = {"sweep.population.agents": [1e3, 1e4, 1e5, 1e6]} if options.quick else {}
    run = simulator.run("study-threshold", overrides=changes | fewer)
    fit = simulator.scaling(run, "standard_deviation")
    laws = route_1(fit.table)[["a", "exponent", "low", "high", "prefactor", "misfit"]]
    report(laws, "finite-threshold", options)
    distances = np.linspace(-30, 30, 3 if options.quick else 7)
    sizes = [10**4] if options.quick else [10**4, 10**6, 10**8]
    collapse = pd.concat(near_threshold(agents, distances, changes) for agents in sizes)
    report(collapse, "finite-threshold-collapse", options)
    figure, axes = new_figure(1, 2, panel=(4.4, 3.3))
    plot_scaling(fit, axes[0])
    draw_collapse(collapse, axes[1])
    set_titles(axes, "Below the threshold, and at it", "One curve for every N")
    save(figure, "finite-threshold", options)


if __name__ == "__main__":
    main()
