"""Seeded results stay as published, on any processor.

A change to a value here needs a new RESULTS_VERSION and a flag in the changelog. Running this file
with PYTHONPATH=tests/support prints the values as they are now.
"""

import hashlib
import json
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from llvmlite import binding
from places import TEST_DATA
from random_scenarios import two_route

import simulator

PINNED = TEST_DATA / "pinned_results.json"
# Chaos magnifies a last bit past any choice's margin within about a hundred steps.
CHAOS = two_route(1000, 0.35, 2000, a=17, sigma=0)
MIXED = {
    "game": {
        "kind": "congestion",
        "demand": 2,
        "endowment": 4,
        "resources": {
            "x": {"polynomial": [0.2, 1, 0.3], "shock": {"add": 0.5, "probability": 0.2}},
            "y": {"bpr": {"free_flow_time": 1, "capacity": 0.8}},
            "z": {"table": {0: 0.1, 1: 0.4, 2: 2}},
        },
        "strategies": {"a": ["x"], "b": ["y", "z"], "c": ["x", "z"]},
    },
    "population": {
        "agents": 70,
        "batch": 2,
        "learning": {"lambda": 2, "eta": {"uniform": [0.5, 1]}, "delta": 0.6, "kappa": 0.3},
        "groups": [{"name": "one"}, {"name": "two", "foregone": "observed"}],
    },
    "events": [{"step": 10, "set": {"game.resources.y.closed": True}}],
    "run": {"steps": 20, "replicates": 2, "seed": 2**63 + 5},
    "record": {"agents": "all"},
}
ARRAYS = {
    "stable": two_route(10_001, steps=200),
    "chaos": CHAOS,
    "mixed": MIXED,
    "packed": two_route(18, replicates=40, a=5, sigma=0.25),
    "linear": two_route(50, rule="linear_mwu", epsilon=0.5),
}
OTHERS = {
    "mesa": MIXED | {"run": MIXED["run"] | {"engine": "mesa"}},
    "counts": two_route(10**6, foregone="observed")
    | {"run": {"steps": 100, "seed": 1, "engine": "counts"}},
}
PROCESSORS = {
    "generic": ("generic", ""),
    "avx2": ("haswell", "+avx,+avx2,+fma,+bmi,+bmi2"),
}


def digest(values):
    return hashlib.sha256(json.dumps(list(values)).encode()).hexdigest()[:16]


def results(scenario):
    run, population = simulator.run(scenario, threads=1), scenario["population"]
    draws = population["agents"] * population.get("batch", 1)
    counts = np.rint(run.trace["share"] * draws).astype(int).tolist()
    exact = {"last_counts": counts[-4:], "counts": digest(counts)}
    if "panel" in run.table_names:
        exact["choices"] = digest(run.panel["choice"])
    means = {name: run.trace[name].mean() for name in ("attraction", "cost", "discounted_cost")}
    means |= {name: run.totals[name].mean() for name in ("potential", "switch_rate")}
    return {"exact": exact, "means": means | {"variance": run.summary["variance"].mean()}}


def assert_pinned(name, found):
    pinned = json.loads(PINNED.read_text())[name]
    assert found["exact"] == pinned["exact"], name
    assert found["means"] == pytest.approx(pinned["means"], rel=1e-9), name


@pytest.mark.parametrize("name", ARRAYS | OTHERS)
def test_seeded_results_are_pinned(name):
    assert_pinned(name, results((ARRAYS | OTHERS)[name]))


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 processor")
@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.slow
def test_other_processors_make_the_hosts_choices(processor):
    name, features = PROCESSORS[processor]
    if features and not binding.get_host_cpu_features().get("avx2"):
        pytest.skip("this processor has no AVX2")
    target = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    done = subprocess.run(
        [sys.executable, __file__, *ARRAYS],
        env=os.environ | target | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    for case in ARRAYS:
        assert_pinned(case, found[case])


if __name__ == "__main__":
    cases = ARRAYS | OTHERS
    print(json.dumps({name: results(cases[name]) for name in sys.argv[1:] or cases}, indent=1))
