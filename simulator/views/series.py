"""What figures need of a trace, gathered a piece at a time so that any run fits in memory."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.runs.columns import to_arrow
from simulator.runs.comparison import Comparison
from simulator.runs.limits import limit_parts
from simulator.scenario.setup import Setup

EARLY_STEPS = 60
_BINS = 400
_LATE_ROWS = 60_000
_VALUES = ("share", "discounted_cost", "perturbed_cost")


@dataclasses.dataclass(frozen=True)
class Series:
    """One strategy of one group.

    `early` and `late` have the first steps' rows and the last summarised ones. `whole` has,
    for each bin of steps, the first replicate's least and greatest values, so no cycle is aliased.
    """

    early: pd.DataFrame
    late: pd.DataFrame
    whole: pd.DataFrame


class Focus:
    """The cell, group and strategy that a figure shows; by default the first that varies most."""

    def __init__(
        self,
        comparison: Comparison,
        cell: int = 0,
        group: str | None = None,
        strategy: str | None = None,
    ) -> None:
        self.comparison, self.setup = comparison, comparison.run.scenario.setup(cell)
        rows = comparison.rows(cell)
        for key, wanted in (("group", group), ("strategy", strategy)):
            if wanted is not None and not (rows[key] == wanted).any():
                raise InputError(
                    f"there is no {key} '{wanted}'", f"use one of {', '.join(rows[key].unique())}"
                )
            rows = rows if wanted is None else rows[rows[key] == wanted]
        spread = (rows["variance"] * rows["group_size"]).fillna(0)
        best = rows.loc[(spread >= 0.999 * spread.max()).idxmax()]
        self.group, self.strategy, self.kind = (
            str(best[key]) for key in ("group", "strategy", "limit")
        )
        self.rows = rows[(rows["group"] == self.group) & (rows["strategy"] == self.strategy)]

    @property
    def name(self) -> str:
        """The strategy, and its group if there are several."""
        return (
            self.strategy
            if len(self.setup.spec.population.groups) == 1
            else f"{self.strategy} ({self.group})"
        )

    @functools.cached_property
    def population(self) -> Series:
        """The run's own trace."""
        columns = ["replicate", "step", "group", "strategy", *_VALUES]
        return self._gather(
            self.comparison.run.pieces("trace", [self.setup.cell], columns),
            self.setup.spec.run.replicates,
        )

    @functools.cached_property
    def limit(self) -> Series:
        """The limit's trace; from a nearby start if the comparison needed one."""
        parts = limit_parts(self.setup, self.kind, nudged=bool(self.rows["limit_nudged"].any()))
        return self._gather(map(to_arrow, parts), 1)

    def _gather(self, pieces: Iterable[Any], replicates: int) -> Series:
        steps, last = self.setup.spec.run.steps, self.setup.segments[-1]
        width, every = -(-steps // _BINS), self.setup.spec.record.every
        late_steps = max(_LATE_ROWS // replicates, 200) * every
        first_late = max(last.settled_step, steps - late_steps)
        early, late, whole = [], [], []
        for piece in pieces:
            mine = (pc.field("group") == self.group) & (pc.field("strategy") == self.strategy)
            rows = (
                piece.filter(mine & (pc.field("replicate") < 300))
                .select(["replicate", "step", *_VALUES])
                .to_pandas()
            )
            early.append(rows[rows["step"] < EARLY_STEPS])
            late.append(rows[rows["step"] >= first_late])
            first = rows[rows["replicate"] == 0]
            binned = first.groupby(first["step"] // width * width)[list(_VALUES)]
            whole += [binned.min(), binned.max()]
        bounds = pd.concat(whole).groupby(level=0).agg(["min", "max"])
        return Series(pd.concat(early), pd.concat(late), bounds)


def band(rows: pd.DataFrame, column: str) -> tuple[Floats, Floats, Floats]:
    """The steps, and the 5% and 95% points of a column over replicates."""
    wide = rows.pivot(index="step", columns="replicate", values=column)
    low, high = np.quantile(wide.to_numpy(), [0.05, 0.95], axis=1)
    return wide.index.to_numpy(), low, high


def event_steps(setup: Setup) -> list[int]:
    """The steps at which the game or the agents change."""
    return [segment.first_step for segment in setup.segments[1:]]
