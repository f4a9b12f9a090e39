"""The panel with a row for each available strategy, as conditional logit wants it."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from simulator.compiled.jit import Floats, Integers
from simulator.learning.rules import RULES
from simulator.model.setup import Setup
from simulator.recording.columns import Labels, to_arrow
from simulator.recording.tables import kept_steps
from simulator.runs.export.descriptions import KEYS
from simulator.scenario.scenario import Scenario
from simulator.scenario.sweep_columns import swept_names
from simulator.storage.run import Run

_VALUES_AT_ONCE = 2**16
_LAGS = ("lag_payoff", "lag_chosen", "lag_earned")


class _IdCounts(NamedTuple):
    """How many sessions, subjects and cases come before some point of the run."""

    sessions: int = 0
    subjects: int = 0
    cases: int = 0


class _LongRows:
    """Turns one cell's wide rows into long ones. They must come in order and in whole steps."""

    def __init__(self, setup: Setup, before: _IdCounts) -> None:
        in_panel = [cohort for cohort in setup.cohorts if cohort.followed]
        self.number, self.batch = setup.cell, setup.batch
        self.agents = sum(cohort.followed for cohort in in_panel)
        self.strategies = tuple(dict.fromkeys(s for cohort in in_panel for s in cohort.strategies))
        steps = len(range(setup.steps)[kept_steps(setup, range(setup.steps))])
        self.before, self._next_case = before, before.cases
        self.after = _IdCounts(
            before.sessions + setup.replicates,
            before.subjects + setup.replicates * self.agents,
            before.cases + setup.replicates * self.agents * steps * self.batch,
        )
        self._last_step = np.array([[-1, -1]])  # its replicate and its number
        self._last_means: Floats | None = None

    def lengthen(self, wide: pa.Table, carried: list[str]) -> pa.Table:
        """The long rows, with the `carried` columns repeated for each strategy."""
        payoffs, choices = self._by_strategy(wide, "payoff"), wide["choice"].combine_chunks()
        positions = {name: index for index, name in enumerate(self.strategies)}
        codes = np.array([positions.get(name, -1) for name in choices.dictionary.to_pylist()])
        chosen = codes[choices.indices.to_numpy(), None] == np.arange(len(self.strategies))
        replicates, per_step = wide["replicate"].to_numpy(), self.batch * self.agents
        steps = np.column_stack([replicates[::per_step], wide["step"].to_numpy()[::per_step]])
        lags = self._lags(steps, payoffs, chosen)
        # Only a strategy that is open, and among the agent's own, has a payoff.
        available = np.flatnonzero(~np.isnan(payoffs))
        rows, strategies = np.divmod(available, len(self.strategies))
        replicates = replicates[rows]
        identifiers = {
            "session_id": self.before.sessions + replicates,
            "subject_id": self.before.subjects + replicates * self.agents + rows % self.agents,
            "case_id": self._next_case + rows,
        }
        self._next_case += wide.num_rows
        by_strategy = {
            "strategy": Labels(strategies, self.strategies),
            "chosen": chosen.take(available).astype(np.int64),
            "attraction": self._by_strategy(wide, "attraction").take(available),
            "probability": self._by_strategy(wide, "probability").take(available),
            **{name: lag.take(available) for name, lag in zip(_LAGS, lags, strict=True)},
        }
        parts = to_arrow(identifiers), wide.select(carried).take(rows), to_arrow(by_strategy)
        return pa.table({name: part[name] for part in parts for name in part.column_names})

    def _by_strategy(self, wide: pa.Table, prefix: str) -> Floats:
        return np.column_stack([wide[f"{prefix}_{name}"].to_numpy() for name in self.strategies])

    def _lags(self, steps: Integers, payoffs: Floats, chosen: Floats) -> Floats:
        """Means over the step before, by lag, step, round, agent and strategy."""
        values = np.stack([payoffs, chosen, np.where(chosen, payoffs, 0.0)])
        means = values.reshape(len(_LAGS), len(steps), self.batch, -1).mean(axis=2, keepdims=True)
        first = means[:, :1] * np.nan if self._last_means is None else self._last_means
        lags = np.concatenate([first, means[:, :-1]], axis=1)
        follows = (np.diff(steps, axis=0, prepend=self._last_step) == (0, 1)).all(axis=1)
        lags[:, ~follows] = np.nan
        self._last_step, self._last_means = steps[-1:], means[:, -1:]
        return lags.repeat(self.batch, axis=2)


def long_pieces(run: Run, cells: list[int] | None) -> Iterator[pa.Table]:
    """The long panel in row order. Its identifiers do not depend on which cells are picked."""
    every_cell = _cells(run.scenario)
    state = (name for rule in RULES.values() for name in rule.state)
    cell, carried = next(every_cell), {*KEYS, *swept_names(run.scenario), *state}
    for piece in run.pieces("panel", cells):
        names = [name for name in piece.column_names if name in carried]
        for number, wide in _by_cell(piece):
            while cell.number < number:
                cell = next(every_cell)
            per_step = cell.batch * cell.agents
            size = per_step * max(1, _VALUES_AT_ONCE // (per_step * len(cell.strategies)))
            for first in range(0, wide.num_rows, size):
                yield cell.lengthen(wide.slice(first, size), names)


def _cells(scenario: Scenario) -> Iterator[_LongRows]:
    before = _IdCounts()
    for number in range(scenario.sweep.size):
        cell = _LongRows(scenario.setup(number), before)
        yield cell
        before = cell.after


def _by_cell(piece: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    if "cell" not in piece.column_names:
        yield 0, piece
        return
    numbers = piece["cell"].to_numpy()
    edges = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1))
    for first, stop in itertools.pairwise(edges):
        yield int(numbers[first]), piece.slice(first, stop - first)
