"""How many sessions of 18 players does it take to show that a treatment changes δ?

Each arm has its own independent sessions and its own fit, with errors clustered by session.
The test is Welch's, two-sided at 5%.
"""

import itertools

import numpy as np
import pandas as pd
from _experiment import TRUTH, experiments
from _study import save, study_parser
from scipy import stats

from simulator import estimate
from simulator.views.style import GUIDE, finish, house_style, new_figure


def arm(count: int, sessions: int, rounds: int, delta: float, seed: int) -> np.ndarray:
    """δ's estimates and standard errors in `count` experiments."""
    panel = experiments(count, sessions, rounds, seed, {"delta": delta})
    fix = {"kappa": TRUTH["kappa"]}
    fit = estimate(panel, fix, by="experiment", cluster="session", starts=2)
    return np.array([fit.estimates["delta"], fit.standard_errors["delta"]])


@house_style()
def main(arguments: list[str] | None = None) -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--experiments", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--sessions", type=int, nargs="+", default=[2, 3, 4, 6, 8, 12])
    parser.add_argument("--effects", type=float, nargs="+", default=[0, 0.1, 0.2, 0.3])
    options = parser.parse_args(arguments)
    count = 10 if options.quick else options.experiments
    seeds, power = itertools.count(), {}  # a seed for each arm, so that none shares its draws
    for sessions in options.sessions[: 2 if options.quick else None]:
        control = arm(count, sessions, options.rounds, TRUTH["delta"], next(seeds))
        for effect in options.effects:
            treated = arm(count, sessions, options.rounds, TRUTH["delta"] + effect, next(seeds))
            samples = [(mean, se * np.sqrt(sessions), sessions) for mean, se in (control, treated)]
            test = stats.ttest_ind_from_stats(*samples[0], *samples[1], equal_var=False)
            power[sessions, effect] = np.mean(test.pvalue < 0.05)
    table = pd.Series(power).rename_axis(["sessions an arm", "rise in δ"]).unstack()
    print(f"The share of {count} experiments that reject, with {options.rounds} rounds")
    print(table.round(3))

    figure, (ax,) = new_figure(panel=(5.6, 3.8))
    for level in (0.05, 0.8):
        ax.axhline(level, color=GUIDE, linestyle="--", linewidth=0.8)
    for effect in table:
        ax.plot(table[effect], "o-", label=f"δ up by {effect:g}" if effect else "no change")
    ax.set(ylim=(0, 1.02), xticks=table.index)
    finish(ax, "Power to detect a change in δ", "sessions in each arm", "share that reject at 5%")
    save(figure, "estimation_power", options)


if __name__ == "__main__":
    main()
