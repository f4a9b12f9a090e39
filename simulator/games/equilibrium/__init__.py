"""Equilibria of a continuum of users, on road networks and in games with listed strategies.

Users act on a resource's generalised cost: its cost at the load, plus its toll, plus its mean
shock. In this package "cost" means that, unless a docstring says that tolls are left out.
"""

from simulator.games.equilibrium.demand import DemandClass
from simulator.games.equilibrium.flows import Flows
from simulator.games.equilibrium.logit import logit_equilibrium
from simulator.games.equilibrium.optimum import SystemOptimum, price_of_anarchy, system_optimum
from simulator.games.equilibrium.stability import critical_intensity
from simulator.games.equilibrium.wardrop import relative_gap, wardrop_equilibrium

__all__ = [
    "DemandClass",
    "Flows",
    "SystemOptimum",
    "critical_intensity",
    "logit_equilibrium",
    "price_of_anarchy",
    "relative_gap",
    "system_optimum",
    "wardrop_equilibrium",
]
