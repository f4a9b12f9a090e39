"""What the sliders may change in a scenario. All else stays as the scenario has it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from simulator.errors import InputError
from simulator.loading import load_scenario
from simulator.model.behaviour import Behaviour
from simulator.scenario.scenario import Scenario

MOST_AGENTS, _MOST_CHOICES_A_STEP = 10_000, 1_000_000
_LEARNING = "population.learning."
_AGENTS, _DELTA = "population.agents", f"{_LEARNING}delta"
_SIZES = (1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1000, 2000, 3000, 5000, MOST_AGENTS)
_HUNDREDTHS = np.arange(101) / 100
_FRACTIONS: dict[str, tuple[str, str, str, Iterable[float]]] = {  # by EWA's parameter
    "eta": ("sigma", "σ", "memory loss", [0.002, 0.005, *_HUNDREDTHS]),
    "delta": ("delta", "δ", "weight on foregone payoffs", _HUNDREDTHS[::5]),
    "kappa": ("kappa", "κ", "cumulation", _HUNDREDTHS[::5]),
}


class Slider(NamedTuple):
    """A slider: the key that it sets, and its stops, which include the scenario's own value."""

    key: str
    symbol: str
    meaning: str
    stops: list[Any]

    def label(self, value: Any) -> str:
        """Such as 'N = 1,000 (agents)'."""
        if isinstance(value, str):
            return f"{self.symbol}: {value}"
        return (
            f"{self.symbol} = {value:{',' if isinstance(value, int) else '.4g'}} ({self.meaning})"
        )


class Sliders:
    """A scenario's sliders, their `start` values by key, and `notes` on what they cannot do."""

    def __init__(self, scenario: Scenario) -> None:
        self.sliders, self.start, self.notes = list[Slider](), dict[str, Any](), list[str]()
        self._setup = setup = scenario.setup()
        self._stated = scenario.stated
        self._base = scenario.cell(0) if scenario.sweep.axes else scenario
        if scenario.sweep.axes:
            self.notes.append(
                "This is the sweep's first cell. Pin its keys with --set for another."
            )
        if len(setup.stretches) > 1:
            self.notes.append("The sliders set the start, and the scenario's events still follow.")
        self._add_agents()
        self._add_rate()
        if scenario.stated("game.kind") == "two_route":
            self._add(
                "game.b", "b", "Nash equilibrium", _HUNDREDTHS[1:-1], scenario.stated("game.b")
            )
        for name in _FRACTIONS:
            if name in self._behaviour.stated:
                self._add_fraction(name)
        if not any(group.foregone for group in scenario.stated("population.groups")):
            foregone = scenario.stated("population.foregone") or "counterfactual"
            stops = ["counterfactual", "observed"]
            self._add("population.foregone", "foregone costs", "", stops, foregone)
        self._check_start()

    def scenario(self, values: Mapping[str, Any]) -> Scenario:
        """The scenario with the sliders at these values. Raises InputError if there is none."""
        changes = {**values, "description": None}
        if self._setup.engine == "counts":  # which most settings would not suit
            changes["run.engine"] = "arrays"
        if endowment := self.supplied_endowment(values):
            changes["game.endowment"] = endowment
        scenario = load_scenario(self._base, changes, origin="the sliders")
        if scenario.setup().agents * scenario.setup().batch > _MOST_CHOICES_A_STEP:
            cause = f"a step of over {_MOST_CHOICES_A_STEP:,} choices is too slow to watch"
            raise InputError(cause, "lower population.agents or population.batch, as with --set")
        return scenario

    def supplied_endowment(self, values: Mapping[str, Any]) -> float | None:
        """With δ < 1 a scenario must state one. The demand keeps two routes' payoffs positive."""
        if values.get(_DELTA, 1) < 1 and self._stated("game.endowment") is None:
            return self._setup.stretches[0].game.demand
        return None

    @property
    def _behaviour(self) -> Behaviour:
        return self._setup.stretches[0].behaviours[0]

    def _add(self, key: str, symbol: str, meaning: str, stops: Iterable[Any], value: Any) -> None:
        value = float(f"{value:.14g}") if isinstance(value, float) else value
        listed = sorted({*np.array(list(stops)).tolist(), value})
        self.sliders.append(Slider(key, symbol, meaning, listed))
        self.start[key] = value

    def _add_agents(self) -> None:
        agents = self._setup.agents
        if self._stated("population.agents_from") or self._setup.has_counted_groups:
            self.notes.append("N has no slider, since the scenario counts or lists its agents.")
            return
        self._add(_AGENTS, "N", "agents", _SIZES, min(agents, MOST_AGENTS))
        if agents > MOST_AGENTS:
            self.notes.append(f"N is cut from {agents:,} to the most that play live.")
        if self._setup.demand_follows_agents:
            self.notes.append("The demand is one unit for each agent, so N changes the game too.")

    def _add_rate(self) -> None:
        behaviour = self._behaviour
        key, value = behaviour.rate.key, behaviour.rate.bounds[0]
        takes_lambda = behaviour.rate_name == "lambda"
        symbol = {"a": "a", "lambda": "λ", "epsilon": "ε"}[key]
        if not self._is_shared(symbol, "lambda", "epsilon"):
            return
        if self._stated("game.kind") == "two_route" and takes_lambda:
            a = float(behaviour.converted("lambda", value) * self._setup.stretches[0].game.demand)
            self._add(f"{_LEARNING}a", "a", "intensity of choice", np.arange(1, 109) / 2, a)
            return
        stops = [float(f"{stop:.2g}") for stop in (value or 1) * np.geomspace(0.01, 100, 41)]
        stops = [stop for stop in stops if key != "epsilon" or not takes_lambda or stop < 1]
        meaning = "learning rate" if key == "epsilon" else "intensity of choice"
        self._add(_LEARNING + key, symbol, meaning, stops, value)

    def _add_fraction(self, name: str) -> None:
        (key, symbol, meaning, stops), behaviour = _FRACTIONS[name], self._behaviour
        stated = behaviour.stated[name]
        if not self._is_shared(symbol, *([name, "eta"] if stated.key == "rho" else [name])):
            return
        if (
            key == "delta"
            and self._stated("game.endowment") is None
            and self._stated("game.kind") != "two_route"
        ):
            self.notes.append("δ has no slider, since δ < 1 needs game.endowment to be stated.")
            return
        value = stated.bounds[0]
        if key == "sigma" and stated.key != "sigma":
            value = 1 - value
        elif stated.key == "rho":
            eta = behaviour.eta_bounds[0]
            value = max(1 - value / eta, 0.0) if eta else 1.0
        self._add(_LEARNING + key, symbol, meaning, stops, float(value))

    def _is_shared(self, symbol: str, *names: str) -> bool:
        """Whether one number under population.learning holds for everyone. Notes it if not."""
        behaviours = self._setup.stretches[0].behaviours
        stated = [each.stated[name] for each in behaviours for name in names if name in each.stated]
        if not any(each.varies or "groups" in each.path for each in stated):
            return True
        self.notes.append(f"{symbol} has no slider, since groups or agents have their own.")
        return False

    def _check_start(self) -> None:
        try:
            agents = self.scenario(self.start).setup().agents
        except InputError as error:
            if self.start.get(_AGENTS) in (None, self._setup.agents):
                raise
            cause = f"the explorer plays at most {MOST_AGENTS:,} agents, and then {error.cause}"
            raise InputError(cause, "use `ewasim run` and `ewasim report` for it") from None
        if agents > MOST_AGENTS:
            cause = f"the explorer plays at most {MOST_AGENTS:,} agents, and this has {agents:,}"
            raise InputError(cause, "count or list fewer, or use `ewasim run` and `ewasim report`")
