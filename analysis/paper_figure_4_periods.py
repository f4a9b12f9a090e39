"""Which period attracts at each a and b? The paper's Figure 4, at σ = 0.25 and 0.75."""

from _study import save, study_parser

from simulator.views.diagrams import plot_periods
from simulator.views.style import new_figure


def main() -> None:
    options = study_parser(__doc__).parse_args()
    resolution = 80 if options.quick else 1000
    figure, axes = new_figure(1, 2, panel=(5.2, 4.2), sharey=True)
    for ax, sigma in zip(axes, (0.25, 0.75), strict=True):
        # Only the sign of the exponent is needed here, so a short measurement will do.
        effort = {"transient": 20_000, "steps": 2048, "resolution": resolution}
        plot_periods((4, 54), (0, 1), sigma, ax=ax, legend=ax is axes[-1], **effort)
        ax.label_outer()
    save(figure, "paper_figure_4_periods", options)


if __name__ == "__main__":
    main()
