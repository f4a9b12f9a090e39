"""ewasim: simulate populations that learn in congestion games, and compare them with theory.

Each agent learns by experience-weighted attraction (EWA): it keeps a score for each strategy,
chooses at random in favour of high scores, and updates them from its payoffs. The limit is the
deterministic path that infinitely many such agents would follow.

A scenario states the game, the population and the run. Wherever one is asked for, give the path of
a YAML file, the name of a shipped example (`ewasim examples` lists them) or a dict.

==========================  ====================================================================
to                          use
==========================  ====================================================================
simulate                    run, open_run, load_scenario
compare with the limit      compare, scaling, split_gap, smallest_population
work out the theory alone   limit_trace, predict_noise, equilibrium, SEWAMap, chaotic_game
predict what agents do      attraction_distribution, predict_sorting
solve a finite population   exact_law
fit EWA to choices          estimate, build_panel
write files                 export, long_panel, report
write a rule in Python      EWAModel, EWAAgent
==========================  ====================================================================

Each has its own help, such as ``help(simulator.run)``. Bad input raises `InputError`, whose message
gives the cause and a fix. To add a compiled rule, which can be estimated, see the manual's page
adding-a-rule.md.

Examples
--------
>>> import simulator
>>> run = simulator.run("stable", overrides={"population.agents": 1000, "run.replicates": 2})
>>> run.trace.query("strategy == 'route1'")["share"].mean().round(2).item()
0.42
>>> print(simulator.compare(run).verdict)
The sEWA limit has a fixed point. With 1,000 agents the run shows a fixed point in 2 of 2 ...
"""

import importlib
from typing import TYPE_CHECKING, Any

from simulator.errors import EwasimError, InputError, RunFolderError
from simulator.version import VERSION as __version__

if TYPE_CHECKING:
    from simulator.comparison.comparison import compare
    from simulator.engine.mesa.agent import EWAAgent
    from simulator.engine.mesa.model import EWAModel
    from simulator.estimation.estimate import estimate
    from simulator.estimation.panel.build_panel import build_panel
    from simulator.loading import load_scenario
    from simulator.runs.export import export, long_panel
    from simulator.runs.launch import run
    from simulator.storage.run import Run, open_run
    from simulator.studies.scaling import scaling
    from simulator.studies.smallest_population import smallest_population
    from simulator.studies.split_gap import split_gap
    from simulator.theory.equilibria import equilibrium
    from simulator.theory.exact.law import exact_law
    from simulator.theory.kinetic.tables import attraction_distribution, predict_sorting
    from simulator.theory.limit_tables import limit_trace, predict_noise
    from simulator.theory.poster import chaotic_game
    from simulator.theory.sewa import SEWAMap
    from simulator.views.report import report

# Each name is imported when it is first used, so that the command line starts quickly.
_HOMES = {
    "EWAAgent": "engine.mesa.agent",
    "EWAModel": "engine.mesa.model",
    "Run": "storage.run",
    "SEWAMap": "theory.sewa",
    "attraction_distribution": "theory.kinetic.tables",
    "build_panel": "estimation.panel.build_panel",
    "chaotic_game": "theory.poster",
    "compare": "comparison.comparison",
    "equilibrium": "theory.equilibria",
    "estimate": "estimation.estimate",
    "exact_law": "theory.exact.law",
    "export": "runs.export",
    "limit_trace": "theory.limit_tables",
    "load_scenario": "loading",
    "long_panel": "runs.export",
    "open_run": "storage.run",
    "predict_noise": "theory.limit_tables",
    "predict_sorting": "theory.kinetic.tables",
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
    "attraction_distribution",
    "build_panel",
    "chaotic_game",
    "compare",
    "equilibrium",
    "estimate",
    "exact_law",
    "export",
    "limit_trace",
    "load_scenario",
    "long_panel",
    "open_run",
    "predict_noise",
    "predict_sorting",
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
