"""The figures of one run, or of one cell of a sweep."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from simulator.comparison.aggregate import has_sewa_beside
from simulator.comparison.comparison import Comparison
from simulator.errors import InputError
from simulator.views.comparison import (
    MOST_MARKED_EVENTS,
    plot_distribution,
    plot_first_steps,
    plot_social_cost,
    plot_whole_run,
)
from simulator.views.finite import MOST_AGENTS, plot_return_map, plot_sorting, plot_spectrum
from simulator.views.focus import EARLY_STEPS, MOST_REPLICATES, StrategyFocus, require_unthinned
from simulator.views.loads import plot_flows, plot_loads
from simulator.views.report.parts import ReportFigure, ReportSection
from simulator.views.style import POPULATION
from simulator.views.sweeps import busiest, plot_means

_FURTHER_STRATEGIES = 2
_MOST_ROWS_TO_READ_AGAIN = 10**7
_MAP = (4.4, 4.2)


def run_sections(comparison: Comparison, cell: int) -> list[ReportSection]:
    """Shares, costs, the long run and loads; for a network, the loads and costs come first."""
    focus = StrategyFocus(comparison, cell)
    shares = ReportSection("Shares", list(_shares(focus)), _strategy_note(focus))
    costs = ReportSection("Costs", list(_costs(focus)))
    late = ReportSection("The long run", list(_long_run(focus)))
    loads = ReportSection("Link flows" if focus.setup.roads else "Loads", list(_loads(focus)))
    return [loads, costs, shares, late] if focus.setup.roads else [shares, costs, late, loads]


def _strategy_note(focus: StrategyFocus) -> str:
    if len(focus.setup.slots) <= 2 or "trace" not in focus.setup.recorded:
        return ""
    return (
        f"Unless they name another, the figures follow strategy {focus.strategy} in group "
        f"{focus.group}, whose share varies most for the group's size."
    )


def _shares(focus: StrategyFocus) -> Iterator[ReportFigure]:
    yield ReportFigure(
        "first steps",
        partial(plot_first_steps, focus),
        f"{_first_steps_caption(focus)} All begin from the same start.",
    )
    if focus.setup.steps > EARLY_STEPS or focus.setup.record_last:
        yield ReportFigure("whole run", partial(plot_whole_run, focus), _run_caption(focus))
    for other in _other_strategies(focus):
        caption = f"Strategy {other.strategy} in group {other.group}. {_run_caption(other)}"
        yield ReportFigure("whole run", partial(plot_whole_run, other), caption)
    yield ReportFigure(
        "distribution",
        partial(plot_distribution, focus),
        "How often the share takes each value late in the run, with replicates pooled, and in "
        "black the same for the limit. This comparison still holds when the paths have parted.",
    )
    yield ReportFigure(
        "mean shares",
        partial(plot_means, focus.comparison, column="mean_share", cell=focus.setup.cell),
        f"Each strategy's share of its group. {_means_caption(focus)}",
    )


def _other_strategies(focus: StrategyFocus) -> Iterator[StrategyFocus]:
    """The busiest other strategies, without any that only mirrors a strategy already shown."""
    setup = focus.setup
    if setup.steps * setup.replicates * len(setup.slots) > _MOST_ROWS_TO_READ_AGAIN:
        return
    shown = focus.group, focus.strategy
    candidates = set[tuple[str, str]]()
    for cohort in setup.cohorts:
        own = [(cohort.group, name) for name in cohort.strategies]
        if len(own) > 2:
            candidates.update(own)
        elif shown not in own:  # of two strategies, one says all
            candidates.update(own[:-1])
    candidates.discard(shown)
    rows = focus.comparison.rows(setup.cell).drop_duplicates(["group", "strategy"], keep="last")
    rows = rows[[each in candidates for each in zip(rows["group"], rows["strategy"], strict=True)]]
    for group, strategy in busiest(rows, _FURTHER_STRATEGIES)[["group", "strategy"]].to_numpy():
        yield StrategyFocus(focus.comparison, setup.cell, group, strategy)


def _costs(focus: StrategyFocus) -> Iterator[ReportFigure]:
    yield ReportFigure(
        "social cost",
        partial(plot_social_cost, focus),
        f"What the average agent pays, without tolls. {_run_caption(focus)}",
    )
    yield ReportFigure(
        "mean discounted costs",
        partial(plot_means, focus.comparison, column="mean_discounted_cost", cell=focus.setup.cell),
        f"Past costs, summed with a weight that falls by η each step. {_means_caption(focus)}",
    )
    yield ReportFigure(
        "discounted cost",
        partial(plot_first_steps, focus, column="discounted_cost"),
        "The discounted cost step by step. Without memory loss it only grows. "
        f"{_first_steps_caption(focus)}",
    )
    yield ReportFigure(
        "perturbed cost",
        partial(plot_first_steps, focus, column="perturbed_cost"),
        "The cost plus (σ/λ)·ln p, which memory loss adds. In the sEWA limit, the strategies in "
        f"use have equal perturbed costs on average, even in chaos. {_first_steps_caption(focus)}",
    )


def _long_run(focus: StrategyFocus) -> Iterator[ReportFigure]:
    yield ReportFigure(
        "return map",
        partial(_visible_return_map, focus),
        "Each blue dot is a late share and the one that followed it. Black is the limit: its map "
        "if it has one, else its orbit. One cloud on the diagonal is a fixed point, a few clouds "
        "are a cycle, and dots all along the curve are chaos.",
    )
    yield ReportFigure(
        "spectrum",
        partial(_moving_spectrum, focus),
        "The share's late fluctuations by frequency; power at π is a swing from each step to the "
        "next. An orange curve is noise theory's prediction, where it makes one; around a cycle, "
        "the cycle itself is then taken out. Dashes show how a run too short for the slowest "
        "swings blurs it. Any bars are two standard errors.",
    )
    yield ReportFigure(
        "agents one by one",
        partial(_unthinned_sorting, focus),
        f"A row for each recorded agent of the first replicate, up to {MOST_AGENTS}, ordered by "
        "how it ends. Rows of one colour are agents that stay alike. A split into dark and light "
        "rows is agents sorting into specialists."
        + " With δ < 1 agents differ however many there are."
        * focus.setup.learns_from_own_choice,
    )


def _visible_return_map(focus: StrategyFocus, ax: Axes) -> None:
    plot_return_map(focus, ax)
    shares = focus.population.late["share"].unique()
    if _is_frozen(focus):  # all dots coincide, and the curve would hide them
        ax.plot(shares, shares, "o", color=POPULATION, ms=5)


def _is_frozen(focus: StrategyFocus) -> bool:
    late = focus.population.late
    return late["step"].nunique() > 1 and late.groupby("replicate")["share"].nunique().max() == 1


def _moving_spectrum(focus: StrategyFocus, ax: Axes) -> None:
    if _is_frozen(focus):
        raise InputError("the share no longer moves after the burn-in")
    plot_spectrum(focus, ax)


def _unthinned_sorting(focus: StrategyFocus, ax: Axes) -> None:
    if "panel" not in focus.setup.recorded:
        raise InputError("this run followed no agents", "run it with record.agents: 200")
    require_unthinned(focus.setup)
    followed = [cohort for cohort in focus.setup.cohorts if cohort.followed]
    if not any(c.group == focus.group and focus.strategy in c.strategies for c in followed):
        cohort = max(followed, key=lambda each: (len(each.strategies) > 1, each.followed))
        focus = StrategyFocus(
            focus.comparison, focus.setup.cell, cohort.group, cohort.strategies[0]
        )
    plot_sorting(focus, ax).locator_params(integer=True, nbins=5)


def _loads(focus: StrategyFocus) -> Iterator[ReportFigure]:
    setup, comparison = focus.setup, focus.comparison
    if setup.roads:
        yield ReportFigure(
            "map",
            partial(plot_flows, comparison, cell=setup.cell),
            "Each link lies to the right of its direction of travel. Wider and darker links carry "
            "more, on average over these steps and the replicates.",
            _MAP,
        )
    summarised = [at for at, s in enumerate(setup.stretches) if s.settled_step < s.stop_step]
    if setup.roads and len(summarised) > 1:
        yield ReportFigure(
            "map of changes",
            partial(plot_flows, comparison, cell=setup.cell, since=summarised[0]),
            "What the events did. Red links carry more at the end than before, and blue ones less.",
            _MAP,
        )
    if any(len(used) > 1 for used in setup.stretches[0].game.strategies.values()) or setup.roads:
        yield ReportFigure(
            "loads",
            partial(plot_loads, comparison, cell=setup.cell),
            "A dot for each resource. On the diagonal, the population loads it as the limit does.",
        )


def _steps_caption(focus: StrategyFocus) -> str:
    replicates = focus.setup.replicates
    if replicates == 1:
        return "Blue dots are the population, and the black line is the limit."
    among = f"the first {MOST_REPLICATES}" if replicates > MOST_REPLICATES else f"the {replicates}"
    return (
        f"Blue dots are the first replicate, the pale band holds the middle 90% of {among}, and "
        "the black line is the limit."
    )


def _first_steps_caption(focus: StrategyFocus) -> str:
    return _steps_caption(focus) + " Green dashes are the sEWA limit." * focus.shows_sewa


def _run_caption(focus: StrategyFocus) -> str:
    marked = 0 < len(focus.setup.stretches) - 1 <= MOST_MARKED_EVENTS
    ranges = (
        f"Blue spans the least and greatest value in each {focus.bin_width:,} steps of the first "
        "replicate, and grey does so for the limit. A cycle or chaos is a wide band, and rest is "
        "a line."
    )
    caption = _steps_caption(focus) if focus.bin_width == 1 else ranges
    if last := focus.setup.record_last:
        caption += f" The population was recorded only in the last {last:,} steps."
    if marked:
        caption += " Dotted lines mark events."
    return caption


def _means_caption(focus: StrategyFocus) -> str:
    bars = ", with bars of two standard errors" if focus.setup.replicates > 1 else ""
    sewa = ", and green crosses the sEWA limit's" * has_sewa_beside(focus.rows)
    dots = f"Dots are averages over every step after the burn-in{bars}."
    return f"{dots} Strokes are the limit's{sewa}."
