"""A run beside a deterministic limit."""

import dataclasses
import functools
import html
import os

import numpy as np
import pandas as pd

from simulator.compiled.jit import Floats
from simulator.deviations.aggregate import aggregate
from simulator.deviations.reference import reference
from simulator.deviations.summary import LIMIT_STATISTICS, Paths, against, limit_column
from simulator.deviations.verdict import cell_verdict, sweep_verdict
from simulator.runs import tables
from simulator.runs.cells import swept_names
from simulator.runs.result import Run, open_run
from simulator.runs.worker import build
from simulator.scenario.setup import Setup
from simulator.scenario.spec import LIMITS, limit_kind


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What `compare` returns.

    Attributes
    ----------
    table
        A row for each cell, stretch, group and strategy: means over replicates, with standard
        errors in the columns that end in `_se`.
    summary
        The rows for each replicate that `table` was made from.
    """

    run: Run
    summary: pd.DataFrame
    table: pd.DataFrame

    @functools.cached_property
    def verdict(self) -> str:
        """The findings in a few plain lines."""
        if self.run.scenario.sweep.axes:
            return sweep_verdict(self.table, swept_names(self.run.scenario))
        return self.verdict_for(0)

    def verdict_for(self, cell: int) -> str:
        """The findings for one cell of a sweep."""
        setup = self.run.scenario.setup(cell)
        return cell_verdict(self.rows(cell), setup)

    def rows(self, cell: int) -> pd.DataFrame:
        """One cell's part of `table`."""
        return self.table[self.table["cell"] == cell] if "cell" in self.table else self.table

    def __repr__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        lines = html.escape(self.verdict).replace("\n", "<br>")
        return f"<p>{lines}</p>{self.table.to_html(max_rows=20, max_cols=30, na_rep='')}"


def compare(run: "Run | str | os.PathLike[str]", limit: str | None = None) -> Comparison:
    """Compare a run, or the one stored in a folder, with a limit.

    Parameters
    ----------
    limit
        `sewa`, `mean_field` or `adiabatic`. By default `sewa` for sEWA agents, and otherwise
        `mean_field` with `sewa` beside it. The Wasserstein distance and the divergence step need
        every step, so for another limit they need the whole trace, or that limit in `run.limits`.
    """
    run = run if isinstance(run, Run) else open_run(run)
    summary = run.table("summary")
    if limit is not None:
        summary = _with_main_limit(run, summary, limit_kind(limit))
    return Comparison(run, summary, aggregate(summary))


def _with_main_limit(run: Run, summary: pd.DataFrame, kind: str) -> pd.DataFrame:
    cells = summary.groupby("cell") if "cell" in summary else [(0, summary)]
    parts = []
    for cell, rows in cells:
        if rows["limit"].iloc[0] != kind:
            stored = (
                limit_column("regime", kind) in rows
                and rows[limit_column("regime", kind)].notna().all()
            )
            found = (
                rows
                if stored
                else _compare_now(run, run.scenario.setup(cell), kind).set_axis(rows.index)
            )
            rows = rows.assign(
                **{limit_column(name): found[limit_column(name, kind)] for name in LIMIT_STATISTICS}
            )
        parts.append(rows)
    chosen = pd.Categorical([kind] * len(summary), LIMITS)
    return pd.concat(parts).assign(limit=chosen)


def _compare_now(run: Run, setup: Setup, kind: str) -> pd.DataFrame:
    shares, statistics = _stored_shares(run, setup), []
    for index, stretch in enumerate(reference(setup, kind)):
        paths = None if shares is None else Paths.of(shares, setup.segments[index])
        found = against(stretch, index, paths)
        statistics.append({limit_column(name, kind): value for name, value in found.items()})
    columns = tables.summary(setup, range(setup.spec.run.replicates), statistics)
    return build("summary", [columns]).to_pandas()


def _stored_shares(run: Run, setup: Setup) -> Floats | None:
    """The shares [replicate, slot, step], if the trace has every step."""
    if not setup.keeps_whole_trace:
        return None
    shares = run.table("trace", cells=[setup.cell], columns=["share"])["share"].to_numpy()
    by_step = shares.reshape(-1, setup.spec.run.steps, len(setup.slots))
    return np.array(by_step.transpose(0, 2, 1), order="C")
