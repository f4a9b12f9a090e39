"""What the studies of finite populations share."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from scipy import stats

import simulator
from simulator.comparison.comparison import Comparison
from simulator.theory.long_run import long_run
from simulator.theory.node_limit import NodeLimit


def route_1(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the first of two routes, which say it all."""
    return table[table["strategy"] == "route1"]


def regime_ranges(comparison: Comparison, key: str) -> pd.DataFrame:
    """The ranges of a swept key in which the limit keeps a regime, and where populations agree."""
    cells = comparison.table.drop_duplicates("cell")
    regime = cells["limit_regime"]
    ranges = cells.assign(same=cells["observed_regime"] == regime).groupby(
        (regime != regime.shift()).cumsum().to_numpy()
    )
    return ranges.agg(
        limit_regime=("limit_regime", "first"),
        first=(key, "first"),
        last=(key, "last"),
        cells=("cell", "size"),
        observed_too=("same", "sum"),
    )


def limit_regime(scenario: Mapping[str, Any]) -> str:
    """Where a scenario's sEWA limit ends up. No population is simulated."""
    return long_run(NodeLimit(simulator.load_scenario(scenario).setup(), "sewa")).regime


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
