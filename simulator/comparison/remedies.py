"""What would close the gap between a population and its limit, where that is known.

Each sentence is a forecast, which the tests check by raising N or B in random scenarios. It is
given only under the conditions in which it came true, and otherwise nothing is said.
"""

import math
from typing import Any

import pandas as pd

from simulator.comparison.summary import DIVERGED, SORTED
from simulator.model.setup import Setup
from simulator.theory.invariant import RESOLVED
from simulator.theory.limits import is_same_limit
from simulator.theory.long_run import APERIODIC
from simulator.theory.node_limit import NodeLimit
from simulator.theory.orbit import observe
from simulator.theory.sorting import amplification

REMEDIES = {
    "none": "There is no gap to close.",
    "negligible": "The gap is negligible.",
    "numerical": "The gap is about as small as the limit's own numerical error, so it says nothing "
    "of N.",
    "own_rule": "The limit is that of EWA agents, so the gap includes the change of rule.",
    "not_sewa": "These are not sEWA agents, so the gap includes the change of rule.",
    "delta": "With δ < 1, part of the gap to the mean-field limit closes with the batch size B, "
    "not with N.",
    "specialists": "With δ < 1 more agents do not close the gap to the mean-field limit.",
    "self_reinforcement": "With δ < 1 more agents do not close the gap to the mean-field limit. "
    "Here longer batches only put it off, since each agent reinforces its own leaning.",
    "shocks": "The limit uses the shocks' mean, so their part of the gap closes with B, not N.",
    "boundary": "More agents would not close the gap, since the start lies between the attractors "
    "and the slightest noise decides.",
    "switching": "More agents would make the switches rarer.",
    "endless_sorting": "More agents or longer batches would only put the sorting off.",
    "sorting": "Many times more agents would stay alike.",
    "chaos": "More agents would bring the distributions together.",
    "too_short": "It would take more steps or replicates to measure an effect of N.",
    "noise": "More agents or longer batches would shrink the distance, as 1/√(NB).",
    "noise_and_weight": "More agents would shrink the distance, as 1/√N or faster. Longer batches "
    "lead to the adiabatic limit, which keeps the effects of this N.",
    "noise_and_draws": "More agents would shrink the distance, as 1/√N or faster.",
    "kinetic_noise": "More agents would shrink the distance, as 1/√N or faster. Another batch size "
    "has another kinetic limit.",
    "more_agents": "Many times more agents would narrow the gap.",
    "adiabatic": "Much longer batches would narrow the gap to this limit.",
}
_SILENT_ON_N = ("none", "negligible", "numerical", "own_rule", "not_sewa", "too_short", "adiabatic")
_SPECIALISTS, _EARLY_STEPS, _MOST_AMPLIFICATION = 0.8, 200, 100.0
_NEGLIGIBLE = 5e-5  # a distance that rounds to 0 at four decimals
_WITHIN_ERROR = 3.0  # times the limit's numerical error
_FEWEST_STRAYS = 1.0  # the variance of a step's count of choices


def are_sorted(rows: pd.DataFrame) -> bool:
    """Whether agents that began alike have specialised. Only with δ = 1 is that due to N."""
    return bool(((rows["specialisation"] > SORTED) & (rows["sorting_threshold"] > 0)).any())


def remedy(row: Any, table: pd.DataFrame, ends: pd.Series, setup: Setup, default: str) -> str:
    """The sentence for one stretch of a cell's table, or "" where none is sure.

    `row` is the stretch's most variable, and `ends` has the attractor that each replicate ends on,
    among those of the run's `default` limit.
    """
    kind = _kind(row, table, ends, setup, default)
    sentence = REMEDIES.get(kind, "")
    if sentence and kind not in _SILENT_ON_N:
        if setup.demand_follows_agents:
            sentence += " That is at a fixed demand: under demand: agents, N changes the game."
        if setup.has_counted_groups:
            sentence += " That is with all groups growing in proportion."
    return sentence


def _kind(row: Any, table: pd.DataFrame, ends: pd.Series, setup: Setup, default: str) -> str:
    rows, so_far = table[table["stretch"] == row.stretch], table[table["stretch"] <= row.stretch]
    stretches = setup.stretches[: row.stretch + 1]
    partial = [stretch.learns_from_own_choice for stretch in stretches]
    shocks = [stretch.shocks_matter for stretch in stretches]
    endless = math.isinf(rows["sorting_threshold"].max())
    if small := _too_small_to_close(rows):
        return small if rows["wasserstein"].notna().any() else ""  # equal means prove little
    if row.prediction == "own_rule":
        return "own_rule"
    if row.limit == "sewa" and not setup.is_sewa:
        return "not_sewa"
    if setup.has_unlike_sessions:  # more agents would be other agents
        return ""
    if any(each.learns_from_own_choice and not each.is_ewa for each in stretches[-1].behaviours):
        return ""  # the forecasts below were tried on EWA alone
    if row.limit == "adiabatic":
        is_plain = _follows(row, so_far) and not (setup.draws_parameters or are_sorted(rows))
        is_plain &= not (endless or any(partial) or is_grainy(rows, setup))
        return "adiabatic" if is_plain else ""
    has_other_attractors = (
        row.limit_nudged or stretches[-1].game.crowding_can_attract or (ends > 0).any()
    )
    if any(partial + shocks) and has_other_attractors:
        return ""  # N and B then also decide which is reached
    if any(partial) and row.limit == "kinetic":
        return _beside_the_kinetic_limit(row, so_far, setup, default)
    if partial[-1]:
        return "self_reinforcement" if endless else _with_partial_attention(row, rows, setup)
    if shocks[-1]:
        return "shocks" if row.limit_period > 0 and not is_grainy(rows, setup) else ""
    if any(partial + shocks):  # an earlier stretch may have left a gap that no N closes
        return ""
    if are_sorted(rows):
        return "endless_sorting" if endless else "sorting"
    if row.attractor_switches >= 1:
        return "switching"
    if ends.nunique() > 1:
        return "boundary" if row.limit_nudged else ""
    if row.limit_regime in APERIODIC:
        return _without_a_period(row, rows) if is_same_limit(setup, default, row.limit) else ""
    if not _follows(row, so_far) or is_grainy(rows, setup):
        return ""
    if row.prediction != "holds" or row.on_limit_attractor != 1:
        return "more_agents"
    if setup.draws_parameters:
        return "noise_and_draws"
    return "noise" if _is_its_own_adiabatic_limit(setup) else "noise_and_weight"


def _too_small_to_close(rows: pd.DataFrame) -> str:
    """The kind of a gap that nobody need close, or ""."""
    gaps = rows["wasserstein"].fillna((rows["mean_share"] - rows["limit_mean_share"]).abs())
    if gaps.max() < _NEGLIGIBLE:
        return "none" if gaps.max() < 1e-12 else "negligible"
    # Without a period the error is that of one sample of the path, and the pooled floor speaks.
    errors = rows["limit_error"].mask(rows["limit_regime"].isin(APERIODIC))
    # A large error says that the limit could as well have reached another attractor.
    return "numerical" if gaps.max() <= _WITHIN_ERROR * errors.max() < DIVERGED else ""


def _beside_the_kinetic_limit(row: Any, so_far: pd.DataFrame, setup: Setup, default: str) -> str:
    """Specialists are part of this limit, so they are no obstacle to reaching it."""
    if default != "kinetic":  # the replicates were judged against another limit's attractors
        so_far = so_far.assign(on_limit_attractor=math.nan)
    if not _follows(row, so_far) or is_grainy(so_far[so_far["stretch"] == row.stretch], setup):
        return ""
    holds = default == "kinetic" and row.prediction == "holds" and row.on_limit_attractor == 1
    holds &= setup.stretches[row.stretch].learns_from_own_choice  # or B would not move the limit
    return "kinetic_noise" if holds else "more_agents"


def _follows(row: Any, so_far: pd.DataFrame) -> bool:
    """Whether a larger population would surely keep to the limit's own path.

    Chaos, even as a passing phase, and a start on an unstable state can each send it elsewhere.
    """
    if so_far["limit_period"].isna().any() or so_far["limit_nudged"].any():
        return False
    at_rest = (so_far["limit_regime"] == "fixed_point") & (so_far["on_limit_attractor"] == 1)
    return bool((at_rest | (so_far["diverged"] == 0)).all())


def _with_partial_attention(row: Any, rows: pd.DataFrame, setup: Setup) -> str:
    """Agents can reinforce their own leanings on the way to an attractor where they would not."""
    if rows["specialisation"].max() < _SPECIALISTS:
        return "delta" if row.limit_period > 0 else ""
    limit = NodeLimit(setup, "mean_field")
    steps = min(setup.stretches[0].stop_step, _EARLY_STEPS)
    if row.stretch or not row.limit_period > 0 or limit.steps_at_once < _EARLY_STEPS:
        return "specialists"
    orbit = observe(limit, steps)
    worst = max(amplification(limit, orbit, cohort) for cohort in range(len(setup.cohorts)))
    return "delta" if worst < _MOST_AMPLIFICATION else "specialists"


def is_grainy(rows: pd.DataFrame, setup: Setup) -> bool:
    """Whether the distance comes from a few stray choices, which no smooth law describes."""
    widest = rows.loc[rows["wasserstein"].fillna(0).idxmax()]
    strays = widest["mean_mixing"] * widest["group_size"] * setup.batch
    return bool(strays < _FEWEST_STRAYS)


def _without_a_period(row: Any, rows: pd.DataFrame) -> str:
    ratios = rows["pooled_wasserstein"] / rows["pooled_wasserstein_floor"]
    if row.on_limit_attractor != 1 or ratios.isna().all():
        return ""
    if ratios[rows["pooled_wasserstein"].idxmax()] > RESOLVED:  # the distance that is quoted
        return "chaos"
    return "too_short" if ratios.max() <= RESOLVED else ""


def _is_its_own_adiabatic_limit(setup: Setup) -> bool:
    """Whether the expected costs are those of the expected loads, at any N."""
    costs = (each.cost for stretch in setup.stretches for each in stretch.game.resources)
    observed = not any(cohort.counterfactual for cohort in setup.cohorts)
    return observed and all(cost.is_affine for cost in costs)
