"""The sEWA map: how infinitely many simplified EWA agents move between two routes.

`SEWAMap` answers questions about one set of parameters, and `scan`, `late_orbits` and `regime_grid`
about many at once. Equation and theorem numbers are those of Bielawski, Chotibut, Falniowski,
Misiurewicz and Piliouras, "Memory loss can prevent chaos in games dynamics" (2023).
"""

from simulator.theory.sewa.attractors import Attractor
from simulator.theory.sewa.cascade import Cascade, period_doublings
from simulator.theory.sewa.costs import TimeAverages
from simulator.theory.sewa.equilibrium import (
    predictable_band,
    stability_boundary,
    stability_threshold,
    universal_threshold,
)
from simulator.theory.sewa.grid import Scan, late_orbits, scan
from simulator.theory.sewa.map import SEWAMap
from simulator.theory.sewa.periodic import Cycle
from simulator.theory.sewa.regimes import REGIMES, regime_grid
from simulator.theory.sewa.step import to_log_odds, to_share
from simulator.theory.sewa.weights import discounted_weights_orbit

__all__ = [
    "REGIMES",
    "Attractor",
    "Cascade",
    "Cycle",
    "SEWAMap",
    "Scan",
    "TimeAverages",
    "discounted_weights_orbit",
    "late_orbits",
    "period_doublings",
    "predictable_band",
    "regime_grid",
    "scan",
    "stability_boundary",
    "stability_threshold",
    "to_log_odds",
    "to_share",
    "universal_threshold",
]
