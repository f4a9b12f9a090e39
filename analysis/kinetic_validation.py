"""Do runs of agents with δ < 1 match their kinetic limit and its noise theory, in random games?"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from _study import report, save, set_titles, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.compiled.jit import Floats
from simulator.theory.kinetic.grid import GridLimit
from simulator.theory.kinetic.particles import ParticleLimit
from simulator.theory.kinetic.sharing import shared_solution
from simulator.theory.limit_path import follow_from_start
from simulator.verification.random_games import cost_reach, random_game
from simulator.views.style import GUIDE, PALETTE, finish, house_style, new_figure

STEPS = 320
MEAN_RUN, VARIANCE_RUN = (5000, 8), (1000, 40)  # agents and replicates
SHIFT = (
    5.0  # over N: the term allowed in a mean share. In a discounted cost, times its `cost_reach`
)
SCALING_RUNS = (100, 32), (1000, 16), (10_000, 6), (100_000, 3)
SCALED_GAMES, REFINE_EVERY, FINER, MOST_PARTICLES = 6, 5, 8, 2**18
SMALLEST_VARIANCE = 0.01  # of the largest in the game: rarer strategies are too seldom seen
QUICK_GAMES = 35, 40
UNRECORDED = {"trace": False, "totals": False, "resources": False, "agents": 0}
Row = dict[str, Any]


def play(scenario: Row, agents: int, replicates: int, trace: bool = False) -> simulator.Run:
    changes = {"population.agents": agents, "run.replicates": replicates}
    changes |= {f"record.{key}": value for key, value in (UNRECORDED | {"trace": trace}).items()}
    return simulator.run(scenario, overrides=changes, threads=1, progress=False)


def mean_and_error(summary: pd.DataFrame, column: str) -> tuple[Floats, Floats]:
    """Over the replicates, for each stretch and slot."""
    values = summary.pivot(index="replicate", columns=["stretch", "group", "strategy"])[column]
    return values.mean().to_numpy(float), values.sem().to_numpy(float)


def check_means(scenario: Row) -> Row:
    """The largest gaps from the limit, less the 1/N term, in standard errors of run and limit."""
    summary = play(scenario, *MEAN_RUN).summary
    stretches = simulator.load_scenario(scenario).setup().stretches
    eta = max(each.eta_bounds[1] for each in stretches[0].behaviours)
    own_error, _ = mean_and_error(summary, "limit_error")
    found = {"regime": summary["limit_regime"].iloc[-1], "limit_error": own_error.max()}
    for name, scale in (("share", 1.0), ("discounted_cost", cost_reach(scenario, eta))):
        mean, error = mean_and_error(summary, f"mean_{name}")
        gap = np.abs(mean - mean_and_error(summary, f"limit_mean_{name}")[0])
        error = np.hypot(error, own_error if name == "share" else scale * own_error.max())
        found[f"{name}_gap"] = np.nanmax(gap)
        found[f"{name}_z"] = np.nanmax(np.maximum(gap - scale * SHIFT / MEAN_RUN[0], 0) / error)
    return found | {"prediction": summary["prediction"].iloc[-1]}


def check_variance(scenario: Row) -> Row:
    """Measured over predicted variance in the last stretch, at the first N where theory holds."""
    agents, replicates = VARIANCE_RUN
    if play(scenario, agents, 1).summary["prediction"].iloc[-1] != "holds":
        agents, replicates = MEAN_RUN[0], replicates // 2
    summary = play(scenario, agents, replicates).summary
    summary = summary[summary["stretch"] == summary["stretch"].max()]
    mean, error = mean_and_error(summary, "noise_variance")
    predicted, _ = mean_and_error(summary, "predicted_noise_variance")
    seen = predicted >= SMALLEST_VARIANCE * predicted.max()
    total = summary.groupby("replicate")["noise_variance"].sum() / predicted.sum()
    beyond = (np.abs(mean - predicted) - 0.03 * predicted)[seen] / error[seen]
    found = {"ratio": total.mean(), "ratio_se": total.sem(), "variance_z": max(beyond.max(), 0)}
    return found | {"variance_agents": agents}


def check_error(scenario: Row) -> Row:
    """The gap from a much finer solution, and from the other method, in units of their errors."""
    paths, start = shared_solution(simulator.load_scenario(scenario).setup())
    limit, errors = start(), np.array([path.error for path in paths])
    assert isinstance(start, functools.partial)

    def gaps(other: GridLimit | ParticleLimit) -> Floats:
        pairs = zip(follow_from_start(other), paths, strict=True)
        return np.array([each.mean_shares - path.mean_shares for each, path in pairs])

    if isinstance(limit, ParticleLimit):
        count = min(FINER * limit.count, MOST_PARTICLES)
        gap = np.abs(gaps(ParticleLimit(limit.setup, count, trial=99)))
        error = errors * np.sqrt(1 + limit.count / count) + 1e-7  # of both solutions
        return {"finer_gap": gap.max(), "finer_z": (gap / error).max()}
    gap = np.abs(gaps(GridLimit(limit.setup, 2.5 * start.args[1])))
    trials = np.array([gaps(ParticleLimit(limit.setup, 2048, trial)) for trial in range(16)])
    error = np.hypot(trials.std(axis=0, ddof=1) / 4, errors + 1e-7)
    return {
        "finer_gap": gap.max(),
        "finer_z": (gap / (errors + 1e-7)).max(),
        "particles_z": (np.abs(trials.mean(axis=0)) / error).max(),
    }


def distances(scenario: Row, runs: tuple[tuple[int, int], ...]) -> Iterator[Row]:
    """The root mean square distance of the summarised shares from the limit's, at each N."""
    for agents, replicates in runs:
        summary = play(scenario, agents, replicates).summary
        squares = summary["variance"] + (summary["mean_share"] - summary["limit_mean_share"]) ** 2
        yield {"game": scenario["run"]["seed"], "agents": agents, "distance": squares.mean() ** 0.5}


def check_game(number: int) -> Row:
    scenario = random_game(number, STEPS)
    found = {"game": number, "strategies": len(scenario["game"]["strategies"])}
    found |= check_means(scenario)
    paths, _ = shared_solution(simulator.load_scenario(scenario).setup())
    found["method"] = "grid" if isinstance(paths[0].end, GridLimit) else "particles"
    if found["prediction"] == "holds":
        found |= check_variance(scenario)
    return found | (check_error(scenario) if number % REFINE_EVERY == 0 else {})


def claims(games: pd.DataFrame, slopes: pd.Series) -> pd.DataFrame:
    """Each claim's worst figure, and the games that miss its bound."""
    by_game = games.set_index("game")
    errors, two = by_game["limit_error"], by_game["strategies"] == 2
    figures = {
        "mean share, standard errors": (by_game["share_z"], 4),
        "discounted cost, standard errors": (by_game["discounted_cost_z"], 4),
        "variance, standard errors beyond 3%": (by_game["variance_z"], 4),
        "slope of the distance, less -1/2": ((slopes + 0.5).abs(), 0.05),
        "limit_error, two strategies": (errors[two], 1e-4),
        "limit_error, more": (errors[~two], 5e-4),
        "finer solution, in limit_errors": (by_game["finer_z"], 4),
        "particles against grid, standard errors": (by_game["particles_z"], 4),
    }
    return pd.DataFrame(
        {
            "claim": claim,
            "games": values.count(),
            "worst": values.max(),
            "bound": bound,
            "missed_in": " ".join(map(str, values.index[values > bound])) or "none",
        }
        for claim, (values, bound) in figures.items()
    )


def draw(games: pd.DataFrame, scaling: pd.DataFrame, axes: list[Axes]) -> None:
    for (method, rows), colour in zip(games.groupby("method"), PALETTE, strict=False):
        look = {"ms": 3, "color": colour, "label": method}
        axes[0].semilogy(rows["game"], np.maximum(rows["share_gap"], 1e-6), "o", **look)
        axes[1].errorbar(rows["game"], rows["ratio"], 2 * rows["ratio_se"], fmt="o", lw=0.6, **look)
    axes[1].axhspan(0.97, 1.03, color=GUIDE, alpha=0.3, lw=0)
    for _, rows in scaling.groupby("game"):
        axes[2].loglog(rows["agents"], rows["distance"], "o-", ms=3, lw=0.8, color=PALETTE[2])
    ends = np.array([scaling["agents"].min(), scaling["agents"].max()])
    guide = 2 * scaling["distance"].max() * np.sqrt(ends[0] / ends)
    axes[2].loglog(ends, guide, "--", color=GUIDE, label="slope −1/2")
    finish(axes[0], "", "Game", "Largest gap from the limit")
    finish(axes[1], "", "Game", "Measured ÷ predicted")
    finish(axes[2], "", "Agents, N", "Distance from the limit")
    set_titles(
        axes, f"Mean shares, N = {MEAN_RUN[0]:,}", "Variance, ± 2 standard errors", "Stable games"
    )


@house_style()
def main(arguments: list[str] | None = None) -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--games", type=int, nargs="+", help="their numbers; 0 to 199 unless given")
    options = parser.parse_args(arguments)
    rows, scaled = [], list[Row]()
    runs = SCALING_RUNS[:3] if options.quick else SCALING_RUNS
    for number in options.games or (QUICK_GAMES if options.quick else range(200)):
        rows.append(check_game(number))
        is_wanted = len(scaled) < len(runs) * (1 if options.quick else SCALED_GAMES)
        if is_wanted and (rows[-1]["regime"], rows[-1]["prediction"]) == ("fixed_point", "holds"):
            scaled += distances(random_game(number, STEPS), runs)
    games = pd.DataFrame(rows)
    for column in ("ratio", "ratio_se", "variance_z", "finer_z", "particles_z"):
        games[column] = games.get(column, np.nan)
    scaling = pd.DataFrame(scaled, columns=["game", "agents", "distance"])
    slopes = pd.Series(
        {
            game: np.polyfit(np.log(each["agents"]), np.log(each["distance"]), 1)[0]
            for game, each in scaling.groupby("game")
        },
        dtype=float,
    )
    report(games.assign(slope=games["game"].map(slopes)), "kinetic-validation-games", options)
    kinds = games.groupby(["method", "regime", "prediction"], observed=True).size()
    report(kinds.rename("games").reset_index(), "kinetic-validation-kinds", options)
    report(claims(games, slopes), "kinetic-validation", options)
    if scaled:
        figure, axes = new_figure(1, 3, panel=(3.6, 3.0))
        draw(games, scaling, list(axes))
        save(figure, "kinetic-validation", options)


if __name__ == "__main__":
    main()
