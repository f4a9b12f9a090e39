"""The Mesa model behind the engines' contract."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Integers
from simulator.compiled.team import PROGRESS, raise_if_stopped
from simulator.engine.mesa_agent import EWAAgent
from simulator.engine.mesa_model import EWAModel
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import StepRecords


class MesaEngine:
    """One replicate. An agent may hold anything, so there is no state to checkpoint."""

    width = 1

    def __init__(self, setup: Setup, replicates: range, agent_class: Any) -> None:
        self.state: dict[str, NDArray[Any]] = {}
        (replicate,) = replicates
        self._model = EWAModel(setup, replicate, agent_class or EWAAgent)
        self._model.datacollector = None

    def advance(self, stretch: Stretch, steps: range, signals: Integers) -> StepRecords:
        """Play some steps of a stretch."""
        played = []
        for _ in steps:
            raise_if_stopped(signals)
            self._model.step()
            played.append(self._model.records)
            signals[PROGRESS] += self._model.setup.batch
        data = np.concatenate([records.data for records in played], axis=1)
        panel = np.concatenate([records.panel for records in played], axis=1)
        return played[0]._replace(data=data, panel=panel)
