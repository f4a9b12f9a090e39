"""Which intervals cover which under the ordering (28)? The paper's Figure 8.

Beside it stands the orbit that these coverings yield, whose time average swings (Theorem IV.17).
"""

from itertools import pairwise

import numpy as np
from _study import save, study_parser
from matplotlib.axes import Axes

from simulator.theory.sewa import SEWAMap, to_log_odds
from simulator.views.diagram_axes import title
from simulator.views.style import GUIDE, LIMIT, PALETTE, house_style, new_figure

SEWA = SEWAMap(a=35, b=0.28, sigma=0.5)
ENDS = {
    "f(kappa_r)": r"$f(\kappa_r)$",
    "q1": "$q_1$",
    "kappa_l": r"$\kappa_l$",
    "p": "$p$",
    "q2": "$q_2$",
    "kappa_r": r"$\kappa_r$",
    "f(kappa_l)": r"$f(\kappa_l)$",
}


def plot_coverings(ax: Axes) -> None:
    """Each interval above, and its image below, with the points evenly spaced in their order."""
    points = SEWA.landmarks
    ends, places = np.array([points[name] for name in ENDS]), np.arange(len(ENDS))
    for index, (name, interval) in enumerate(zip("ABCDE", pairwise(ends), strict=False)):
        image = np.interp(to_log_odds(SEWA(interval)), to_log_odds(ends), places)
        bar = {"color": PALETTE[index], "linewidth": 7, "solid_capstyle": "butt"}
        ax.plot([index, index + 1], [0, 0], **bar)
        ax.text(index + 0.5, -0.25, f"${name}$", ha="center")
        ax.plot(image, [index + 1] * 2, **bar)
    ax.set_xticks(places, ENDS.values())
    ax.set_yticks(range(6), ["intervals", *(f"$f({name})$" for name in "ABCDE")])
    ax.set(ylim=(5.6, -0.8), xlabel="points in the order (28), not to scale")
    ax.grid(axis="x", color=GUIDE, linewidth=0.4)
    ax.set_title(title(a=SEWA.a, b=SEWA.b, sigma=SEWA.sigma))


def plot_swings(ax: Axes, stays: list[int]) -> None:
    costs = SEWA.costs(SEWA.swinging_orbit(stays), demand=SEWA.a)["perturbed_cost_1"]
    steps = np.unique(np.geomspace(4, len(costs), 2000).astype(int)) // 4 * 4
    ax.semilogx(steps, costs.cumsum()[steps - 1] / steps, color=LIMIT, label="constructed orbit")
    for period, label, dashes in [(1, "fixed point $p$", ":"), (2, "2-cycle $Q$", "--")]:
        (cycle,) = SEWA.periodic_orbits(period)
        level = SEWA.time_averages(cycle.log_odds, demand=SEWA.a).perturbed_cost_1
        ax.axhline(level, color=GUIDE, linestyle=dashes, label=label)
    ax.set(xlabel="steps averaged, $n$", ylabel="mean perturbed cost of route 1")
    ax.set_title("A time average with no limit")
    ax.margins(y=0.2)
    ax.legend(loc="upper center", ncols=3, columnspacing=1, handlelength=1.5)


@house_style()
def main() -> None:
    options = study_parser(__doc__).parse_args()
    figure, (coverings, swings) = new_figure(1, 2)
    plot_coverings(coverings)
    plot_swings(swings, [8 * 20**power for power in range(3 if options.quick else 5)])
    print(f"ordering ({SEWA.ordering}) holds at {SEWA}")
    save(figure, "paper_figure_8_intervals", options)


if __name__ == "__main__":
    main()
