"""Which limits a scenario has, and following any of them by its name."""

import dataclasses

import numpy as np

from simulator.compiled.jit import Integers
from simulator.model.setup import Setup
from simulator.scenario.spec import limit_kind
from simulator.theory.kinetic.sharing import shared_solution
from simulator.theory.limit import Limit
from simulator.theory.limit_path import LimitPath, follow_from_start
from simulator.theory.node_limit import NodeLimit
from simulator.theory.nodes import needs_quadrature


def default_limits(setup: Setup) -> list[str]:
    """The limits that summaries compare with, the main one first."""
    if setup.is_sewa or not setup.has_own_limits:
        kinds = ["sewa"]
    else:
        kinds = ["mean_field", "sewa"] if setup.has_sewa_limit else ["mean_field"]
        if setup.learns_from_own_choice and not setup.kinetic_obstacle:
            kinds.insert(0, "kinetic")
    kinds += setup.further_limits
    return list(dict.fromkeys(kinds))


def is_same_limit(setup: Setup, kind: str, other: str) -> bool:
    """Whether two names stand for one path, as `sewa` and `mean_field` do for sEWA agents."""
    alike = {"mean_field"}
    alike |= {"sewa"} if setup.is_sewa else set()
    alike |= set() if setup.learns_from_own_choice else {"kinetic"}
    return kind == other or {kind, other} <= alike


def is_approached(setup: Setup, kind: str) -> bool:
    """Whether ever more agents, at the setup's own batch, would follow this limit."""
    in_reach = setup.has_own_limits and not setup.kinetic_obstacle
    tends_to = "mean_field" if kind == "adiabatic" else kind
    return in_reach and is_same_limit(setup, tends_to, "kinetic")


def new_limit(setup: Setup, kind: str) -> Limit:
    """The limit at step 0."""
    kind = _simplest_kind(setup, kind)
    return shared_solution(setup).start() if kind == "kinetic" else NodeLimit(setup, kind)


def follow_limit(setup: Setup, kind: str, signals: Integers | None = None) -> list[LimitPath]:
    """One LimitPath for each stretch."""
    kind = _simplest_kind(setup, kind)
    if kind == "kinetic":
        return shared_solution(setup, signals).paths
    limit = NodeLimit(setup, kind)
    paths = [dataclasses.replace(each, setup=setup) for each in follow_from_start(limit, signals)]
    if kind == "adiabatic" or not needs_quadrature(limit.setup):
        return paths
    coarse = follow_from_start(NodeLimit(setup, kind, coarse=True), signals)
    return [
        dataclasses.replace(path, error=np.abs(path.mean_shares - other.mean_shares))
        for path, other in zip(paths, coarse, strict=True)
    ]


def follow_own_limit(setup: Setup) -> list[LimitPath]:
    """The limit that more agents approach or, if that is out of reach, the mean field."""
    return follow_limit(setup, "mean_field" if setup.kinetic_obstacle else "kinetic")


def _simplest_kind(setup: Setup, kind: str) -> str:
    if (kind := limit_kind(kind)) != "sewa":
        setup.check_has_own_limits(kind)
    return "mean_field" if kind == "kinetic" and not setup.learns_from_own_choice else kind
