"""From which a do the orderings (28) and (29) hold? The paper's Figure 9.

The second panel is in log-odds, where the points that crowd against 0 and 1 come apart.
"""

import numpy as np
from _study import save, study_parser

from simulator.theory.sewa import SEWAMap, to_log_odds
from simulator.views.diagram_axes import SHARE_LABEL, title
from simulator.views.style import LIMIT, PALETTE, house_style, new_figure

B, SIGMA, LARGEST_A = 0.28, 0.5, 44
LINES = {
    "f(kappa_l)": (r"$f(\kappa_l)$", PALETTE[3], "-."),
    "kappa_r": (r"$\kappa_r$", PALETTE[0], "--"),
    "q2": ("$q_2$", PALETTE[5], "-"),
    "p": ("$p$", LIMIT, "-"),
    "f2(kappa_r)": (r"$f^2(\kappa_r)$", PALETTE[2], ":"),
    "kappa_l": (r"$\kappa_l$", PALETTE[4], "--"),
    "q1": ("$q_1$", PALETTE[7], "-"),
    "f(kappa_r)": (r"$f(\kappa_r)$", PALETTE[1], "-."),
}


@house_style()
def main() -> None:
    options = study_parser(__doc__).parse_args()
    intensities = np.linspace(0, LARGEST_A, 45 if options.quick else 1761)[1:]
    maps = [SEWAMap(a, B, SIGMA) for a in intensities]
    landmarks = [sewa.landmarks for sewa in maps]
    orderings = np.array([sewa.ordering or 0 for sewa in maps])
    figure, (shares, log_odds) = new_figure(2, panel=(6.8, 3.0), sharex=True)
    for name, (label, colour, dashes) in LINES.items():
        x = np.array([points.get(name, np.nan) for points in landmarks])
        shares.plot(intensities, x, color=colour, linestyle=dashes, label=label)
        log_odds.plot(intensities, to_log_odds(x), color=colour, linestyle=dashes)
    for number, shade in [(28, "#EEEEEE"), (29, "#CCCCCC")]:
        if len(held := intensities[orderings == number]):
            print(f"({number}) holds from a = {held[0]:.3f} to {held[-1]:.3f}")
            for ax in (shares, log_odds):
                ax.axvspan(held[0], held[-1], color=shade, linewidth=0, label=f"({number}) holds")
    shares.set(title=title(b=B, sigma=SIGMA), ylabel=SHARE_LABEL, xlim=(0, LARGEST_A))
    log_odds.set(xlabel="intensity of choice, $a$", ylabel=r"log-odds, $\ln(x/(1-x))$")
    figure.legend(*shares.get_legend_handles_labels(), loc="outside right center")
    save(figure, "paper_figure_9_orderings", options)


if __name__ == "__main__":
    main()
