"""Whether a panel contradicts the start that a model takes as given."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from simulator.compiled.jit import Integers
from simulator.estimation.likelihood.sample import sum_by_group
from simulator.estimation.likelihood.specification import INITIAL_ATTRACTION, Specification
from simulator.estimation.panel.choice_log import ChoiceLog, changes
from simulator.estimation.panel.histories import Histories
from simulator.readers.option_text import option

_LEVEL = 0.01
_MANY_CLUSTERS = 20


def start_warnings(
    log: ChoiceLog, histories: Histories, model: Specification, clusters: Integers
) -> Iterator[str]:
    """Warn if the panel contradicts the initial attractions or experience that a fit assumes.

    A wrong start biases every estimate, most of all where memory is long.
    """
    first = log.table.take(changes(log.subject))
    if all(model.fixed.get(INITIAL_ATTRACTION + name) == 0 for name in histories.strategies):
        columns = [first.find(f"attraction_{name}") for name in histories.strategies]
        recorded = np.array([first.numbers(c, allow_blank=True) for c in columns if c])
        advice = (
            "but this fit takes the initial attractions to be equal, which biases it. "
            f"Use {option('free', 'initial_attractions')}."
        )
        if len(recorded) and (np.fmax.reduce(recorded) > np.fmin.reduce(recorded)).any():
            yield f"The panel's attractions start unequal, {advice}"
        elif (p_value := _even_first_choices(histories, clusters)) < _LEVEL:
            yield f"The first choices are uneven (p = {p_value:.2g}), {advice}"
    fixed = model.fixed.get("initial_experience")
    if fixed is not None and first.find("discounted_cost") and (column := first.find("experience")):
        experience = first.numbers(column, allow_blank=True)
        if (np.abs(experience - fixed) > 1e-6).any():
            advice = f"Fix it, or use {option('free', 'initial_experience')}."
            yield f"The panel's initial experience is not the {fixed:g} of this fit. {advice}"


def _even_first_choices(histories: Histories, clusters: Integers) -> float:
    """Pearson's test, scaled for clustering, that first choices are uniform over what is open."""
    firsts = histories.starts[:-1]
    counts, is_open = histories.counts[firsts], histories.is_open[firsts]
    each = is_open * (counts.sum(axis=1) / is_open.sum(axis=1))[:, None]
    expected, count = each.sum(axis=0), clusters.max() + 1
    ample = expected >= 5
    if ample.sum() < 2:
        return 1.0
    excess = sum_by_group(counts - each, clusters, count)[:, ample] / np.sqrt(expected[ample])
    statistic, freedom = (excess.sum(axis=0) ** 2).sum(), ample.sum() - ample.all()
    if count < _MANY_CLUSTERS:  # so few could never outweigh a spread taken round 0
        excess = (excess - excess.mean(axis=0)) * np.sqrt(count / max(count - 1, 1))
    return float(special.chdtrc(freedom, statistic / max((excess**2).sum() / freedom, 1)))
