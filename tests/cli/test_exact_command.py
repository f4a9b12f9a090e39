"""`ewasim exact`."""

import pytest

import simulator


def test_the_law_is_printed_and_given_as_json(ewasim):
    law, found = simulator.exact_law("tipping"), ewasim("exact", "tipping", "--json").json
    assert [found[name] for name in law.error] == [law.mean_share, law.variance, law.lyapunov]
    assert found["error"] == law.error
    printed = ewasim("exact", "tipping").out
    assert f"{law.variance:.6g}" in printed and "weighs 2 attractors" in printed


def test_a_level_gives_the_passage_time(ewasim):
    asked = ("exact", "tipping", "--set", "population.agents=20", "--below", 0.5)
    assert ewasim(*asked, "--json").json["first_passage"] == pytest.approx(279, abs=0.3)
    assert "of old is below 0.5: 279" in ewasim(*asked).out
    assert ewasim(*asked, "--start", 0.4, "--json").json["first_passage"] == 0


def test_the_default_costs_are_refused_with_the_fix(ewasim):
    printed = ewasim("exact", "stable")
    assert printed.code == 2 and "population.foregone: observed" in printed.err
