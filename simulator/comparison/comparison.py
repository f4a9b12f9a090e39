"""A run beside a deterministic limit."""

import dataclasses
import functools
import html
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from simulator.comparison.aggregate import aggregate, attractor_table, is_judged
from simulator.comparison.approach import cautions, follows_own_rule
from simulator.comparison.summary import LIMIT_STATISTICS, ReplicateShares, against, limit_column
from simulator.comparison.summary_table import summary_columns, summary_table
from simulator.comparison.verdict import cell_verdict, sweep_verdict
from simulator.compiled.jit import Floats
from simulator.model.setup import LIMITS, Setup
from simulator.printing import Text
from simulator.recording.tables import BINNED
from simulator.scenario.spec import limit_kind
from simulator.scenario.sweep_columns import swept_names
from simulator.storage.run import Run, open_run
from simulator.theory.limits import follow_limit, is_approached, is_same_limit
from simulator.theory.long_run import APERIODIC
from simulator.theory.nodes import needs_quadrature


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """A run's statistics beside those of a deterministic limit, from `compare`.

    Printing it gives the verdict.

    Attributes
    ----------
    run
        The run that was compared.
    summary
        A row for each replicate, cell, stretch, group and strategy.
    table
        The means of `summary` over replicates, with standard errors in the columns that end in
        `_se`.
    binned
        For each row of `summary` whose limit never repeats, the distribution of its shares, packed
        as bytes. The pooled distances in `table` are worked out from these.

    Examples
    --------
    >>> import simulator
    >>> run = simulator.run("stable", overrides={"run.replicates": 2})
    >>> comparison = simulator.compare(run)
    >>> comparison.table[["strategy", "mean_share", "limit_mean_share"]].round(2)
      strategy  mean_share  limit_mean_share
    0   route1        0.42              0.42
    1   route2        0.58              0.58
    """

    run: Run
    summary: pd.DataFrame
    table: pd.DataFrame
    binned: pd.Series

    @functools.cached_property
    def attractors(self) -> pd.DataFrame:
        """The default limit's attractors that replicates end on, and how many end on each."""
        return attractor_table(self.summary)

    @functools.cached_property
    def verdict(self) -> str:
        """The findings in a few plain lines."""
        if self.run.scenario.sweep.axes:
            defaults = self.run.table("summary", columns="limit")["limit"]
            other = self.summary[defaults.astype(str) != self.summary["limit"].astype(str)]
            by_default = all(
                is_same_limit(self.run.scenario.setup(cell), defaults[row], other["limit"][row])
                for row, cell in other["cell"].drop_duplicates().items()
            )
            swept = swept_names(self.run.scenario)
            findings = sweep_verdict(self.table, self.summary, swept, by_default)
            return Text("\n".join([*cautions(self.table, self.run.scenario.setup), findings]))
        return self.verdict_for(0)

    def verdict_for(self, cell: int) -> str:
        """Put the findings for one cell of a sweep in a few plain lines.

        Parameters
        ----------
        cell
            The cell's number, from 0.

        Returns
        -------
        str
            What `verdict` would be if that cell had been run alone.
        """
        setup, summary = self.run.scenario.setup(cell), self.summary
        replicates = summary[summary["cell"] == cell] if "cell" in summary else summary
        return Text(cell_verdict(self.rows(cell), replicates, setup, stored_limit(self.run, cell)))

    def rows(self, cell: int) -> pd.DataFrame:
        """Pick one cell's part of `table`.

        Parameters
        ----------
        cell
            The cell's number, from 0.

        Returns
        -------
        pandas.DataFrame
            Its rows, or all of `table` if there is no sweep.
        """
        return self.table[self.table["cell"] == cell] if "cell" in self.table else self.table

    def __repr__(self) -> str:
        return str(self.verdict)

    def _repr_html_(self) -> str:
        lines = html.escape(self.verdict).replace("\n", "<br>")
        return f"<p>{lines}</p>{self.table.to_html(max_rows=20, max_cols=30, na_rep='')}"


def compare(run: "Run | str | os.PathLike[str]", limit: str | None = None) -> Comparison:
    """Compare a simulated population with the deterministic limit of its scenario.

    Parameters
    ----------
    run
        A `Run`, or the folder in which one is stored.
    limit
        `sewa`, `mean_field`, `kinetic` or `adiabatic`. By default, the one that more agents
        approach: `sewa` for sEWA agents, `kinetic` with δ < 1, and otherwise `mean_field`, which
        also stands in where `kinetic` is out of reach. A stored run keeps the default that it was
        stored with. The Wasserstein distance and the divergence step need every step, so for a
        limit that the run did not store they need the whole trace.

    Returns
    -------
    Comparison
        A verdict in words, and the tables behind it.

    Examples
    --------
    >>> import simulator
    >>> run = simulator.run("stable", overrides={"run.replicates": 2})
    >>> print(simulator.compare(run).verdict)
    The sEWA limit has a fixed point. With 10,000 agents the run shows a fixed point in 2 of 2 ...
    """
    run = run if isinstance(run, Run) else open_run(run)
    if limit is None:
        return compare_cells(run)
    return compare_cells(run, [limit_kind(limit)] * run.scenario.sweep.size)


def compare_cells(run: Run, kinds: Sequence[str] = ()) -> Comparison:
    """`compare`, with a limit for each cell. One without, or with "", keeps the stored one."""
    summary = run.table("summary")
    summary = summary.assign(**_stored_records(run, summary, set(kinds)))
    if kinds or "limit_approached" not in summary:
        summary = _with_main_limits(run, summary, kinds)
    binned = summary[BINNED] if is_judged(summary) else _binned_from_trace(run, summary)
    summary = summary.drop(columns=[name for name in summary if name.startswith(BINNED)])
    return Comparison(run, summary, aggregate(summary, binned), binned)


def stored_limit(run: Run, cell: int) -> str:
    """A cell's default limit when it was run. Its attractors and noise theory are that limit's."""
    cells = [cell] if run.scenario.sweep.axes else None
    return str(run.table("summary", cells=cells, columns="limit")["limit"].iloc[0])


def _stored_records(run: Run, summary: pd.DataFrame, named: set[str]) -> dict[str, Any]:
    """The summary's columns of binned shares, for the main limit and for the named ones."""
    kinds = ["", *sorted(named - {""})]
    found: dict[str, Any] = {limit_column(BINNED, each): None for each in kinds}
    regimes = summary.filter([limit_column("regime", each) for each in kinds])
    if regimes.isin(APERIODIC).any(axis=None):
        pieces = run.pieces("summary", columns=["replicate", *found])
        stored = pa.concat_tables(pieces, promote_options="default")
        found |= {name: stored[name].to_pylist() for name in found if name in stored.column_names}
    return found


def _binned_from_trace(run: Run, summary: pd.DataFrame) -> pd.Series:
    """Formats 1 and 2 stored no binned shares, but a whole trace gives them."""
    binned = summary[BINNED].astype(object)
    for cell, rows in summary.groupby("cell") if "cell" in summary else [(0, summary)]:
        if rows["limit_regime"].isin(APERIODIC).any() and rows[BINNED].isna().all():
            setup, kind = run.scenario.setup(cell), rows["limit"].iloc[0]
            found = _compare_now(run, setup, kind) if setup.keeps_whole_trace else {}
            if (name := limit_column(BINNED, kind)) in found:
                binned.loc[rows.index] = found[name].to_numpy()
    return binned


def _with_main_limits(run: Run, summary: pd.DataFrame, kinds: Sequence[str]) -> pd.DataFrame:
    parts = []
    for cell, rows in summary.groupby("cell") if "cell" in summary else [(0, summary)]:
        setup, stored = run.scenario.setup(cell), rows["limit"].iloc[0]
        kind = kinds[cell] if kinds and kinds[cell] else stored
        if kind != stored:
            rows = _with_main_limit(run, setup, rows, kind)
        approached = not follows_own_rule(rows) and is_approached(setup, kind)
        errors = pd.Series(rows.get("limit_error", np.nan), rows.index, float, copy=True)
        if errors.isna().any() and _is_exact(setup, kind):  # formats 1 to 3 stored no errors
            errors[(rows["limit_regime"] != "chaos") & rows["limit_mean_share"].notna()] = 0.0
        parts.append(rows.assign(limit=kind, limit_error=errors, limit_approached=approached))
    return pd.concat(parts).astype({"limit": pd.CategoricalDtype(LIMITS)})


def _with_main_limit(run: Run, setup: Setup, rows: pd.DataFrame, kind: str) -> pd.DataFrame:
    """One cell's rows with another main limit. The one that it replaces stays beside it."""
    stored, regime = rows["limit"].iloc[0], limit_column("regime", kind)
    if kind != "sewa":
        setup.check_has_own_limits(kind)
    columns = {
        limit_column(name, stored): rows[limit_column(name)]
        for name in LIMIT_STATISTICS
        if limit_column(name) in rows
    }
    if not is_same_limit(setup, kind, stored):
        found = rows
        if regime not in rows or rows[regime].isna().any():
            found = _compare_now(run, setup, kind).set_axis(rows.index)
        columns |= {
            limit_column(name): found.get(limit_column(name, kind)) for name in LIMIT_STATISTICS
        }
    return rows.assign(**columns)


def _is_exact(setup: Setup, kind: str) -> bool:
    """Whether nothing but rounding enters the limit's steps: no grid, particles or quadrature."""
    if kind == "kinetic" and setup.learns_from_own_choice:
        return False
    followed = setup.as_sewa() if kind == "sewa" else setup
    return kind == "adiabatic" or not needs_quadrature(followed)


def _compare_now(run: Run, setup: Setup, kind: str) -> pd.DataFrame:
    shares, statistics = _stored_shares(run, setup), []
    own_rule = follows_own_rule(run.table("summary", cells=[setup.cell], columns=["prediction"]))
    for index, limit_path in enumerate(follow_limit(setup, kind)):
        played = None if shares is None else ReplicateShares.of(shares, setup.stretches[index])
        found = against(limit_path, kind, index, played, own_rule)
        statistics.append({limit_column(name, kind): value for name, value in found.items()})
    columns = summary_columns(setup, range(setup.replicates), statistics)
    return summary_table([columns]).to_pandas()


def _stored_shares(run: Run, setup: Setup) -> Floats | None:
    """The shares [replicate, slot, step], if the trace has every step."""
    if not setup.keeps_whole_trace:
        return None
    shares = run.table("trace", cells=[setup.cell], columns=["share"])["share"].to_numpy()
    by_step = shares.reshape(-1, setup.steps, len(setup.slots))
    return np.array(by_step.transpose(0, 2, 1), order="C")
