"""Does estimation recover the parameters, and do its 95% intervals cover them 95% of the time?

Each experiment has 6 sessions of 18 players and 100 rounds, and λ, η, δ and κ are all estimated.
"""

import pandas as pd
import seaborn as sns
from _experiment import TRUTH, experiments
from _study import save, study_parser

from simulator import estimate
from simulator.views.style import GUIDE, POPULATION, THEORY, finish, house_style, new_figure

LEARNING = TRUTH | {"kappa": 0.3, "lambda": 0.2}
AT_ONCE = 50


@house_style()
def main(arguments: list[str] | None = None) -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--experiments", type=int, default=1000)
    parser.add_argument("--sessions", type=int, default=6)
    parser.add_argument("--cluster", choices=["agent", "session"], default="agent")
    parser.add_argument("--bootstrap", type=int, default=0, metavar="DRAWS", help="slow")
    options = parser.parse_args(arguments)
    count = 10 if options.quick else options.experiments
    tables = []
    for first in range(0, count, AT_ONCE):
        panel = experiments(min(AT_ONCE, count - first), options.sessions, 100, first, LEARNING)
        fit = estimate(panel, by="experiment", cluster=options.cluster, starts=4)
        for method in ["wald", "profile"] + ["bootstrap"] * bool(options.bootstrap):
            table = fit.intervals(method, draws=options.bootstrap)
            tables.append(table.reset_index().assign(method=method))
    table = pd.concat(tables, ignore_index=True).query("flag != 'fixed'")
    truth = table["parameter"].map(LEARNING)
    table["covers"] = (table["low"] <= truth) & (truth <= table["high"])
    coverage = table.pivot_table("covers", "parameter", "method", sort=False)
    wald = table.query("method == 'wald'").groupby("parameter", sort=False)
    spread = wald["estimate"].agg(["mean", "std"]).assign(mean_se=wald["standard_error"].mean())
    print(f"{count} experiments; the last columns are the coverage of 95% intervals")
    print(pd.concat([pd.Series(LEARNING, name="truth"), spread, coverage], axis=1).round(3))

    figure, axes = new_figure(1, 5, panel=(2.7, 2.9))
    for ax, (name, rows) in zip(axes, wald, strict=False):
        sns.histplot(rows["estimate"], ax=ax, color=POPULATION, element="step")
        ax.axvline(LEARNING[name], color=THEORY, label="truth")
        finish(ax, f"Estimates of $\\{name}$", "", "experiments")
    axes[-1].axhspan(0.92, 0.98, color=GUIDE, alpha=0.2, linewidth=0)
    for method, marker in zip(coverage, "osd", strict=False):
        axes[-1].plot(
            [f"$\\{name}$" for name in coverage.index], coverage[method], marker, label=method
        )
    axes[-1].set(ylim=(min(0.88, coverage.min(axis=None) - 0.02), 1.005), xlim=(-0.5, 3.5))
    finish(axes[-1], "Coverage", "", "share of experiments")
    save(figure, "estimation_recovery", options)


if __name__ == "__main__":
    main()
