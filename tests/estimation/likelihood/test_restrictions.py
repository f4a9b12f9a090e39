"""Parameters that groups share, and ρ."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from estimation_cases import LIKE, lone_learners
from scipy import optimize, stats

from simulator import estimate
from simulator.errors import InputError

FIX = {"kappa": 0}


@pytest.fixture(scope="module")
def arms():
    kinds = LIKE[0] | FIX, LIKE[0] | FIX | {"lambda": 2, "delta": 0.8}
    parts = [lone_learners([kind], 24, 30, arm).assign(arm=arm) for arm, kind in enumerate(kinds)]
    panel = pd.concat(parts, ignore_index=True)
    return panel.assign(agent=panel["agent"] + 24 * panel["arm"], room=panel["agent"] % 6)


def test_a_common_parameter_maximises_the_sum_of_the_groups_likelihoods(arms):
    fit = estimate(arms, FIX, by="arm", common="eta")

    def apart(eta):
        return estimate(arms, FIX | {"eta": eta}, by="arm", starts=2)

    best = optimize.minimize_scalar(lambda eta: -apart(eta).log_likelihood, bounds=(0, 1))
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-5)
    np.testing.assert_allclose(fit.estimates, apart(best.x).estimates, atol=1e-3)
    assert fit.estimates["eta"].nunique() == 1
    assert fit.aic == pytest.approx(2 * 5 - 2 * fit.log_likelihood)
    assert fit.compare()["parameters"].tolist() == [5, 3, 3, 3]
    critical = stats.t.ppf(0.975, 46) ** 2 * fit.inference.design_effects[0, 0]
    for end in fit.intervals("profile").loc[(1, "eta"), ["low", "high"]]:
        fall = fit.log_likelihood - apart(end).log_likelihood
        assert 2 * fall == pytest.approx(critical, rel=2e-3)


@pytest.mark.parametrize("cluster", ["agent", "room"])
def test_a_joint_fits_errors_are_those_of_a_logit_with_interactions(arms, cluster):
    """With η = 0 the logit is linear in λ and λδ. A room has subjects of both arms."""
    fit = estimate(arms, FIX | {"eta": 0}, by="arm", common="lambda", cluster=cluster)
    is_a = (arms["choice"] == "a").to_numpy()
    own = np.where(is_a, arms["payoff_a"], -arms["payoff_b"])
    other = np.where(is_a, -arms["payoff_b"], arms["payoff_a"])
    gaps = np.c_[own, other * (arms["arm"] == 0), other * (arms["arm"] == 1)]
    gaps = np.roll(gaps, 1, axis=0) * (arms[["step"]].to_numpy() > 0)
    options = {"groups": arms[cluster].to_numpy()}
    peer = sm.Logit(is_a * 1.0, gaps).fit(disp=0, cov_type="cluster", cov_kwds=options)
    rate, covariance = peer.params[0], peer.cov_params()
    np.testing.assert_allclose(fit.estimates["delta"], peer.params[1:] / rate, rtol=1e-4)
    slope = np.array([-peer.params[1] / rate**2, 1 / rate, 0])
    assert fit.standard_errors["delta"][0] ** 2 == pytest.approx(
        slope @ covariance @ slope, rel=0.2
    )
    if cluster == "room":  # by agent the arms are strata, which statsmodels does not know of
        assert fit.standard_errors["lambda"][0] == pytest.approx(peer.bse[0], rel=0.01)
    drawn = fit.intervals("bootstrap", draws=200).xs("lambda", level="parameter")
    width = (drawn["high"] - drawn["low"]) / 2 / stats.t.ppf(0.975, arms[cluster].nunique() - 1)
    assert (width / drawn["standard_error"]).between(0.7, 1.3).all()


def test_groups_that_share_everything_are_the_pooled_fit_with_its_prior_once(arms):
    priors = {"eta": {"beta": [30, 30]}}
    joint = estimate(arms, FIX, by="arm", common="lambda,eta,delta", priors=priors)
    pooled = estimate(arms, FIX, priors=priors)
    np.testing.assert_allclose(joint.estimates.loc[1], pooled.estimates, atol=1e-5)
    assert (joint.aic, joint.bic) == pytest.approx((pooled.aic, pooled.bic))


def test_common_is_never_passed_over_in_silence(arms):
    with pytest.raises(InputError, match="at least two clusters"):
        estimate(arms, FIX, by="agent", common="eta")
    classes = estimate(arms, FIX, by="arm", classes=2, common="eta,delta", starts=1)
    assert "but not across fits: eta, delta" in " ".join(classes.notes)
    random = estimate(arms, FIX, by="arm", random="lambda", common="eta", starts=1)
    assert random.estimates["eta"].nunique() == 1


@pytest.mark.parametrize(
    ("stated", "meant"),
    [
        ({"rho": 0}, {"kappa": 1}),
        ({"rho": "0", "kappa": 1}, {"kappa": 1}),
        ({"rho": 0, "kappa": 0.5}, {"eta": 0, "kappa": 0.5}),
        ({"rho": 0, "eta": 0}, {"eta": 0, "kappa": 1}),
        ({"rho": 1}, {"eta": 1, "kappa": 0}),
        ({"rho": 0.6, "phi": 0.8}, {"eta": 0.8, "kappa": 0.25}),
        ({"rho": 0.3, "sigma": 0.7}, {"eta": 0.3, "kappa": 0}),
        ({"kappa": 0.25, "rho": 0.6}, {"eta": 0.8, "kappa": 0.25}),
        ({"kappa": 0.25, "rho": 0.6, "eta": 0.8}, {"eta": 0.8, "kappa": 0.25}),
    ],
)
def test_rho_fixes_what_it_implies(arms, stated, meant):
    fit = estimate(arms, stated, starts=1)
    fixed = fit.estimates[fit.flags == "fixed"].drop("initial_experience")
    assert fixed.to_dict() == pytest.approx(meant)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fix": {"rho": 0.5}}, "fix eta or kappa as well"),
        ({"fix": {"rho": 0.9, "eta": 0.5}}, "cannot be 0.9 with eta = 0.5"),
        ({"fix": {"rho": 0.5, "kappa": 1}}, "cannot be 0.5 with kappa = 1"),
        ({"fix": {"rho": 0.1, "kappa": 0, "eta": 0.5}}, "eta = 0.5 and kappa = 0"),
        ({"fix": {"rho": 2}}, "from 0 to 1"),
        ({"priors": {"rho": {"beta": [2, 2]}}}, "can only be fixed"),
        ({"priors": {"sigma": {"beta": [2, 9]}}}, "give one for eta"),
    ],
)
def test_what_cannot_be_done_is_explained(arms, options, words):
    with pytest.raises(InputError, match=words):
        estimate(arms, **options)
