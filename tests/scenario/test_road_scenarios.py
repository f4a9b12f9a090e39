"""`kind: network` in the engines and limits, and `equilibrium` for every kind of game."""

import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from assertions import assert_close, assert_same_run
from places import SHARED_DATA
from random_scenarios import two_route

import simulator
from simulator.games.equilibrium import DemandClass, relative_gap, wardrop_equilibrium
from simulator.games.network import read_flows
from simulator.scenario import network_section as roads
from simulator.scenario.shipped import example, with_inputs

TNTP = SHARED_DATA / "tntp"
published = pytest.mark.skipif(not TNTP.is_dir(), reason="the published networks are not here")
SHORT = {
    "run.steps": 8,
    "run.replicates": 2,
    "population.agents": 300,
    "events": [{"step": 4, "set": {"game.resources.6-7.closed": True}}],
}


def network(name, agents, steps=10, **learning):
    game = {
        "kind": "network",
        "net": TNTP / f"{name}_net.tntp",
        "trips": TNTP / f"{name}_trips.tntp",
    }
    return {
        "game": game,
        "population": {"agents": agents, "learning": learning or {"lambda": 0.02}},
        "run": {"steps": steps, "seed": 1},
    }


def test_a_network_is_the_congestion_game_with_a_group_for_each_pair():
    """The oracle checks that game, so this checks all that is particular to networks."""
    run = simulator.run("grid", overrides={**SHORT, "record.trace": True})
    setup = run.scenario.setup()
    game = setup.stretches[0].game
    resources = {
        link.name: {
            "bpr": {
                "free_flow_time": flat.coefficient,
                "b": steep.coefficient / flat.coefficient,
                "capacity": steep.capacity,
                "power": steep.power,
            }
        }
        for link in game.resources
        for flat, steep in [link.cost.terms]
    }
    links = {
        name: [f"{a}-{b}" for a, b in zip(name.split("-"), name.split("-")[1:], strict=False)]
        for name in game.strategies
    }
    learning = {"regulars": {}, "visitors": {"sigma": 0.1}}
    groups = [
        {
            "name": f"{c.group} {c.pair}",
            "agents": c.size,
            "strategies": c.strategies,
            "learning": learning[c.group],
        }
        for c in setup.cohorts
    ]
    plain = simulator.run(
        "grid",
        overrides={
            **SHORT,
            "game": {
                "kind": "congestion",
                "demand": game.demand,
                "resources": resources,
                "strategies": links,
            },
            "population.groups": groups,
        },
    )
    assert_close(run.trace, plain.trace.drop(columns="group"), 1e-10)
    assert_close(run.resources, plain.resources, 1e-10)
    ends = run.trace["strategy"].str.replace(r"-.*-", "-", regex=True)
    assert list(ends) == list(run.trace["pair"])


def test_groups_cut_across_pairs_and_no_demand_is_dropped():
    run = simulator.run("grid", overrides={**SHORT, "population.agents": 1003})
    agents, trips = run.agents.query("replicate == 0"), run.scenario.setup().roads.trips
    assert agents["group"].value_counts().tolist() == [802, 201]
    sizes = pd.crosstab(agents["pair"], agents["group"])
    np.testing.assert_allclose(
        sizes.sum(axis=1), 1003 * trips.demands / trips.demands.sum(), atol=1
    )
    np.testing.assert_allclose(sizes["visitors"], 0.2 * sizes.sum(axis=1), atol=1.5)
    assert run.table_names == ["totals", "resources", "agents", "summary"]


def test_mesa_plays_networks_too():
    arrays, mesa = (
        simulator.run("grid", overrides={**SHORT, "record.agents": 40, "run.engine": e})
        for e in ("arrays", "mesa")
    )
    pd.testing.assert_frame_equal(arrays.panel, mesa.panel, check_exact=True)


@pytest.mark.slow
def test_a_stored_network_run_needs_neither_its_files_nor_a_new_search_for_paths(
    tmp_path, monkeypatch
):
    for file in with_inputs(example("grid")):
        shutil.copy(file, tmp_path)
    changes = {**SHORT, "sweep": {"game.resources.2-3.toll": [0, 30]}}
    run = simulator.run(tmp_path / "grid.yaml", tmp_path / "run", overrides=changes)
    expected = simulator.compare(run, "mean_field").table
    trips = tmp_path / "grid_net.tntp"
    trips.write_bytes(trips.read_bytes() + b"\n")
    with pytest.raises(simulator.RunFolderError, match="another scenario"):
        simulator.run(tmp_path / "grid.yaml", tmp_path / "run", overrides=changes)
    for file in tmp_path.glob("grid*"):
        file.unlink()
    monkeypatch.delattr(roads, "find_paths")
    assert_same_run(simulator.open_run(tmp_path / "run"), run)
    pd.testing.assert_frame_equal(simulator.compare(tmp_path / "run", "mean_field").table, expected)


def test_the_paths_hold_the_equilibrium_of_every_stretch():
    setup = simulator.load_scenario("grid", {"game.paths": 1}).setup()
    trips = setup.roads.trips
    for game in (stretch.game for stretch in setup.stretches):
        paths = ([game.strategies[name] for name in pair.strategies] for pair in game.pairs)
        confined = wardrop_equilibrium(game.resources, list(map(DemandClass, trips.demands, paths)))
        assert relative_gap(game.resources, trips, confined.loads) < 1e-10


@pytest.mark.parametrize(
    ("overrides", "cause", "fix"),
    [
        ({"population.agents": 5}, "pairs get no agent", "use at least"),
        (
            {"game.resources": {"1-2": {"closed": True}, "1-5": {"closed": True}}},
            "no open path",
            "reopen",
        ),
        ({"game.resources.1-3.toll": 1}, "no resource '1-3'", "did you mean"),
        ({"population.initial_split": [0.5, 0.5]}, "its own paths", "remove"),
        ({"game.net": "nowhere.tntp"}, "no file", "folder"),
        ({"game.b": 0.5}, "network takes no b", "remove"),
    ],
)
def test_bad_networks(overrides, cause, fix):
    with pytest.raises(simulator.InputError, match=cause) as caught:
        simulator.load_scenario("grid", overrides)
    assert fix in caught.value.fix


@pytest.mark.slow
@published
def test_sioux_falls_learns_the_published_flows():
    run = simulator.run(network("SiouxFalls", 360_600, 1000))
    flows = read_flows(
        (TNTP / "SiouxFalls_flow.tntp").read_bytes(),
        "flows",
        run.scenario.setup().roads.trips.network,
    )
    mean = run.resources.query("step >= 500").groupby("resource", observed=True)["load"].mean()
    assert np.linalg.norm(mean - flows) / np.linalg.norm(flows) < 0.01


@published
@pytest.mark.parametrize(
    ("name", "agents", "beckmann"),
    [("SiouxFalls", 3606, 4231335.2871074), ("Anaheim", 104_695, 1286032.171096)],
)
def test_the_command_gives_the_published_objectives(ewasim, name, agents, beckmann):
    Path("net.yaml").write_text(simulator.load_scenario(network(name, agents)).to_yaml())
    found = ewasim("equilibrium", "net.yaml", "--json", "--flows-only").json
    assert found["beckmann"] == pytest.approx(beckmann, rel=1e-8)
    assert found["relative_gap"] < 1e-10 < 1 < found["price_of_anarchy"]


@published
def test_the_published_braess_network():
    costs = [
        simulator.equilibrium(
            network("Braess", 6), overrides={"game.resources.3-4.closed": closed}
        ).social_cost
        for closed in (False, True)
    ]
    assert costs == pytest.approx([92, 83], abs=1e-6)


def test_braess_and_pigou_by_stretch(ewasim):
    assert [
        s["social_cost"] for s in ewasim("equilibrium", "braess", "--json").json["stretches"]
    ] == pytest.approx([83, 92])
    before, after = (simulator.equilibrium("pigou", stretch) for stretch in (0, -1))
    assert (before.price_of_anarchy, after.price_of_anarchy, after.revenue) == pytest.approx(
        (4 / 3, 1, 1 / 4)
    )
    assert before.resources["marginal_toll"].tolist() == pytest.approx([0.5, 0])
    assert "price of anarchy     1.33333" in ewasim("equilibrium", "pigou").out
    learnt = simulator.compare(simulator.run("pigou")).table[::2]
    np.testing.assert_allclose(
        learnt[["social_cost", "revenue"]], [[1, 0], [0.75, 0.25]], atol=2e-3
    )
    np.testing.assert_allclose(
        learnt[["limit_social_cost", "limit_revenue"]], [[1, 0], [0.75, 0.25]], atol=2e-3
    )
    np.testing.assert_allclose(
        simulator.compare(simulator.run("braess")).table["social_cost"][::3], [83, 92], atol=0.02
    )


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(
    ("a", "b", "sigma", "fixed_point", "threshold", "exponent"),
    [
        (5, 0.4, 0.25, 0.4167968354476, 7.2223301896, -0.7649),
        (17, 0.35, 0, 0.35, 8.7912087912, 0.310),
        (30, 0.2, 0.25, 0.2109913352917, 9.8651001906, 0.312),
    ],
)
def test_two_routes_against_the_reference_values(
    a, b, sigma, fixed_point, threshold, exponent, groups
):
    """A difference between two groups fades as η, which is then an exponent too."""
    scenario = two_route(b=b, a=a, sigma=sigma)
    solved = simulator.equilibrium(
        scenario, overrides={"population.groups": [{"name": f"g{i}"} for i in range(groups)]}
    )
    assert solved.resources.loc[0, ["load", "logit_load"]].tolist() == pytest.approx(
        [b, fixed_point], abs=1e-8
    )
    assert solved.critical_lambda == pytest.approx(threshold, abs=1e-6)
    assert solved.lyapunov[0] == pytest.approx(
        exponent if groups == 1 else max(exponent, math.log(1 - sigma)), abs=0.01
    )


def test_learning_on_the_grid_turns_unstable_at_the_critical_lambda():
    critical = simulator.equilibrium("grid").critical_lambda
    for factor, stable in ((0.97, True), (1.03, False)):
        changes = {
            "population.learning.lambda": factor * critical,
            "events": None,
            "run.steps": 3000,
        }
        cost = (
            simulator.limit_trace("grid", table="resources", overrides=changes)["load"]
            .to_numpy()
            .reshape(3000, -1)
        )
        assert (np.abs(cost[-1] - cost[-2]).max() < 1e-3) == stable


def test_a_closed_strategy_is_no_direction_of_the_dynamics():
    """Two routes with slope 11 and a demand of 6 have the multiplier η - λ·6·22/4."""
    assert simulator.equilibrium("braess").lyapunov[0] == pytest.approx(math.log(0.33), abs=1e-4)


def test_an_incident_changes_a_links_capacity_and_nothing_else():
    incident = [{"step": 4, "set": {"game.resources.2-3.bpr.capacity": 10}}]
    run = simulator.run("grid", overrides={**SHORT, "events": incident, "game.distance_factor": 2})
    before, after = (
        next(link.cost.terms for link in stretch.game.resources if link.name == "2-3")
        for stretch in run.scenario.setup().stretches
    )
    assert after == (before[0], before[1]._replace(capacity=10), before[2])
