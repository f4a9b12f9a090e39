"""Runs against the kinetic limit in random games, by the checks of the validation study."""

import importlib

import pandas as pd
import pytest
from places import CHECKOUT

import simulator
from simulator.verification.random_games import PARTS, random_game


@pytest.fixture
def validation(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "analysis")
    return importlib.import_module("kinetic_validation")


def test_random_games_have_every_feature_that_they_claim():
    setups = [simulator.load_scenario(random_game(seed, 20)).setup() for seed in range(60)]
    behaviours = [each for setup in setups for each in setup.stretches[0].behaviours]
    cohorts = [each for setup in setups for each in setup.cohorts]
    assert all(each.learns_from_own_choice for each in behaviours)
    assert all(each.size % (1000 // PARTS) == 0 for each in cohorts)
    assert {len(each.strategies) for each in cohorts} == {2, 3, 4, 5, 6}
    assert {each.counterfactual for each in cohorts} == {True, False}
    assert {bool(each.distributions) for each in behaviours} == {True, False}
    assert max(each.eta_bounds[0] for each in behaviours) == 1
    assert {setup.batch for setup in setups} == {1, 2, 3, 5}
    assert {len(setup.stretches) for setup in setups} == {1, 2}


@pytest.mark.slow
@pytest.mark.parametrize("number", [6, 12, 23])
def test_mean_shares_and_discounted_costs_are_the_limits(validation, number):
    found = validation.check_means(random_game(number, validation.STEPS))
    assert max(found["share_z"], found["discounted_cost_z"]) < 4
    assert found["limit_error"] < (1e-4 if number == 23 else 5e-4)


@pytest.mark.slow
def test_the_study_finds_every_claim_met(study, tmp_path):
    _, figures = study("kinetic_validation")
    claims = pd.read_csv(tmp_path / "kinetic-validation.csv")
    assert [figure.stem for figure in figures] == ["kinetic-validation"]
    assert (claims["games"] > 0).all()
    assert set(claims["missed_in"]) == {"none"}
