"""Agent-based EWA learning in congestion games, and its deterministic limits.

Names load when first used, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from simulator.errors import EwasimError, InputError, RunFolderError
from simulator.version import VERSION as __version__

if TYPE_CHECKING:
    from simulator.comparison.comparison import compare
    from simulator.engine.mesa_agent import EWAAgent
    from simulator.engine.mesa_model import EWAModel
    from simulator.estimation.fitting import estimate
    from simulator.estimation.foregone import build_panel
    from simulator.loading import load_scenario
    from simulator.runs.export import export, long_panel
    from simulator.runs.launch import run
    from simulator.storage.run import Run, open_run
    from simulator.studies.scaling import scaling
    from simulator.studies.smallest_population import smallest_population
    from simulator.studies.split_gap import split_gap
    from simulator.theory.equilibria import equilibrium
    from simulator.theory.limit_tables import limit_trace, predict_noise
    from simulator.theory.poster import chaotic_game
    from simulator.theory.sewa import SEWAMap
    from simulator.views.report import report

_HOMES = {
    "EWAAgent": "engine.mesa_agent",
    "EWAModel": "engine.mesa_model",
    "Run": "storage.run",
    "SEWAMap": "theory.sewa",
    "build_panel": "estimation.foregone",
    "chaotic_game": "theory.poster",
    "compare": "comparison.comparison",
    "equilibrium": "theory.equilibria",
    "estimate": "estimation.fitting",
    "export": "runs.export",
    "limit_trace": "theory.limit_tables",
    "load_scenario": "loading",
    "long_panel": "runs.export",
    "open_run": "storage.run",
    "predict_noise": "theory.limit_tables",
    "report": "views.report",
    "run": "runs.launch",
    "scaling": "studies.scaling",
    "smallest_population": "studies.smallest_population",
    "split_gap": "studies.split_gap",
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
