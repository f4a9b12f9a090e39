"""`population.agents_from`: a file with a row for each agent."""

import numpy as np
import pandas as pd
import pytest
from assertions import assert_close, assert_same_run

import simulator
from simulator.scenario import agent_file

AGENTS = pd.DataFrame(
    {
        "agent": [7, 8, 9],
        "λ": [1.5, 4, 9],
        "Sigma": [0.1, 0.5, 0.25],
        "initial_attraction_route1": [0.5, 0, -0.25],
        "initial_attraction_route2": [0, 0.125, 0],
    }
)


@pytest.fixture
def scenario(tmp_path):
    def make(agents=AGENTS, **options):
        agents.to_csv(tmp_path / "agents.csv", index=False, **options)
        population = {"agents_from": tmp_path / "agents.csv", "learning": {"kappa": 0.5}}
        return {
            "game": {"kind": "two_route", "b": 0.4},
            "population": population,
            "run": {"steps": 20, "seed": 1},
            "record": {"agents": "all"},
        }

    return make


def as_groups(scenario, copies=1):
    groups = [
        {
            "name": f"g{copy}{agent}",
            "learning": {"lambda": rate, "sigma": sigma},
            "initial_attractions": start,
        }
        for copy in range(copies)
        for agent, rate, sigma, *start in AGENTS.values.tolist()
    ]
    return scenario | {
        "population": {"agents": 3 * copies, "learning": {"kappa": 0.5}, "groups": groups}
    }


@pytest.mark.parametrize("engine", ["arrays", "mesa"])
@pytest.mark.parametrize("copies", [1, 15])
def test_it_is_the_same_as_a_group_for_each_agent(scenario, engine, copies):
    changes = {"run.engine": engine, "run.replicates": 2} | (
        {"population.agents": 45} if copies > 1 else {}
    )
    listed, grouped = (
        simulator.run(each, overrides=changes)
        for each in (scenario(), as_groups(scenario(), copies))
    )
    for name in ("panel", "agents"):
        assert_close(listed.table(name), grouped.table(name).drop(columns="group"))


@pytest.mark.parametrize("kind", ["sewa", "mean_field", "adiabatic"])
def test_so_are_its_limits(scenario, kind):
    changes = {"population.agents": 6}
    listed, grouped = (
        simulator.limit_trace(each, kind, table="resources", overrides=changes)
        for each in (scenario(), as_groups(scenario(), 2))
    )
    assert_close(listed, grouped)


def test_semicolons_and_decimal_commas(scenario):
    assert_same_run(
        simulator.run(scenario()),
        simulator.run(scenario(sep=";", decimal=",", encoding="utf-8-sig")),
    )


def test_a_runs_own_table_of_agents_can_be_played_again(scenario, tmp_path):
    drawn = simulator.run("mixed-groups", overrides={"run.steps": 1, "run.replicates": 1}).agents
    made = scenario(drawn)
    again = simulator.run(made, tmp_path / "run", overrides={"record.agents": 0})
    (tmp_path / "agents.csv").unlink()
    np.testing.assert_array_equal(
        simulator.open_run(again.path).agents[["lambda", "eta"]], drawn[["lambda", "eta"]]
    )


@pytest.mark.parametrize(
    ("agents", "overrides", "message"),
    [
        (AGENTS.assign(Sigma=[0, 1.5, 0]), {}, "line 3: Sigma: 1.5 is out of range"),
        (AGENTS.assign(Sigma=[0, 0, None]), {}, "line 4: Sigma: the cell is blank"),
        (AGENTS.rename(columns={"λ": "lamda"}), {}, "did you mean 'lambda'"),
        *(
            (AGENTS.rename(columns={"λ": name}), {}, f"{name}: unknown column")
            for name in ("lambda_hat", "lam", "mean λ", "lambda1", "LambdaHat")
        ),
        (AGENTS.rename(columns={"Sigma": "eta.1"}), {}, "did you mean 'eta'"),
        (AGENTS.assign(eta=0.5), {}, "states the same"),
        (AGENTS.assign(delta=0.5), {}, "endowment"),
        (AGENTS.assign(initial_attraction_route3=0), {}, "no such strategy"),
        (AGENTS.drop(columns="initial_attraction_route2"), {}, "column is missing"),
        (AGENTS[:0], {}, "no agent|no row|empty"),
        (AGENTS, {"population.agents": 4}, "lists 3 agents"),
        (AGENTS, {"population.learning.eta": 0.5}, "changes nothing"),
    ],
)
def test_bad_files(scenario, agents, overrides, message):
    with pytest.raises(simulator.InputError, match=message):
        simulator.load_scenario(scenario(agents), overrides)


def test_other_columns_are_ignored_and_named(scenario):
    others = ["lambda_se", "theta", "experience", "delta_t", "rho_crra", "attraction_route1"]
    with pytest.warns(UserWarning, match=f"not used: {', '.join(others)}$"):
        wider = simulator.run(scenario(AGENTS.assign(**dict.fromkeys(others, 1))))
    assert_same_run(simulator.run(scenario()), wider)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_folders_own_scenario_runs_again_without_the_original_file(scenario, tmp_path):
    stored = simulator.run(scenario(), tmp_path / "run")
    (tmp_path / "agents.csv").unlink()
    assert_same_run(simulator.run(stored.path / "scenario.yaml", tmp_path / "again"), stored)
    next(stored.path.glob("summary/*")).unlink()
    repaired = simulator.run(stored.path / "scenario.yaml", stored.path)
    assert_same_run(repaired, simulator.open_run(tmp_path / "again"))


def test_a_folder_says_that_the_file_has_changed(scenario, tmp_path):
    simulator.run(scenario(), tmp_path / "run")
    with pytest.raises(simulator.RunFolderError, match=r"the bytes of .*agents\.csv differ"):
        simulator.run(scenario(AGENTS.assign(λ=2)), tmp_path / "run")
    with pytest.warns(UserWarning, match=r"agents\.csv is not as it was"):
        assert set(simulator.run(tmp_path / "run/scenario.yaml").agents["lambda"]) == {2}


def test_a_stored_run_opens_though_its_file_would_now_be_refused(scenario, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(agent_file, "_check_ignored_columns", lambda listed: None)
        stored = simulator.run(scenario(AGENTS.assign(delta_hat=0.5)), tmp_path / "run")
    assert_same_run(simulator.open_run(stored.path), stored)
    assert_same_run(simulator.run(stored.path / "scenario.yaml"), stored)


@pytest.mark.parametrize("engine", ["arrays", "mesa"])
def test_replicates_take_the_files_sessions_in_turn(scenario, engine):
    sessions = scenario(pd.concat([AGENTS, AGENTS.assign(λ=2, initial_attraction_route2=1)]))
    changes = {"population.agents": 3, "run.replicates": 3, "run.engine": engine}
    run = simulator.run(sessions, overrides=changes)
    assert run.agents["lambda"].tolist() == [1.5, 4, 9, 2, 2, 2, 1.5, 4, 9]
    assert run.panel.query("step == 0")["attraction_route2"].tolist() == [
        0,
        0.125,
        0,
        1,
        1,
        1,
        0,
        0.125,
        0,
    ]
    pooled = simulator.limit_trace(sessions, overrides={"population.agents": 6})
    assert_close(simulator.limit_trace(sessions, overrides=changes), pooled)
    with pytest.raises(simulator.InputError, match="required"):
        simulator.load_scenario(sessions, {"game.demand": "agents"})
