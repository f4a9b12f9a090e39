"""The corollary of Palaiopanos, Panageas and Piliouras: Hedge is chaotic in some game, at any ε."""

import math
from typing import Any

from simulator.scenario.fields import number

_CHAOTIC_A, _CHAOTIC_B = 24.0, 0.75  # the map of their second two-agent game


def chaotic_game(epsilon: float, players: int, steps: int = 200) -> dict[str, Any]:
    """Build a game in which the exponential rule (Hedge) is chaotic at a given learning rate.

    From a common start, n players with counterfactual costs follow the sEWA map with
    a_n = a(n − 1)/n and b_n = b + (2b − 1)/(n − 1). The two routes' slopes are chosen to make these
    24 and 3/4, where the map has a point of period 3 and a positive Lyapunov exponent. The chaos is
    that of the `adiabatic` limit, in which players see expected costs.

    Parameters
    ----------
    epsilon
        The learning rate ε = 1 − exp(−λ), strictly between 0 and 1.
    players
        The number of players, n, at least 2.
    steps
        The scenario's number of steps.

    Returns
    -------
    dict
        A scenario, for `run` or `limit_trace`.

    Examples
    --------
    >>> import simulator
    >>> game = simulator.chaotic_game(epsilon=0.1, players=5)
    >>> trace = simulator.limit_trace(game, "adiabatic")
    >>> trace.query("strategy == 'route1'")["share"].head(3).round(3).tolist()
    [0.3, 1.0, 0.981]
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
