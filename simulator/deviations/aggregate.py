"""From a row for each replicate to means over replicates, with standard errors."""

import pandas as pd

from simulator.deviations.summary import PATH_STATISTICS

KEYS = ("stretch", "group", "strategy")
_LEADING = (
    "replicates",
    "limit",
    "mean_share",
    "limit_mean_share",
    "mean_discounted_cost",
    "limit_mean_discounted_cost",
    "variance",
    "predicted_variance",
    "wasserstein",
    "divergence_step",
    "diverged",
    "lock_in_step",
    "locked_in",
    "limit_regime",
    "limit_period",
    "observed_regime",
    "observed_period",
    "observed_agreement",
)
RANDOM = (
    "mean_share",
    "variance",
    "noise_variance",
    "autocorrelation",
    "mean_probability",
    "mean_mixing",
    "mean_cost",
    "mean_discounted_cost",
    "mean_perturbed_cost",
    "specialisation",
    "social_cost",
    "revenue",
    "switch_rate",
    "lock_in_step",
)


def aggregate(summary: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell, stretch, group and strategy.

    A step that a replicate never reached is left out of its mean, and `diverged` and `locked_in`
    give the share of replicates that did reach it.
    """
    keys = [key for key in ("cell", *KEYS) if key in summary]
    row = summary.groupby(keys, observed=True, sort=False).ngroup()
    random = [name for name in summary if name in RANDOM or name.endswith(PATH_STATISTICS)]
    by_row = summary[[*random, "nash"]].groupby(row)
    means, errors, counts = by_row.mean(), by_row.sem(), by_row.count()
    table = summary[~row.duplicated()].drop(columns="replicate").reset_index(drop=True)
    replicates = by_row.size()
    judged = means["wasserstein"].notna() | means["divergence_step"].notna()
    columns = {name: table[name] for name in table} | {name: means[name] for name in means}
    columns |= _commonest_regime(summary, row, replicates) | {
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
