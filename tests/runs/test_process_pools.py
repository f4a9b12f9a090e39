"""Every result can come back from another process, and be used here."""

import multiprocessing
import os
import pickle
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from assertions import assert_same_run
from random_scenarios import two_route

import simulator

PANEL = two_route(20, steps=60, replicates=2) | {"record": {"agents": "all"}}
SWEEP = two_route(steps=60, replicates=2) | {"sweep": {"population.agents": [20, 40, 80]}}


def stepped_model():
    (model := simulator.EWAModel(PANEL)).step()
    return model


def played_on(model):
    model.step()
    return model.datacollector.get_model_vars_dataframe()


def own_rule():
    class Local(simulator.EWAAgent):
        """It cannot be pickled, and a run need not take it along."""

    return simulator.run(PANEL, agent_class=Local)


# How to make each kind of result, and a table that has to be worked out from the copy.
RESULTS = {
    "run": (lambda: simulator.run(PANEL), lambda run: run.panel),
    "sweep": (lambda: simulator.run(SWEEP), lambda run: run.table("summary", cells=[1])),
    "own rule": (own_rule, lambda run: run.summary),
    "comparison": (
        lambda: simulator.compare(simulator.run(PANEL)),
        lambda found: found.table.assign(verdict=found.verdict, steps=len(found.run.trace)),
    ),
    "fit": (
        lambda: simulator.estimate(simulator.run(PANEL).panel, fix={"kappa": 1}),
        lambda fit: fit.intervals("profile"),
    ),
    "scaling": (lambda: simulator.scaling(simulator.run(SWEEP)), lambda found: found.table),
    "smallest population": (
        lambda: simulator.smallest_population(PANEL, tolerance=0.2),
        lambda found: found[1],
    ),
    "equilibrium": (
        lambda: simulator.equilibrium("braess"),
        lambda found: found.resources.assign(critical=found.critical_lambda),
    ),
    "noise": (lambda: simulator.predict_noise("stable"), lambda found: pd.DataFrame([repr(found)])),
    "map": (lambda: simulator.SEWAMap(17, 0.35, 0.25), lambda m: pd.DataFrame(m.orbit(0.2, 9))),
    "scenario": (lambda: simulator.load_scenario(PANEL), simulator.limit_trace),
    "model": (stepped_model, played_on),
}


def make(name):
    return RESULTS[name][0]()


def store_under(folder):
    os.chdir(folder)
    return simulator.run(PANEL, Path("stored"))


@pytest.mark.parametrize("name", RESULTS)
def test_a_pickled_result_is_as_good_as_the_original(name):
    result, use = make(name), RESULTS[name][1]
    copy = pickle.loads(pickle.dumps(result))
    pd.testing.assert_frame_equal(use(copy), use(result), check_exact=True)


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.mark.parametrize("name", RESULTS)
@pytest.mark.slow
def test_a_result_from_a_pool_is_as_good_as_one_made_here(name, pool):
    use = RESULTS[name][1]
    expected = use(make(name))
    pd.testing.assert_frame_equal(use(pool.submit(make, name).result()), expected, check_exact=True)


@pytest.mark.slow
def test_a_stored_run_is_read_from_another_working_directory(pool, tmp_path):
    assert_same_run(pool.submit(store_under, tmp_path).result(), simulator.run(PANEL))


@pytest.mark.slow
def test_a_run_can_be_sent_to_a_pool_and_still_be_used(pool):
    run = simulator.run(SWEEP)
    assert pool.submit(simulator.compare, run).result().table.equals(simulator.compare(run).table)


@pytest.mark.slow
def test_an_error_comes_back_whole(pool):
    with pytest.raises(simulator.InputError, match="did you mean 'stable'"):
        pool.submit(simulator.run, "stabel").result()
