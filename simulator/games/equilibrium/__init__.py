"""Equilibria of a continuum of users, on road networks and in games with listed strategies."""

from simulator.games.equilibrium.demand import DemandClass
from simulator.games.equilibrium.flows import Flows
from simulator.games.equilibrium.logit import logit_equilibrium
from simulator.games.equilibrium.optimum import Optimum, price_of_anarchy, system_optimum
from simulator.games.equilibrium.stability import critical_intensity
from simulator.games.equilibrium.wardrop import relative_gap, wardrop_equilibrium

__all__ = [
    "DemandClass",
    "Flows",
    "Optimum",
    "critical_intensity",
    "logit_equilibrium",
    "price_of_anarchy",
    "relative_gap",
    "system_optimum",
    "wardrop_equilibrium",
]
