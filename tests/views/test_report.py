"""Which figures a report has for each kind of run, what they draw, and the page in a browser."""

import html
import re

import numpy as np
import pytest
from browser import LAPTOP, MARKUP, PHONE, chromium, fits_its_width, visit

import simulator
from simulator.views.comparison import comparison_figure, plot_social_cost, plot_whole_run
from simulator.views.loads import mean_loads
from simulator.views.report import page, report
from simulator.views.style import new_figure
from simulator.views.sweeps import plot_means, plot_sweep

SMALL = {"run.steps": 240, "run.replicates": 2}
AVERAGES = {"mean shares", "mean discounted costs"}
EARLY = {"first steps", "discounted cost", "perturbed cost"}
LATE = {"whole run", "social cost", "distribution", "return map", "spectrum"}
PLAIN = AVERAGES | EARLY | LATE
ROADS = {f"road {index}": {"polynomial": [index / 100, 1]} for index in range(50)}
MANY = {
    "game": {"kind": "congestion", "demand": 1, "resources": ROADS},
    "population": {"agents": 500, "learning": {"lambda": 5, "sigma": 0.1}},
    "run": {"steps": 1, "seed": 1},
}
GROUPS = [{"name": f"_g{index}", "learning": {"sigma": (index + 1) / 40}} for index in range(30)]


class Stubborn(simulator.EWAAgent):
    def choose(self):
        return self.choice if self.choice is not None and self.draw() < 0.5 else super().choose()


def small(scenario, changes=None, **options):
    return simulator.run(scenario, overrides=SMALL | (changes or {}), **options)


@pytest.fixture
def written(tmp_path, monkeypatch):
    """A report's text and figures' names. The figures are plotted, but not made into pixels."""
    monkeypatch.setattr(page, "data_url", lambda *arguments, **options: "data:,")

    def write(run, **options):
        text = report(run, tmp_path, **options).read_text(encoding="utf-8")
        return html.unescape(text), set(map(html.unescape, re.findall('<img alt="(.*?)"', text)))

    return write


@pytest.mark.parametrize(
    ("scenario", "changes", "figures", "says"),
    [
        ("stable", {"record.agents": 5}, PLAIN | {"agents one by one"}, "has a fixed point"),
        ("two-cycle", {"record.every": 2, "record.agents": 5}, AVERAGES, "record.every: 1"),
        ("two-cycle", {"record.last": 100}, AVERAGES | LATE, "only in the last 100 steps"),
        ("two-cycle", {"record.trace": False}, AVERAGES, "record.trace: true"),
        (
            "stable",
            {"run.steps": 1, "run.replicates": 1, "population.agents": 1},
            AVERAGES | EARLY | {"social cost", "distribution"},
            "1 agent, 1 step, 1 replicate",
        ),
        ("lock-in", {"population.agents": 20}, PLAIN - {"spectrum"}, "no longer moves"),
        (
            "stable",
            {"population.groups": GROUPS, "record.agents": 3},
            PLAIN | {"agents one by one"},
            "24 of 60 rows",
        ),
        (
            "stable",
            {"population.learning.a": {"uniform": [2, 5]}},
            PLAIN - {"perturbed cost"},
            "one η and one λ",
        ),
        (MANY, {}, PLAIN, "24 of 50 rows"),
        ("braess", {"run.steps": 400}, PLAIN | {"loads"}, "Dotted lines mark events"),
        (
            "grid",
            {"run.steps": 320, "run.replicates": 1},
            AVERAGES | {"map", "map of changes", "loads", "social cost"},
            "Steps 300 to 319",
        ),
        pytest.param(
            "grid",
            {"game.nodes": None},
            AVERAGES | {"loads", "social cost"},
            "game.nodes",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_run_gets_the_figures_that_apply(written, scenario, changes, figures, says):
    text, found = written(small(scenario, changes))
    assert found == figures
    assert says in text
    assert text.index('class="verdict"') < text.index("<figure>")


def test_agents_are_shown_for_a_followed_group_if_the_main_one_has_none(written):
    groups = [
        {"name": "fixed", "strategies": ["route1"], "share": 0.9},
        {"name": "free", "share": "rest"},
    ]
    changes = {"population.groups": groups, "record.agents": 1, "record.last": 1}
    assert "agents one by one" in written(small("stable", changes))[1]


def test_an_own_rule_is_named_and_shows_no_probabilities(written):
    changes = {"population.agents": 10, "record.agents": 3}
    text, found = written(small("stable", changes, agent_class=Stubborn))
    assert "Stubborn" in text
    assert "return map" in found
    assert "agents one by one" not in found


@pytest.mark.parametrize(
    ("sweep", "has", "lacks"),
    [
        ({"population.learning.a": list(range(2, 18, 2))}, "long-run shares", "observed regimes"),
        ({"population.agents": [100, 1000]}, "scaling of variance with agents", "long-run shares"),
        ({"cases": {"low": {"game.b": 0.3}, "high": {}}}, "mean share by case", "observed regimes"),
        (
            {
                "population.agents": [50, 200],
                "population.learning.a": [2, 5, 9],
                "cases": {"low": {"game.b": 0.3}, "high": {}},
            },
            "observed regimes",
            "long-run shares",
        ),
    ],
)
def test_a_sweep_gets_its_figures_and_its_widest_cell(written, sweep, has, lacks):
    run = small("stable", {"sweep": sweep, "run.steps": 60})
    text, found = written(run)
    assert has in found
    assert lacks not in found
    widest = run.summary.groupby("cell")["wasserstein"].mean().idxmax()
    assert f"Cell {widest} in detail" in text


def band_of(ax, label):
    """The least and greatest height of a band at each step where it has a corner."""
    (band,) = (each for each in ax.collections if each.get_label().startswith(label))
    steps, heights = band.get_paths()[0].vertices.T
    return np.array([np.ptp(heights[steps == step]) for step in np.unique(steps)[10:-1]])


def test_a_long_cycle_is_not_aliased():
    """A bin of 4 steps would fit 1,600 steps, and beat against this period of 3."""
    changes = {"game.b": 0.28, "population.learning": {"a": 40, "sigma": 0.5}, "run.steps": 1600}
    counts = {"run.engine": "counts", "population.foregone": "observed", "population.agents": 1e12}
    run = small("two-cycle", changes | counts)
    ax = plot_whole_run(simulator.compare(run), new_figure()[1][0], strategy="route1")
    swing = np.ptp(simulator.SEWAMap(a=40, b=0.28, sigma=0.5).orbit(0.2, 3, 1000))
    assert swing > 0.9
    for label in ("N = ", "sEWA"):
        np.testing.assert_allclose(band_of(ax, label), swing, atol=1e-3)


def test_a_thinned_record_is_not_drawn_over_time():
    comparison = simulator.compare(small("two-cycle", {"record.every": 2}))
    for plot in (plot_whole_run, plot_social_cost):
        with pytest.raises(simulator.InputError, match="fixed point"):
            plot(comparison)


def test_loads_from_the_summary_are_those_that_were_recorded():
    run = small("grid", {"run.steps": 320})
    comparison = simulator.compare(run)
    limit = simulator.limit_trace(run.scenario, table="resources")
    for stretch, steps in enumerate(["150 <= step < 300", "310 <= step"]):
        found = mean_loads(comparison, stretch=stretch)
        for column, table in (("load", run.resources), ("limit_load", limit)):
            means = table.query(steps).groupby("resource", observed=True)["load"].mean()
            np.testing.assert_allclose(found[column], means[found.index], atol=1e-8)
    titles = [ax.get_title("left") for ax in comparison_figure(comparison).axes[:2]]
    assert titles == ["Social cost", "Link flows, steps 310 to 319"]


def test_of_many_strategies_the_busiest_are_shown():
    comparison = simulator.compare(small(MANY))
    ax = plot_means(comparison, new_figure()[1][0])
    busiest = comparison.table.nlargest(16, "mean_share")["strategy"]
    assert {label.get_text() for label in ax.get_yticklabels()} == set(busiest)


def test_cases_with_like_names_keep_their_own_places():
    cases = {f"{'x' * 30}{b}{'y' * 30}": {"game.b": b} for b in (0.3, 0.4)}
    comparison = simulator.compare(small("stable", {"sweep": {"cases": cases}}))
    points = plot_sweep(comparison, new_figure()[1][0], "mean_share").lines[0].get_xydata()
    np.testing.assert_allclose(points, [[0, 0.3], [1, 0.4]], atol=0.04)


def test_the_command_writes_into_the_folder_and_refuses_slips(ewasim, written, tmp_path):
    small("stable", {"record.trace": False, "sweep": {"game.b": [0.3, 0.4]}}, out="run")
    assert ewasim("report", "run", "--json").json["report"] == "run/report.html"
    printed = ewasim("report", "run", "--to", "a/b.html", "--cell", 0, "--limit", "mean_field")
    text = (tmp_path / printed.out.strip()).read_text(encoding="utf-8")
    assert "Cell 0 in detail" in text
    assert "The mean-field limit has" in text
    for arguments, says in [
        (["run", "--to", "run/run.json"], "end the name in .html"),
        (["run", "--cell", 2], "no cell 2"),
        (["a"], "not a run folder"),
    ]:
        printed = ewasim("report", *arguments)
        assert (printed.code, says in printed.err) == (2, True)
    with pytest.raises(simulator.InputError, match="no folder"):
        report(small("stable"))


def test_users_text_is_escaped_wherever_it_stands(written, tmp_path):
    named = {
        "name": MARKUP,
        "description": MARKUP + "x" * 5000,
        "population.groups": [{"name": '"><q>'}, {"name": "rest"}],
        "run.steps": 20,
        "record.trace": False,
        "sweep": {"cases": {"<q>": {}, "other": {"game.b": 0.3}}},
    }
    written(small("stable", named), cell=0)
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall("<script|<q>|<img src=x", text) == []
    assert html.unescape(re.search("<h1>(.*)</h1>", text)[1]) == MARKUP
    assert "Cell 0 in detail: case = &lt;q&gt;" in text
    assert "<td>&lt;q&gt;</td>" in text
    assert "xxx…</p>" in text


@pytest.mark.slow
def test_the_page_loads_offline_fits_and_keeps_names_as_text(tmp_path):
    named = {
        "name": MARKUP,
        "description": MARKUP,
        "game.resources": {MARKUP: {"polynomial": [0, 0.2]}},
        "population.groups": [{"name": MARKUP}, {"name": "rest"}],
        "record.agents": 4,
        "sweep": {"cases": {MARKUP: {}, "other": {"population.agents": 100}}},
    }
    with chromium() as browser:
        path = report(small(MANY, named), tmp_path)
        assert path.stat().st_size < 10**7
        for viewport in (LAPTOP, PHONE):
            with visit(browser, path.as_uri(), viewport) as shown:
                assert shown.title() == shown.inner_text("h1") == MARKUP
                assert shown.locator("script, img:not(figure > img)").count() == 0
                captions = shown.locator("figure > figcaption").all_inner_texts()
                assert len(captions) == shown.locator("figure").count() > 12
                assert min(map(len, captions)) > 40
                assert fits_its_width(shown)
