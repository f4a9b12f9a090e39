"""The likelihood, its derivatives and its maximum, against a plain oracle and the simulator."""

import numpy as np
import pytest
import statsmodels.api as sm
from estimation_cases import TOWN, TOWN_TRUTH, bare, histories, plain_likelihood, road_panel
from scipy import integrate, optimize, special, stats

import simulator
from simulator import estimate

EVERYTHING = ["initial_experience", "initial_attractions"]


@pytest.fixture(scope="module")
def town():
    return simulator.run(TOWN).panel


def test_the_true_parameters_give_back_the_simulators_own_attractions(town):
    shuffled = town.sample(frac=1, random_state=0)
    fit = estimate(shuffled, TOWN_TRUTH)
    columns = [*town.filter(regex="^(attraction|probability)_")]
    assert fit.fitted().index.equals(shuffled.index)
    np.testing.assert_allclose(fit.fitted()[columns], shuffled[columns], atol=1e-12)
    own = [row[f"probability_{row['choice']}"] for _, row in town.iterrows()]
    assert fit.log_likelihood == pytest.approx(np.log(own).sum(), abs=1e-9)


@pytest.mark.parametrize(
    "x",
    [
        (2, 0.8, 0.6, 0.3, 2, 0.4, -0.3),
        pytest.param((1, 1, 0, 0, 0, 1, 2), marks=pytest.mark.slow),
        pytest.param((3, 0, 1, 1, 1, 0, 1), marks=pytest.mark.slow),
    ],
)
def test_value_and_gradient_on_an_unbalanced_panel(town, x):
    panel = town[town["step"] <= 2 + town["agent"] + 2 * town["replicate"]]
    objective = estimate(panel, free=EVERYTHING, starts=1).solution.objective
    people = histories(panel)

    def oracle(x):
        return np.array([plain_likelihood(each, *x[:5], 0, *x[5:]) for each in people])

    x = np.array(x, float)
    evaluation = objective.by_subject(x[None])
    slopes = [(oracle(x + step) - oracle(x - step)) / 2e-6 for step in 1e-6 * np.eye(7)]
    np.testing.assert_allclose(evaluation.value, oracle(x), atol=1e-11)
    np.testing.assert_allclose(evaluation.gradient, np.transpose(slopes), rtol=1e-6, atol=1e-6)


def test_a_very_unlikely_choice_does_not_underflow():
    panel, values = road_panel(1, 10), {"lambda": 1e4, "eta": 1, "delta": 1, "kappa": 1}
    expected = sum(plain_likelihood(each, *values.values(), 1, 0, 0) for each in histories(panel))
    assert expected < -1e6
    assert estimate(panel, values).log_likelihood == pytest.approx(expected, rel=1e-12)


@pytest.mark.slow
def test_the_maximum_is_the_oracles():
    panel = road_panel(1, 25, seed=2)
    people, fit = histories(panel), estimate(panel, {"kappa": 0})
    found = optimize.minimize(
        lambda x: -sum(plain_likelihood(each, *x, 0, 1, 0, 0) for each in people),
        [0.3, 0.85, 0.5],
        bounds=[(0, 5), (0, 1), (0, 1)],
    )
    assert fit.log_likelihood == pytest.approx(-found.fun, abs=1e-5)
    np.testing.assert_allclose(fit.estimates.iloc[:3], found.x, atol=2e-3)


@pytest.mark.parametrize("cluster", ["agent", "session"])
def test_lambda_and_its_clustered_error_are_those_of_a_logit(cluster):
    panel = road_panel(12, 30)
    fit = estimate(bare(panel), {"eta": 0.85, "delta": 0.5, "kappa": 0}, cluster=cluster)
    groups = panel["replicate"] * 18 + panel["agent"] * (cluster == "agent")
    gap = (panel["attraction_main"] - panel["attraction_side"]).to_numpy()
    logit = sm.Logit((panel["choice"] == "main").to_numpy(float), gap)
    peer = logit.fit(disp=0, cov_type="cluster", cov_kwds={"groups": groups.to_numpy()})
    assert fit.estimates["lambda"] == pytest.approx(peer.params[0], rel=1e-6)
    assert fit.standard_errors["lambda"] == pytest.approx(peer.bse[0], rel=1e-5)
    assert (fit.aic, fit.bic) == pytest.approx((peer.aic, peer.bic))


def test_the_unit_of_payoffs_only_scales_lambda():
    panel = bare(road_panel())
    fits = [
        estimate(panel.assign(**(panel.filter(like="payoff_") * unit)), {"kappa": 0})
        for unit in (1, 1e-6, 1e7)
    ]
    for fit, unit in zip(fits[1:], (1e-6, 1e7), strict=True):
        scale = [unit, 1, 1, 1, 1]
        np.testing.assert_allclose(fit.estimates * scale, fits[0].estimates, rtol=1e-5)
        np.testing.assert_allclose(fit.standard_errors * scale, fits[0].standard_errors, rtol=1e-4)


def test_fits_by_a_column_are_the_separate_fits():
    panel = road_panel(3, 40)
    together = estimate(panel, {"kappa": 0}, by="replicate")
    for replicate, rows in panel.groupby("replicate"):
        alone = estimate(rows, {"kappa": 0})
        np.testing.assert_allclose(together.estimates.loc[replicate], alone.estimates, atol=1e-4)
        np.testing.assert_allclose(
            together.standard_errors.loc[replicate], alone.standard_errors, rtol=1e-3
        )


def test_a_random_lambda_is_integrated_out():
    panel = road_panel(1, 12, **{"lambda": {"lognormal": [-1.2, 0.8]}})
    fixed = {"lambda": 0.3, "eta": 0.85, "delta": 0.5, "kappa": 0, "lambda_spread": 0.8}

    def marginal(history):
        z = np.linspace(-6, 6, 61)
        values = [
            plain_likelihood(history, 0.3 * np.exp(0.8 * each), 0.85, 0.5, 0, 1, 0, 0) for each in z
        ]
        return np.log(integrate.simpson(np.exp(values) * stats.norm.pdf(z), x=z))

    expected = sum(map(marginal, histories(panel)))
    assert estimate(panel, fixed, random="lambda").log_likelihood == pytest.approx(
        expected, abs=0.01
    )


def test_classes_mix_the_oracles_likelihoods():
    panel = road_panel(1, 30, **{"lambda": {"choice": [0.05, 1]}})
    fit = estimate(panel, {"kappa": 0}, classes=2, common="delta")
    got = fit.estimates
    logs = [
        [
            np.log(got[f"share[{c}]"])
            + plain_likelihood(
                each, got[f"lambda[{c}]"], got[f"eta[{c}]"], got["delta"], 0, 1, 0, 0
            )
            for c in (1, 2)
        ]
        for each in histories(panel)
    ]
    assert fit.log_likelihood == pytest.approx(special.logsumexp(logs, axis=1).sum())
    np.testing.assert_allclose(
        fit.subjects().filter(like="probability"), special.softmax(logs, axis=1)
    )


def test_a_mixtures_gradient_with_priors_matches_its_differences():
    priors = {
        "lambda": {"lognormal": [-1, 1]},
        "eta": {"probit_normal": [1, 1]},
        "delta": {"beta": [2, 3]},
    }
    options = {"classes": 2, "random": "lambda", "common": "delta", "priors": priors, "starts": 1}
    objective = estimate(road_panel(2, 15), {"kappa": 0}, **options).solution.objective
    x = np.random.default_rng(0).uniform(0.2, 0.8, (1, 1, len(objective.model.names)))
    moves = 1e-6 * np.eye(x.shape[2])[:, None]
    up, down = (objective(x + m, np.ones((len(m), 1), bool)).value[:, 0] for m in (moves, -moves))
    gradient = objective(x, np.ones((1, 1), bool)).gradient[0, 0]
    np.testing.assert_allclose(gradient, (up - down) / 2e-6, rtol=1e-5, atol=1e-6)
