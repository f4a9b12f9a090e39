"""Recognising a limit that is the paper's one-dimensional map."""

from simulator.model.setup import Stretch
from simulator.theory.sewa import SEWAMap
from simulator.theory.sewa.parameters import LARGEST_INTENSITY


def as_sewa_map(stretch: Stretch, kind: str) -> SEWAMap | None:
    """The map that the limit settles to, or None if it is not one.

    That takes one group of identical agents with δ = 1, two open strategies and affine costs. The
    adiabatic limit with counterfactual costs has a_N = a(N - 1)/N, and b_N in place of b.
    """
    game, cohort, behaviour = stretch.game, stretch.cohorts[0], stretch.behaviours[0]
    if len(stretch.cohorts) > 1 or len(cohort.strategies) != 2 or not behaviour.is_ewa:
        return None
    if behaviour.distributions or not all(map(game.is_open, cohort.strategies)):
        return None
    ewa = behaviour.common_parameters
    first, second = (set(game.strategies[name]) for name in cohort.strategies)
    own = 1 / cohort.size if kind == "adiabatic" and cohort.counterfactual else 0.0
    slope = lead = 0.0  # c₁ - c₂ = slope·x - lead
    for index in first ^ second:
        resource = game.resources[index]
        terms = resource.cost.terms
        if not resource.cost.is_affine:
            return None
        steep = sum(t.coefficient / t.capacity for t in terms if t.power) * game.demand
        flat = sum(t.coefficient for t in terms if not t.power)
        flat += resource.toll + resource.shock * resource.shock_probability
        slope += steep * (1 - own)
        lead += -flat - steep * own if index in first else flat + steep
    a = ewa["lambda"] * (1 - ewa["eta"] * (1 - ewa["kappa"])) * slope
    if ewa["delta"] != 1 or not (0 < a <= LARGEST_INTENSITY and 0 < lead < slope):
        return None
    return SEWAMap(a=a, b=lead / slope, sigma=1 - ewa["eta"])
