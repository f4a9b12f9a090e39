"""Do the fixed point and the 2-cycle differ in mean perturbed cost? The paper's Figure 7.

The costs have a panel of their own, unscaled, for λ = 1 and so a demand of a.
"""

import numpy as np
from _study import save, study_parser

from simulator.theory.sewa import SEWAMap
from simulator.views.diagrams import plot_bifurcation
from simulator.views.style import PALETTE, house_style, new_figure

B, SIGMA, LARGEST_A = 0.28, 0.5, 44


def mean_perturbed_cost(sewa: SEWAMap, period: int) -> float:
    cycles = sewa.periodic_orbits(period)
    if len(cycles) != 1:
        return np.nan
    return sewa.time_averages(cycles[0].log_odds, demand=sewa.a).perturbed_cost_1


@house_style()
def main() -> None:
    options = study_parser(__doc__).parse_args()
    resolution = 60 if options.quick else 1500
    figure, (orbits, costs) = new_figure(2, panel=(6.8, 2.9), sharex=True)
    plot_bifurcation((0, LARGEST_A), B, SIGMA, ax=orbits, start=0.4, resolution=resolution)
    intensities = np.linspace(0, LARGEST_A, resolution + 1)[1:]
    lines = {1: ("fixed point $p$", PALETTE[4], "-"), 2: ("2-cycle $Q$", PALETTE[2], "--")}
    for period, (label, colour, dashes) in lines.items():
        means = [mean_perturbed_cost(SEWAMap(a, B, SIGMA), period) for a in intensities]
        costs.plot(intensities, means, color=colour, linestyle=dashes, label=label)
        print(f"period {period}: mean perturbed cost {means[-1]:.4f} at a = {LARGEST_A}")
    costs.set(xlabel=orbits.get_xlabel(), ylabel="mean perturbed cost")
    costs.legend()
    orbits.label_outer()
    save(figure, "paper_figure_7_perturbed_costs", options)


if __name__ == "__main__":
    main()
