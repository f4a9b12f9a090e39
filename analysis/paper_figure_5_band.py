"""Where does a large intensity of choice give a 2-cycle, and where chaos? The paper's Figure 5.

Beside the theorems' regions stands the same plane, computed at one large a.
"""

import numpy as np
from _study import save, study_parser

from simulator.theory.sewa import predictable_band
from simulator.views.diagrams import plot_regimes
from simulator.views.style import PALETTE, house_style, new_figure

LARGE_A = 1000


@house_style()
def main() -> None:
    options = study_parser(__doc__).parse_args()
    figure, (proved, computed) = new_figure(1, 2, panel=(5.0, 3.8), sharex=True, sharey=True)
    sigma = np.linspace(0, 1, 200)
    low, high = predictable_band(sigma)
    proved.fill_between(sigma, 0, 1, color=PALETTE[5], linewidth=0)
    proved.fill_between(sigma, low, high, color=PALETTE[1], linewidth=0)
    proved.plot(sigma, low, "k--", sigma, high, "k--", linewidth=0.9)
    proved.text(0.68, 0.5, "period 2", color="white", weight="bold", ha="center", va="center")
    proved.text(0.04, 0.85, "Li-Yorke chaos\n" + r"$b > 1/(2-\sigma)$", va="center")
    proved.text(0.04, 0.15, "Li-Yorke chaos\n" + r"$b < (1-\sigma)/(2-\sigma)$", va="center")
    plot_regimes(LARGE_A, (0, 1), (0, 1), ax=computed, resolution=40 if options.quick else 500)
    proved.set_title(r"$a \to \infty$: Theorems IV.9 and IV.11")
    proved.set(xlabel=computed.get_xlabel(), ylabel=computed.get_ylabel())
    computed.label_outer()
    save(figure, "paper_figure_5_band", options)


if __name__ == "__main__":
    main()
