"""A scenario's equilibria, and the stability of learning at them."""

import dataclasses
import functools
import html
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from simulator.compiled.jit import Floats
from simulator.errors import EwasimError, InputError
from simulator.games import equilibrium as solve
from simulator.games.equilibrium import DemandClass, Flows
from simulator.loading import ScenarioSource, load_single
from simulator.model.setup import Setup
from simulator.theory.limits import follow_limit, is_approached
from simulator.theory.long_run import LongRun, settled_exponent
from simulator.theory.nodes import quadrature

_MOST_CLASSES = 50_000
_FIGURES = (
    "beckmann",
    "relative_gap",
    "total_cost",
    "social_cost",
    "revenue",
    "optimal_social_cost",
    "price_of_anarchy",
)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Equilibrium:
    """A game's equilibria for a continuum of agents, from `equilibrium`.

    Each figure is solved for when it is first used. A network's Wardrop and optimal flows are those
    of its stated trips on the whole network. The logit flows and the stability figures are those of
    its agents, on their paths.

    Attributes
    ----------
    setup
        The scenario, resolved into the model that is solved.
    stretch
        Which stretch between events is solved, from 0.

    Examples
    --------
    >>> import simulator
    >>> solved = simulator.equilibrium("pigou")
    >>> round(solved.price_of_anarchy, 4)
    1.3333
    >>> solved.resources[["resource", "load", "optimal_load", "marginal_toll"]].round(3)
      resource  load  optimal_load  marginal_toll
    0    short   1.0           0.5            0.5
    1     long   0.0           0.5            0.0
    """

    setup: Setup
    stretch: int

    @property
    def beckmann(self) -> float:
        """Σ ∫ (cost + toll) d load at the Wardrop equilibrium, which minimises it."""
        return self._wardrop.beckmann

    @property
    def relative_gap(self) -> float:
        """The part of all payments that agents could still save by switching."""
        return self._wardrop.relative_gap

    @property
    def total_cost(self) -> float:
        """Σ load·cost at the Wardrop equilibrium, tolls apart."""
        return self._wardrop.total_cost

    @property
    def social_cost(self) -> float:
        """An agent's mean cost at the Wardrop equilibrium, tolls apart."""
        return self._wardrop.social_cost

    @property
    def revenue(self) -> float:
        """An agent's mean toll at the Wardrop equilibrium."""
        return self._wardrop.revenue / self._wardrop.demand

    @property
    def optimal_social_cost(self) -> float:
        """The least mean cost of any flows."""
        return self._optimum.flows.social_cost

    @property
    def price_of_anarchy(self) -> float | None:
        """`social_cost` over `optimal_social_cost`, or None unless the latter is above 0."""
        return solve.price_of_anarchy(self._wardrop, self._optimum)

    @functools.cached_property
    def critical_lambda(self) -> float | None:
        """The agents' mean λ at which the sEWA map's fixed point loses stability.

        All agents' λ are scaled together. It is infinite if the fixed point stays stable, and None
        if it cannot be found, in which case `notes` says why.
        """
        return self._or_note("critical_lambda", self._critical_lambda)

    @functools.cached_property
    def lyapunov(self) -> tuple[float, float]:
        """The mean-field limit's largest Lyapunov exponent, and its standard error."""
        return settled_exponent(self._long_run)

    @property
    def regime(self) -> tuple[str, int | None]:
        """Where the mean-field limit ends up, as `compare` names it, and its period."""
        return self._long_run.regime, self._long_run.period or None

    @property
    def resources(self) -> pd.DataFrame:
        """For each resource: its Wardrop, logit and optimal loads, and its marginal-cost toll.

        The logit loads are the sEWA map's fixed point, with precision λ/σ.
        """
        wardrop, optimum = self._wardrop, self._optimum
        closed = np.array([resource.closed for resource in self._resources])
        columns = {
            "resource": [resource.name for resource in self._resources],
            "load": wardrop.loads,
            "cost": np.where(closed, np.nan, wardrop.costs),
            "toll": wardrop.tolls,
            "logit_load": self._logit.loads if self._logit else np.nan,
            "optimal_load": optimum.flows.loads,
            "marginal_toll": optimum.marginal_tolls,
        }
        return pd.DataFrame(columns)

    @functools.cached_property
    def _remarks(self) -> list[str]:
        return list(self.setup.roads.trips.notes) if self.setup.roads else []

    @property
    def notes(self) -> list[str]:
        """What to know about the figures solved so far, such as that they may not be unique."""
        return list(
            dict.fromkeys([*self._remarks, *self._wardrop.caveats, *self._optimum.flows.caveats])
        )

    def figures(self, learning: bool = True) -> dict[str, Any]:
        """Gather the single numbers, under the keys of `ewasim equilibrium --json`.

        Parameters
        ----------
        learning
            Whether to include the logit equilibrium and the stability of learning, which take
            longest.

        Returns
        -------
        dict
            Each figure by name.
        """
        stretch = self.setup.stretches[self.stretch]
        found = {"from_step": stretch.first_step, "to_step": stretch.stop_step - 1}
        found |= {name: getattr(self, name) for name in _FIGURES}
        if not learning:
            return found
        regime = self._or_note("regime of the mean-field limit", lambda: self.regime)
        lyapunov = self.lyapunov if regime else (None, None)
        return found | {
            "logit_social_cost": self._logit and self._logit.social_cost,
            "critical_lambda": self.critical_lambda,
            **dict(zip(("limit_regime", "limit_period"), regime or (None, None), strict=True)),
            **dict(zip(("lyapunov", "lyapunov_se"), lyapunov, strict=True)),
        }

    def __repr__(self) -> str:
        return f"<Equilibrium: social cost {self.social_cost:.6g}, gap {self.relative_gap:.1e}>"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(repr(self)[1:-1])}</p>{self.resources.to_html(max_rows=20)}"

    @functools.cached_property
    def _long_run(self) -> LongRun:
        if not is_approached(self.setup, "mean_field") and self.setup.has_own_limits:
            self._remarks.append(
                "The regime and the exponent are the mean-field limit's. With δ < 1 or shocks, "
                "more agents alone do not approach it."
            )
        return follow_limit(self.setup, "mean_field")[self.stretch].regime

    @property
    def _resources(self) -> Any:
        return self.setup.stretches[self.stretch].game.resources

    def _class(self, index: int, agents: float) -> DemandClass:
        game, cohort = self.setup.stretches[self.stretch].game, self.setup.cohorts[index]
        demand = agents * game.demand / self.setup.agents
        return DemandClass(
            demand, [game.strategies[name] for name in cohort.strategies], cohort.group
        )

    @functools.cached_property
    def _demand(self) -> Any:
        if roads := self.setup.roads:
            return roads.trips_at(self.setup.stretches[self.stretch].game.demand)
        return [self._class(index, cohort.size) for index, cohort in enumerate(self.setup.cohorts)]

    @functools.cached_property
    def _wardrop(self) -> Flows:
        return solve.wardrop_equilibrium(self._resources, self._demand)

    @functools.cached_property
    def _optimum(self) -> solve.SystemOptimum:
        return solve.system_optimum(self._resources, self._demand)

    @functools.cached_property
    def _learners(self) -> tuple[list[DemandClass], Floats, Floats]:
        """A class for each kind of sEWA agent, with its λ and η."""
        sewa, classes, rates, etas = self.setup.as_sewa(), [], [], []
        for index in range(len(sewa.cohorts)):
            agents, by_stretch, _ = quadrature(sewa, index)
            classes += [self._class(index, weight) for weight in agents]
            rates.append(np.broadcast_to(by_stretch[self.stretch]["lambda"], agents.shape))
            etas.append(np.broadcast_to(by_stretch[self.stretch]["eta"], agents.shape))
            if len(classes) > _MOST_CLASSES:
                raise InputError(
                    "there are too many kinds of agent", "use groups, not distributions"
                )
        return classes, np.concatenate(rates), np.concatenate(etas)

    @functools.cached_property
    def _logit(self) -> Flows | None:
        def flows() -> Flows:
            classes, rates, etas = self._learners
            precision = np.divide(rates, 1 - etas, np.where(rates, math.inf, 0.0), where=etas < 1)
            return solve.logit_equilibrium(self._resources, classes, precision)

        return self._or_note("logit equilibrium", flows)

    def _critical_lambda(self) -> float:
        classes, rates, etas = self._learners
        mean = np.average(rates, weights=[each.demand for each in classes])
        return solve.critical_intensity(
            self._resources, classes, etas, rates / mean if mean else 1.0
        )

    def _or_note(self, name: str, work_out: Any) -> Any:
        try:
            return work_out()
        except EwasimError as error:
            self._remarks.append(f"There is no {name}: {getattr(error, 'cause', error)}.")
            return None


def equilibrium(
    scenario: ScenarioSource, stretch: int = 0, *, overrides: Mapping[str, Any] | None = None
) -> Equilibrium:
    """Solve a scenario's game for its Wardrop, logit and system-optimal flows.

    Parameters
    ----------
    scenario
        The path of a YAML file, an example's name, a dict, or a loaded `Scenario`.
    stretch
        Which stretch between events, from 0. The last is -1.
    overrides
        Values to set first, by key, such as ``{"population.agents": 100}``.

    Returns
    -------
    Equilibrium
        The flows, their costs, and the λ at which learning turns unstable.

    Examples
    --------
    In Braess's paradox, opening a shortcut makes every trip dearer:

    >>> import simulator
    >>> [round(simulator.equilibrium("braess", stretch).social_cost) for stretch in (0, 1)]
    [83, 92]
    """
    setup = load_single(scenario, overrides).setup()
    return Equilibrium(setup, setup.stretch_number(stretch))
