"""What a comparison says of the limit that more agents approach, and of the others."""

import shutil

import numpy as np
import pytest
from places import TEST_DATA
from random_scenarios import parallel_routes, partial_attention, two_route

import simulator
from simulator.comparison.remedies import REMEDIES
from simulator.views.comparison import comparison_figure
from simulator.views.text import comparison_text

KINETIC_SHARE = 0.326824  # from two separate grid codes
SEWA_SHARE = simulator.SEWAMap(a=6, b=0.3, sigma=0.2).fixed_point
SHOCK = {"add": 0.3, "probability": 0.2}
ADVICE = ("More agents would", "more agents would")


@pytest.fixture(scope="module")
def run():
    return simulator.run(partial_attention())


@pytest.fixture
def old(tmp_path):
    """The same game, stored by release 0.4.0 with the mean field as its limit."""
    return shutil.copytree(TEST_DATA / "format-3-attention" / "attention", tmp_path / "run")


def with_a_shock(scenario):
    return scenario | {"game": scenario["game"] | {"resources": {"route1": {"shock": SHOCK}}}}


def test_the_default_is_kinetic_with_the_sewa_map_beside_it(run):
    comparison = simulator.compare(run)
    row = comparison.table.iloc[0]
    assert (row["limit"], row["limit_approached"]) == ("kinetic", True)
    assert row["limit_mean_share"] == pytest.approx(KINETIC_SHARE, abs=1e-4)
    assert row["sewa_mean_share"] == pytest.approx(SEWA_SHARE)
    assert comparison.verdict.startswith("The kinetic limit has a fixed point.")
    assert (
        f"up to {abs(SEWA_SHARE - row['limit_mean_share']):.2g} from the kinetic"
        in comparison.verdict
    )
    assert "numerical error" not in comparison.verdict
    assert f"{SEWA_SHARE:.5f}" in comparison_text(comparison)


@pytest.mark.parametrize("kind", ["sewa", "mean_field", "adiabatic"])
def test_another_limit_is_never_passed_off_as_the_one_approached(run, kind):
    comparison, default = simulator.compare(run, kind), simulator.compare(run).table
    assert comparison.verdict.startswith("More agents approach the kinetic limit, not the")
    assert not any(words in comparison.verdict for words in ADVICE)
    assert not comparison.table["limit_approached"].any()
    assert comparison.table["limit_error"].tolist() == [0, 0]
    assert comparison.table["kinetic_error"].tolist() == default["limit_error"].tolist()


def test_with_full_attention_kinetic_is_the_default_limit_and_needs_no_trace():
    run = simulator.run(two_route(), overrides={"record.trace": False})
    default, kinetic = (simulator.compare(run, kind).table for kind in (None, "kinetic"))
    assert kinetic["wasserstein"].tolist() == default["wasserstein"].tolist()
    assert kinetic["limit_approached"].all()
    assert simulator.compare(run, "adiabatic").table["limit_approached"].all()


@pytest.mark.parametrize("delta", [1, 0.5])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_replicates_that_take_unlike_parts_of_a_file_are_pointed_out(is_sorted, delta, tmp_path):
    intensities = np.repeat([1, 3], 2000)
    if not is_sorted:
        np.random.default_rng(1).shuffle(intensities)
    np.savetxt(tmp_path / "agents.csv", intensities, header="lambda", comments="")
    scenario = two_route(500, steps=400, replicates=2, a=1, eta=0.5, delta=delta, kappa=0)
    scenario["population"]["agents_from"] = str(tmp_path / "agents.csv")
    run = simulator.run(scenario)
    verdict = simulator.compare(run).verdict
    assert set(run.summary["prediction"]) == {"sessions" if is_sorted else "holds"}
    assert run.summary["predicted_specialisation"].isna().all() == is_sorted
    assert ("unlike parts of the file" in verdict, "agents would" in verdict) == (
        is_sorted,
        not is_sorted,
    )
    assert simulator.split_gap(run)["note"].str.contains("unlike parts").all() == is_sorted


@pytest.mark.parametrize(
    ("scenario", "why"),
    [
        (with_a_shock(partial_attention()), "shocks"),
        (with_a_shock(two_route()), "shocks"),
        (
            parallel_routes([[0, 1]] * 101, 50, 40, delta=0.5, kappa=1, eta=0.5, **{"lambda": 1}),
            "there are 101 strategies",
        ),
    ],
)
def test_a_kinetic_limit_that_is_out_of_reach(scenario, why):
    run = simulator.run(scenario, overrides={"game.endowment": 1})
    comparison = simulator.compare(run)
    assert comparison.verdict.startswith(f"The kinetic limit is out of reach, because {why}")
    assert not any(words in comparison.verdict for words in (*ADVICE, "--limit"))
    assert not comparison.table["limit_approached"].any()
    with pytest.raises(simulator.InputError, match=why):
        simulator.compare(run, "kinetic")


def test_a_sweep_counts_the_cells_of_each_limit():
    cases = {
        "full": {"population.learning.delta": 1, "population.learning.kappa": 1},
        "partial": {},
        "shocked": {"game.resources.route1.shock": SHOCK},
    }
    verdict = simulator.compare(
        simulator.run(partial_attention() | {"sweep": {"cases": cases}})
    ).verdict
    assert verdict.startswith("For 1 of the 3 cells: The kinetic limit is out of reach")
    assert all(f"{name} in 1" in verdict for name in ("sEWA", "mean-field", "kinetic"))


def test_a_run_stored_with_the_mean_field_opens_as_it_is(old):
    comparison = simulator.compare(old)
    row = comparison.table.iloc[0]
    assert (row["limit"], row["limit_error"], row["limit_approached"]) == ("mean_field", 0, False)
    assert row["limit_mean_share"] == pytest.approx(0.214, abs=1e-3)
    assert "--limit kinetic" in comparison.verdict.splitlines()[0]
    comparison = simulator.compare(old, "kinetic")
    row = comparison.table.iloc[0]
    assert abs(row["limit_mean_share"] - KINETIC_SHARE) < 1e-4
    assert 0 < row["limit_error"] < 1e-5 < row["wasserstein"] < 0.01
    assert row["limit_approached"]
    assert "judged against the mean-field limit" in comparison.verdict
    assert "stored without noise theory" in comparison.verdict


@pytest.mark.slow
def test_figures_and_report_of_a_run_stored_with_the_mean_field(old, ewasim):
    assert "--limit kinetic" in comparison_figure(simulator.compare(old)).get_supxlabel()
    assert "The kinetic limit has" in ewasim("compare", old, "--limit", "kinetic").out
    assert (old / "comparison-kinetic.png").exists()
    page = simulator.report(old, limit="kinetic").read_text("utf-8")
    assert all(words in page for words in ("The kinetic limit has", "sEWA share", 'alt="spectrum'))


@pytest.mark.parametrize("folder", ["format-1", "format-3"])
def test_older_folders_with_shocks_and_drawn_parameters(folder):
    """Their quadrature's error was not stored, so it is missing, not 0."""
    comparison = simulator.compare(TEST_DATA / folder / "sweep")
    assert comparison.table["limit_error"].isna().all()
    assert not comparison.table["limit_approached"].any()
    assert comparison.verdict.startswith("The kinetic limit is out of reach, because shocks")


def test_a_limit_and_a_run_that_both_still_creep():
    comparison = simulator.compare(
        simulator.run("partial-attention", overrides={"run.replicates": 2})
    )
    shares = comparison.run.trace.query("strategy == 'route1'").groupby("step")["share"].mean()
    assert shares[900:].mean() - shares[500:600].mean() > 0.003
    assert "is still on its way there" in comparison.verdict
    assert "it has not settled either" in comparison.verdict
    assert "differ at any N" in comparison.verdict
    assert "theory expects" not in comparison.verdict


def test_more_agents_are_not_advised_for_a_negligible_gap():
    scenario = two_route(10**10, foregone="observed")
    comparison = simulator.compare(simulator.run(scenario, overrides={"run.engine": "counts"}))
    assert 1e-6 < comparison.table["wasserstein"].max() < 1e-5
    assert comparison.verdict.endswith(REMEDIES["negligible"])


def test_more_agents_are_not_advised_for_a_gap_within_the_limits_error(run):
    comparison = simulator.compare(run)
    assert "agents would" in comparison.verdict
    comparison.table["limit_error"] = 0.005
    assert "a numerical error of up to 0.005" in comparison.verdict_for(0)
    assert comparison.verdict_for(0).endswith(REMEDIES["numerical"])
