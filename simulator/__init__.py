"""Agent-based EWA learning in congestion games, and its deterministic limits.

Names load when first used, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from simulator.errors import EwasimError, InputError, RunFolderError
from simulator.version import VERSION as __version__

if TYPE_CHECKING:
    from simulator.engine.mesa_agent import EWAAgent
    from simulator.engine.mesa_model import EWAModel
    from simulator.estimation.fitting import estimate
    from simulator.estimation.foregone import build_panel
    from simulator.runs.comparison import compare
    from simulator.runs.equilibria import equilibrium
    from simulator.runs.export import export, long_panel
    from simulator.runs.launch import run
    from simulator.runs.limits import limit_trace, predict_noise
    from simulator.runs.result import Run, open_run
    from simulator.runs.studies import scaling, smallest_population, split_gap
    from simulator.scenario.loading import load_scenario
    from simulator.theory.poster import chaotic_game
    from simulator.theory.sewa import SEWAMap
    from simulator.views.report import report

_HOMES = {
    "EWAAgent": "engine.mesa_agent",
    "EWAModel": "engine.mesa_model",
    "Run": "runs.result",
    "SEWAMap": "theory.sewa",
    "build_panel": "estimation.foregone",
    "chaotic_game": "theory.poster",
    "compare": "runs.comparison",
    "equilibrium": "runs.equilibria",
    "estimate": "estimation.fitting",
    "export": "runs.export",
    "limit_trace": "runs.limits",
    "load_scenario": "scenario.loading",
    "long_panel": "runs.export",
    "open_run": "runs.result",
    "predict_noise": "runs.limits",
    "report": "views.report",
    "run": "runs.launch",
    "scaling": "runs.studies",
    "smallest_population": "runs.studies",
    "split_gap": "runs.studies",
}

__all__ = [
    "EWAAgent",
    "EWAModel",
    "EwasimError",
    "InputError",
    "Run",
    "RunFolderError",
    "SEWAMap",
    "__version__",
    "build_panel",
    "chaotic_game",
    "compare",
    "equilibrium",
    "estimate",
    "export",
    "limit_trace",
    "load_scenario",
    "long_panel",
    "open_run",
    "predict_noise",
    "report",
    "run",
    "scaling",
    "smallest_population",
    "split_gap",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simulator' has no attribute '{name}'")
    return getattr(importlib.import_module(f"simulator.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
