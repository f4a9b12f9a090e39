"""How does an orbit move on the potential as memory loss grows? The paper's Figure 2."""

import numpy as np
from _study import save, study_parser

from simulator.theory.sewa import SEWAMap
from simulator.views.diagram_axes import SHARE_LABEL, title
from simulator.views.style import GUIDE, LIMIT, PALETTE, THEORY, house_style, new_figure

A, B, START, STEPS = 17, 0.35, 0.2, 60
FIXED_POINT = PALETTE[2]


@house_style()
def main() -> None:
    options = study_parser(__doc__).parse_args()
    figure, axes = new_figure(3, 2, panel=(3.9, 2.3), sharex="col", width_ratios=[2, 3])
    x = np.linspace(0, 1, 400)
    for landscape, path, sigma in zip(axes[::2], axes[1::2], (0, 0.25, 0.5), strict=True):
        sewa = SEWAMap(A, B, sigma)
        orbit, rest = sewa.orbit(START, STEPS), sewa.fixed_point
        landscape.plot(x, sewa.potential(x), color=LIMIT, label="potential")
        landscape.plot(orbit, sewa.potential(orbit), ".-", color=THEORY, lw=0.5, label="orbit")
        landscape.plot(rest, sewa.potential(rest), "o", color=FIXED_POINT, label="fixed point")
        landscape.set(title=title(a=A, b=B, sigma=sigma), ylabel=r"potential, $\Phi(x)$")
        path.axhline(rest, color=FIXED_POINT, linewidth=1)
        path.axhline(B, color=GUIDE, linestyle="--", linewidth=1, label="Nash equilibrium")
        path.plot(orbit, ".-", color=THEORY, linewidth=0.6)
        reached = sewa.attractor_from(START, precise=True)
        behaviour = f"period {reached.period}" if reached.period else reached.regime
        path.set(title=behaviour, ylabel=SHARE_LABEL, ylim=(-0.04, 1.04))
        print(f"σ = {sigma}: {reached}; mean share {sewa.orbit(START, 100_000).mean():.4f}")
    axes[-2].set_xlabel(SHARE_LABEL)
    axes[-1].set_xlabel("step, $n$")
    handles = [line for ax in axes[:2] for line in ax.get_legend_handles_labels()[0]]
    figure.legend(handles=handles, loc="outside lower center", ncols=4)
    save(figure, "paper_figure_2_potential", options)


if __name__ == "__main__":
    main()
