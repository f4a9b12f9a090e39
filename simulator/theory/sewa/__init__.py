"""The one-dimensional sEWA map of two routes: its equilibrium, cycles, chaos and costs."""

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
