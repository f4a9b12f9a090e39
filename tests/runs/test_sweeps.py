"""Sweeps, on threads and on a cluster."""

import concurrent.futures
import io
import multiprocessing
import pickle
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from assertions import assert_same_run
from random_scenarios import two_route

import simulator
from simulator.runs import job, worker

CASES = {
    "plain": {},
    "tolled": {"game.resources.route1.toll": "1/10", "population.learning": {"eta": 0.5}},
    "three routes": {
        "game": {
            "kind": "congestion",
            "demand": 1,
            "resources": {name: {"polynomial": [0, 1]} for name in "xyz"},
        }
    },
}
SWEEP = two_route(steps=30, replicates=2, start=None, **{"lambda": 3}) | {
    "record": {"agents": 3},
    "sweep": {
        "cases": CASES,
        "population.agents": ["1e1", 20],
        "population.learning.λ": {"from": 1, "to": 100, "count": 3, "scale": "log"},
    },
}


def test_cells_are_the_product_with_the_last_key_fastest():
    cells = simulator.run(SWEEP).cells
    assert list(cells) == ["cell", "case", "agents", "lambda"]
    assert cells.values.tolist() == [
        [i, *rest]
        for i, rest in enumerate((c, n, r) for c in CASES for n in (10, 20) for r in (1, 10, 100))
    ]


@pytest.mark.parametrize("common", [True, False])
def test_a_cell_equals_that_scenario_run_alone(common, tmp_path):
    run = simulator.run(SWEEP, tmp_path, overrides={"run.common_random_numbers": common})
    for cell in (0, 7, 17):
        alone = simulator.run(run.scenario.cell(cell))
        for name in alone.table_names:
            expected = alone.table(name)
            pd.testing.assert_frame_equal(
                run.table(name, cells=[cell])[list(expected)],
                expected,
                check_exact=True,
            )
    first_choices = run.trace.query("step == 0 and agents == 20 and strategy == 'route1'").groupby(
        "replicate"
    )["share"]
    assert (first_choices.nunique() == 1).all() == common


def test_a_cell_with_common_random_numbers_needs_only_its_values():
    alone = simulator.run(two_route(20, steps=30, replicates=2, start=None, **{"lambda": 10}))
    np.testing.assert_array_equal(
        simulator.run(SWEEP).table("trace", cells=[4])["share"], alone.trace["share"]
    )


@pytest.mark.parametrize(
    ("key", "stated", "values"),
    [
        ("game.b", {"from": 0.1, "to": 0.5, "count": 5}, [0.1, 0.2, 0.3, 0.4, 0.5]),
        ("game.b", {"From": "0.7", "To": "1/10", "Step": "0.2"}, [0.7, 0.5, 0.3, 0.1]),
        ("population.agents", {"from": 10, "to": "1e2", "count": 3, "scale": "log"}, [10, 32, 100]),
        ("population.agents", np.array([3, 5]), [3, 5]),
        ("population.foregone", ["observed", "counterfactual"], ["observed", "counterfactual"]),
        ("run.steps", range(2, 4), [2, 3]),
    ],
)
def test_lists_and_ranges(key, stated, values):
    assert (
        simulator.run(two_route() | {"sweep": {key: stated}}).cells[key.split(".")[-1]].tolist()
        == values
    )


def test_swept_keys_of_groups_and_resources_carry_their_names():
    sweep = {
        "population.groups.visitors.learning.eta": [0.5],
        "population.learning.eta": [0.8],
        "game.resources.ring.toll": [0],
    }
    run = simulator.run("mixed-groups", overrides={"sweep": sweep, "run.steps": 2})
    assert list(run.cells) == ["cell", "visitors_eta", "eta", "ring_toll"]
    assert set(run.agents["eta"]) == {0.5, 0.8}


def test_the_burn_in_follows_swept_steps_and_a_swept_key_need_not_be_stated_twice(tmp_path):
    scenario = two_route(sigma=0.5) | {
        "sweep": {"run.steps": [10, 50], "population.learning.a": [2]}
    }
    assert simulator.run(scenario, tmp_path).summary["from_step"].tolist() == [5, 5, 25, 25]


def test_an_override_pins_a_swept_key():
    assert list(simulator.run(SWEEP, overrides={"population.agents": 7}).cells) == [
        "cell",
        "case",
        "lambda",
    ]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        (
            {"game.b": [0.5, 0.9, 1.1], "population.agents": [5, 6]},
            r"1.1 is out of range \(in cell 4: game.b = 1.1, population.agents = 5\)",
        ),
        ({"population.agents": ["1,000"]}, "could mean"),
        ({"population.agnets": [5]}, "'agents'"),
        ({"lambda": [5]}, "whole path"),
        ({"game.b": []}, "no values"),
        ({"game.b": [0.5, "1/2"]}, "occurs twice"),
        ({"game.b": {"from": 0, "to": 1}}, "count or step"),
        ({"population.learning.eta": [1], "population.learning.sigma": [0]}, "set twice"),
        ({"game.b": [0.5], "cases": {"x": {"game": {"b": 0.4}}}}, "set twice"),
        (
            {
                key: {"from": 1, "to": 1001, "step": 1}
                for key in ("population.agents", "population.batch")
            },
            "1,002,001 cells",
        ),
    ],
)
def test_a_bad_sweep_is_reported_before_any_cell_runs(sweep, message, tmp_path, monkeypatch):
    monkeypatch.delattr(job.Job, "advance")
    with pytest.raises(simulator.InputError, match=message):
        simulator.run(two_route() | {"sweep": sweep}, tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_any_executor():
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same_run(simulator.run(SWEEP, executor=pool), simulator.run(SWEEP))


class ThroughPickle(concurrent.futures.ThreadPoolExecutor):
    """It shares no objects with its caller, as if it were on another machine."""

    submitted = 0

    def submit(self, work, *arguments):
        self.submitted += 1
        sent = pickle.dumps(arguments)
        return super().submit(lambda: pickle.loads(pickle.dumps(work(*pickle.loads(sent)))))


@pytest.mark.parametrize(("engine", "pauses"), [("arrays", True), ("mesa", False)])
def test_a_long_replicate_on_an_executor_comes_back_in_parts(engine, pauses, tmp_path, monkeypatch):
    scenario = simulator.load_scenario(two_route(10, steps=60), {"run.engine": engine})
    expected = simulator.run(scenario)
    monkeypatch.setattr(job, "CHUNK_BYTES", 3000)
    monkeypatch.setattr(worker, "_REMOTE_SECONDS_TO_PAUSE", 0)
    for out in (None, tmp_path):
        with ThroughPickle(1) as pool:
            assert_same_run(simulator.run(scenario, out, executor=pool), expected)
        assert (pool.submitted > 1) == pauses


def test_a_worker_of_another_release_says_so_before_it_unpickles_the_scenario(monkeypatch):
    class OtherRelease(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("simulator"):
                assert (module, name) == ("simulator.runs.plan", "Task"), "it may have changed"
            return super().find_class(module, name)

    class Elsewhere(concurrent.futures.ThreadPoolExecutor):
        def submit(self, work, *arguments):
            assert (work.__module__, work.__name__) == ("simulator.runs.worker", "carry_out")
            monkeypatch.setattr(worker, "VERSION", "0.0.1")
            return super().submit(work, *OtherRelease(io.BytesIO(pickle.dumps(arguments))).load())

    with Elsewhere(1) as pool, pytest.raises(simulator.EwasimError, match="a worker has ewasim 0"):
        simulator.run(two_route(), executor=pool)


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker(tmp_path):
    """The workers run in other folders, and never see the run's."""
    distributed = pytest.importorskip("distributed")
    scenario = two_route(20_000, steps=2000, replicates=8) | {
        "sweep": {"game.b": np.linspace(0.2, 0.5, 12)},
        "record": {"last": 5},
    }
    expected, out = simulator.run(scenario), tmp_path / "run"
    cluster = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
    command = [
        sys.executable,
        "-m",
        "distributed.cli.dask_worker",
        cluster.scheduler_address,
        "--host",
        "127.0.0.1",
        "--nthreads",
        "1",
        "--no-nanny",
        "--no-dashboard",
    ]
    with cluster, distributed.Client(cluster) as client:
        for name in "ab":
            (tmp_path / name).mkdir()
        workers = [
            subprocess.Popen(command, cwd=tmp_path / name, stderr=subprocess.DEVNULL)
            for name in "ab"
        ]
        done_at_kill = []

        def kill_one_midway():
            while not list(out.glob("parts/0*")) and workers[1].poll() is None:
                time.sleep(0.01)
            workers[0].kill()
            done_at_kill.append(len(list(out.glob("parts/0*"))))

        try:
            client.wait_for_workers(2, timeout=120)
            threading.Thread(target=kill_one_midway, daemon=True).start()
            found = simulator.run(scenario, out, executor=client)
        finally:
            for process in workers:
                process.kill()
                process.wait()
    assert 0 < done_at_kill[0] < len(list(out.glob("parts/0*")))
    assert_same_run(found, expected)
