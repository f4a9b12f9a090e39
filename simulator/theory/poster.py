"""The corollary of Palaiopanos, Panageas and Piliouras: Hedge is chaotic in some game, at any ε."""

import math
from typing import Any

from simulator.scenario.fields import number

_CHAOTIC_A, _CHAOTIC_B = 24.0, 0.75  # the map of their second two-agent game


def chaotic_game(epsilon: float, players: int, steps: int = 200) -> dict[str, Any]:
    """A scenario of two or more players, in whose adiabatic limit Hedge is Li-Yorke chaotic.

    From a common start, n players with counterfactual costs follow the sEWA map with
    a_n = a(n - 1)/n and b_n = b + (2b - 1)/(n - 1). The two routes' slopes are chosen to make these
    24 and 3/4, where the map has a point of period 3 and a positive Lyapunov exponent.
    """
    epsilon = number(1e-20, 1, strict="high").read(epsilon)
    players = number(2, 10**12, whole=True).read(players)
    b = (_CHAOTIC_B * (players - 1) + 1) / (players + 1)
    slopes = _CHAOTIC_A / (players - 1) / -math.log1p(-epsilon)
    resources = {
        "route1": {"polynomial": [0, (1 - b) * slopes]},
        "route2": {"polynomial": [0, b * slopes]},
    }
    return {
        "name": "chaotic-hedge",
        "game": {"kind": "congestion", "demand": "agents", "resources": resources},
        "population": {"agents": players, "learning": {"epsilon": epsilon}, "initial_split": 0.3},
        "run": {"steps": steps, "limits": ["adiabatic"]},
    }
