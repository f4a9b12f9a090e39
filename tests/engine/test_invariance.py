"""No value depends on threads, chunks, recording, other replicates or other cells."""

import copy

import numpy as np
import pandas as pd
import pytest
from assertions import assert_same_run
from random_scenarios import random_scenario, two_route
from tiers import quick_only

import simulator
from simulator.engine.arrays import engine as arrays
from simulator.engine.arrays.pacing import Pacer
from simulator.runs import job, plan, worker


def large(seed):
    scenario = random_scenario(seed, steps=10)
    for group in scenario["population"]["groups"]:
        group["agents"] += 20_000
        scenario["population"]["agents"] += 20_000
    scenario["record"]["agents"] = 3000
    return scenario


@pytest.mark.parametrize("seed", quick_only([2], range(4)))
@pytest.mark.parametrize("replicates", quick_only([1], [1, 5]))
def test_threads(seed, replicates):
    runs = [
        simulator.run(large(seed), overrides={"run.replicates": replicates}, threads=n)
        for n in (1, 2, 3, 7)
    ]
    for other in runs[1:]:
        assert_same_run(runs[0], other)


def test_one_large_population_is_shared_between_threads():
    tasks = plan.Plan(simulator.load_scenario(two_route(10_000))).tasks(
        [range(1)], 2, share_populations=True
    )
    assert [task.threads for task in tasks] == [2]


@pytest.mark.parametrize("seed", quick_only([10], range(10, 20)))
def test_chunks_slices_and_storage(seed, monkeypatch, tmp_path):
    scenario = random_scenario(seed, largest_group=80, steps=20)
    whole = simulator.run(scenario)
    monkeypatch.setattr(job, "CHUNK_BYTES", 1)
    monkeypatch.setattr(plan, "PIECE_BYTES", 1)
    monkeypatch.setattr(worker, "PIECE_BYTES", 20_000)
    assert_same_run(whole, simulator.run(scenario))
    assert_same_run(whole, simulator.run(scenario, tmp_path))
    assert len(list((tmp_path / "trace").iterdir())) > 2


@pytest.mark.parametrize(
    "record", [{"every": 2}, {"every": 7, "last": 12}, {"last": 1}, {"last": 99}]
)
@pytest.mark.parametrize("seed", quick_only([20], [20, 21, 22]))
def test_recording_only_thins(seed, record):
    scenario = random_scenario(seed, steps=30)
    whole, thin = simulator.run(scenario), simulator.run(scenario, overrides={"record": record})
    assert_same_run(whole, thin, ["summary"])
    for name in ("trace", "totals", "resources", "panel"):
        rows = whole.table(name)
        kept = (rows["step"] % record.get("every", 1) == 0) & (
            rows["step"] >= 30 - record.get("last", 30)
        )
        pd.testing.assert_frame_equal(
            thin.table(name), rows[kept].reset_index(drop=True), check_exact=True
        )


def test_a_smaller_panel_is_part_of_the_whole_one_and_covers_every_group():
    whole = simulator.run(
        "mixed-groups", overrides={"record.agents": "all", "run.steps": 3, "run.replicates": 2}
    )
    part = simulator.run("mixed-groups", overrides={"run.steps": 3, "run.replicates": 2})
    assert part.panel.groupby("group", observed=True)["agent"].nunique().to_dict() == {
        "commuters": 14,
        "visitors": 6,
    }
    rows = whole.panel[whole.panel["agent"].isin(part.panel["agent"])].reset_index(drop=True)
    pd.testing.assert_frame_equal(part.panel, rows, check_exact=True)


def test_a_two_cycle_is_seen_although_every_second_step_is_dropped():
    run = simulator.run("two-cycle", overrides={"record.every": 2, "run.replicates": 2})
    assert set(
        zip(run.summary["observed_regime"], run.summary["observed_period"], strict=True)
    ) == {("cycle", 2)}
    assert run.summary["variance"].min() > 0.19


@pytest.mark.parametrize("seed", range(30, 34))
def test_the_number_of_replicates(seed):
    few, many = (
        simulator.run(random_scenario(seed), overrides={"run.replicates": n}) for n in (2, 9)
    )
    for name in few.table_names:
        pd.testing.assert_frame_equal(
            few.table(name), many.table(name).query("replicate < 2"), check_exact=True
        )


def test_an_agents_draws_do_not_depend_on_n():
    scenario = two_route(steps=5, start=None, **{"lambda": 0, "eta": {"uniform": [0, 1]}}) | {
        "record": {"agents": 9}
    }
    small, big = (simulator.run(scenario, overrides={"population.agents": n}) for n in (9, 5000))
    assert list(small.panel["choice"]) == list(big.panel["choice"])
    np.testing.assert_array_equal(small.agents["eta"], big.agents["eta"][:9])


def test_the_callers_scenario_is_left_alone():
    scenario = random_scenario(2)
    before = copy.deepcopy(scenario)
    simulator.run(scenario, overrides={"population.groups.g0.foregone": "observed"})
    assert scenario == before


@pytest.mark.parametrize("seed", quick_only([41, 42], range(40, 70)))
def test_bundled_replicates_have_the_bits_of_single_ones(seed, monkeypatch):
    scenario = random_scenario(seed, largest_group=80, steps=30)
    recorded = {"agents": 0, "trace": not scenario["events"]}
    changes = {"run.replicates": 37 + seed, "record": recorded}
    widths, advance = set(), arrays.ArrayEngine.advance
    monkeypatch.setattr(
        arrays.ArrayEngine,
        "advance",
        lambda self, *rest: widths.add(self.width) or advance(self, *rest),
    )
    packed = simulator.run(scenario, overrides=changes, threads=1)
    assert 32 in widths
    monkeypatch.setattr(arrays, "can_bundle", lambda setup: False)
    assert_same_run(packed, simulator.run(scenario, overrides=changes))


@pytest.mark.parametrize(("team_step", "bound"), [(0.5e-5, 0.51), (3e-3, 1.1)])
def test_a_team_is_kept_while_it_is_quicker_and_dropped_on_a_busy_machine(team_step, bound):
    """On a made-up clock, where one thread takes 10 µs a step after a second of compiling."""
    now, played = [0.0], []

    def play(part, workers):
        now[0] += (part.stop - part.start) * (team_step if workers > 1 else 1e-5) + (not played)
        played.append(part)

    Pacer(lambda: now[0]).run(10**7, 2, play)
    assert [part.start for part in played] == [0, *(part.stop for part in played[:-1])]
    assert played[-1].stop == 10**7
    assert now[0] - 1 < bound * 100
