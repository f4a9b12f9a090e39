"""The kinetic limit of agents with two strategies, on a grid."""

import copy
from typing import Self

import numpy as np

from simulator.compiled.jit import Floats
from simulator.games.round_costs import new_round_costs
from simulator.learning.rules import compiled_with
from simulator.model.population import first_attractions
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import StepRecords, new_step_records
from simulator.theory.kinetic.grid_steps import KIND, Grid, advance_grid, new_workspace
from simulator.theory.kinetic.law import Conditions, KineticLimit
from simulator.theory.nodes import quadrature

# At fineness 1.
NODES_ALONG = {1: 24, 2: 12}  # each continuous parameter, by the number of those
_FEWEST_POINTS, _MOST_POINTS, _POINTS_IN_ALL = 512, 4096, 2**17
_NARROW, _NARROW_FOR_SORTING = 0.01, 0.05  # a prediction of sorting need not be as precise


class GridLimit(KineticLimit):
    """A law of d = Q₁ - Q₂ for each kind of agent. `fineness` scales every resolution at once.

    One of `extra_nodes` along each continuous parameter puts the nodes between the usual ones.
    """

    def __init__(
        self, setup: Setup, fineness: float, own_weight: bool = False, extra_nodes: int = 0
    ) -> None:
        self.setup, self.own_weight = setup, own_weight
        self._rules = compiled_with(setup.rules, "limits")
        along = {
            count: round(nodes * fineness) + extra_nodes for count, nodes in NODES_ALONG.items()
        }
        self._samples = [quadrature(setup, index, along) for index in range(len(setup.cohorts))]
        kinds = np.zeros(self.distinct, KIND)
        kinds["cohort"] = np.arange(len(self._samples)).repeat(
            [len(each.agents) for each in self._samples]
        )
        kinds["agents"] = np.concatenate([each.agents for each in self._samples])
        kinds["count"] = 1
        # An event may raise λ, and so magnify what the grid had to resolve before it.
        sharpest = np.max([self._intensities(stretch) for stretch in setup.stretches], axis=0)
        kinds["scale"] = np.where(sharpest > 0, sharpest, 1)
        room = int(fineness * np.clip(_POINTS_IN_ALL // len(kinds), _FEWEST_POINTS, _MOST_POINTS))
        points, masses = np.zeros((2, len(kinds), room))
        masses[:, 0] = 1
        values = np.zeros((len(kinds), max(len(rule.value_names()) for rule in setup.rules)))
        narrow = _NARROW_FOR_SORTING if own_weight else _NARROW / fineness**4
        self._grid = Grid(
            kinds, values, points, masses, np.zeros((*points.shape, 2)), float(fineness), narrow
        )
        self._enter(0, start=True)

    def _play(self, stretch: Stretch, steps: int, conditions: Conditions) -> StepRecords:
        if stretch is not self.stretch:
            self._enter(self.setup.stretches.index(stretch), start=False)
        game, work = stretch.game_arrays, new_workspace(self._grid, conditions.batch)
        records, round_costs = new_step_records(game, 1, steps), new_round_costs(game)
        advance_grid(self._rules, self._grid, work, game, round_costs, conditions, records.data[0])
        return records

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._grid = Grid._make(map(copy.copy, self._grid))
        return twin

    def shift(self, log_odds: Floats, afresh: bool = False) -> None:
        grid, cohorts = self._grid, self.stretch.game_arrays.cohorts
        if afresh:
            grid.kinds["count"], grid.points[:, 0], grid.masses[:, 0] = 1, 0, 1
        leads = log_odds[cohorts["first_slot"]] - log_odds[cohorts["stop_slot"] - 1]
        intensities = self._intensities(self.stretch)
        moves = leads[grid.kinds["cohort"]] / np.where(intensities, intensities, 1)
        grid.points[:, : grid.kinds["count"].max()] += moves[:, None]

    @property
    def steps_at_once(self) -> int:
        outcomes = min(self.setup.batch + 1, 16)
        return max(1, int(1024 / (self.distinct * outcomes) ** 0.5))

    @property
    def size(self) -> int:
        return 4 * self._grid.points.nbytes

    def choice_products(self, cohort: int) -> Floats:
        grid = self._grid
        own, most = grid.kinds["cohort"] == cohort, grid.kinds["count"].max()
        in_use = np.arange(most) < grid.kinds["count"][own, None]
        weights = in_use * grid.masses[own, :most] * grid.kinds["agents"][own, None]
        twin = self.copy()  # whose next step leaves the chances of these points behind
        twin.advance(self.stretch, range(1))
        size = len(self.setup.cohorts[cohort].strategies)
        chances = twin._grid.chances[own, :most, :size]
        return np.einsum("kp,kpi,kpj->ij", weights / weights.sum(), chances, chances)

    def _intensities(self, stretch: Stretch) -> Floats:
        index = self.setup.stretches.index(stretch)
        return np.concatenate(
            [
                np.full(len(sample.agents), behaviour.rule(sample.parameters[index]).intensity())
                for sample, behaviour in zip(self._samples, stretch.behaviours, strict=True)
            ]
        )

    def _enter(self, index: int, start: bool) -> None:
        self.stretch, grid = self.setup.stretches[index], self._grid
        for position, (_, by_stretch, file_rows) in enumerate(self._samples):
            own, parameters = grid.kinds["cohort"] == position, by_stretch[index]
            rule = self.stretch.behaviours[position].rule
            grid.kinds["rule"][own] = self._rules.position(rule)
            values = parameters | (rule.first_state(parameters) if start else {})
            for column, each in enumerate(values.values()):
                grid.values[own, column] = each
            if start:
                starts = first_attractions(
                    self.setup.cohorts[position], rule, parameters, file_rows
                )
                grid.kinds["level"][own] = (starts[0] + starts[-1]) / 2
                grid.points[own, 0] = starts[0] - starts[-1]
