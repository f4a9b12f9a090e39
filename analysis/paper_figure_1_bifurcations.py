"""Does memory loss delay and then remove chaos? The paper's Figure 1, at b = 0.4."""

from _study import save, study_parser

from simulator.theory.sewa import period_doublings
from simulator.views.diagrams import plot_bifurcation
from simulator.views.style import new_figure

B = 0.4


def main() -> None:
    options = study_parser(__doc__).parse_args()
    resolution = 150 if options.quick else 2000
    figure, axes = new_figure(3, panel=(6.8, 2.3), sharex=True)
    for ax, sigma in zip(axes, (0, 0.25, 0.5), strict=True):
        plot_bifurcation((2, 54), B, sigma, ax=ax, resolution=resolution)
        ax.label_outer()
        cascade = period_doublings(B, sigma, count=4 if options.quick else 9)
        print(f"σ = {sigma}: period doublings at a = {cascade.thresholds.round(5).tolist()}")
        for ratio in cascade.feigenbaum_ratios[-1:]:
            print(f"  last Feigenbaum ratio {ratio:.4f}")
    save(figure, "paper_figure_1_bifurcations", options)


if __name__ == "__main__":
    main()
