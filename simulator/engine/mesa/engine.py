"""`MesaEngine`: an `EWAModel` behind the engines' contract."""

from typing import Any

import numpy as np

from simulator.compiled.jit import Integers
from simulator.compiled.team import PROGRESS, raise_if_stopped
from simulator.engine.contract import Engine, EngineNeeds
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import StepRecords

_SECONDS_PER_ROUND, _SECONDS_PER_AGENT = 1e-4, 6e-6
_BYTES_PER_AGENT = 1500


class MesaEngine(Engine):
    """One replicate. An agent may hold anything, so there is no state to checkpoint."""

    name = "mesa"
    is_compiled = False

    def __init__(self, setup: Setup, replicates: range, threads: int, agent_class: Any) -> None:
        from simulator.engine.mesa.agent import EWAAgent  # Mesa is slow to import
        from simulator.engine.mesa.model import EWAModel

        super().__init__(setup, replicates, threads, agent_class)
        (replicate,) = replicates
        self.state = {}
        self._model = EWAModel(setup, replicate, agent_class or EWAAgent)
        self._model.datacollector = None

    @classmethod
    def needs(cls, setup: Setup, may_bundle: bool) -> EngineNeeds:
        batch_bytes = 8 * setup.batch * (1 + len(setup.slots))
        seconds = _SECONDS_PER_ROUND + _SECONDS_PER_AGENT * setup.agents
        return EngineNeeds(seconds, memory=setup.agents * (_BYTES_PER_AGENT + batch_bytes))

    def advance(self, stretch: Stretch, steps: range, signals: Integers) -> StepRecords:
        played = []
        for _ in steps:
            raise_if_stopped(signals)
            self._model.step()
            played.append(self._model.records)
            signals[PROGRESS] += self.setup.batch
        data = np.concatenate([records.data for records in played], axis=1)
        panel = np.concatenate([records.panel for records in played], axis=1)
        return played[0]._replace(data=data, panel=panel)
