"""The strategy that a figure shows, and the parts of its trace that figures need.

The trace is read a piece at a time, so that any run fits in memory.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from simulator.comparison.aggregate import has_sewa_beside, most_variable
from simulator.comparison.approach import LIMIT_NAMES
from simulator.comparison.comparison import Comparison
from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.model.setup import Setup
from simulator.recording.columns import to_arrow
from simulator.theory.limit_tables import limit_parts
from simulator.theory.limits import is_same_limit
from simulator.views.style import shortened

EARLY_STEPS, MOST_REPLICATES = 60, 300
_MOST_SINGLE_STEPS, _BINS, _NARROWEST_BIN = 200, 400, 4
_LATE_ROWS = 60_000
_VALUES = ("share", "discounted_cost", "perturbed_cost")


@dataclasses.dataclass(frozen=True)
class Excerpts:
    """The parts that figures need of a table with a row for each replicate and step.

    Attributes
    ----------
    early
        The rows of the first steps, or of all steps if the run is short enough to draw each.
    late
        The rows of the last steps after the burn-in.
    whole
        The first replicate's least and greatest values in each bin of steps. Unlike a sample of
        the steps, these cannot hide a cycle.
    """

    early: pd.DataFrame
    late: pd.DataFrame
    whole: pd.DataFrame


class StrategyFocus:
    """The cell, group and strategy that a figure shows, with their data.

    By default it is the first strategy among those whose share varies most for the group's size.
    """

    def __init__(
        self,
        comparison: Comparison,
        cell: int = 0,
        group: str | None = None,
        strategy: str | None = None,
    ) -> None:
        self.comparison, self.setup = comparison, comparison.run.scenario.setup(int(cell))
        rows = comparison.rows(cell)
        for key, wanted in (("group", group), ("strategy", strategy)):
            if wanted is not None and not (rows[key] == wanted).any():
                raise InputError(
                    f"there is no {key} '{wanted}'", f"use one of {', '.join(rows[key].unique())}"
                )
            rows = rows if wanted is None else rows[rows[key] == wanted]
        # The last stretch decides if it can, since a strategy that varied earlier may have closed.
        last = rows[rows["stretch"] == rows["stretch"].max()]
        best = rows.loc[most_variable(last if (last["variance"] > 0).any() else rows)]
        self.group, self.strategy, self.kind = (
            str(best[key]) for key in ("group", "strategy", "limit")
        )
        self.rows = rows[(rows["group"] == self.group) & (rows["strategy"] == self.strategy)]

    @property
    def name(self) -> str:
        """The strategy, and its group if there are several, short enough for an axis."""
        if len(self.setup.groups) == 1:
            return shortened(self.strategy)
        return f"{shortened(self.strategy, 16)} ({shortened(self.group, 10)})"

    @property
    def is_chaotic(self) -> bool:
        """Whether the limit ends in chaos."""
        return bool(self.rows["limit_regime"].iloc[-1] == "chaos")

    @property
    def bin_width(self) -> int:
        """The steps in a bin. It holds whole periods of the limit, so a cycle's range is steady."""
        steps = self.setup.steps
        if steps <= _MOST_SINGLE_STEPS:
            return 1
        period = int(self.rows["limit_period"].fillna(1).max())
        return period * math.ceil(max(steps / _BINS, _NARROWEST_BIN) / period)

    @functools.cached_property
    def population(self) -> Excerpts:
        """The run's own trace."""
        return self._gather(self.stored("trace", "group", "strategy", *_VALUES), _VALUES)

    @functools.cached_property
    def limit(self) -> Excerpts:
        """The limit's trace; from a nearby start if the comparison needed one."""
        return self._gather(self._of_limit("trace"), _VALUES, longer=self.is_chaotic)

    @property
    def shows_sewa(self) -> bool:
        """Whether the sEWA limit is another path than the one compared with."""
        return has_sewa_beside(self.rows) and not is_same_limit(self.setup, self.kind, "sewa")

    @functools.cached_property
    def sewa_start(self) -> pd.DataFrame:
        """The first steps of the sEWA limit's trace."""
        parts = map(
            to_arrow, limit_parts(self.setup, "sewa", "trace", self.rows["sewa_nudged"].any())
        )
        early = itertools.takewhile(lambda part: part["step"][0].as_py() < EARLY_STEPS, parts)
        return self._gather(early, _VALUES).early.query(f"step < {EARLY_STEPS}")

    @functools.cached_property
    def social_costs(self) -> tuple[Excerpts, Excerpts]:
        """The population's and the limit's."""
        values = ["social_cost"]
        own = self._gather(self.stored("totals", *values), values)
        return own, self._gather(self._of_limit("totals"), values)

    def stored(self, table: str, *columns: str) -> Iterable[Any]:
        """The pieces of a table that has every step."""
        if table not in self.setup.recorded:
            raise InputError(
                f"this run did not record {table}", f"run it with record.{table}: true"
            )
        require_unthinned(self.setup)
        return self.comparison.run.pieces(table, [self.setup.cell], ["replicate", "step", *columns])

    def _of_limit(self, table: str) -> Iterable[Any]:
        nudged = bool(self.rows["limit_nudged"].any())
        return map(to_arrow, limit_parts(self.setup, self.kind, table, nudged))

    def _gather(
        self, pieces: Iterable[Any], values: Sequence[str], longer: bool = False
    ) -> Excerpts:
        """Keep the excerpts of a table.

        `longer` keeps more late steps, since a chaotic limit has no replicates to fill its range.
        """
        setup, width = self.setup, self.bin_width
        recorded = setup.record_last or setup.steps
        late_steps = min(_LATE_ROWS // min(setup.replicates, MOST_REPLICATES), recorded)
        late_steps = _LATE_ROWS if longer else late_steps
        first_late = max(setup.stretches[-1].settled_step, setup.steps - late_steps)
        stop_early = EARLY_STEPS if width > 1 else setup.steps
        ends, bounds = [], []
        for piece in filter(len, pieces):
            if piece["replicate"][0].as_py() >= MOST_REPLICATES:
                break
            wanted = pc.field("replicate") < MOST_REPLICATES
            if "strategy" in piece.column_names:
                wanted &= pc.field("group") == self.group
                wanted &= pc.field("strategy") == self.strategy
            rows = piece.filter(wanted).select(["replicate", "step", *values]).to_pandas()
            ends.append(rows[(rows["step"] < stop_early) | (rows["step"] >= first_late)])
            first = rows[rows["replicate"] == 0]
            binned = first.groupby(first["step"] // width * width)[list(values)]
            bounds += [binned.min(), binned.max()]
        kept, whole = pd.concat(ends), pd.concat(bounds).groupby(level=0).agg(["min", "max"])
        early, late = kept[kept["step"] < stop_early], kept[kept["step"] >= first_late]
        return Excerpts(early, late, whole)


def focus_on(
    comparison: Comparison | StrategyFocus, cell: int, group: str | None, strategy: str | None
) -> StrategyFocus:
    """The focus for a plot's arguments. A report passes its own, so that the run is read once."""
    if isinstance(comparison, StrategyFocus):
        return comparison
    return StrategyFocus(comparison, cell, group, strategy)


def population_label(focus: StrategyFocus) -> str:
    """The population's name in a legend, such as 'N = 1,000'."""
    return f"N = {focus.setup.agents:,}"


def limit_label(focus: StrategyFocus) -> str:
    """The limit's name in a legend, such as 'sEWA limit'."""
    label = f"{LIMIT_NAMES[focus.kind]} limit"
    return f"{label}, nearby start" if focus.rows["limit_nudged"].any() else label


def require_unthinned(setup: Setup) -> None:
    """Refuse thinned tables, in which a cycle can pass for a fixed point."""
    if setup.record_every > 1:
        cause = "the record skips steps, so a cycle could pass for a fixed point"
        raise InputError(cause, "run it with record.every: 1; record.last keeps it small")


def require_steps(steps: int, fewest: int) -> None:
    """Refuse a plot of the long run that has too few steps to show it."""
    if steps < fewest:
        cause = f"this plot needs {fewest} steps after the burn-in, and has {steps}"
        raise InputError(cause, "raise run.steps, or record.last")


def band(rows: pd.DataFrame, column: str) -> tuple[Floats, Floats, Floats]:
    """The steps, and the 5% and 95% points of a column over replicates."""
    wide = rows.pivot(index="step", columns="replicate", values=column)
    low, high = np.quantile(wide.to_numpy(), [0.05, 0.95], axis=1)
    return wide.index.to_numpy(), low, high


def event_steps(setup: Setup) -> list[int]:
    """The steps at which the game or the agents change."""
    return [stretch.first_step for stretch in setup.stretches[1:]]
