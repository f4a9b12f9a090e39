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
    "cycle": "a cycle",
    "quasiperiodic": "quasiperiodic motion",
    "chaos": "chaos",
    "locked_in": "lock-in",
    "unclear": "no clear regime",
}
_REMEDIES = {
    "own_rule": "The limit is that of EWA agents, so the gap includes the change of rule.",
    "delta": "With δ < 1, part of the gap to the mean-field limit closes with the batch size B, "
    "not with N.",
    "self_reinforcement": "With δ < 1 more agents do not close the gap to the mean-field limit. "
    "Here longer batches only put it off, since each agent reinforces its own leaning.",
    "shocks": "The limit uses the shocks' mean, so their part of the gap closes with B, not N.",
    "endless_sorting": "More agents or longer batches would only put this off.",
    "sorting": "More agents would close the gap; longer batches would only put the sorting off.",
    "chaos": "More agents or longer batches would bring the distributions together, but the "
    "trajectories stay together for a time that grows as ln(NB).",
    "holds": "More agents or longer batches would shrink the gap, as 1/√(NB).",
    "adiabatic": "Longer batches would narrow the gap to this limit.",
    "none": "There is no gap to close.",
    "threshold": "More agents or longer batches would narrow the gap, slowly near a threshold.",
    "": "More agents or longer batches would narrow the gap.",
}
_MOST_STRETCHES = 6
_SORTED = 0.2
_ESCAPED = 2.0


def cell_verdict(table: pd.DataFrame, setup: Setup) -> str:
    """For each stretch: the regime, the gap, what theory says, and what would close the gap."""
    paragraphs = []
    for index, rows in list(table.groupby("stretch"))[:_MOST_STRETCHES]:
        segment, lines = setup.segments[index], []
        if len(setup.segments) > 1:
            lines.append(f"Steps {segment.first_step:,} to {segment.stop_step - 1:,}:")
        if rows["mean_share"].isna().all():
            lines.append("The burn-in covers all of these steps.")
        else:
            liveliest = (rows["variance"] * rows["group_size"]).fillna(0).idxmax()
            row = next(rows.loc[[liveliest]].itertuples())
            gap = _gap(rows)
            if setup.roads:  # on a pair with a few agents, any share is far from the limit's
                busiest = rows[rows["group_size"] >= rows["group_size"].max() / 2]
                gap = f"On the busiest pairs: {_gap(busiest)}"
            lines += [_regime(row, setup), gap, _theory(row, rows)]
            remedy = _REMEDIES[_remedy(row, rows, segment)]
            if setup.spec.game.demand == "agents" and "more agents" in remedy.lower():
                remedy += " That is at a fixed demand: under demand: agents, N changes the game."
            if row.limit == "sewa" and not setup.is_sewa:
                remedy = "These are not sEWA agents, so neither N nor B leads to the sEWA limit."
            lines.append(remedy + _other_limit(row, rows, setup))
        paragraphs.append("\n".join(lines))
    if len(setup.segments) > _MOST_STRETCHES:
        paragraphs.append(f"The table has {len(setup.segments) - _MOST_STRETCHES} more stretches.")
    return "\n\n".join(paragraphs)


def sweep_verdict(table: pd.DataFrame, swept: list[str]) -> str:
    """How many cells show each regime, where the gap is widest, and where theory explains it."""
    rows = table.sort_values("variance", na_position="first")
    rows = rows.drop_duplicates(["cell", "stretch"], keep="last")
    unit = "stretches" if rows["stretch"].any() else "cells"

    def census(column: str) -> str:
        counts = rows[column].value_counts().items()
        return ", ".join(f"{_REGIMES[name]} in {count:,}" for name, count in counts if count)

    lines = [
        f"Of {len(rows):,} {unit}, the limit has {census('limit_regime')}.",
        f"The populations show {census('observed_regime')}.",
    ]
    if (distances := table["wasserstein"].dropna()).size:
        widest = table.loc[distances.idxmax()]
        where = ", ".join(f"{name} = {_short(widest[name])}" for name in swept)
        lines.append(
            f"The Wasserstein distance from the limit is largest, {distances.max():.2g}, "
            f"in cell {widest['cell']} ({where})."
        )
    if (ratios := (rows["noise_variance"] / rows["predicted_noise_variance"]).dropna()).size:
        lines.append(
            f"Noise theory applies in {len(ratios):,}, where the noise's variance is "
            f"{ratios.min():.2f} to {ratios.max():.2f} times the predicted one."
        )
    for reason, count in rows["prediction"].value_counts().items():
        if count and reason != "holds":
            lines.append(f"Noise theory is silent in {count:,}, because {OBSTACLES[reason]}.")
    if (partial := table[table["prediction"] == "delta"]).size:
        lines.append(_REMEDIES["delta"])
        if apart := partial.loc[partial["sorting_threshold"] == math.inf, "cell"].nunique():
            lines.append(
                f"In {apart:,} cells it does not even close with B, as the agents specialise."
            )
    return "\n".join(lines)


def _short(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _in_words(regime: str, period: float) -> str:
    return _REGIMES[regime] + (f" of period {period:.0f}" if regime == "cycle" else "")


def _in_replicates(share: float, replicates: int) -> str:
    return f" in {round(share * replicates):,} of {replicates:,} replicates" * (replicates > 1)


def _regime(row: Any, setup: Setup) -> str:
    agents = setup.spec.population.agents
    text = (
        f"The {LIMIT_NAMES[row.limit]} limit has {_in_words(row.limit_regime, row.limit_period)}. "
        f"With {agents:,} agent{'s' * (agents > 1)} the run shows "
        f"{_in_words(row.observed_regime, row.observed_period)}"
        f"{_in_replicates(row.observed_agreement, row.replicates)}."
    )
    if row.observed_regime == "chaos" and row.limit_period > 0:
        text += " Sampling noise can do that to a cycle with a narrow basin."
    if row.limit_nudged:
        text += (
            " The limit starts exactly on an unstable state, where no population stays,"
            " so the run is compared with the attractor that nearby starts reach."
        )
    return text


def _gap(rows: pd.DataFrame) -> str:
    def largest(name: str) -> str:
        gaps = (rows[name] - rows[f"limit_{name}"]).abs()
        error = rows[f"{name}_se"][gaps.idxmax()]
        return f"{float(f'{gaps.max():.2g}'):g}" + (
            "" if math.isnan(error) else f" (± {float(f'{error:.1g}'):g})"
        )

    text = (
        f"Mean shares differ from it by up to {largest('mean_share')}, "
        f"and mean discounted costs by up to {largest('mean_discounted_cost')}."
    )
    if rows["wasserstein"].isna().all():
        return (
            f"{text} To compare trajectories too, record the whole trace or list it in run.limits."
        )
    text += f" The shares' distributions are up to {rows['wasserstein'].max():.2g} apart."
    earliest = rows.sort_values(["diverged", "divergence_step"], ascending=[False, True])
    first = next(earliest.itertuples())
    if not first.diverged:
        return f"{text} The trajectories stay within {DIVERGED} of each other."
    return (
        f"{text} The trajectories first part by {DIVERGED} near step {first.divergence_step:,.0f}"
        f"{_in_replicates(first.diverged, first.replicates)}."
    )


def _theory(row: Any, rows: pd.DataFrame) -> str:
    threshold, specialisation = rows["sorting_threshold"].max(), rows["specialisation"].max()
    expected = f"small differences grow below N = {threshold:,.0f}, and large ones can above it"
    expected = "theory expects that at any N" if math.isinf(threshold) else expected
    if row.observed_regime == "locked_in":
        states = {1: "a pure Nash equilibrium", 0: "a state that is no Nash equilibrium"}
        state = states.get(row.nash, f"a pure Nash equilibrium {row.nash:.0%} of the time")
        why = f" The agents have become specialists; {expected}." * _sorted(rows)
        return f"The last move comes near step {row.lock_in_step:,.0f}, and leaves {state}.{why}"
    if row.prediction == "holds" and row.noise_variance >= 0 < row.predicted_noise_variance:
        return _noise(row)
    if _sorted(rows):
        return f"The agents have specialised ({specialisation:.2f} out of 1); {expected}."
    obstacle = OBSTACLES.get(row.prediction, "there is too little variation to judge")
    return f"Noise theory makes no prediction, because {obstacle}."


def _noise(row: Any) -> str:
    ratio = row.noise_variance / row.predicted_noise_variance
    error = row.noise_variance_se / row.predicted_noise_variance
    steps = (row.to_step - row.from_step + 1) * row.replicates
    leeway = 0.1 + max(4 * math.sqrt(2 / steps), 0 if math.isnan(error) else 3 * error)
    found = f"their variance is {ratio:.2f} times the predicted one"
    if abs(ratio - 1) < leeway:
        return f"Noise theory explains the fluctuations: {found}."
    why = " The population has left the limit's attractor." * (ratio > _ESCAPED)
    return f"Noise theory does not explain the fluctuations: {found}.{why}"


def _sorted(rows: pd.DataFrame) -> bool:
    """Whether agents that began alike have specialised."""
    return bool(((rows["specialisation"] > _SORTED) & (rows["sorting_threshold"] > 0)).any())


def _remedy(row: Any, rows: pd.DataFrame, segment: Segment) -> str:
    if rows["wasserstein"].max() < 1e-12:
        return "none"
    if row.prediction in ("own_rule", "shocks"):
        return row.prediction
    endless = math.isinf(rows["sorting_threshold"].max())
    if any(behaviour.has_delta_below_one for behaviour in segment.behaviours):
        return (
            "self_reinforcement"
            if endless
            else "adiabatic"
            if row.limit == "adiabatic"
            else "delta"
        )
    if _sorted(rows) or (row.prediction == "sorting" and endless):
        return "endless_sorting" if endless else "sorting"
    escaped = row.noise_variance > _ESCAPED * row.predicted_noise_variance
    found = (row.limit_regime, row.limit, "" if escaped else row.prediction)
    return next((key for key in found if key in ("chaos", "adiabatic", "holds", "threshold")), "")


def _other_limit(row: Any, rows: pd.DataFrame, setup: Setup) -> str:
    if setup.is_sewa or not setup.has_sewa_limit or row.limit != "mean_field":
        return ""
    apart = (rows["limit_mean_share"] - rows["sewa_mean_share"]).abs().max()
    return f" The sEWA limit's mean shares lie up to {apart:.2g} from the mean field's."
