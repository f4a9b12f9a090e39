"""What the studies of finite populations share."""

import argparse
from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

import simulator
from simulator.theory.limit import Limit
from simulator.theory.long_run import long_run


def report(table: pd.DataFrame, name: str, options: argparse.Namespace) -> None:
    """Print a table of findings, and save it beside the figure."""
    options.out.mkdir(parents=True, exist_ok=True)
    table.to_csv(path := options.out / f"{name}.csv", index=False)
    print(table.to_string(index=False, float_format="{:.4g}".format), path, "", sep="\n")


def route_1(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the first of two routes, which say it all."""
    return table[table["strategy"] == "route1"]


def retitle(ax: Axes, title: str) -> None:
    """Change a plot's title, and leave the room that its legend has."""
    ax.set_title(title, pad=ax.titleOffsetTrans.get_matrix()[1, 2] * 72 / ax.figure.dpi)


def limit_regime(scenario: Mapping[str, Any]) -> str:
    """Where a scenario's sEWA limit ends up. No population is simulated."""
    return long_run(Limit(simulator.load_scenario(scenario).setup(), "sewa")).regime


def chaos_census(games: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The share of games whose `regime` is chaos, with Wilson's 95% interval."""
    rows = []
    for values, regimes in games.groupby(by, observed=True)["regime"]:
        counts = {name: (regimes == name).sum() for name in ("chaos", "quasiperiodic", "unclear")}
        test = stats.binomtest(counts["chaos"], len(regimes))
        low, high = test.proportion_ci(method="wilson")
        shares = {"share": test.statistic, "low": low, "high": high}
        rows.append(dict(zip(by, values, strict=True), games=len(regimes), **counts, **shares))
    return pd.DataFrame(rows)
