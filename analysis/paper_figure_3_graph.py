"""What shape has the map? The paper's Figure 3: two critical points, f(0) = 0 and f(1) = 1."""

from _study import save, study_parser

from simulator.theory.sewa import SEWAMap
from simulator.views.diagrams import plot_map
from simulator.views.style import PALETTE, house_style, new_figure


@house_style()
def main() -> None:
    options = study_parser(__doc__).parse_args()
    sewa = SEWAMap(a=12, b=0.4, sigma=0.5)
    figure, (ax,) = new_figure(panel=(4.2, 4.2))
    plot_map(sewa, ax=ax)
    for turn, side, marker in zip(sewa.critical_points, "lr", "^v", strict=True):
        label = rf"critical point $\kappa_{side}$"
        ax.plot(turn, sewa(turn), marker, color=PALETTE[0], label=label)
        print(f"κ_{side} = {turn:.6f}, f(κ_{side}) = {sewa(turn):.6f}")
    ax.legend(loc="upper center", bbox_to_anchor=(0.55, 1.03), handletextpad=0.3, labelspacing=0.3)
    save(figure, "paper_figure_3_graph", options)


if __name__ == "__main__":
    main()
