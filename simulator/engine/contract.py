"""`Engine`: what every engine does, and what it tells the planner beforehand."""

import abc
from typing import Any, ClassVar, NamedTuple

from numpy.typing import NDArray

from simulator.compiled.jit import Integers
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import StepRecords

# On one recent core. Such figures size the pieces of work and the forecasts, and nothing else.
_SECONDS_PER_SLOT_OR_RESOURCE = 3e-8


class EngineNeeds(NamedTuple):
    """What an engine takes to play one replicate, roughly."""

    seconds_per_round: float
    memory: float  # in bytes
    lanes: float = 0  # agents times strategies, if threads can share a round
    bundle: int = 1  # replicates come cheapest in multiples of this


class Engine(abc.ABC):
    """The agents of some replicates, which it advances from step 0 on."""

    name: ClassVar[str]
    """What a scenario gives as `run.engine`."""
    is_compiled: ClassVar[bool] = True
    """If not, it plays one replicate at a time, and threads do not speed it up."""
    largest_population: ClassVar[int] = 10**6
    """How far a search for a large enough N goes, unless the user says otherwise."""

    state: dict[str, NDArray[Any]]
    """All that a checkpoint must hold, or nothing if it cannot resume."""
    width: int = 1
    """How many replicates lie side by side in its records."""

    def __init__(self, setup: Setup, replicates: range, threads: int, agent_class: Any) -> None:
        self.setup, self.replicates = setup, replicates

    @abc.abstractmethod
    def advance(self, stretch: Stretch, steps: range, signals: Integers) -> StepRecords:
        """Play the next steps, all of one stretch. `signals` take progress, and ask it to stop."""

    @classmethod
    @abc.abstractmethod
    def needs(cls, setup: Setup, may_bundle: bool) -> EngineNeeds:
        """Its time and memory. `may_bundle` says if many replicates' records fit in memory."""

    @classmethod
    def objection(cls, setup: Setup) -> str:
        """Why it cannot play the setup, or nothing if it can."""
        return ""


def seconds_to_find_costs(setup: Setup) -> float:
    """The time that compiled code takes over a round's costs and records, whatever N is."""
    resources = setup.stretches[0].game.resources
    return _SECONDS_PER_SLOT_OR_RESOURCE * (len(setup.slots) + len(resources))
