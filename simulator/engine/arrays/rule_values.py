"""Where the `arrays` engine keeps the parameters and the state of each cohort's rule.

A value in which a cohort's agents differ has a row of lanes for each block. Any other parameter has
one row in all, and any other state one for each thread chunk, since threads change it.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from simulator.compiled.jit import Floats, Integers
from simulator.compiled.lanes import WIDTH, Real, aligned_zeros
from simulator.engine.arrays.layout import AgentLayout, blocks_for
from simulator.model.behaviour import Behaviour, Parameters
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import bundle

_FIRST_ROW, _STRIDE = range(2)


def ages_alike(setup: Setup, cohort: int) -> bool:
    """Whether one `age` serves the whole cohort, whose agents agree in all that it reads."""
    behaviours = [stretch.behaviours[cohort] for stretch in setup.stretches]
    rule: Any = behaviours[0].rule
    can_share, read = _ageing(rule)
    return can_share and all(read.isdisjoint(behaviour.varying) for behaviour in behaviours)


def own_state(setup: Setup, cohort: int) -> list[str]:
    """The state of which each of the cohort's agents has its own."""
    rule: Any = setup.stretches[0].behaviours[cohort].rule
    shared = _ageing(rule)[1] if ages_alike(setup, cohort) else ()
    return [name for name in rule.state if name not in shared]


@functools.cache  # a network asks this for each of thousands of cohorts
def _ageing(rule: Any) -> tuple[bool, frozenset[str | float]]:
    """Whether a rule's `age` can be shared, and all that it reads, with the state's starts."""
    named = rule.named_by("age")
    starts = (state.start for name, state in rule.state.items() if name in named)
    return rule.can_share_ageing(), frozenset([*named, *starts])


class RuleValues:
    """`parameters` and `state` have a row for each replicate, or for each bundle of `width`."""

    def __init__(self, setup: Setup, layout: AgentLayout, rows: int, width: int) -> None:
        self._setup, self._layout, self._rows, self._width = setup, layout, rows, width
        cohorts = range(len(setup.cohorts))
        self._rules = [behaviour.rule for behaviour in setup.stretches[0].behaviours]
        self._blocks = [blocks_for(cohort.size * width) for cohort in setup.cohorts]
        self._chunks = np.bincount(layout.thread_chunks["cohort"]).tolist()
        self.ages_alike = np.array([ages_alike(setup, cohort) for cohort in cohorts], np.int64)
        self.most_values = max(len(rule.value_names()) for rule in setup.rules)
        self._places = np.zeros((len(cohorts), self.most_values, 2), np.int64)
        self._is_shared_state = np.zeros(self._places.shape, np.int64)
        sections = self._place_state([own_state(setup, cohort) for cohort in cohorts])
        self.state = aligned_zeros(rows, max((part.stop for part in sections.values()), default=0))
        self.state_by_name = {name: self.state[:, part] for name, part in sections.items()}

    def _place_state(self, own: Sequence[list[str]]) -> dict[str, slice]:
        """Each name has a section of the array, with room for every cohort."""
        sections, row = {}, 0
        for name in dict.fromkeys(name for rule in self._setup.rules for name in rule.state):
            first_row = row
            for cohort, rule in enumerate(self._rules):
                is_own = name in own[cohort]
                if name in rule.state:
                    position = rule.value_names().index(name)
                    self._places[cohort, position] = row, is_own
                    self._is_shared_state[cohort, position, _FIRST_ROW] = not is_own
                row += self._blocks[cohort] if is_own else self._chunks[cohort]
            sections[name] = slice(first_row * WIDTH, row * WIDTH)
        return sections

    def make_room_for(self, stretch: Stretch) -> None:
        """Lay out the stretch's parameters, and set `places` as `agents_of` takes them."""
        row = 0
        for cohort, behaviour in enumerate(stretch.behaviours):
            for position, name in enumerate(behaviour.stated):
                varies = name in behaviour.varying
                self._places[cohort, position] = row, varies
                row += self._blocks[cohort] if varies else 1
        self.parameters = aligned_zeros(self._rows, row * WIDTH)
        cohorts = self._layout.thread_chunks["cohort"]
        in_cohort = np.arange(len(cohorts)) - np.take(self._layout.first_chunks, cohorts)
        places = self._places[cohorts] + self._is_shared_state[cohorts] * in_cohort[:, None, None]
        self.places: Integers = places.reshape(len(cohorts), -1)

    def set_parameters(self, cohort: int, lanes: range, parameters: Parameters) -> None:
        """Fill in the parameters of some of a cohort's lanes."""
        for position, values in enumerate(parameters.values()):
            self._fill(self.parameters, self._places[cohort, position], lanes, values, 1)

    def start_state(self, cohort: int, lanes: range, parameters: Parameters) -> None:
        """Fill in the first state of some of a cohort's lanes."""
        first_state = self._rules[cohort].first_state(parameters)
        for position, values in enumerate(first_state.values(), len(parameters)):
            place = self._places[cohort, position]
            self._fill(self.state, place, lanes, values, self._chunks[cohort])

    def _fill(
        self, array: Floats, place: Integers, lanes: range, values: Real, shared_rows: int
    ) -> None:
        own = array[:, place[_FIRST_ROW] * WIDTH :]
        if place[_STRIDE]:
            own[:, lanes.start : lanes.stop] = in_lanes(values, self._width)
        else:
            own[:, : shared_rows * WIDTH] = values


def in_lanes(values: Real, width: int) -> Real:
    """A float as it is, and an array [replicate, agent] as [replicate or bundle, lane]."""
    return bundle(values, width) if isinstance(values, np.ndarray) else values


def values_per_agent(setup: Setup, cohort: int) -> int:
    """How many parameters and numbers of state each of the cohort's agents has of its own."""
    behaviours: list[Behaviour] = [stretch.behaviours[cohort] for stretch in setup.stretches]
    return max(len(each.varying) for each in behaviours) + len(own_state(setup, cohort))
