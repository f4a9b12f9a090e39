"""The kinetic limit against a sum over all histories, reference values and closed forms."""

import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from random_scenarios import parallel_routes, random_scenario, two_route
from scipy import special, stats

import simulator
from simulator.recording.step_records import ATTRACTION, MIXING, SHARE
from simulator.theory.kinetic import sharing
from simulator.theory.kinetic.grid import GridLimit
from simulator.theory.kinetic.particles import ParticleLimit
from simulator.theory.limits import follow_limit


def partial(a, b, eta, delta, kappa, endowment, start, steps=400, agents=100, batch=1):
    scenario = two_route(agents, b, steps, start=start, a=a, eta=eta, delta=delta, kappa=kappa)
    scenario["game"]["endowment"], scenario["population"]["batch"] = endowment, batch
    return scenario


def three_routes(steps=200):
    costs, learning = [(0.1, 1), (0.2, 0.6), (0.3, 0.5)], {"eta": 0.8, "delta": 0.4, "kappa": 0}
    scenario = parallel_routes(costs, 100, steps, **{"lambda": 5}, **learning)
    scenario["game"]["endowment"] = 1.2
    return scenario


def without_shocks(seed, most_strategies, steps):
    scenario = random_scenario(seed, spread=False, steps=steps, linear=0)
    for resource in scenario["game"]["resources"].values():
        resource.pop("shock", None)
    for group in scenario["population"]["groups"]:
        always_open_first = sorted(group["strategies"], key=lambda name: name != "s0")
        group["strategies"] = always_open_first[:most_strategies]
        for key in {"initial_split", "initial_attractions"} & group.keys():
            kept = np.array(group[key][:most_strategies])
            group[key] = (kept / kept.sum() if key == "initial_split" else kept).tolist()
    return scenario


def played(limit):
    """The share, mixing and attraction as [step, slot, column]."""
    parts = [
        limit.advance(each, range(each.first_step, each.stop_step)).slots[:, 0]
        for each in limit.setup.stretches
    ]
    return np.concatenate(parts, axis=1)[[SHARE, MIXING, ATTRACTION]].transpose(1, 2, 0)


def path_of(scenario):
    return follow_limit(simulator.load_scenario(scenario).setup(), "kinetic")[-1]


@pytest.mark.parametrize("own_weight", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_the_grid_matches_a_sum_over_all_histories(seed, own_weight):
    scenario = without_shocks(seed, most_strategies=2, steps=5)
    found = played(GridLimit(simulator.load_scenario(scenario).setup(), 1.5, own_weight))
    expected = list(oracle.kinetic(scenario, own_weight))
    np.testing.assert_allclose(found, expected, atol=1e-4 if own_weight else 1e-5)


@pytest.mark.parametrize("own_weight", [False, True])
@pytest.mark.parametrize("seed", range(20, 32))
def test_particles_match_a_sum_over_all_histories(seed, own_weight):
    scenario = without_shocks(seed, most_strategies=3, steps=3)
    setup = simulator.load_scenario(scenario).setup()
    found = played(ParticleLimit(setup, 2**15, own_weight=own_weight))
    np.testing.assert_allclose(found, list(oracle.kinetic(scenario, own_weight)), atol=2e-3)


@pytest.mark.parametrize(
    ("parameters", "share"),
    [
        ((4, 0.3, 0.75, 0.5, 1, 1, 0.3), 0.287881),
        ((6, 0.3, 0.8, 0.4, 0, 1, 0.5), 0.326824),
        ((12, 0.3, 0.7, 0.3, 1, 0, 0.5), 0.384285),
        ((3, 0.35, 0.6, 0.5, 1, 0.6, 0.3), 0.388298),
    ],
)
def test_reference_shares_on_two_routes(parameters, share):
    row = simulator.run(partial(*parameters)).summary.iloc[0]
    assert (row["limit"], row["limit_regime"]) == ("kinetic", "fixed_point")
    assert row["limit_mean_share"] == pytest.approx(share, abs=1e-6)
    assert 0 < row["limit_error"] < 1e-5
    approached = row[["limit_approached", "mean_field_approached", "sewa_approached"]]
    assert approached.tolist() == [True, False, False]


def test_reference_shares_on_three_routes():
    path = path_of(three_routes())
    assert 0 < path.error.max() < 5e-4
    assert np.all(np.abs(path.mean_shares - [0.33377, 0.37333, 0.29290]) < 4 * path.error + 4e-5)
    assert path.regime.regime == "fixed_point"
    assert np.ptp(path.summarised, axis=1).max() == 0  # the jitter is no part of the limit


@pytest.mark.parametrize("batch", [1, 7, 40, 1000, 10**9])
def test_without_memory_the_limit_is_a_binomial_mixture(batch):
    a, b, delta, endowment = 3.0, 0.4, 0.2, 1.5
    scenario = partial(a, b, 0, delta, 1, endowment, 0.3, steps=2, batch=batch)
    counts = np.arange(batch + 1) if batch < 10**6 else np.array([0.3 * batch])
    chances = stats.binom.pmf(counts, batch, 0.3) if batch < 10**6 else 1
    payoffs, first = endowment - np.array([(1 - b) * 0.3, b * 0.7]), counts / batch
    brackets = delta + (1 - delta) * np.array([first, 1 - first])
    expected = np.sum(chances * special.expit(a * (payoffs * [1, -1]) @ brackets))
    setup = simulator.load_scenario(scenario).setup()
    assert played(GridLimit(setup, 1))[1, 0, 0] == pytest.approx(expected, abs=2e-6)
    assert played(ParticleLimit(setup, 2**14))[1, 0, 0] == pytest.approx(expected, abs=3e-3)


def test_long_batches_lead_to_the_mean_field():
    scenario = partial(3, 0.35, 0.6, 0.5, 1, 0.6, 0.3, steps=50)
    mean_field = simulator.limit_trace(scenario, "mean_field")["share"]
    gaps = [
        np.abs(
            simulator.limit_trace(scenario, "kinetic", overrides=each)["share"] - mean_field
        ).max()
        for each in ({"population.batch": 100}, {"population.batch": 10_000})
    ]
    assert gaps[0] / gaps[1] == pytest.approx(100, rel=0.05)


def test_with_full_attention_it_is_the_mean_field():
    scenario = two_route(steps=30, a=17, sigma=0.1, kappa=0.5)
    kinetic, mean_field = (simulator.limit_trace(scenario, k) for k in ("kinetic", "mean_field"))
    pd.testing.assert_frame_equal(kinetic, mean_field)
    row = simulator.run(scenario).summary.iloc[0]
    assert (row["limit"], row["limit_approached"], row["limit_error"]) == ("mean_field", True, 0)


def test_the_trace_has_discounted_costs():
    trace = simulator.limit_trace(partial(6, 0.3, 0.8, 0.4, 0, 1, 0.5, steps=4), "kinetic")
    first = trace.query("strategy == 'route1'")
    np.testing.assert_allclose(first["share"], [0.5, 0.430155, 0.404229, 0.389594], atol=2e-6)
    discounted = np.convolve(0.7 * first["share"], 0.8 ** np.arange(4))[:4]
    np.testing.assert_allclose(first["discounted_cost"], discounted)


@pytest.mark.parametrize(
    "spread",
    [
        {"a": {"lognormal": [1, 0.5]}},
        {"a": {"choice": [1, 8], "weights": [3, 1]}, "delta": {"beta": [2, 3]}},
        pytest.param(
            {"eta": {"uniform": [0.1, 0.8]}, "a": {"uniform": [1, 6]}}, marks=pytest.mark.slow
        ),
    ],
)
def test_the_grid_and_particles_agree_on_mixed_agents(spread):
    scenario = partial(4, 0.3, 0.6, 0.3, 0.5, 0.8, 0.5, steps=30)
    scenario["population"]["learning"] |= spread
    path, setup = path_of(scenario), simulator.load_scenario(scenario).setup()
    assert isinstance(path.end, GridLimit)
    assert path.error.max() < 1e-4
    sampled = played(ParticleLimit(setup, 2**16))[15:, :, 0].mean(axis=0)
    np.testing.assert_allclose(sampled, path.mean_shares, atol=6e-4)


def test_listed_agents_count_as_their_groups_do(tmp_path):
    (tmp_path / "agents.csv").write_text("lambda,delta\n2,0.1\n5,0.6\n5,0.6\n")
    scenario = partial(4, 0.3, 0.6, 0.3, 0.5, 0.8, 0.5, steps=20, agents=3)
    del scenario["population"]["learning"]["a"]
    listed = simulator.limit_trace(
        scenario, "kinetic", overrides={"population.agents_from": str(tmp_path / "agents.csv")}
    )
    scenario["population"]["groups"] = [
        {"name": "one", "agents": 1, "learning": {"lambda": 2, "delta": 0.1}},
        {"name": "two", "agents": 2, "learning": {"lambda": 5, "delta": 0.6}},
    ]
    shares = simulator.limit_trace(scenario, "kinetic")["share"].to_numpy().reshape(20, 2, 2)
    np.testing.assert_allclose(listed["share"], ([1 / 3, 2 / 3] @ shares).ravel(), atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_the_grids_error_bounds_the_gap_to_a_far_finer_one(seed):
    rng = np.random.default_rng(seed)
    eta, batch = rng.choice([rng.uniform(0.3, 0.95), 1]), int(rng.choice([1, 1, 5]))
    learning = eta, rng.uniform(0, 0.9), rng.choice([0, 1])
    game = rng.uniform(1, 8), rng.uniform(0.2, 0.8)
    scenario = partial(*game, *map(float, learning), rng.uniform(-0.5, 2), 0.3, 100, batch=batch)
    path = path_of(scenario)
    finest = played(GridLimit(simulator.load_scenario(scenario).setup(), 5))[50:, :, 0].mean(axis=0)
    assert np.all(np.abs(path.mean_shares - finest) <= path.error)
    assert path.error.max() < 1e-4


def test_the_error_of_a_quadrature_is_reported():
    scenario = two_route(steps=40, a={"lognormal": [1, 0.5]}, sigma={"uniform": [0.3, 0.9]})
    assert 0 < simulator.run(scenario).summary["limit_error"].max() < 1e-5


def test_a_cycle_of_the_mean_field_can_be_a_fixed_point():
    row = simulator.run(partial(12, 0.3, 0.7, 0.3, 1, 0, 0.5)).summary.iloc[0]
    assert (row["mean_field_period"], row["limit_period"]) == (2, 1)


def test_nearly_full_attention_keeps_the_maps_cycle_and_chaos():
    cycle = path_of(partial(17, 0.35, 0.75, 0.999, 1, 0, 0.2))
    assert cycle.regime[:2] == ("cycle", 4)
    chaos = path_of(partial(30, 0.2, 0.75, 0.999, 1, 0, 0.2))
    assert chaos.regime.regime == "chaos"
    assert 1e-4 < chaos.error.max() < 0.03  # a chaotic path is a sample, however fine the grid


def test_habits_that_take_ages_to_fade_are_a_fixed_point():
    scenario = partial(4, 0.35, 0.8, 0.4, 1, 1, 0.5, steps=120)
    assert path_of(scenario).regime[:2] == ("fixed_point", 1)
    shares = simulator.limit_trace(scenario, "kinetic", overrides={"run.steps": 5000})["share"]
    assert 0 < shares.iloc[-2002] - shares.iloc[-2] < 1e-3  # it is in fact still creeping


def test_a_start_on_an_unstable_symmetry_is_nudged():
    path = path_of(partial(20, 0.5, 0.75, 0.9, 1, 0, 0.5, steps=100))
    assert path.nudged
    assert path.regime.period == 2


def test_cells_that_differ_only_in_n_share_one_limit(monkeypatch):
    solved, solve = [], sharing.solve
    monkeypatch.setattr(sharing, "solve", lambda *given: solved.append(1) or solve(*given))
    sweep = {"population.agents": [10, 1000, 333], "population.learning.delta": [0.31, 0.32]}
    summary = simulator.run(partial(3, 0.35, 0.6, 0.5, 1, 0.6, 0.3, 50) | {"sweep": sweep}).summary
    assert len(solved) == 2
    assert summary.query("strategy == 'route1'")["limit_mean_share"].nunique() == 2


@pytest.mark.parametrize(
    "change",
    [
        {"population.batch": 2},
        {"population.initial_split": [0.4, 0.6]},
        {"game.endowment": 0.7},
        {"run.burn_in": 1},
        {"population.learning.kappa": 0.9},
        {"events": [{"step": 5, "set": {"game.demand": 1.5}}]},
    ],
)
def test_no_other_difference_is_shared(change):
    scenario = partial(3, 0.35, 0.9, 0.5, 1, 0.6, 0.3, steps=10)
    plain, changed = (simulator.run(scenario, overrides=each).summary for each in ({}, change))
    assert abs(plain["limit_mean_share"].iloc[-1] - changed["limit_mean_share"].iloc[-1]) > 1e-6


def test_a_prediction_does_not_depend_on_what_was_run_before():
    scenario = partial(6, 0.3, 0.8, 0.4, 0, 1, 0.5, steps=3000, agents=50)
    scenario["sweep"] = {"population.foregone": ["counterfactual", "observed"]}
    summary = simulator.run(scenario).summary.drop_duplicates("cell")
    assert summary["prediction"].tolist() == ["own_weight", "holds"]


@pytest.mark.slow
def test_two_quadratures_that_agree_by_chance_do_not_end_the_refinement():
    scenario = partial({"lognormal": [1.8, 1]}, 0.3, 0.8, {"choice": [0, 1]}, 0, 1, 0.5, steps=1000)
    del scenario["population"]["initial_split"]
    path = path_of(scenario)
    # 200,000 agents give 0.38018 ± 0.00004.
    assert path.mean_shares[0] == pytest.approx(0.38018, abs=4 * np.hypot(path.error[0], 4e-5))
    assert path.error[0] < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("steps", [200, 1000, 5000])
def test_particles_predict_the_noise_whatever_the_length_of_the_run(steps):
    scenario = three_routes(steps)
    scenario["population"]["agents"] = 20_000
    measured = simulator.run(scenario, overrides={"run.steps": 1000, "run.replicates": 16}).summary
    variances = measured.groupby("strategy", observed=True)["variance"].mean()
    np.testing.assert_allclose(simulator.predict_noise(scenario).variance, variances, rtol=0.07)


def test_particles_that_start_between_attractors_say_so():
    scenario = parallel_routes(
        [(1, -1)] * 3, 1000, 60, replicates=4, eta=0.8, delta=0.4, kappa=0, **{"lambda": 9}
    )
    scenario["game"]["endowment"] = 1.2
    comparison = simulator.compare(simulator.run(scenario))
    assert comparison.table["limit_nudged"].all()
    assert "starts exactly on an unstable state" in comparison.verdict
    assert "about as small" not in comparison.verdict


def test_particles_keep_the_parameters_of_one_stretch_at_a_time():
    scenario = three_routes(steps=200)
    scenario["population"]["learning"]["eta"] = {"uniform": [0.5, 0.9]}
    tolls = [{"step": step, "set": {"game.resources.r0.toll": 1 / step}} for step in range(1, 200)]
    setups = [simulator.load_scenario(scenario | {"events": each}).setup() for each in ([], tolls)]
    sizes = [len(pickle.dumps(ParticleLimit(each, 8192).copy()._samples)) for each in setups]
    assert sizes[1] < 2 * sizes[0]


def test_shocks_and_many_strategies_are_refused_with_the_reason():
    many = parallel_routes([(0, 1)] * 101, 10, 4, **{"lambda": 1, "delta": 0.5, "kappa": 0})
    many["game"]["endowment"] = 1
    for scenario, reason in (("two-road-experiment", "shocks"), (many, "101 strategies")):
        for call in (simulator.attraction_distribution, simulator.predict_sorting):
            with pytest.raises(simulator.InputError, match=reason):
                call(scenario)
        with pytest.raises(simulator.InputError, match=reason):
            simulator.limit_trace(scenario, "kinetic")
        with pytest.raises(simulator.InputError, match=reason):
            simulator.load_scenario(scenario, {"run.limits": ["kinetic"]}).setup()
        row = simulator.run(scenario, overrides={"run.replicates": 1}).summary.iloc[0]
        assert (row["limit"], row["limit_approached"]) == ("mean_field", False)
