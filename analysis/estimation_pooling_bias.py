"""How far does pooling subjects who differ in λ pull δ down, and what removes that bias?

Wilcox (2006) describes the bias. Each experiment has 6 sessions of 18 players and 100 rounds.
"""

import math

import pandas as pd
import seaborn as sns
from _experiment import TRUTH, experiments
from _study import save, study_parser

from simulator import estimate
from simulator.views.style import GUIDE, finish, house_style, new_figure

ESTIMATORS = {
    "pooled": {},
    "3 classes": {"classes": 3, "common": ["eta", "delta"], "starts": 2},
    "random λ": {"random": "lambda"},
}


@house_style()
def main(arguments: list[str] | None = None) -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--experiments", type=int, default=100)
    options = parser.parse_args(arguments)
    count, spreads = (
        (2, [0, 1]) if options.quick else (options.experiments, [0, 0.25, 0.5, 0.75, 1])
    )
    rows = []
    for seed, spread in enumerate(spreads):
        learning = {"lambda": {"lognormal": [math.log(TRUTH["lambda"]), spread]}} if spread else {}
        for _, panel in experiments(count, 6, 100, seed, learning).groupby("experiment"):
            for name, extra in ESTIMATORS.items():
                fit = estimate(panel, {"kappa": TRUTH["kappa"]}, **extra)
                delta, test = fit.intervals().loc["delta"], fit.heterogeneity
                covers = delta["low"] <= TRUTH["delta"] <= delta["high"]
                warns = float(test.p_value < 0.05) if test else math.nan
                rows.append((spread, name, delta["estimate"], covers, warns))
    table = pd.DataFrame(rows, columns=["spread", "estimator", "delta", "coverage", "warned"])
    print(f"Means over {count} experiments, with δ = {TRUTH['delta']}")
    print(table.groupby(["spread", "estimator"], sort=False).mean().round(3).to_string(na_rep="-"))

    figure, (bias, warning) = new_figure(1, 2)
    bias.axhline(TRUTH["delta"], color=GUIDE, linestyle="--")
    sns.lineplot(table, x="spread", y="delta", hue="estimator", marker="o", seed=0, ax=bias)
    finish(bias, "Mean estimate (dashed: the truth)", "standard deviation of ln λ", "δ")
    warning.axhline(0.05, color=GUIDE, linestyle="--")
    warning.plot(table.groupby("spread")["warned"].mean(), "o-")
    finish(
        warning, "The pooled fit's test, at 5%", "standard deviation of ln λ", "share that reject"
    )
    save(figure, "estimation_pooling_bias", options)


if __name__ == "__main__":
    main()
