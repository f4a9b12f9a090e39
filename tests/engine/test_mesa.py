"""The Mesa model and agents, as users extend them."""

import gc
import struct
import weakref

import mesa
import numpy as np
import pandas as pd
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


def test_finished_models_are_freed():
    models = []

    class Telling(simulator.EWAAgent):
        def learn(self, choices, costs):
            models.append(weakref.ref(self.model))

    simulator.run(two_route(1, steps=1, replicates=3), agent_class=Telling)
    gc.collect()
    assert [model() for model in models] == [None] * 3


def test_a_deleted_model_is_freed_and_agents_added_later_get_numbers_of_their_own():
    model = simulator.EWAModel(two_route(3))
    model.step()
    mesa.Agent(model)
    assert [agent.unique_id for agent in model.agents] == [1, 2, 3, 4]
    model = weakref.ref(model)
    gc.collect()
    assert model() is None


@pytest.mark.parametrize("kind", [np.int64, np.uint64, np.int32, np.uint8])
def test_numpys_integers_act_as_pythons(kind):
    def draws(kind):
        model = simulator.EWAModel(two_route(30), kind(3), rng=kind(7))
        model.step()
        return model.rng.random(), model.random.random(), model.learners[0].draw(kind(2))

    assert draws(kind) == draws(int)


@pytest.mark.parametrize("replicate", [-1, 1.5, "1", 2**32])
def test_a_replicate_that_cannot_be(replicate):
    with pytest.raises(simulator.InputError, match="no replicate"):
        simulator.EWAModel(two_route(3), replicate)


def batch(model_class, period=1, **parameters):
    parameters = {"scenario": [two_route(30, steps=6)], **parameters}
    options = {"data_collection_period": period, "display_progress": False}
    return pd.DataFrame(mesa.batch_run(model_class, parameters, **options))


def test_batch_run_gives_the_replicates_of_a_run():
    rows = batch(simulator.EWAModel, replicate=np.arange(2))
    trace = simulator.run(two_route(30, steps=6, replicates=2)).trace
    assert [share for row in rows["shares"] for share in row.values()] == trace["share"].tolist()
    assert rows["steps_played"].tolist() == [1, 2, 3, 4, 5, 6] * 2


def test_mesas_rng_is_the_seed():
    model = simulator.EWAModel(two_route(300, steps=1), rng=5)
    model.step()
    trace = simulator.run(two_route(300, steps=1), overrides={"run.seed": 5}).trace
    assert list(model.shares.values()) == trace["share"].tolist()


@pytest.mark.parametrize("period", [1, 2, -1])
@pytest.mark.parametrize("also_collects", ["never", "at the start", "in each step"])
def test_batch_run_puts_agents_beside_the_model_of_the_same_step(also_collects, period):
    class Collecting(simulator.EWAModel):
        def __init__(self, scenario, **options):
            super().__init__(scenario, **options)
            self.datacollector = mesa.DataCollector(
                {"played": "steps_played"}, {"seen": lambda agent: agent.model.steps_played}
            )
            if also_collects == "at the start":
                self.datacollector.collect(self)

        def step(self):
            super().step()
            if also_collects == "in each step":
                self.datacollector.collect(self)

    rows = batch(Collecting, period)
    assert rows["played"].tolist() == rows["seen"].tolist()
    assert rows["played"].max() >= 5


def test_values_that_a_rule_changes_in_place_are_collected_as_they_were():
    class InPlace(Uniform):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.memory = []

        def learn(self, choices, costs):
            self.attractions -= 1
            self.memory.append(choices[0])

    model = simulator.EWAModel(two_route(2, steps=3, start=None), agent_class=InPlace)
    reporters = {"attractions": "attractions", "memory": "memory"}
    model.datacollector = collector = mesa.DataCollector({}, reporters, {InPlace: reporters})
    model.run_model()
    for rows in (
        collector.get_agent_vars_dataframe(),
        collector.get_agenttype_vars_dataframe(InPlace),
    ):
        rows = rows.xs(1, level="AgentID")
        assert rows.index.tolist() == [len(memory) for memory in rows["memory"]] == [1, 2, 3]
        assert [attractions[0] for attractions in rows["attractions"]] == [-1, -2, -3]


def test_a_subclass_may_sharpen_the_linear_rule():
    linear = {"population.learning": {"rule": "linear_mwu", "epsilon": 0.1, "sigma": 0}}
    changes = linear | {"population.agents": 1, "population.initial_split": [0.8, 0.2]}
    (agent,) = simulator.EWAModel(simulator.load_scenario("stable", changes)).learners
    assert (agent.lambda_, agent.eta, agent.epsilon) == (1.0, 1.0, 0.1)
    agent.lambda_ = 3
    assert agent.choice_probabilities()[0] == pytest.approx(0.8**3 / (0.8**3 + 0.2**3))


def test_parameters_are_never_silently_wrong():
    class Early(simulator.EWAAgent):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.memory = self.eta

    scenario = simulator.load_scenario("stable", {"population.agents": 1})
    with pytest.raises(AttributeError, match="eta"):
        simulator.EWAModel(scenario, agent_class=Early)
    model = simulator.EWAModel(scenario)
    model.learners[0].eta = None
    with pytest.raises(struct.error):
        model.step()
