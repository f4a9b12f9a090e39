"""`Limit`: the state of a deterministic limit, which advances as an engine does."""

import abc
from typing import Self

import numpy as np

from simulator.compiled.jit import Floats
from simulator.model.behaviour import Parameters
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import SHARE, StepRecords
from simulator.theory.nodes import Sample


class Limit(abc.ABC):
    """A limit of some `kind` at one step, in one `stretch` of its `setup`."""

    kind: str
    setup: Setup
    stretch: Stretch
    _samples: list[Sample]  # for each cohort

    @abc.abstractmethod
    def advance(self, stretch: Stretch, steps: range) -> StepRecords:
        """Play some steps of a stretch of `self.setup`."""

    @abc.abstractmethod
    def copy(self) -> Self:
        """A limit that goes on by itself from the same state."""

    @abc.abstractmethod
    def shift(self, log_odds: Floats, afresh: bool = False) -> None:
        """Add to every agent's log-odds, by slot. With `afresh`, their attractions start from 0."""

    @property
    @abc.abstractmethod
    def steps_at_once(self) -> int:
        """How many steps take a small fraction of a second, and little memory."""

    @property
    @abc.abstractmethod
    def size(self) -> int:
        """About how many bytes it holds."""

    def light_copy(self) -> Self:
        """A copy to keep for the study of its long run, which may be coarser than the limit."""
        return self.copy()

    def next_shares(self, steps: int) -> Floats:
        """Advance within the present stretch, and return the shares as [slot, step]."""
        shares, chunk = np.empty((len(self.setup.slots), steps)), self.steps_at_once
        for done in range(0, steps, chunk):
            records = self.advance(self.stretch, range(min(chunk, steps - done)))
            shares[:, done : done + chunk] = records.slots[SHARE, 0].T
        return shares

    def nudge(self, size: float) -> None:
        """Shift the log-odds by about `size`, differently in each slot, to break any symmetry."""
        slots = np.arange(len(self.setup.slots))
        self.shift(size * np.cos(slots**2 + slots))

    @property
    def distinct(self) -> int:
        """How many kinds of agent it tells apart, over all cohorts."""
        return sum(len(each.agents) for each in self._samples)

    def sample(self, cohort: int) -> tuple[Floats, Parameters]:
        """How many agents each of a cohort's kinds stands for, and their present parameters."""
        sample = self._samples[cohort]
        return sample.agents, sample.parameters[self.setup.stretches.index(self.stretch)]

    def mean_eta(self, stretch: Stretch) -> Floats:
        """Each cohort's mean η, as a row."""
        index = self.setup.stretches.index(stretch)
        etas = ((each.agents, each.parameters[index].get("eta", 1.0)) for each in self._samples)
        return np.array(
            [[eta if isinstance(eta, float) else np.average(eta, weights=w) for w, eta in etas]]
        )

    def slot_intensities(self) -> Floats:
        """For each slot, the mean of what turns its cohort's attractions into log-odds."""
        means = []
        for index, behaviour in enumerate(self.stretch.behaviours):
            agents, parameters = self.sample(index)
            means.append((agents * behaviour.rule(parameters).intensity()).sum() / agents.sum())
        return np.repeat(means, [len(cohort.strategies) for cohort in self.setup.cohorts])

    def settled_gains(self, cohort: int) -> Floats:
        """λ/E for each kind of EWA agent in a cohort, once its experience has settled."""
        agents, ewa = self.sample(cohort)
        return np.full(len(agents), ewa["lambda"] * (1 - ewa["eta"] * (1 - ewa["kappa"])))
