"""A run folder is carried on for an unchanged agent class, and never for a changed one."""

import functools
import os
import subprocess
import sys
import threading
import types

import pytest
from random_scenarios import two_route

import simulator
from simulator.runs.fingerprint import fingerprint


class Contrarian(simulator.EWAAgent):
    def choose(self):
        return 0 if self.choice is None else 1 - self.choice


def test_a_folder_is_not_reused_for_another_or_an_edited_rule(tmp_path):
    def always(route):
        return type("Always", (simulator.EWAAgent,), {"choose": lambda self: route})

    for _ in range(2):
        assert simulator.run(two_route(3), tmp_path, agent_class=always(0)).trace["share"][0] == 1
    for other in (always(1), Contrarian, None):
        with pytest.raises(simulator.RunFolderError, match="the agent class, or a value"):
            simulator.run(
                two_route(3), tmp_path, agent_class=other, overrides={"run.engine": "mesa"}
            )


RULE = """
import abc, argparse, collections, contextlib, dataclasses, enum, functools
import numba, numpy as np, pandas as pd, scipy.stats, simulator, tools

WEIGHT, FRAME, WORDS = 0.11, pd.DataFrame([0.13]), {"a", "b", "c"}
ARRAY = np.r_[np.zeros(999), 0.12, np.zeros(999)]

@dataclasses.dataclass
class Settings:
    inertia: float

SETTINGS = Settings(0.14)

def helper(depth, *, scale=0.15):
    return helper(depth - 1) if depth else 0.16

@functools.cache
def cached():
    return 0.17

@numba.njit
def compiled():
    return 0.18

HALVED = functools.partial(max, 0.19)
OTHERS = argparse.Namespace(stick=0.24), collections.deque([0.25]), {"p": 0.26}.get
NORMAL = scipy.stats.norm(0.29)
RANDOM, SPREAD = np.random.default_rng(int(100 * 0.27)), np.vectorize(lambda x: 0.28)

class Mood(enum.Enum):
    CALM = 0.31

PAIR = collections.namedtuple("Pair", "low high")(0, 0.32)
BOUND = (lambda self: 0.33).__get__(PAIR)

@contextlib.contextmanager
def managed():
    yield 0.34

class Scaled:
    def __init__(self, factor, function):
        self.factor = factor
        functools.update_wrapper(self, function)

    def __get__(self, agent, owner):
        return self

SCALED = Scaled(0.36, helper)
INSTALLED = np.mean, np.exp, scipy.stats.entropy, pd.concat, argparse.ArgumentParser

def less(x, y): return x - y

class Base(abc.ABC):
    @functools.cached_property
    def once(self):
        return 0.35

class Rule(simulator.EWAAgent, Base):
    @property
    def level(self):
        return 0.21

    @staticmethod
    def static():
        return 0.22

    def choose(self):
        used = [WEIGHT * k for k in (1, 2)], ARRAY, FRAME, WORDS, SETTINGS, HALVED, tools.pull()
        used += OTHERS, NORMAL, RANDOM, SPREAD, Mood, PAIR, BOUND, managed, less(x=1, y=2)
        used += SCALED, INSTALLED
        return helper(1), cached(), compiled(), used, super().choose()
"""
TOOLS = "def pull(): return 0.23"


def fingerprint_of(folder, monkeypatch, old="", new=""):
    for name, text in (("tools", TOOLS), ("rule", RULE)):
        module = types.ModuleType(name)
        module.__file__ = str(folder / f"{name}.py")
        monkeypatch.setitem(sys.modules, name, module)
        exec(text.replace(old, new), vars(module))
    return fingerprint(module.Rule)


@pytest.mark.parametrize("number", [*range(11, 20), *range(21, 30), *range(31, 37)])
def test_an_edit_to_anything_that_a_rule_uses_makes_it_another_rule(number, tmp_path, monkeypatch):
    assert fingerprint_of(tmp_path, monkeypatch, f"0.{number}", "0.5") != fingerprint_of(
        tmp_path, monkeypatch
    )


@pytest.mark.slow
def test_a_rule_stays_the_same_across_processes_and_idle_edits(tmp_path, monkeypatch):
    (tmp_path / "tools.py").write_text(TOOLS)
    (tmp_path / "rule.py").write_text("# A new comment.\n" + RULE)
    code = "import rule, simulator.runs.fingerprint as p; print(p.fingerprint(rule.Rule))"
    for hash_seed in "12":  # the second also reads the first one's .pyc files
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        line = [sys.executable, "-c", code]
        found = subprocess.check_output(line, cwd=tmp_path, env=environment, text=True)
        assert found.strip() == fingerprint_of(tmp_path, monkeypatch)


def test_a_folders_scenario_says_that_it_lacks_the_class(tmp_path):
    simulator.run(two_route(3), tmp_path, agent_class=Contrarian)
    with pytest.warns(UserWarning, match="played by the class Contrarian"):
        simulator.load_scenario(tmp_path / "scenario.yaml")


def test_a_rule_stays_the_same_when_it_is_defined_again(tmp_path, monkeypatch):
    with_comment = fingerprint_of(tmp_path, monkeypatch, "class Rule", "# Mine.\nclass Rule")
    assert with_comment == fingerprint_of(tmp_path, monkeypatch)


def test_swapping_a_helpers_parameters_makes_it_another_rule(tmp_path, monkeypatch):
    swapped = fingerprint_of(tmp_path, monkeypatch, "(x, y): return x - y", "(y, x): return y - x")
    assert swapped != fingerprint_of(tmp_path, monkeypatch)


def following(helper):
    """A factory in a module."""
    return type("Following", (simulator.EWAAgent,), {"choose": lambda self: helper()})


@pytest.mark.parametrize(
    "cell",
    [
        "class Rule(EWAAgent):\n    def choose(self): return route()",
        "Rule = following(route)",
    ],
)
def test_an_edit_in_a_notebook_makes_it_another_rule(cell, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", notebook := types.ModuleType("__main__"))
    notebook.EWAAgent, notebook.following = simulator.EWAAgent, following
    exec(f"def route(): return ROUTE\n{cell}", vars(notebook))
    found = []
    for notebook.ROUTE in (0, 1, 0):
        found.append(fingerprint(notebook.Rule))
    assert found[0] == found[2] != found[1]


def test_a_class_that_cannot_be_pickled_runs_but_never_gets_stored_results(tmp_path):
    rule = type("Counting", (Contrarian,), {"numbers": (n for n in range(3))})
    with pytest.warns(UserWarning, match="cannot be resumed"):
        run = simulator.run(two_route(3), tmp_path, agent_class=rule)
    with pytest.raises(simulator.RunFolderError, match="cannot be pickled"):
        simulator.run(two_route(3), tmp_path, agent_class=rule)
    assert simulator.open_run(tmp_path).trace.equals(run.trace)


def test_locks_streams_and_dispatchers_keep_a_class_resumable():
    def made(result):
        helper = functools.singledispatch(lambda value: 0)
        helper.register(int, lambda value: result)
        held = {"lock": threading.Lock(), "log": sys.__stdout__, "helper": helper}
        return fingerprint(type("Holding", (Contrarian,), held))

    assert made(1) == made(1) != made(2)


def test_a_folder_with_an_earlier_kind_of_fingerprint_says_so(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("simulator.storage.manifest.versions", lambda: {"ewasim": "0.3.0"})
        simulator.run(two_route(3), tmp_path, agent_class=Contrarian)
    with pytest.raises(
        simulator.RunFolderError, match=r"Read it with open_run, finish it with 0\.3"
    ):
        simulator.run(two_route(3), tmp_path, agent_class=Contrarian)
