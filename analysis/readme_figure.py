"""What does a finite population do while its limit stays chaotic? The README's figure.

To renew it: python analysis/readme_figure.py --out docs/images
"""

from _study import study_parser

import simulator
from simulator.views.style import LIMIT, POPULATION, house_style, new_figure, save_figure

STEPS = 2000


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    run = simulator.run("lock-in", overrides={"run.replicates": 1})
    agents, last_move = run.summary[["group_size", "lock_in_step"]].iloc[0]
    settled = run.trace.query("strategy == 'route1'")["share"].iloc[-1]
    figure, axes = new_figure(1, 2, panel=(3.6, 2.7), sharey=True)
    panels = [
        (simulator.limit_trace(run.scenario), LIMIT, "The limit map stays chaotic"),
        (run.trace, POPULATION, f"But {agents:.0f} agents lock in"),
    ]
    for ax, (trace, colour, title) in zip(axes, panels, strict=True):
        route = trace.query(f"strategy == 'route1' and step <= {STEPS}")
        ax.plot(route["step"], route["share"], "o", ms=1.5, mew=0, color=colour, clip_on=False)
        ax.set(xlabel="Step", xlim=(0, STEPS), ylim=(-0.03, 1), xticks=range(0, STEPS + 1, 500))
        ax.set_title(title, fontweight="bold")
    axes[0].set_ylabel("Share on route 1")
    axes[1].annotate(
        f"The last agent moves at\nstep {last_move:,.0f}, leaving {settled * agents:.0f} on\n"
        "route 1: a Nash equilibrium",
        (last_move, settled + 0.01),
        (0.68 * STEPS, 0.62),
        ha="center",
        arrowprops={"arrowstyle": "->", "color": LIMIT, "lw": 0.8},
    )
    assert run.summary["nash"].all()
    print(save_figure(figure, options.out / f"lock-in.{options.format}", dpi=170))


if __name__ == "__main__":
    main()
