"""A comparison in plain words."""

import math
from typing import Any

import pandas as pd

from simulator.deviations.summary import DIVERGED
from simulator.scenario.setup import Segment, Setup
from simulator.theory.noise import OBSTACLES

LIMIT_NAMES = {"sewa": "sEWA", "mean_field": "mean-field", "adiabatic": "adiabatic"}
_REGIMES = {
    "fixed_point": "a fixed point",
    "quasiperiodic": "quasiperiodic motion",
    "chaos": "chaos",
    "locked_in": "lock-in",
    "unclear": "no clear regime",
}
_MOST_STRETCHES = 6
_SORTED = 0.2


def cell_verdict(table: pd.DataFrame, setup: Setup, own_rule: bool) -> str:
    """For each stretch: the regime, the gap, whether theory explains it, and what would close it."""
    paragraphs = []
    for index, rows in list(table.groupby("stretch"))[:_MOST_STRETCHES]:
        segment = setup.segments[index]
        lines = [f"Steps {segment.first_step:,} to {segment.stop_step - 1:,}:"] * (
            len(setup.segments) > 1
        )
        if rows["mean_share"].isna().all():
            lines.append("The burn-in covers all of these steps.")
        else:
            row = next(rows.nlargest(1, "variance").itertuples(), None) or next(rows.itertuples())
            lines += [
                _regime(row, setup),
                _gap(rows),
                _theory(row, rows),
                _remedy(row, rows, setup, segment, own_rule),
            ]
        paragraphs.append("\n".join(lines))
    if len(setup.segments) > _MOST_STRETCHES:
        paragraphs.append(f"The table has {len(setup.segments) - _MOST_STRETCHES} more stretches.")
    return "\n\n".join(paragraphs)


def sweep_verdict(table: pd.DataFrame, swept: list[str]) -> str:
    """How many cells show each regime, where the gap is widest, and where theory explains it."""
    rows = table.sort_values("variance").drop_duplicates(["cell", "stretch"], keep="last")
    unit = "stretches" if rows["stretch"].any() else "cells"

    def census(column: str) -> str:
        counts = rows[column].value_counts()
        return ", ".join(
            f"{_REGIMES.get(name, 'a cycle')} in {count:,}"
            for name, count in counts.items()
            if count
        )

    lines = [f"Of {len(rows):,} {unit}, the limit has {census('limit_regime')}."]
    lines.append(f"The populations show {census('observed_regime')}.")
    if (distances := table["wasserstein"].dropna()).size:
        widest = table.loc[distances.idxmax()]
        where = ", ".join(f"{name} = {widest[name]}" for name in swept)
        lines.append(
            f"The Wasserstein distance from the limit is largest, {distances.max():.2g}, in cell {widest['cell']} ({where})."
        )
    if (ratios := (rows["noise_variance"] / rows["predicted_noise_variance"]).dropna()).size:
        lines.append(
            f"Noise theory applies in {len(ratios):,} {unit}, where the noise's variance is "
            f"{ratios.min():.2f} to {ratios.max():.2f} times its prediction."
        )
    for reason, count in rows["prediction"].value_counts().drop("holds").items():
        lines += [f"It does not apply in {count:,}, because {OBSTACLES[reason]}."] * bool(count)
    if (rows["prediction"] == "delta").any():
        lines.append(
            "There the gap to the mean-field limit closes with the batch size B, not with N."
        )
    return "\n".join(lines)


def regime_in_words(regime: str, period: float) -> str:
    """Such as 'a cycle of period 4'."""
    return f"a cycle of period {period:.0f}" if regime == "cycle" else _REGIMES[regime]


def _regime(row: Any, setup: Setup) -> str:
    limit = regime_in_words(row.limit_regime, row.limit_period)
    seen = regime_in_words(row.observed_regime, row.observed_period)
    agents = setup.spec.population.agents
    text = f"The {LIMIT_NAMES[row.limit]} limit has {limit}. With {agents:,} agent{'s' * (agents > 1)} the run shows {seen}"
    text += _in_replicates(row.observed_agreement, row.replicates) + "."
    if row.limit_nudged:
        text += (
            " The limit starts exactly on an unstable state, where no population stays,"
            " so the averages are compared with what nearby starts reach."
        )
    return text


def _in_replicates(share: float, replicates: int) -> str:
    return (
        f" in {round(share * replicates):,} of {replicates:,} replicates" if replicates > 1 else ""
    )


def _gap(rows: pd.DataFrame) -> str:
    def largest(name: str) -> str:
        gaps = (rows[name] - rows[f"limit_{name}"]).abs()
        error = rows[f"{name}_se"][gaps.idxmax()]
        return f"{gaps.max():.2g}" + ("" if math.isnan(error) else f" (standard error {error:.1g})")

    text = f"Mean shares differ from it by at most {largest('mean_share')}, and mean discounted costs by at most {largest('mean_discounted_cost')}."
    if rows["wasserstein"].isna().all():
        return (
            f"{text} Its path was not compared: record the whole trace, or list it in run.limits."
        )
    first = next(
        rows.sort_values(["diverged", "divergence_step"], ascending=[False, True]).itertuples()
    )
    text += f" The distributions of the shares are up to {rows['wasserstein'].max():.2g} apart."
    if not first.diverged:
        return f"{text} The paths stay within {DIVERGED} of each other."
    return f"{text} The paths part by {DIVERGED} near step {first.divergence_step:,.0f}{_in_replicates(first.diverged, first.replicates)}."


def _theory(row: Any, rows: pd.DataFrame) -> str:
    threshold = rows["sorting_threshold"].max()
    when = ""
    if threshold > 0:
        when = (
            "; without memory loss that happens at any N"
            if math.isinf(threshold)
            else f"; theory expects that below N = {threshold:,.0f}"
        )
    if row.observed_regime == "locked_in":
        state = {1: "a pure Nash equilibrium", 0: "a state that is no Nash equilibrium"}
        frozen = state.get(row.nash, f"a pure Nash equilibrium {row.nash:.0%} of the time")
        return f"The last move comes near step {row.lock_in_step:,.0f}, and leaves {frozen}. {_why_sorted(row, when)}"
    if row.prediction == "holds" and row.noise_variance >= 0 < row.predicted_noise_variance:
        ratio, error = (
            v / row.predicted_noise_variance for v in (row.noise_variance, row.noise_variance_se)
        )
        steps = (row.to_step - row.from_step + 1) * row.replicates
        leeway = 0.1 + max(4 * math.sqrt(2 / steps), 0 if math.isnan(error) else 3 * error)
        judgement = (
            "explains the fluctuations"
            if abs(ratio - 1) < leeway
            else "does not account for the fluctuations (a longer burn-in may help)"
        )
        return f"Noise theory {judgement}: their variance is {ratio:.2f} times the predicted one."
    if (
        rows["specialisation"].max() > _SORTED
        and when
        and row.prediction in ("sorting", "unstable", "threshold")
    ):
        return f"The agents have specialised ({rows['specialisation'].max():.2f} on a scale of 0 to 1){when}."
    return f"Noise theory makes no prediction, because {OBSTACLES.get(row.prediction, 'there is too little variation to judge')}."


def _why_sorted(row: Any, when: str) -> str:
    if when and row.prediction != "own_rule":
        return f"Each agent's own weight has made it a specialist{when}."
    return "The probabilities have come too close to 0 and 1 for anyone to move."


def _remedy(row: Any, rows: pd.DataFrame, setup: Setup, segment: Segment, own_rule: bool) -> str:
    agents = setup.spec.population.agents
    if own_rule:
        return (
            "The limit is that of EWA agents, so the gap includes the difference between the rules."
        )
    if any(behaviour.stated[2].bounds[0] < 1 for behaviour in segment.behaviours):
        text = (
            "With δ < 1 the gap to the mean-field limit closes with the batch size B, not with N."
        )
    elif row.prediction == "shocks":
        text = (
            "The limit uses the shocks' mean, so their part of the gap closes with B, not with N."
        )
    elif row.prediction == "sorting" or (
        rows["specialisation"].max() > _SORTED and rows["sorting_threshold"].max() > agents
    ):
        endless = math.isinf(rows["sorting_threshold"].max())
        text = (
            "More agents only put this off, and longer batches do not stop it."
            if endless
            else "More agents would close the gap; longer batches would only put the sorting off."
        )
    elif row.limit_regime == "chaos":
        text = "More agents or longer batches bring the distributions together, but keep the paths together only for steps in proportion to ln(NB)."
    elif row.prediction == "holds":
        text = "More agents or longer batches would shrink them, as 1/√(NB)."
    else:
        text = "More agents or longer batches would narrow the gap, though more slowly than 1/√(NB) near a threshold."
    if row.limit == "sewa" and not setup.is_sewa:
        return f"{text} These are not sEWA agents, so neither N nor B leads to the sEWA limit."
    if row.limit == "mean_field" and "sewa_mean_share" in rows and not setup.is_sewa:
        apart = (rows["limit_mean_share"] - rows["sewa_mean_share"]).abs().max()
        text += f" The sEWA limit's mean shares lie up to {apart:.2g} from the mean field's." * (
            not math.isnan(apart)
        )
    return text
