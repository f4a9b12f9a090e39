"""Do the routes' time-average costs agree? Only the perturbed ones do: the paper's Figure 6.

The costs have a panel of their own, unscaled, for λ = 1 and so a demand of a.
"""

import numpy as np
from _study import save, study_parser

from simulator.theory.sewa import SEWAMap
from simulator.views.diagrams import plot_bifurcation
from simulator.views.style import PALETTE, house_style, new_figure

A, SIGMA, STEPS = 25, 0.5, 20_000
LINES = {
    "cost_1": ("cost, route 1", PALETTE[1], "-", 1.2),
    "cost_2": ("cost, route 2", PALETTE[7], "-.", 1.2),
    "perturbed_cost_1": ("perturbed cost, route 1", PALETTE[5], "-", 3.0),
    "perturbed_cost_2": ("perturbed cost, route 2", "black", ":", 1.2),
}


@house_style()
def main() -> None:
    options = study_parser(__doc__).parse_args()
    resolution = 60 if options.quick else 1500
    figure, (orbits, costs) = new_figure(2, panel=(6.8, 2.9), sharex=True)
    plot_bifurcation(A, (0, 1), SIGMA, ax=orbits, start="left", keep=300, resolution=resolution)
    splits = (np.arange(resolution) + 0.5) / resolution
    averages = []
    for b in splits:
        sewa = SEWAMap(A, b, SIGMA)
        orbit = sewa.orbit_log_odds(sewa.critical_points[0], STEPS, transient=STEPS)
        averages.append(sewa.time_averages(orbit, demand=A))
    for name, (label, colour, dashes, width) in LINES.items():
        means = [getattr(each, name) for each in averages]
        costs.plot(splits, means, color=colour, linestyle=dashes, linewidth=width, label=label)
    costs.set(xlabel=orbits.get_xlabel(), ylabel="time-average cost")
    costs.legend(loc="lower center")
    orbits.label_outer()
    gap = max(abs(each.perturbed_cost_1 - each.perturbed_cost_2) for each in averages)
    print(f"largest gap between the mean perturbed costs over {STEPS:,} steps: {gap:.2g}")
    save(figure, "paper_figure_6_time_averages", options)


if __name__ == "__main__":
    main()
