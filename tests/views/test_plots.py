"""What the plots of one run draw, against the run's own tables."""

import matplotlib as mpl
import numpy as np
import pytest
from random_scenarios import partial_attention

import simulator
from simulator.views.comparison import plot_distribution, plot_first_steps, plot_social_cost
from simulator.views.finite import plot_return_map, plot_sorting
from simulator.views.loads import plot_loads
from simulator.views.style import new_figure
from simulator.views.sweeps import plot_means, plot_sweep

SMALL = {"run.steps": 100, "run.replicates": 3, "population.agents": 200, "record.agents": 4}


@pytest.fixture(scope="module")
def comparison():
    return simulator.compare(simulator.run("two-cycle", overrides=SMALL))


@pytest.fixture
def ax():
    return new_figure()[1][0]


def heights(ax, label):
    (line,) = (line for line in ax.lines if line.get_label().startswith(label))
    return line.get_ydata()


def late_shares(comparison):
    """The shares of route2 after the burn-in, by replicate and step."""
    rows = comparison.run.trace.query("strategy == 'route2' and step >= 50")
    return rows.pivot(index="replicate", columns="step", values="share").to_numpy()


@pytest.mark.parametrize("column", ["share", "discounted_cost", "perturbed_cost"])
def test_first_steps_are_those_of_replicate_0_and_the_limit(comparison, ax, column):
    plot_first_steps(comparison, ax, column, strategy="route2")
    wanted = "strategy == 'route2' and step < 60"
    own = comparison.run.trace.query(f"{wanted} and replicate == 0")
    limit = simulator.limit_trace(comparison.run.scenario).query(wanted)
    np.testing.assert_array_equal(heights(ax, "N = 200"), own[column])
    np.testing.assert_allclose(heights(ax, "sEWA"), limit[column])


def test_the_social_cost_is_that_of_replicate_0(comparison, ax):
    plot_social_cost(comparison, ax)
    totals = comparison.run.totals.query("replicate == 0")
    np.testing.assert_array_equal(heights(ax, "N = 200"), totals["social_cost"])


def test_the_histogram_has_the_late_shares_of_all_replicates(comparison, ax):
    plot_distribution(comparison, ax, strategy="route2")
    corners = ax.collections[0].get_paths()[0].vertices
    edges, shares = np.unique(corners[:, 0]), late_shares(comparison)
    fractions = np.histogram(shares, edges)[0] / shares.size
    assert fractions.sum() == pytest.approx(1)
    drawn = {tuple(corner) for corner in corners.round(9)}
    assert {tuple(top) for top in np.column_stack([edges[:-1], fractions]).round(9)} <= drawn


def test_the_return_map_pairs_each_share_with_the_next_of_its_replicate(comparison, ax):
    plot_return_map(comparison, ax, strategy="route2")
    shares, dots = late_shares(comparison), ax.lines[1]
    np.testing.assert_array_equal(dots.get_xdata(), shares[:, :-1].ravel())
    np.testing.assert_array_equal(dots.get_ydata(), shares[:, 1:].ravel())


def test_each_row_of_the_sorting_plot_is_an_agents_probabilities(comparison, ax):
    plot_sorting(comparison, ax, strategy="route2")
    panel = comparison.run.panel.query("replicate == 0")
    rows = panel.pivot(index="agent", columns="step", values="probability_route2")
    assert sorted(ax.collections[0].get_array().tolist()) == sorted(rows.to_numpy().tolist())


def test_loads_are_drawn_against_the_limits(comparison, ax):
    plot_loads(comparison, ax)
    expected = comparison.table[["limit_mean_share", "mean_share"]]  # the demand is 1
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), expected)


def test_bars_are_two_standard_errors(comparison, ax):
    plot_means(comparison, ax)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    mean, error = comparison.table["mean_share"], comparison.table["mean_share_se"]
    np.testing.assert_allclose(ends.T, [mean - 2 * error, mean + 2 * error])


def test_a_plot_leaves_matplotlibs_settings_alone(comparison, ax):
    before = mpl.rcParams.copy()
    plot_first_steps(comparison, ax)
    assert mpl.rcParams.copy() == before


def test_the_sewa_map_is_drawn_beside_the_kinetic_limit():
    scenario, axes = partial_attention(), new_figure(1, 3)[1]
    comparison, sewa = (
        simulator.compare(simulator.run(scenario)),
        simulator.SEWAMap(a=6, b=0.3, sigma=0.2),
    )
    plot_first_steps(comparison, axes[0], strategy="route1")
    assert heights(axes[0], "kinetic limit")[1:3] == pytest.approx([0.430155, 0.404229], abs=1e-5)
    assert heights(axes[0], "sEWA limit")[:3] == pytest.approx([0.5, sewa(0.5), sewa(sewa(0.5))])
    assert len(heights(axes[0], "sEWA limit")) == 60
    (crosses,) = (
        line for line in plot_means(comparison, axes[1]).lines if line.get_marker() == "x"
    )
    assert crosses.get_xdata()[0] == pytest.approx(sewa.fixed_point)
    cases = {
        "full": {"population.learning.delta": 1, "population.learning.kappa": 1},
        "partial": {},
    }
    swept = simulator.run(scenario | {"sweep": {"cases": cases}})
    lines = plot_sweep(simulator.compare(swept), axes[2], "mean_share").lines
    crosses = next(line for line in lines if line.get_marker() == "x")
    assert list(crosses.get_ydata()) == pytest.approx([sewa.fixed_point] * 2)
