"""When one parameter is on a bound, do the 95% intervals of the others still cover 95% of the time?

Each sample has 100 subjects and 40 steps, and λ, η, δ and κ are all estimated. Subjects are alike,
or of two kinds, mildly unlike or far apart. The target for unlike subjects is
the pseudo-true value: the pooled fit to a separate, very large sample.
"""

import itertools

import pandas as pd
from _study import report, save, study_parser
from _subjects import FAR_APART, LIKE, NAMES, UNLIKE, lone_learners

from simulator import estimate
from simulator.views.style import GUIDE, finish, house_style, new_figure

BOUNDS = [f"{name}={end}" for name, end in itertools.product(NAMES[1:], (0, 1))]
POPULATIONS = {"like": LIKE, "unlike": UNLIKE, "far apart": FAR_APART}
METHODS = ("profile", "wald")
STEPS, AT_ONCE = 40, 100


def design(
    kinds: list[dict[str, float]], samples: int, subjects: int, large: int, seed: int
) -> pd.DataFrame:
    """For each parameter: its target, how well its standard error does, and the coverage."""
    target = pd.Series(kinds[0])
    if len(kinds) > 1:
        target = estimate(lone_learners(kinds, large, STEPS, seed), starts=2).estimates[list(NAMES)]
    tables = []
    for first in range(0, samples, AT_ONCE):
        count = min(AT_ONCE, samples - first)
        panel = lone_learners(kinds, count * subjects, STEPS, seed + 1 + first)
        fit = estimate(panel.assign(sample=panel["agent"] // subjects), by="sample")
        tables += [fit.intervals(method).reset_index().assign(method=method) for method in METHODS]
    table = pd.concat(tables, ignore_index=True).query("flag != 'fixed'")
    aim = table["parameter"].map(target)
    table["covers"] = (table["low"] <= aim) & (aim <= table["high"])
    each = table.query("method == 'wald'").groupby("parameter")
    columns = {
        "target": target,
        "on_bound": each["flag"].agg(lambda flags: flags.str.contains("on bound").mean()),
        "spread": each["estimate"].std(),
        "error_over_spread": each["standard_error"].mean() / each["estimate"].std(),
    }
    coverage = table.pivot_table("covers", "parameter", "method")
    return pd.DataFrame(columns).join(coverage).loc[list(NAMES)].rename_axis("parameter")


@house_style()
def main(arguments: list[str] | None = None) -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--subjects", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--at", nargs="+", default=BOUNDS, metavar="NAME=VALUE")
    options = parser.parse_args(arguments)
    samples, large = (10, 2000) if options.quick else (options.samples, 100_000)
    tables = []
    for index, bound in enumerate(options.at[-1:] if options.quick else options.at):
        name, value = bound.split("=")
        ignored = [name] + ["kappa"] * (bound == "eta=0")  # without memory, κ has no effect
        for offset, (label, kinds) in zip((0, 10, 15), POPULATIONS.items(), strict=True):
            seed = (1000 * options.seed + 20 * index + offset) * 10**5  # no two share their draws
            own = [kind | {name: float(value)} for kind in kinds]
            found = design(own, samples, options.subjects, large, seed).reset_index()
            at_end = found["target"].isin([0, 1]) & (found["parameter"] != "lambda")
            other = ~(found["parameter"].isin(ignored) | at_end)
            tables.append(found.assign(truth=bound, subjects=label, other=other))
    table = pd.concat(tables, ignore_index=True)
    report(table.set_index(["truth", "subjects"]).reset_index(), "estimation_bounds", options)

    others, (figure, axes) = table.query("other"), new_figure(1, 2, panel=(5.6, 3.8))
    for ax, columns, band in zip(
        axes, (METHODS, ["error_over_spread"]), ((0.92, 0.98), (0.85, 1.15)), strict=True
    ):
        ax.axhspan(*band, color=GUIDE, alpha=0.2, linewidth=0)
        for column, marker in zip(columns, "os", strict=False):
            ax.plot(others["truth"], others[column], marker, alpha=0.6, label=column)
    finish(axes[0], "Coverage of the other parameters", "true value", "share of samples")
    finish(axes[1], "Their standard errors", "true value", "mean over the true spread")
    save(figure, "estimation_bounds", options)


if __name__ == "__main__":
    main()
