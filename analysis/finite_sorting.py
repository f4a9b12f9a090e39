"""Does the kinetic equation predict how agents specialise, and when a population's chaos ends?"""

from typing import Any

import numpy as np
import pandas as pd
from _finite import route_1
from _study import report, save, set_titles, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.views.style import POPULATION, THEORY, finish, house_style, new_figure

# a, b, σ and N.
PATHS = [(17, 0.35, 0, 400), (5, 0.4, 0.003, 200), (5, 0.4, 0, 800)]
LABEL_HEIGHTS = 0.93, 0.5, 0.16


def two_routes(a: float, b: float, sigma: float, agents: int, steps: int) -> dict[str, Any]:
    learning = {"a": a, "sigma": sigma}
    return {
        "game": {"kind": "two_route", "b": b},
        "population": {"agents": agents, "learning": learning, "initial_split": [0.2, 0.8]},
        "run": {"steps": steps, "replicates": 8, "seed": 1},
        "record": {"trace": False},
    }


def draw_paths(ax: Axes, steps: int = 2000, window: int = 40) -> None:
    """Specialisation over windows of steps, since a single chaotic step says little."""
    for index, (a, b, sigma, agents) in enumerate(PATHS):
        scenario = two_routes(a, b, sigma, agents, steps)
        run = simulator.run(scenario, overrides={"record.agents": "all", "run.replicates": 4})
        p = run.panel["probability_route1"].to_numpy().reshape(-1, steps, agents)
        predicted = route_1(simulator.predict_sorting(scenario).table)
        sources = [
            ((p * (1 - p)).mean(axis=2), p.mean(axis=2), "o", POPULATION, "runs"),
            (predicted[["mixing"]].T, predicted[["share"]].T, "-", THEORY, "predicted"),
        ]
        for mixing, shares, look, colour, label in sources:
            own, pooled = (
                np.reshape(each, (len(each), -1, window)).mean(axis=(0, 2))
                for each in (np.array(mixing), np.array(shares * (1 - shares)))
            )
            middles, found = window * (np.arange(len(own)) + 0.5), 1 - own / pooled
            ax.plot(middles, found, look, ms=2.5, color=colour, label=None if index else label)
        place = int(np.searchsorted(found, LABEL_HEIGHTS[index]))
        name, point = f"a = {a}, σ = {sigma}, N = {agents}", (middles[place], found[place])
        side, shift = ("right", (-4, 5)) if place > len(found) * 0.7 else ("left", (7, -7))
        ax.annotate(name, point, shift, textcoords="offset points", ha=side, size=8)
    finish(ax, "", "Step", "Specialisation")


def random_games(count: int) -> pd.DataFrame:
    """Games that sort within the run. Every other one is steep enough for chaos."""
    rng, rows = np.random.default_rng(1), []
    for game in range(count):
        a, b = rng.uniform(*((15, 35) if game % 2 else (2, 15))), rng.uniform(0.2, 0.45)
        agents = round(np.exp(rng.uniform(np.log(50), np.log(1000))))
        sigma = rng.choice([0, rng.uniform(0, 0.5) / agents])
        scenario = two_routes(a, b, float(sigma), agents, round(agents * rng.uniform(2, 4)))
        table = simulator.compare(simulator.run(scenario, progress=False)).table
        rows.append({"a": a, "b": b, "sigma": sigma, "agents": agents, **table.iloc[0]})
    return pd.DataFrame(rows)


def accuracy(games: pd.DataFrame) -> pd.DataFrame:
    """How far the predictions miss: specialisation by its gap, and the step in proportion."""
    chaotic = games[games["limit_regime"] == "chaos"]
    misses = {
        "specialisation": games["predicted_specialisation"] - games["specialisation"],
        "last_swing_step": chaotic["predicted_last_swing_step"] / chaotic["last_swing_step"] - 1,
    }
    return pd.DataFrame(
        {
            "measure": name,
            "games": miss.count(),
            "mean_miss": miss.mean(),
            "median_size": miss.abs().median(),
            "ninetieth_percentile": miss.abs().quantile(0.9),
            "largest_size": miss.abs().max(),
        }
        for name, miss in misses.items()
    )


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    games = random_games(12 if options.quick else 200)
    report(accuracy(games), "finite-sorting", options)

    figure, (paths, ends) = new_figure(1, 2, panel=(4.4, 3.3))
    draw_paths(paths)
    chaotic = games[games["limit_regime"] == "chaos"]
    predicted = chaotic["predicted_last_swing_step"]
    look: dict[str, Any] = {"fmt": "o", "ms": 2.5, "lw": 0.8, "color": POPULATION}
    errors = 2 * chaotic["last_swing_step_se"]
    ends.errorbar(predicted, chaotic["last_swing_step"], errors, label="chaotic games", **look)
    ends.loglog(*[[predicted.min(), predicted.max()]] * 2, color=THEORY, label="equal")
    finish(ends, "", "Predicted step of the last swing", "Mean step in runs")
    set_titles([paths, ends], "How agents specialise", "When the swings end")
    save(figure, "finite-sorting", options)


if __name__ == "__main__":
    main()
