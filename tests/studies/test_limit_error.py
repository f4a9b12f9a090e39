"""A limit's numerical error must never pass for an effect of N."""

import dataclasses

import pytest
from random_scenarios import partial_attention, two_route

import simulator
from simulator.runs import job
from simulator.studies.scaling import fit_scaling

COUNTS = {"run.engine": "counts", "population.foregone": "observed"}


def test_a_planted_error_does_not_flatten_the_power_law(monkeypatch):
    """The limit is moved by 10⁻⁴, which is the whole distance from N = 10⁹ on."""

    def off_by_its_error(*arguments):
        paths = follow_limit(*arguments)
        for path in paths:
            path.summarised[:] += 1e-4
        return [dataclasses.replace(path, error=1e-4) for path in paths]

    follow_limit = job.follow_limit
    monkeypatch.setattr(job, "follow_limit", off_by_its_error)
    sweep = {"sweep": {"population.agents": [1e4, 1e6, 1e8, 1e10, 1e12]}}
    comparison = simulator.compare(simulator.run(two_route(replicates=8) | sweep, overrides=COUNTS))
    assert fit_scaling(comparison, "wasserstein").table["exponent"][0] == pytest.approx(
        -0.5, abs=0.03
    )
    bias = fit_scaling(comparison, "bias")
    assert bias.table["exponent"].isna().all()
    assert "numerical error" in repr(bias)
    assert "may be much of the distance" in comparison.verdict
    comparison.summary["limit_error"] = 0.0
    assert fit_scaling(comparison, "wasserstein").table["exponent"][0] > -0.3
    with pytest.raises(simulator.InputError, match=r"numerical error is about 0\.0001"):
        simulator.smallest_population(two_route(), 2e-4, overrides=COUNTS)


def test_only_the_kinetic_limit_is_approached_as_one_over_root_n():
    run = simulator.run(
        partial_attention(replicates=4) | {"sweep": {"population.agents": [300, 3000]}}
    )
    kinetic, mean_field = (simulator.scaling(run, limit=kind) for kind in (None, "mean_field"))
    assert (kinetic.table["exponent"][0], kinetic.notes) == (pytest.approx(-0.5, abs=0.1), ())
    assert mean_field.table["exponent"][0] == pytest.approx(0, abs=0.02)
    assert "More agents approach the kinetic limit" in repr(mean_field)


def test_the_search_for_n_warns_if_no_limit_is_approached():
    shock = {"game.resources.route1.shock": {"add": 0.3, "probability": 0.2}}
    with pytest.warns(UserWarning, match="out of reach, because shocks"):
        found = simulator.smallest_population(two_route(), 0.01, most_agents=16, overrides=shock)
    assert found.agents is None
