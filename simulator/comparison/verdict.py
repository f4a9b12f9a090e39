"""A comparison in plain words."""

import math
from types import SimpleNamespace
from typing import Any

import pandas as pd

from simulator.comparison.aggregate import (
    distances,
    has_sewa_beside,
    is_judged,
    most_variable,
    sewa_values,
    stays_on_limit_attractor,
    with_attractors,
)
from simulator.comparison.approach import LIMIT_NAMES, cautions
from simulator.comparison.remedies import are_sorted, is_grainy, remedy
from simulator.comparison.summary import DIVERGED, SORTED
from simulator.model.setup import Setup
from simulator.theory.limits import is_same_limit
from simulator.theory.noise import OBSTACLES

_REGIMES = {
    "fixed_point": "a fixed point",
    "cycle": "a cycle",
    "quasiperiodic": "quasiperiodic motion",
    "chaos": "chaos",
    "locked_in": "lock-in",
    "unclear": "no clear regime",
    "switching": "switching between attractors",
}
_NOT_JUDGED = (
    "This run was stored before regimes were judged against the limit's attractors. "
    "For those, run it again into a new folder."
)
_STORED_WITHOUT_NOISE = (
    "This run was stored without noise theory for δ < 1. For that, run it again into a new folder."
)
_NO_KINETIC_NOISE = "with δ < 1 it starts from the kinetic limit, which the run did not store"
_MOST_STRETCHES, _MOST_ATTRACTORS = 6, 4
_EXPLAINED = 0.15  # how far from 1 the ratio to a predicted variance may be
_NOTABLE_ERROR = 0.25  # of a gap or its standard error, from which the limit's own is stated
SHOWN_ERROR = 5e-6  # the least numerical error that can reach the digits which tables print
_ALIKE = 10.0  # the ratio of variances up to which the limit's approach explains the run's
_STILL_MOVING = 1e-8  # the variance of a limit's share that is not yet at its fixed point


def cell_verdict(table: pd.DataFrame, summary: pd.DataFrame, setup: Setup, default: str) -> str:
    """For each stretch: the regime, the gap, what theory says, and what would close the gap.

    Attractors and noise theory are those of `default`, the limit that the run was stored with.
    """
    paragraphs, judged, summary = [], is_judged(summary), with_attractors(summary)
    for index, rows in list(table.groupby("stretch"))[:_MOST_STRETCHES]:
        stretch, lines = setup.stretches[index], []
        if len(setup.stretches) > 1:
            lines.append(f"Steps {stretch.first_step:,} to {stretch.stop_step - 1:,}:")
        if rows["mean_share"].isna().all():
            lines.append("The burn-in covers all of these steps.")
        else:
            row = _plain(rows.loc[most_variable(rows)])
            replicates = summary[
                (summary["stretch"] == index)
                & (summary["group"] == row.group)
                & (summary["strategy"] == row.strategy)
            ]
            gap = _gap(rows)
            if setup.roads:  # on a pair with a few agents, any share is far from the limit's
                busiest = rows[rows["group_size"] >= rows["group_size"].max() / 2]
                gap = f"On the busiest pairs: {_gap(busiest)}"
            lines += [
                _regime(row, replicates, setup, judged, default),
                _attractors(row, replicates, setup, default),
                gap,
                _sewa_beside(rows, setup),
                _theory(row, rows, replicates, setup, judged, default),
                remedy(row, table, replicates["attractor"], setup, default),
            ]
        paragraphs.append("\n".join(filter(None, lines)))
    if len(setup.stretches) > _MOST_STRETCHES:
        paragraphs.append(f"The table has {len(setup.stretches) - _MOST_STRETCHES} more stretches.")
    findings = "\n\n".join(paragraphs)
    return ("\n\n" if len(paragraphs) > 1 else "\n").join(
        [*cautions(table, lambda _: setup), findings]
    )


def sweep_verdict(
    table: pd.DataFrame, summary: pd.DataFrame, swept: list[str], by_default: bool
) -> str:
    """How many cells show each regime, where the gap is widest, and where theory explains it.

    Attractors and noise theory are the default limit's, so they are left out unless `by_default`.
    """
    rows = table.sort_values("variance", na_position="first")
    rows = rows.drop_duplicates(["cell", "stretch"], keep="last")
    unit = "stretches" if rows["stretch"].any() else "cells"

    def census(column: str) -> str:
        counts = rows[column].value_counts().items()
        return ", ".join(f"{_REGIMES[name]} in {count:,}" for name, count in counts if count)

    lines = [f"Of {len(rows):,} {unit}, the limit has {census('limit_regime')}."]
    if len(kinds := rows["limit"].value_counts()[lambda counts: counts > 0]) > 1:
        named = [f"{LIMIT_NAMES[kind]} in {count:,}" for kind, count in kinds.items()]
        lines.append(f"That limit is {_listed(named)}.")
    elif kinds.index[0] != "sewa":
        lines.append(f"That is the {LIMIT_NAMES[kinds.index[0]]} limit.")
    if not is_judged(summary):
        lines.append(_NOT_JUDGED)
    else:
        lines.append(f"The populations most often show {census('observed_regime')}.")
        elsewhere = summary[(summary["attractor"] > 0) | (summary["attractor_switches"] > 0)]
        if by_default and (count := len(elsewhere.drop_duplicates(["cell", "stretch"]))):
            lines.append(f"In {count:,}, replicates reach another attractor than the limit does.")

    def place(index: Any) -> str:
        where = ", ".join(f"{name} = {_short(table[name][index])}" for name in swept)
        return f"in cell {table['cell'][index]} ({where})"

    if (apart := distances(table).dropna()).size:
        text = f"The Wasserstein distance from the limit is largest, {apart.max():.2g}, "
        lines.append(f"{text}{place(apart.idxmax())}.")
        by_cell = table.assign(apart=apart)[table["pooled_wasserstein"].isna()]
        by_cell = by_cell.groupby(["cell", "stretch"])[["apart", "limit_error"]].max()
        notable = f"limit_error > {_NOTABLE_ERROR} * apart and limit_error > {SHOWN_ERROR}"
        if (errors := by_cell.query(notable)["limit_error"]).size:
            lines.append(
                f"In {len(errors):,}, the limit's own numerical error, up to {errors.max():.1g}, "
                "may be much of the distance."
            )
    if has_sewa_beside(table) and (apart := _from_sewa(table)).max() > 0:
        text = f"The sEWA limit's mean shares lie up to {apart.max():.2g} from this limit's, "
        lines.append(f"{text}{place(apart.idxmax())}.")
    if by_default and is_judged(summary):
        lines += _theory_in_cells(rows)
    return "\n".join(lines)


def _theory_in_cells(rows: pd.DataFrame) -> list[str]:
    lines, near = [], rows[rows["on_limit_attractor"] == 1]
    # Where almost nobody mixes, the variance is that of a few stray choices.
    near = near[near["noise_variance"] > 0]
    if (ratios := (near["noise_variance"] / near["predicted_noise_variance"]).dropna()).size:
        lines.append(
            f"In the {len(ratios):,} where noise theory applies and all replicates stay on the "
            f"limit's attractor, the noise's variance is {ratios.min():.2f} to {ratios.max():.2f} "
            "times the predicted one."
        )
    for reason, count in rows["prediction"].value_counts().items():
        if count and reason != "holds":
            lines.append(f"Noise theory is silent in {count:,}, because {_obstacle(reason)}.")
    return lines


def _obstacle(prediction: str) -> str:
    if prediction == "delta":
        return _NO_KINETIC_NOISE
    return OBSTACLES.get(prediction, "there is too little variation to judge")


def _plain(row: pd.Series) -> SimpleNamespace:
    """A row as Python's own numbers and texts, which `itertuples` takes far longer to give."""
    return SimpleNamespace(**row.to_dict())


def _short(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _in_words(regime: str, period: float) -> str:
    return _REGIMES[regime] + (f" of period {period:.0f}" if regime == "cycle" else "")


def _in_replicates(count: float, replicates: int) -> str:
    return f" in {round(count):,} of {replicates:,} replicates" * (replicates > 1)


def _listed(parts: list[str]) -> str:
    return ", and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _regime(row: Any, replicates: pd.DataFrame, setup: Setup, judged: bool, default: str) -> str:
    agents = setup.agents
    is_default = is_same_limit(setup, default, row.limit)
    if row.limit_regime == "fixed_point":
        on_its_way = row.limit_variance > _STILL_MOVING
    else:
        on_its_way = row.limit_regime == "cycle" and is_default and row.prediction == "transient"
    on_its_way &= row.observed_regime == "unclear"
    text = f"The {LIMIT_NAMES[row.limit]} limit has {_in_words(row.limit_regime, row.limit_period)}"
    text += ", but is still on its way there in the summarised steps." if on_its_way else "."
    if judged or row.observed_regime == "locked_in":
        seen = replicates[["observed_regime", "observed_period"]].fillna({"observed_period": 0})
        counts = seen.groupby(list(seen), observed=True).size()
        (regime, count), *rest = counts.sort_values(ascending=False, kind="stable").items()
        parts = [_in_words(*regime) + _in_replicates(count, row.replicates)]
        if judged:
            parts += [f"{_in_words(*regime)} in {count:,}" for regime, count in rest]
        text += f" With {agents:,} agent{'s' * (agents > 1)} the run shows {_listed(parts)}."
        variances = sorted([row.variance, row.limit_variance])
        if on_its_way and row.diverged == 0 and variances[1] < _ALIKE * variances[0]:
            text += " It follows the limit's path, so it has not settled either."
        if judged and row.limit == "kinetic" and not is_default:
            text += f" When stored, the run was judged against the {LIMIT_NAMES[default]} limit."
    else:
        text += f" {_NOT_JUDGED}"
    if row.limit_nudged:
        text += (
            " The limit starts exactly on an unstable state, where no population stays,"
            " so the run is compared with an attractor that nearby starts reach."
        )
    return text


def _attractors(row: Any, replicates: pd.DataFrame, setup: Setup, default: str) -> str:
    """Where the replicates end, if any reaches another attractor than the limit does."""
    if not ((replicates["attractor"] > 0) | (replicates["attractor_switches"] > 0)).any():
        return ""
    slot = row.strategy + f" in group {row.group}" * (len(setup.groups) > 1)
    parts, ends = list[str](), list(replicates.groupby("attractor"))
    for number, own in ends[:_MOST_ATTRACTORS]:
        first, share = _plain(own.iloc[0]), f"{own['attractor_mean_share'].iloc[0]:.3f}"
        verb = "" if parts else " replicate ends" if len(own) == 1 else " replicates end"
        share = share if parts else f"mean share {share} on {slot}"
        parts.append(
            f"{len(own):,}{verb} on {_in_words(first.attractor_regime, first.attractor_period)} "
            f"({share}{'' if number else '; the limit goes there'})"
        )
    if others := sum(len(own) for _, own in ends[_MOST_ATTRACTORS:]):
        parts.append(f"{others:,} on others")
    switching = "None of these switches after the burn-in."
    if row.attractor_switches:
        switching = (
            f"After the burn-in these switch {row.attractor_switches:.3g} times a replicate."
        )
    return (
        f"The {LIMIT_NAMES[default]} limit has more than one attractor: "
        f"{_listed(parts)}. {switching}" + " The figures below mix them." * (len(ends) > 1)
    )


def _gap(rows: pd.DataFrame) -> str:
    def largest(name: str) -> str:
        gaps = (rows[name] - rows[f"limit_{name}"]).abs()
        error = rows[f"{name}_se"][gaps.idxmax()]
        return f"{float(f'{gaps.max():.2g}'):g}" + (
            "" if math.isnan(error) else f" (± {float(f'{error:.1g}'):g})"
        )

    if rows["pooled_wasserstein"].notna().any():
        widest = _plain(rows.loc[rows["pooled_wasserstein"].idxmax()])
        text = (
            f"Pooled, the shares lie up to {widest.pooled_wasserstein:.2g} from the limit's "
            f"invariant distribution, where sampling alone gives about "
            f"{widest.pooled_wasserstein_floor:.2g}."
        )
    else:
        text = (
            f"Mean shares differ from the limit's by up to {largest('mean_share')}, "
            f"and mean discounted costs by up to {largest('mean_discounted_cost')}."
            f"{_numerical_error(rows)}"
        )
        if rows["wasserstein"].isna().all():
            return (
                f"{text} To compare trajectories too, record the whole trace or list the limit in "
                "run.limits."
            )
        text += f" The shares' distributions are up to {rows['wasserstein'].max():.2g} apart."
    earliest = rows.sort_values(["diverged", "divergence_step"], ascending=[False, True])
    first = _plain(earliest.iloc[0])
    if not first.diverged:
        return f"{text} The trajectories stay within {DIVERGED} of each other."
    return (
        f"{text} The trajectories first part by {DIVERGED} near step {first.divergence_step:,.0f}"
        f"{_in_replicates(first.diverged * first.replicates, first.replicates)}."
    )


def _numerical_error(rows: pd.DataFrame) -> str:
    """The limit's own error, unless it is small beside the widest gap and its standard error."""
    gaps, error = (rows["mean_share"] - rows["limit_mean_share"]).abs(), rows["limit_error"].max()
    scale = pd.Series([gaps.max(), rows["mean_share_se"][gaps.idxmax()]]).min()
    if not error > max(_NOTABLE_ERROR * scale, SHOWN_ERROR):
        return ""
    return f" The limit's mean shares have a numerical error of up to {error:.1g} themselves."


def _theory(
    row: Any, rows: pd.DataFrame, replicates: pd.DataFrame, setup: Setup, judged: bool, default: str
) -> str:
    threshold, specialisation = rows["sorting_threshold"].max(), rows["specialisation"].max()
    expected = f"small differences grow below N = {threshold:,.0f}, and large ones can above it"
    expected = "theory expects that at any N" if math.isinf(threshold) else expected
    specialised = are_sorted(rows)
    # The threshold is then the mean field's, whose agents are alike as these never are.
    if partial := any(each.learns_from_own_choice for each in setup.stretches[: row.stretch + 1]):
        expected = "those who learn from their own choices, as with δ < 1, differ at any N"
        specialised = specialisation > SORTED
    if row.observed_regime == "locked_in":
        states = {1: "a pure Nash equilibrium", 0: "a state that is no Nash equilibrium"}
        state = states.get(row.nash, f"a pure Nash equilibrium {row.nash:.0%} of the time")
        why = f" The agents have become specialists; {expected}." if specialised else ""
        last_move = f"The last move comes near step {row.lock_in_step:,.0f}, and leaves {state}."
        return _last_swing(row, replicates) + last_move + why
    predicted = rows.sort_values("specialisation", na_position="first").iloc[-1]
    predicted = predicted.get("predicted_specialisation", math.nan)
    beside = "" if math.isnan(predicted) else f", and {predicted:.2f} predicted"
    sorting = f"The agents have specialised ({specialisation:.2f} out of 1{beside}); {expected}."
    if row.prediction == "holds" and row.predicted_noise_variance > 0:
        noise = "" if is_grainy(rows, setup) else _noise(row, replicates)
        if noise and partial and not is_same_limit(setup, default, row.limit):
            noise += f" That theory starts from the {LIMIT_NAMES[default]} limit."
    elif specialised and not partial:
        return _last_swing(row, replicates) + sorting
    else:
        noise = _why_no_prediction(row, setup, judged, default)
    return f"{sorting} {noise}".strip() if specialised and partial else noise


def _last_swing(row: Any, replicates: pd.DataFrame) -> str:
    """When sorting ends the swings that the limit keeps up, if it does in every replicate."""
    steps = replicates.get("last_swing_step")
    if steps is None or steps.isna().any() or row.limit_regime in ("fixed_point", "unclear"):
        return ""
    predicted = row.predicted_last_swing_step
    beside = "" if math.isnan(predicted) else f" ({predicted:,.0f} predicted)"
    return f"The last wide swing comes near step {steps.mean():,.0f}{beside}. "


def _why_no_prediction(row: Any, setup: Setup, judged: bool, default: str) -> str:
    if not judged and row.prediction == "transient":  # formats 1 and 2 can have that wrongly
        return ""
    if row.prediction == "delta":
        if setup.kinetic_obstacle:
            return "Noise theory makes no prediction, because it needs the kinetic limit."
        return _STORED_WITHOUT_NOISE
    is_default = is_same_limit(setup, default, row.limit)
    if not is_default and row.prediction in ("unstable", "transient"):
        name = LIMIT_NAMES[default]
        return f"Noise theory starts from the {name} limit, and makes no prediction."
    return f"Noise theory makes no prediction, because {_obstacle(row.prediction)}."


def _noise(row: Any, replicates: pd.DataFrame) -> str:
    """The prediction is for the limit's own attractor, so only replicates on it can test it."""
    near = replicates.loc[stays_on_limit_attractor(replicates) == 1, "noise_variance"]
    if near.empty:
        return ""
    ratio = near.mean() / row.predicted_noise_variance
    where = f" in the {len(near):,} on the limit's attractor" * (len(near) < len(replicates))
    if abs(ratio - 1) <= _EXPLAINED:
        found = f"their variance is {ratio:.2f} times the predicted one"
        return f"Noise theory explains the fluctuations{where}: {found}."
    error = near.sem() / row.predicted_noise_variance
    found = f"{ratio:.2f}" + ("" if math.isnan(error) else f" (± {error:.2f})")
    return f"The fluctuations{where} have {found} times the variance that noise theory predicts."


def _from_sewa(rows: pd.DataFrame) -> pd.Series:
    return (rows["limit_mean_share"] - sewa_values(rows, "mean_share")).abs()


def _sewa_beside(rows: pd.DataFrame, setup: Setup) -> str:
    row = _plain(rows.iloc[0])
    if is_same_limit(setup, row.limit, "sewa") or not has_sewa_beside(rows):
        return ""
    return (
        f"The sEWA limit has {_in_words(row.sewa_regime, row.sewa_period)}, and its mean shares "
        f"lie up to {_from_sewa(rows).max():.2g} from the {LIMIT_NAMES[row.limit]} limit's."
    )
