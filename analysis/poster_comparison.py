"""Do the linear and exponential rules behave alike, in the poster's two-agent games?"""

from _study import save, study_parser

import simulator
from simulator.views.style import POPULATION, THEORY, finish, house_style, new_figure

GAMES = {
    "poster-cycle": "Costs ℓ/2 and ℓ/2, λ = 10",
    "poster-chaos": "Costs ℓ/4 and 1.4ℓ/4, λ = 40",
}
RULES = {"ewa": ("exponential (Hedge)", THEORY, "s"), "linear_mwu": ("linear", POPULATION, "o")}


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    figure, axes = new_figure(2, 2)
    for column, (game, title) in enumerate(GAMES.items()):
        for rule, (label, colour, marker) in RULES.items():
            changes = {"population.learning.rule": rule, "run.steps": 50}
            trace, totals = (
                simulator.limit_trace(game, "adiabatic", table=table, overrides=changes)
                for table in ("trace", "totals")
            )
            look = {"color": colour, "marker": marker, "ms": 2.5, "lw": 0.7, "label": label}
            axes[column].plot(totals["step"], trace["probability"][::2], **look)
            axes[2 + column].plot(totals["step"], totals["potential"], **look)
        finish(axes[column], title, "Step", "Probability of route 1")
        finish(
            axes[2 + column], "Ψ never rises under the linear rule", "Step", "Expected potential Ψ"
        )
    save(figure, "poster-comparison", options)


if __name__ == "__main__":
    main()
