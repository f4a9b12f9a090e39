"""One small game, with the model's equations written out apart from the engines.

Its strategies overlap, a cost is curved, and η, δ, κ and E all differ, so that no slip in an
engine can hide behind a special case.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval

from simulator.compiled.jit import Floats

DEMAND, ENDOWMENT, INTENSITY, ETA, KAPPA, EXPERIENCE = 1.5, 3.0, 1.2, 0.8, 0.3, 1.5
START = np.array([0.3, 0.0, 0.5])
_COSTS = {"north": [0.2, 1.0], "south": [0.1, 0.3, 0.6], "bridge": [0.0, 0.5]}
_STRATEGIES = {"a": ["north"], "b": ["south", "bridge"], "c": ["north", "bridge"]}
_USES = np.array([[name in used for name in _COSTS] for used in _STRATEGIES.values()], float)


class SmallGame(NamedTuple):
    """The game that most checks play, both as a scenario and as equations.

    With `alike`, agents have δ = 1 and observed costs, and so keep equal attractions.
    """

    agents: int
    alike: bool

    @property
    def delta(self) -> float:
        """The weight of foregone payoffs."""
        return 1.0 if self.alike else 0.6

    def scenario(self) -> dict[str, Any]:
        """The game and the population, as a user states them."""
        resources = {name: {"polynomial": cost} for name, cost in _COSTS.items()}
        game = {"kind": "congestion", "demand": DEMAND, "endowment": ENDOWMENT}
        learning = {"lambda": INTENSITY, "eta": ETA, "delta": self.delta, "kappa": KAPPA}
        return {
            "game": game | {"resources": resources, "strategies": _STRATEGIES},
            "population": {
                "agents": self.agents,
                "learning": learning | {"initial_experience": EXPERIENCE},
                "foregone": "observed" if self.alike else "counterfactual",
                "initial_attractions": START,
            },
        }

    def gains(self, shares: Floats, north_toll: float = 0.0) -> Floats:
        """[δ + (1 - δ)·1(chosen)]·π at these shares, as [chosen, strategy]."""
        own_weight = 0.0 if self.alike else DEMAND / self.agents
        loads = DEMAND * shares @ _USES + own_weight * (1 - _USES)
        costs = np.transpose(
            [polyval(*each) for each in zip(loads.T, _COSTS.values(), strict=True)]
        )
        payoffs = ENDOWMENT - (costs + np.array([north_toll, 0, 0])) @ _USES.T
        return (self.delta + (1 - self.delta) * np.eye(len(START))) * payoffs


def learn(attractions: Floats, gains: Floats, experience: float) -> tuple[Floats, float]:
    """E′ = η(1 - κ)E + 1 and Q′ = (ηEQ + gain)/E′ (Camerer and Ho, 1999)."""
    aged = ETA * (1 - KAPPA) * experience + 1
    return (ETA * experience * attractions + gains) / aged, aged


def logit(attractions: Floats) -> Floats:
    """p ∝ exp(λQ), along the last axis."""
    weights = np.exp(INTENSITY * attractions)
    return weights / weights.sum(axis=-1, keepdims=True)
