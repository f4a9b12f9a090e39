"""The exact law against finite chains, closed forms and runs.

Runs are seeded, and tolerances are 4.5 standard errors of 32 replicates (false alarms: 1e-4 each).
"""

import math

import mpmath
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit
from tiers import quick_only
from two_strategies import conventions, random_scenario, scenario, two_routes

import simulator
from simulator.theory.exact import grids, stationary

slow = pytest.mark.slow


def law_of(source, **changes):
    return simulator.exact_law(source, overrides=changes)


@pytest.mark.parametrize(
    ("game", "mean", "variance"),
    [((7.222, 0.4, 0.25, 100), 0.413530, 0.024904), ((17, 0.35, 0.05, 50), 0.355590, 0.117132)],
)
def test_the_moments_at_a_threshold_and_in_chaos(game, mean, variance):
    law = law_of(two_routes(*game))
    assert law.mean_share == pytest.approx(mean, abs=2e-6)
    assert law.variance == pytest.approx(variance, rel=1e-4)
    assert type(law.mean_share) is type(law.variance) is type(law.lyapunov) is float
    table = law.density
    assert table["mass"] @ table["probability"] == pytest.approx(mean, abs=2e-6)
    assert np.trapezoid(table["density"], table["log_odds"]) == pytest.approx(1)


def without_memory(agents, log_odds_after):
    """With η = 0 the chain has a state for each count. Its matrix, in 80 digits."""
    states = [mpmath.mpf(log_odds_after(k / agents)) for k in range(agents + 1)]
    chances = [1 / (1 + mpmath.exp(-u)) for u in states]
    rows = [
        [math.comb(agents, k) * p**k * (1 - p) ** (agents - k) for k in range(agents + 1)]
        for p in chances
    ]
    return np.array(states, float), np.array(rows)


def solved(matrix, right):
    return np.array(mpmath.lu_solve(mpmath.matrix(matrix.tolist()), right).tolist(), float)[:, 0]


@mpmath.workdps(80)
def test_rare_escapes_and_the_weights_of_attractors_are_those_of_the_finite_chain():
    agents, intensity, toll = 30, 8, 0.003
    states, matrix = without_memory(agents, lambda x: intensity * (2 * x - 1 - toll))
    balance = (matrix - np.eye(agents + 1, dtype=int)).T
    balance[0] = 1
    masses = solved(balance, [1] + [0] * agents)
    law, shares = law_of(conventions(agents, intensity, 0, toll)), np.arange(agents + 1) / agents
    assert law.attractors == 2 and 0.1 < masses @ shares < 0.45
    assert law.mean_share == pytest.approx(masses @ shares, abs=2e-5)
    assert law.variance == pytest.approx(masses @ shares**2 - (masses @ shares) ** 2, rel=2e-4)
    slopes = 2 * intensity * expit(states) * expit(-states)
    assert law.lyapunov == pytest.approx(masses @ np.log(slopes), abs=5e-4)
    stays = states >= 0
    times = solved(np.eye(stays.sum(), dtype=int) - matrix[stays][:, stays], [1] * stays.sum())
    assert times[-1] > 1e25
    found = law.first_passage(below=0.5, start=expit(states[-1]))
    assert found == pytest.approx(times[-1], rel=1e-3) and found.error < 1e-3 * found


@slow
def test_a_large_population_leaves_a_range_when_the_finite_chain_does():
    """Here a few counts stand for many, and both levels lie between two counts."""
    agents, counts = 10**5, np.arange(49_600, 50_501)
    states = -2 * (counts / agents - 0.5)
    matrix = stats.binom.pmf(counts, agents, expit(states)[:, None])
    times = np.linalg.solve(np.eye(len(counts)) - matrix, np.ones(len(counts)))
    levels = {"below": expit(states[-1] - 1e-5), "above": expit(states[0] + 1e-5)}
    found = law_of(two_routes(2, 0.5, 1, agents, 0.5)).first_passage(**levels)
    assert found == pytest.approx(times[400], rel=1e-3)


@pytest.mark.parametrize("start", [0.5, 0.7])
def test_with_full_memory_the_law_keeps_to_the_lattice_of_its_start(start):
    """One agent steps up or down by a/2, so detailed balance gives the law."""
    states = logit(start) + 3.0 * np.arange(-8, 9)
    masses = np.cumprod(np.r_[1, expit(-states[:-1]) / expit(states[1:])])
    exponent = masses @ np.log(np.abs(1 - 6 * expit(states) * expit(-states))) / masses.sum()
    law = law_of(two_routes(6, 0.5, 0, 1, start))
    assert (law.lyapunov, law.error["lyapunov"]) == (pytest.approx(exponent, abs=1e-9), 0)
    assert (law.mean_share, law.variance) == pytest.approx((0.5, 0.25))


@pytest.mark.parametrize(("agents", "steps"), [(20, 279.0), (40, 1922.3)])
def test_the_time_to_tip_and_its_survival_curve(agents, steps):
    found = law_of(conventions(agents)).first_passage(below=0.5)
    assert found == pytest.approx(steps, rel=1e-3)
    curve = found.survival(400)
    assert curve[0] == 1
    assert curve[:-1].sum() + curve[-1] / (1 - curve[-1] / curve[-2]) == pytest.approx(found)


def test_passages_that_are_sure_or_impossible():
    law = law_of(two_routes(5, 0.4, 0.25, 10))
    assert law.first_passage(below=0.5) == 0
    assert law.first_passage(below=0.5).survival(1).tolist() == [0, 0]
    assert law.first_passage(above=0.9999) == math.inf
    # From 0.83, agents without memory come to exactly 1/2, which is not yet below it.
    times = [law_of(conventions(2, 1, 0)).first_passage(below=p) for p in (0.4, 0.5, 0.501)]
    assert times[0] == pytest.approx(times[1], rel=1e-3) and times[2] < 0.6 * times[1]


def test_a_trillion_agents_follow_linear_noise_theory():
    source = two_routes(5, 0.4, 0.25, 10**12)
    law = law_of(source)
    assert law.mean_share == pytest.approx(0.4167968354476, abs=1e-10)
    assert law.variance / simulator.predict_noise(source).variance[0] == pytest.approx(1, abs=2e-4)
    assert law.lyapunov == pytest.approx(math.log(0.4653861670), abs=1e-6)


@slow
def test_at_the_threshold_the_variance_is_that_of_the_normal_form():
    sewa, agents = simulator.SEWAMap(a=7.2223301896, b=0.4, sigma=0.25), 1e8
    a, x = sewa.a, sewa.fixed_point
    v = x * (1 - x)
    quartic = (a * v * (1 - 2 * x) / 2) ** 2 - a * v * (1 - 6 * v) / 6
    expected = v**2 * (2 * a**2 * v / quartic / agents) ** 0.5 * math.gamma(0.75) / math.gamma(0.25)
    assert law_of(two_routes(a, 0.4, 0.25, agents)).variance == pytest.approx(expected, rel=2e-3)


@slow
def test_many_agents_settle_on_the_deeper_attractor_wherever_they_start():
    law = law_of(conventions(10**9, toll=0.002))
    limit = simulator.limit_trace(
        conventions(10, toll=0.002),
        overrides={"run.steps": 500, "population.initial_split": [0.1, 0.9]},
    )
    assert law.mean_share == pytest.approx(limit["share"].iloc[-2], abs=1e-6)
    # Blur could pick an attractor where only the noise can, and hide how long the other holds.
    with pytest.raises(simulator.InputError, match="too rarely to weigh"):
        _ = law_of(conventions(20, 30, 0.9, 0.01)).mean_share
    with pytest.raises(simulator.InputError, match="over 1e\\+280 steps"):
        law.first_passage(above=0.9, below=0.01, start=0.89)


@pytest.mark.parametrize("seed", quick_only([13, 9], [*range(16), 101, 110, 128]))
def test_long_runs_agree_on_random_scenarios(seed):
    source, steps = random_scenario(seed, 1e4 if seed < 100 else 1e12), 4000
    law = law_of(source)
    changes = {"run.steps": steps + 1000, "run.burn_in": 1000, "run.replicates": 32}
    rows = simulator.run(source, overrides=changes, threads=1).summary.query("strategy == 'first'")
    around_the_mean = (
        rows["variance"] * (1 - 1 / steps) + (rows["mean_share"] - law.mean_share) ** 2
    )
    for name, values in rows.assign(variance=around_the_mean)[list(law.error)].items():
        assert abs(values.mean() - getattr(law, name)) < 4.5 * values.sem() + law.error[name], name


@slow
def test_rare_runs_of_shocks_weigh_the_attractors_of_a_huge_population():
    """The two shocks mirror each other, so the weights are equal, however rare a crossing is."""
    source = conventions(10**6)
    for resource in source["game"]["resources"].values():
        resource["shock"] = {"add": 0.1, "probability": 0.01}
    law = law_of(source)
    assert law.attractors == 2 and law.mean_share == pytest.approx(0.5, abs=1e-4)


def test_a_stretch_has_the_law_of_its_own_game():
    source = two_routes(5, 0.4, 0.25, 20) | {"events": [{"step": 50, "set": {"game.demand": 2}}]}
    assert law_of(source).variance == pytest.approx(law_of(two_routes(10, 0.4, 0.25, 20)).variance)
    assert simulator.exact_law(source, stretch=0).variance < 0.5 * law_of(source).variance
    with pytest.raises(simulator.InputError, match="give a start"):
        law_of(source).first_passage(above=0.6)


def test_aggregation_gives_what_elimination_does(monkeypatch):
    source = conventions(150, toll=0.002)
    direct = law_of(source)
    expected = direct.mean_share, direct.first_passage(below=0.5)
    monkeypatch.setattr(stationary, "_BLOCKS", 48)
    monkeypatch.setattr(stationary, "_MAX_ELIMINATION", 1e6)
    law = law_of(source)
    assert (law.mean_share, law.first_passage(below=0.5)) == pytest.approx(expected, rel=1e-6)


def test_a_rough_answer_warns_and_a_vague_one_is_refused(monkeypatch):
    monkeypatch.setattr(grids, "MAX_POINTS", 30_000)
    with pytest.warns(UserWarning, match="uncertain by"):
        rough = law_of(two_routes(17, 0.35, 0, 10**12)).lyapunov
    assert rough == pytest.approx(0.31, abs=0.03)
    monkeypatch.setattr(grids, "MAX_POINTS", 300)
    with pytest.raises(simulator.InputError, match="had not settled"):
        _ = law_of(two_routes(17, 0.35, 0, 10**12)).lyapunov


LEARNING, CURVE = "population.learning.", {"game.resources.one.polynomial": [0, 0, 1]}
SHOCK = {"game.resources.one.shock": {"add": 0.1, "probability": 0.5}}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"population.foregone": "counterfactual"}, "Fix: set population.foregone: observed"),
        ({LEARNING + "delta": 0.5, LEARNING + "kappa": 1, "game.endowment": 1}, "delta below 1"),
        ({LEARNING + "lambda": {"uniform": [1, 2]}}, "differ in their parameters"),
        ({"population.groups": [{"name": n, "share": 0.5} for n in "ab"]}, "several groups"),
        (
            {
                "game.resources.three": {"polynomial": [1]},
                "population.initial_split": [0.2, 0.4, 0.4],
            },
            "number 3",
        ),
        ({"game.resources.one.closed": True}, "two open strategies"),
        ({LEARNING + "sigma": 0, LEARNING + "kappa": 0}, "grows for ever"),
        ({LEARNING + "sigma": 0, "game.resources.one.toll": 0.4}, "no stationary law"),
        ({LEARNING + "sigma": 1e-7}, "keep to a lattice"),
        (CURVE | {"population.batch": 2}, "batch of 1"),
        (SHOCK | {"population.batch": 1000}, "over 256 ways"),
        ({"sweep": {"population.agents": [1, 2]}}, "has a sweep"),
    ],
)
def test_a_scenario_without_the_chain_is_refused_with_the_reason(changes, words):
    with pytest.raises(simulator.InputError, match=words):
        law_of(two_routes(5, 0.4, 0.25, 10), **changes, **{"run.engine": "arrays"})


@pytest.mark.parametrize(
    ("levels", "words"),
    [
        ({}, "no level"),
        ({"below": 1}, "out of range"),
        ({"above": math.nan}, "out of range"),
        ({"below": 0.5, "start": "high"}, "out of range"),
        ({"below": 0.6, "above": 0.4}, "less than above"),
        ({"below": 0.1}, "set initial_experience to 2,"),
    ],
)
def test_a_passage_that_makes_no_sense_is_refused(levels, words):
    lines = {name: {"polynomial": [0, 1]} for name in ("one", "two")}
    law = law_of(scenario(lines, 10, {"lambda": 2, "eta": 0.5, "kappa": 0}))
    with pytest.raises(simulator.InputError, match=words):
        law.first_passage(**levels)
