"""The Mesa model and agents, as users extend them."""

import gc
import weakref

import mesa
import numpy as np
import pytest
from random_scenarios import random_scenario, two_route

import simulator


def test_a_model_steps_through_events_and_feeds_a_data_collector():
    scenario = random_scenario(2, steps=10)
    model = simulator.EWAModel(scenario, replicate=1)
    model.datacollector = mesa.DataCollector(
        {"shares": "shares"}, {"attractions": "attractions", "choice": "choice"}
    )
    model.run_model()
    run = simulator.run(scenario)
    assert scenario["events"]
    shares = [
        list(row.values()) for row in model.datacollector.get_model_vars_dataframe()["shares"]
    ]
    np.testing.assert_array_equal(np.ravel(shares), run.trace.query("replicate == 1")["share"])
    collected = model.datacollector.get_agent_vars_dataframe()["attractions"].xs(1, level="AgentID")
    panel = run.panel.query("replicate == 1 and agent == 0 and round == 0")
    expected = panel[[f"attraction_{name}" for name in model.learners[0].strategies]]
    np.testing.assert_array_equal(
        np.stack(collected[:-1]), expected[1:]
    )  # collected after learning


class Contrarian(simulator.EWAAgent):
    def choose(self):
        return 0 if self.choice is None else 1 - self.choice


class Uniform(simulator.EWAAgent):
    def choice_probabilities(self):
        return [0.5, 0.5]


class Forgetful(simulator.EWAAgent):
    def learn(self, choices, costs):
        self.attractions[:] = 0
        super().learn(choices, costs)


def test_choosing_in_ones_own_way_leaves_probabilities_and_predictions_missing():
    run = simulator.run(two_route(5, steps=80), agent_class=Contrarian)
    assert run.trace["share"][::2].tolist() == [1, 0] * 40
    assert run.trace["probability"].isna().all()
    comparison = simulator.compare(run)
    assert comparison.table.loc[0, ["observed_regime", "prediction"]].tolist() == [
        "cycle",
        "own_rule",
    ]
    assert "change of rule" in comparison.verdict


def test_own_probabilities_use_the_same_draws():
    own = simulator.run(two_route(30, start=None), agent_class=Uniform)
    assert own.trace["share"].equals(simulator.run(two_route(30, start=None, a=0)).trace["share"])


def test_own_learning():
    own = simulator.run(two_route(30, a=5, sigma=0), agent_class=Forgetful)
    assert own.trace["share"].equals(simulator.run(two_route(30, a=5, sigma=1)).trace["share"])


@pytest.mark.parametrize(
    ("method", "body", "message"),
    [
        ("choose", lambda self: 2, "returned 2"),
        ("choose", lambda self: "route1", "position"),
        ("choice_probabilities", lambda self: [0.5, 0.6], "summing to 1"),
        ("choice_probabilities", lambda self: [np.nan, 1], "summing to 1"),
        ("learn", lambda self, *_: setattr(self, "attractions", [0]), "one for each"),
    ],
)
def test_a_faulty_rule_gets_a_clear_error(method, body, message):
    with pytest.raises(simulator.InputError, match=message):
        simulator.run(
            two_route(3), agent_class=type("Faulty", (simulator.EWAAgent,), {method: body})
        )


def test_a_folder_is_not_reused_for_another_or_an_edited_rule(tmp_path):
    def always(route):
        return type("Always", (simulator.EWAAgent,), {"choose": lambda self: route})

    for _ in range(2):
        assert simulator.run(two_route(3), tmp_path, agent_class=always(0)).trace["share"][0] == 1
    for other in (always(1), Contrarian, None):
        with pytest.raises(simulator.RunFolderError, match="another scenario"):
            simulator.run(
                two_route(3), tmp_path, agent_class=other, overrides={"run.engine": "mesa"}
            )


def test_finished_models_are_freed():
    models = []

    class Telling(simulator.EWAAgent):
        def learn(self, choices, costs):
            models.append(weakref.ref(self.model))

    simulator.run(two_route(1, steps=1, replicates=3), agent_class=Telling)
    gc.collect()
    assert [model() for model in models] == [None] * 3
