"""From a row for each replicate to means over replicates, with standard errors."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from simulator.comparison.summary import PATH_STATISTICS, limit_column
from simulator.theory.invariant import Pooled

KEYS = ("stretch", "group", "strategy")
_LEADING = (
    "replicates",
    "limit",
    "mean_share",
    "limit_mean_share",
    "limit_error",
    "limit_approached",
    "mean_discounted_cost",
    "limit_mean_discounted_cost",
    "variance",
    "predicted_variance",
    "wasserstein",
    "pooled_wasserstein",
    "pooled_wasserstein_floor",
    "invariant_mean_share",
    "divergence_step",
    "diverged",
    "lock_in_step",
    "locked_in",
    "limit_regime",
    "limit_period",
    "observed_regime",
    "observed_period",
    "observed_agreement",
    "on_limit_attractor",
)
RANDOM = (
    "mean_share",
    "variance",
    "noise_variance",
    "autocorrelation",
    "lyapunov",
    "mean_probability",
    "mean_mixing",
    "mean_cost",
    "mean_discounted_cost",
    "mean_perturbed_cost",
    "specialisation",
    "social_cost",
    "revenue",
    "switch_rate",
    "last_swing_step",
    "lock_in_step",
    "attractor_switches",
)
# They describe a replicate's attractor, so they have no mean. `attractor_table` lists them.
OF_THE_ATTRACTOR = ("attractor", "attractor_regime", "attractor_period", "attractor_mean_share")
_POOLED = ("pooled_wasserstein", "pooled_wasserstein_floor", "invariant_mean_share")


def is_random(column: str) -> bool:
    """Whether a column differs between replicates, and so has a mean and a standard error."""
    return column in RANDOM or (column.endswith(PATH_STATISTICS) and column not in _POOLED)


def aggregate(summary: pd.DataFrame, binned: pd.Series) -> pd.DataFrame:
    """A row for each cell, stretch, group and strategy.

    A step that a replicate never reached is left out of its mean, and `diverged` and `locked_in`
    give the share of replicates that did reach it. `binned` has the summary's stored records.
    """
    stays, summary = stays_on_limit_attractor(summary), with_attractors(summary)
    keys = [key for key in ("cell", *KEYS) if key in summary]
    row = summary.groupby(keys, observed=True, sort=False).ngroup()
    random = [name for name in summary if is_random(name)]
    by_row = summary[[*random, "nash"]].groupby(row)
    means, errors, counts = by_row.mean(), by_row.sem(), by_row.count()
    table = summary[~row.duplicated()].drop(columns=["replicate", *OF_THE_ATTRACTOR])
    table = table.reset_index(drop=True)
    replicates = by_row.size()
    judged = means["wasserstein"].notna() | means["divergence_step"].notna()
    columns = {name: table[name] for name in table} | {name: means[name] for name in means}
    columns |= _pooled(binned, row, len(table))
    columns |= _commonest_regime(summary, row, replicates) | {
        "on_limit_attractor": stays.groupby(row).mean(),
        "replicates": replicates,
        "diverged": (counts["divergence_step"] / replicates).where(judged),
        "locked_in": counts["lock_in_step"] / replicates,
    }
    ordered = {}
    for name in dict.fromkeys(
        [*table.columns[: list(table).index("strategy") + 1], *_LEADING, *columns]
    ):
        ordered[name] = columns[name]
        if name in random:
            ordered[f"{name}_se"] = errors[name]
    return pd.DataFrame(ordered)


def is_judged(summary: pd.DataFrame) -> bool:
    """Whether its regimes were judged against attractors, as those of formats 1 and 2 were not."""
    return "attractor" in summary


def with_attractors(summary: pd.DataFrame) -> pd.DataFrame:
    """The summary with the attractors' columns, which formats 1 and 2 did not store."""
    lacking = (name for name in (*OF_THE_ATTRACTOR, "attractor_switches") if name not in summary)
    return summary.assign(**dict.fromkeys(lacking, np.nan))


def stays_on_limit_attractor(summary: pd.DataFrame) -> pd.Series:
    """For each row, whether its replicate keeps to where the limit's own start leads."""
    if not is_judged(summary):
        return pd.Series(np.nan, summary.index)
    return (summary["attractor"] == 0) & (summary["attractor_switches"] == 0)


def attractor_table(summary: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell, stretch, attractor that a replicate ends on, group and strategy."""
    places = list(summary.loc[:, :"strategy"].columns.drop("replicate"))
    places.insert(places.index("stretch") + 1, "attractor")
    rows = with_attractors(summary).dropna(subset="attractor").astype({"attractor": int})
    rows = rows.assign(stayed=rows["mean_share"].where(rows["attractor_switches"] == 0))
    table = rows.groupby(places, observed=True, sort=False, dropna=False).agg(
        regime=("attractor_regime", "first"),
        period=("attractor_period", "first"),
        replicates=("replicate", "size"),
        switches=("attractor_switches", "mean"),
        limit_mean_share=("attractor_mean_share", "first"),
        mean_share=("stayed", "mean"),
        mean_share_se=("stayed", "sem"),
    )
    order = [key for key in ("cell", "stretch", "attractor") if key in places]
    return table.reset_index().sort_values(order, kind="stable", ignore_index=True)


def _pooled(binned: pd.Series, row: pd.Series, rows: int) -> dict[str, pd.Series]:
    found = np.full((rows, len(_POOLED)), np.nan)
    for index, stored in binned.dropna().groupby(row):
        pooled = Pooled.of(stored.tolist())
        found[index] = pooled.distance, pooled.floor, pooled.invariant_mean
    return dict(pd.DataFrame(found, columns=_POOLED).items())


def _commonest_regime(
    summary: pd.DataFrame, row: pd.Series, replicates: pd.Series
) -> dict[str, pd.Series]:
    seen = summary[["observed_regime", "observed_period"]].assign(row=row)
    votes = seen.groupby(
        ["row", "observed_regime", "observed_period"], observed=True, dropna=False
    ).size()
    best = votes.sort_values(ascending=False, kind="stable").reset_index(name="votes")
    best = best.drop_duplicates("row").set_index("row").sort_index()
    agreement = {"observed_agreement": best["votes"] / replicates}
    return {name: best[name] for name in ("observed_regime", "observed_period")} | agreement


def distances(table: pd.DataFrame) -> pd.Series:
    """Each row's Wasserstein distance from its limit: the pooled one, where there is one."""
    return table["pooled_wasserstein"].fillna(table["wasserstein"])


def sewa_values(rows: pd.DataFrame, statistic: str) -> pd.Series:
    """A statistic of the sEWA limit, whether that is a row's main limit or stands beside it."""
    main, beside = (rows.get(limit_column(statistic, kind), np.nan) for kind in ("", "sewa"))
    return pd.Series(beside, rows.index, float).mask(rows["limit"] == "sewa", main)


def has_sewa_beside(rows: pd.DataFrame) -> bool:
    """Whether some row has the sEWA limit beside another."""
    return bool((sewa_values(rows, "mean_share").notna() & (rows["limit"] != "sewa")).any())


def most_variable(rows: pd.DataFrame) -> Hashable:
    """The row whose variance times group size is greatest. Near ties go to the first."""
    spread = (rows["variance"] * rows["group_size"]).fillna(0)
    return (spread >= 0.999 * spread.max()).idxmax()
