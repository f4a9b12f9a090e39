"""One kinetic limit for all the setups that differ in nothing that it depends on, such as N."""

import collections
import dataclasses
import hashlib
import io
import math
import pickle
import threading

from simulator.compiled.jit import Integers
from simulator.model.setup import Setup
from simulator.theory.kinetic.solving import Solution, solve

_MOST_BYTES = 2**28


@dataclasses.dataclass
class _Entry:
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    solution: Solution | None = None
    size: int = 0


_entries: collections.OrderedDict[bytes, _Entry] = collections.OrderedDict()
_lock = threading.Lock()


def shared_solution(setup: Setup, signals: Integers | None = None) -> Solution:
    """The setup's kinetic limit. The latest ones are kept, up to a bound on their memory."""
    smallest = _with_fewest_agents(setup)
    key = _description(smallest)
    with _lock:
        entry = _entries.setdefault(key, _Entry())
        _entries.move_to_end(key)
    with entry.lock:
        if not entry.solution:
            entry.solution = solve(smallest, signals)
            entry.size = _size(entry.solution)
            with _lock:
                while len(_entries) > 1 and sum(e.size for e in _entries.values()) > _MOST_BYTES:
                    _entries.popitem(last=False)
    paths = [dataclasses.replace(path, setup=setup) for path in entry.solution.paths]
    return entry.solution._replace(paths=paths)


def _with_fewest_agents(setup: Setup) -> Setup:
    """The same proportions of agents. So rounding, too, is the same whichever N comes first."""
    if setup.listed:
        return setup  # a file's rows go by the agents' numbers
    factor = math.gcd(*(cohort.size for cohort in setup.cohorts))
    cohorts = tuple(
        dataclasses.replace(
            c, first_agent=c.first_agent // factor, size=c.size // factor, followed=0
        )
        for c in setup.cohorts
    )
    stretches = tuple(dataclasses.replace(each, cohorts=cohorts) for each in setup.stretches)
    agents = setup.agents // factor
    return dataclasses.replace(setup, agents=agents, cohorts=cohorts, stretches=stretches)


def _description(setup: Setup) -> bytes:
    """A hash of all that the limit and its noise depend on."""
    cohorts = [
        (each.size, each.strategies, each.start[:2], each.counterfactual) for each in setup.cohorts
    ]
    stretches = [
        (
            (each.first_step, each.settled_step, each.stop_step),
            dataclasses.replace(each.game, pairs=()),
            [
                (b.rule, b.demand, [stated[:2] for stated in b.stated.values()])
                for b in each.behaviours
            ],
        )
        for each in setup.stretches
    ]
    text = io.BytesIO()
    pickler = pickle.Pickler(text)
    pickler.fast = True  # or equal values would differ by which of them are the same object
    pickler.dump((setup.batch, cohorts, stretches))
    return hashlib.sha256(text.getvalue()).digest()


def _size(solution: Solution) -> int:
    states = sum(path.end.size + path.regime.arrived.size for path in solution.paths)
    return states + 2 * solution.paths[-1].running_sums.state["shares"].nbytes + 2**16
