"""The engines against the plain oracle, which makes its own draws and choices."""

import oracle
import pandas as pd
import pytest
from assertions import assert_close
from random_scenarios import random_scenario
from tiers import quick_only

import simulator


def check_against_oracle(scenario):
    run = simulator.run(scenario)
    for name, rows in oracle.simulate(scenario, replicate=1).items():
        assert_close(run.table(name).query("replicate == 1"), pd.DataFrame(rows))


@pytest.mark.parametrize("seed", range(80))
def test_random_games_and_parameters(seed):
    check_against_oracle(random_scenario(seed))


@pytest.mark.parametrize("seed", range(100, 104))
def test_groups_that_fill_several_blocks(seed):
    check_against_oracle(random_scenario(seed, largest_group=90, most_groups=2, steps=3))


@pytest.mark.parametrize("seed", range(200, 225))
def test_mesa_has_the_same_choices_and_attractions(seed):
    scenario = random_scenario(seed, largest_group=40, steps=12)
    arrays, mesa = (
        simulator.run(scenario, overrides={"run.engine": e}) for e in ("arrays", "mesa")
    )
    pd.testing.assert_frame_equal(mesa.panel, arrays.panel, check_exact=True)
    for name in ("trace", "totals", "resources"):
        assert_close(mesa.table(name), arrays.table(name))


@pytest.mark.parametrize("seed", quick_only([302], [301, 302, 303]))
def test_mesa_agrees_across_tiles_chunks_and_refined_draws(seed):
    """Mesa uses whole 52-bit draws. In 400,000 choices, about ten need more than the first 16."""
    scenario = random_scenario(seed, steps=12, most_groups=2)
    for group in scenario["population"]["groups"]:
        group["agents"] += 2500
        scenario["population"]["agents"] += 2500
    arrays, mesa = (
        simulator.run(scenario, overrides={"run.engine": e}) for e in ("arrays", "mesa")
    )
    pd.testing.assert_frame_equal(mesa.panel, arrays.panel, check_exact=True)
    assert_close(mesa.trace, arrays.trace)
