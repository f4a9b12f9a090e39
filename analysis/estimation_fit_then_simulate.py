"""Do agents with the fitted parameters behave like the people they were fitted to?

It fits a log of choices, simulates the game afresh from the fit, and sets the simulated loads,
their spreads and the switch rate beside the observed ones. Without --scenario the log is read as
the route-choice data of Wijayaratna et al. (2017); without a log, a simulated one stands in.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from _study import save, study_parser

import simulator
from simulator import build_panel, estimate
from simulator.views.estimates import plot_endowments, plot_fitted_shares
from simulator.views.style import LIMIT, finish, house_style, literal, new_figure

THREE_ROUTES = Path(__file__).with_name("three_routes.yaml")
ROUTE_CHOICE: dict[str, Any] = {
    "columns": {"session": "session,group", "choice": "route", "shock_link": "incident"},
    "where": {"info": 0},  # the treatment in which all choose at once
}


def behaviour(panel: pd.DataFrame) -> pd.Series:
    """The mean and standard deviation of each strategy's load, and the switch rate."""
    venue = [key for key in ("replicate", "session", "group") if key in panel]
    panel = panel.sort_values([*venue, "agent", "step", "round"])
    loads = pd.get_dummies(panel["choice"]).groupby([panel[k] for k in (*venue, "step", "round")])
    loads = loads.sum().rename(columns=str)
    before = panel.groupby([*venue, "agent"])["choice"].shift().dropna()
    switches = pd.Series({"switch rate": (panel["choice"][before.index] != before).mean()})
    return pd.concat([loads.mean().add_prefix("mean "), loads.std().add_prefix("sd "), switches])


def simulate(scenario: Any, fitted: dict[str, Any], steps: int, replicates: int) -> pd.DataFrame:
    """The scenario's game, played by the fitted agents."""
    tree = scenario.to_dict()
    kept = {key: tree["population"][key] for key in ("agents", "batch")}
    kept["foregone"] = (
        "counterfactual" if scenario.setup().cohorts[0].counterfactual else "observed"
    )
    run = {"steps": steps, "replicates": replicates, "seed": 1}
    tree |= {"population": kept | fitted, "run": run, "record": {"agents": "all"}}
    return simulator.run(tree).panel


@house_style()
def main(arguments: list[str] | None = None) -> None:
    parser = study_parser(__doc__)
    parser.add_argument("log", nargs="?", help="a table with agent, step and choice")
    parser.add_argument("--scenario", help="the game that was played, by one group of agents")
    options = parser.parse_args(arguments)
    scenario = simulator.load_scenario(options.scenario or THREE_ROUTES, {"record.agents": "all"})
    if len(scenario.setup().cohorts) > 1:
        parser.error("the scenario must have one group")
    if options.log:
        panel = build_panel(options.log, scenario, **({} if options.scenario else ROUTE_CHOICE))
        panel = panel.reset_index(drop=True)
    else:
        print("No log was given, so the observed play is simulated too.")
        panel = simulator.run(scenario).panel
    venue = [key for key in ("replicate", "session") if key in panel]
    sessions = panel.groupby(venue).ngroups if venue else 1
    steps, count = panel["step"].nunique(), 10 if options.quick else 200
    endowment = scenario.setup().stretches[0].game.endowment
    payoffs = panel.filter(regex="^payoff_")
    costs = panel.join((endowment - payoffs).rename(columns=lambda c: "cost" + c[len("payoff") :]))
    shared: dict[str, Any] = {"fix": {"kappa": 1}, "endowment": endowment}
    fits = {
        "pooled": estimate(costs, **shared),
        "free start, random λ": estimate(
            costs, free="initial_attractions", random="lambda", **shared
        ),
    }
    table = behaviour(panel).to_frame("observed")
    figure, (ax, shares, level) = new_figure(1, 3, panel=(4.6, 3.6))
    place = np.arange(len(table))
    ax.plot(table["observed"], place, "D", color=LIMIT, markersize=4, label="observed", zorder=3)
    for offset, (name, fit) in zip((-0.2, 0.2), fits.items(), strict=True):
        print(fit.summary(), end="\n\n")
        again = simulate(scenario, fit.population(), steps, count * sessions)
        each = pd.DataFrame(behaviour(p) for _, p in again.groupby(again["replicate"] // sessions))
        low, high = each.quantile([0.025, 0.975]).to_numpy()
        table[name] = each.mean()
        table[f"95% range ({name})"] = [
            f"{a:.2f} to {b:.2f}" for a, b in zip(low, high, strict=True)
        ]
        (dots,) = ax.plot(table[name], place + offset, "o", markersize=3, label=name)
        ax.hlines(place + offset, low, high, color=dots.get_color())
    print(f"Observed, and over {count} simulated experiments of the same size")
    print(table.round(3).to_string())
    ax.set_yticks(place, [literal(name) for name in table.index])
    ax.invert_yaxis()
    finish(ax, "Simulated from the fit, with 95% ranges", "players, or the share that switch", "")
    plot_fitted_shares(fits["pooled"], shares)
    highest = 5 * abs(panel["cost"].mean())
    plot_endowments(fits["pooled"], np.linspace(0, highest, 5 if options.quick else 41), level)
    save(figure, "estimation_fit_then_simulate", options)


if __name__ == "__main__":
    main()
