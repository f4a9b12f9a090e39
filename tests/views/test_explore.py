"""The explorer's sliders, model and figures, and its page in a browser."""

import importlib.util
import signal
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest
import yaml
from browser import MARKUP, PHONE, chromium, fits_its_width, visit
from random_scenarios import parallel_routes

import simulator
from simulator.views.explore import figures
from simulator.views.explore.figures import live_figures
from simulator.views.explore.live import WINDOW, LiveModel
from simulator.views.explore.sliders import Sliders

needs_extra = pytest.mark.skipif(
    importlib.util.find_spec("solara_assets") is None, reason="the explore extra is not installed"
)
FEW = {"population.agents": 20}
PATIENCE = 60_000  # milliseconds; a first run compiles


@pytest.fixture
def drawn(monkeypatch):
    """The first axes of each figure, in order. They are plotted, but not made into pixels."""
    axes = []

    def keep(figure, *arguments, **options):
        axes.append(figure.axes[0])
        return "data:,"

    monkeypatch.setattr(figures, "data_url", keep)
    monkeypatch.setattr(figures, "_DIAGRAM_RESOLUTION", 8)
    monkeypatch.setattr(figures, "_period_image", figures._period_image.__wrapped__)  # no cache
    return axes


def sliders_of(scenario, changes=FEW):
    return Sliders(simulator.load_scenario(scenario, changes))


@pytest.mark.parametrize(
    ("scenario", "changes", "symbols", "note", "has_diagram"),
    [
        ("lock-in", {}, "Nabσδκ", "", True),
        ("partial-attention", {}, "Nabσδκ", "", True),
        ("stable", {"population.learning": {"epsilon": 0.9, "eta": 0.7}}, "Nabσδκ", "", True),
        ("stable", {"population.learning.rho": 0.3, "game.demand": 3}, "Nabσδκ", "", True),
        ("stable", {"population.learning.sigma": {"beta": [2, 5]}}, "Nabδκ", "σ has no", False),
        ("stable", {"sweep": {"game.b": [0.3, 0.4]}}, "Nabσδκ", "first cell", True),
        ("two-road-experiment", {}, "Nλσδκ", "N changes the game", True),
        ("mixed-groups", {}, "Nκ", "needs game.endowment", False),
        ("braess", {"events": [{"step": 5, "set": {"game.demand": 4}}]}, "Nλσκ", "events", False),
        pytest.param(
            "poster-cycle",
            {"population.learning": {"rule": "linear_mwu", "epsilon": 0.05}},
            "Nε",
            "",
            True,
            marks=pytest.mark.slow,
        ),
    ],
)
def test_it_opens_on_the_scenario_itself(scenario, changes, symbols, note, has_diagram, drawn):
    """The page's steps are those of replicate 0 and its limit, however the scenario is spelt."""
    changes = changes | FEW | {"run.steps": WINDOW + 10, "run.replicates": 1, "run.burn_in": 0}
    loaded = simulator.load_scenario(scenario, changes)
    sliders = Sliders(loaded)
    assert "".join(slider.symbol for slider in sliders.sliders[:-1]) == symbols
    assert note in " ".join(sliders.notes)
    model = LiveModel(sliders.scenario(sliders.start))
    for _ in range(WINDOW + 10):
        model.step()
    first = loaded.cell(0)
    tables = simulator.run(first).trace, simulator.limit_trace(first, model.kind)
    wanted = f"step >= 10 and group == {model.cohort.group!r} and strategy == {model.strategy!r}"
    # The page does not refine a kinetic limit, which is then only as fine as a screen shows.
    tolerances = 1e-9, 2e-3 if model.kind == "kinetic" else 1e-9
    for found, table, tolerance in zip(model.recent[1:3], tables, tolerances, strict=True):
        np.testing.assert_allclose(found, table.query(wanted)["share"], atol=tolerance)
    assert [bool(figure.image) for figure in live_figures(model)] == [True, True, True, has_diagram]
    shares, cobweb, agents = drawn[:3]
    limit_line, own_line, *beside = shares.lines
    assert len(beside) == (model.kind != "sewa")
    for line in beside:
        sewa = simulator.limit_trace(first, "sewa").query(wanted)["share"]
        np.testing.assert_allclose(line.get_ydata(), sewa, atol=1e-9)
    np.testing.assert_array_equal(own_line.get_xdata(), range(10, WINDOW + 10))
    np.testing.assert_array_equal(own_line.get_ydata(), model.recent.shares)
    np.testing.assert_array_equal(limit_line.get_ydata(), model.recent.limit_shares)
    np.testing.assert_array_equal(cobweb.lines[-2].get_ydata()[::2], model.recent.shares[-30:])
    rows = agents.images[0].get_array().tolist()
    assert sorted(rows) == sorted(model.recent.probabilities.T.tolist())


def test_the_ring_on_the_period_diagram_marks_the_settings(drawn):
    live_figures(LiveModel(simulator.load_scenario("stable", FEW)))
    np.testing.assert_allclose(drawn[-1].lines[-1].get_xydata(), [[5, 0.4]])


def test_each_slider_reaches_both_its_ends():
    sliders = sliders_of("chaos", {"run.engine": "counts", "population.agents": 1e9})
    assert sliders.start["population.agents"] == 10_000
    for slider in sliders.sliders:
        for stop in (slider.stops[0], slider.stops[-1]):
            tree = sliders.scenario(sliders.start | {slider.key: stop}).to_dict()
            for key in slider.key.split("."):
                tree = tree[key]
            assert tree == stop


def test_the_kinetic_limit_is_not_refined_over_a_long_scenario(monkeypatch):
    """Three routes take particles. The reference shares are from a separate particle code."""
    monkeypatch.delattr("simulator.theory.kinetic.sharing.solve")
    costs, learning = [[0.1, 1], [0.2, 0.6], [0.3, 0.5]], {"lambda": 5, "eta": 0.8, "delta": 0.4}
    scenario = parallel_routes(costs, 20, 10**6, kappa=0, **learning)
    model = LiveModel(simulator.load_scenario(scenario, {"game.endowment": 1.2}))
    assert model.recent.limit_shares[-20:].mean() == pytest.approx(0.33377, abs=2e-3)


def test_partial_attention_gets_an_endowment():
    sliders = sliders_of("lock-in")
    saved = sliders.scenario(sliders.start | {"population.learning.delta": 0.5}).to_dict()
    assert saved["game"]["endowment"] == 1


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"population.batch": 1000}, "too slow to watch"),
        (
            {"population.agents": 10**6, "population.groups": [{"name": "all", "agents": 10**6}]},
            "at most 10,000 agents",
        ),
    ],
)
def test_what_cannot_be_played_live_is_refused(changes, says):
    with pytest.raises(simulator.InputError, match=says):
        sliders_of("stable", changes)


def test_without_the_extra_it_says_what_to_install(ewasim, monkeypatch):
    monkeypatch.setitem(sys.modules, "solara_assets", None)
    printed = ewasim("explore")
    assert (printed.code, 'pip install ".[explore]"' in printed.err) == (2, True)


@needs_extra
def test_a_taken_port_is_named(ewasim):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        printed = ewasim("explore", "--port", port, "--no-browser")
    assert printed.code == 2
    assert f"port {port}" in printed.err
    assert "--port 0" in printed.err


@pytest.fixture(scope="module")
def explorer(tmp_path_factory):
    """A browser, and the address and process of an explorer. Ctrl-C must end it cleanly."""
    folder = tmp_path_factory.mktemp("explore")
    halves = [{"name": MARKUP}, {"name": "rest"}]
    scenario = simulator.load_scenario(
        "stable", FEW | {"name": MARKUP, "population.groups": halves}
    )
    (folder / "named.yaml").write_text(scenario.to_yaml(), encoding="utf-8")
    command = [
        sys.executable,
        "-m",
        "simulator",
        "explore",
        "named.yaml",
        "--port=0",
        "--no-browser",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with chromium() as browser, subprocess.Popen(command, cwd=folder, **pipes) as server:
        try:
            yield browser, server.stdout.readline().strip(), server
            server.send_signal(signal.SIGINT)
            errors = server.communicate(timeout=30)[1]
            assert server.returncode == 130
            assert "Traceback" not in errors, errors
        finally:
            server.kill()


def picture(page, name):
    return page.get_attribute(f"img[alt='{name}']", "src", timeout=PATIENCE)


def await_change(page, name, old):
    script = "([name, old]) => document.querySelector(`img[alt='${name}']`).src != old"
    page.wait_for_function(script, arg=[name, old], timeout=PATIENCE)


def await_step(page, pattern):
    """Mesa 3.3 shows 'Step: 1', and 3.5 'Time: 1.0'."""
    script = f"/(Step|Time): {pattern}(\\.0)?\\n/.test(document.body.innerText + '\\n')"
    page.wait_for_function(script, timeout=PATIENCE)


def slide(page, label, key):
    page.locator(".setting", has_text=label).get_by_role("slider").press(key)


@needs_extra
@pytest.mark.slow
def test_the_page_plays_follows_its_sliders_and_saves(explorer, tmp_path):
    browser, address, _ = explorer
    with visit(browser, address) as page:
        at_start = picture(page, "shares")
        page.get_by_role("button", name="Step").click()
        await_step(page, "1")
        await_change(page, "shares", at_start)
        page.get_by_role("button", name="Reset").click()
        await_step(page, "0")
        assert picture(page, "shares") == at_start

        slide(page, "a = 5", "End")
        await_change(page, "shares", at_start)
        moved = picture(page, "shares")
        page.get_by_role("button", name="▶").click()
        await_step(page, "([3-9]|[1-9][0-9]+)")
        page.get_by_role("button", name="❚❚").click()
        page.get_by_role("button", name="Reset").click()
        await_step(page, "0")
        assert picture(page, "shares") == moved  # so Reset keeps the sliders' values

        with page.expect_download(timeout=PATIENCE) as download:
            page.get_by_role("button", name="Save as a scenario").click()
        download.value.save_as(saved := tmp_path / download.value.suggested_filename)
        assert yaml.safe_load(saved.read_bytes())["population"]["learning"]["a"] == 54
        assert simulator.load_scenario(saved).name == MARKUP

        slide(page, "N = 20", "Home")  # one agent cannot fill two groups
        page.get_by_text("cannot be played").wait_for(timeout=PATIENCE)
        assert page.get_by_role("button", name="Save as a scenario").count() == 0
        assert page.locator("img:not(figure > img)").count() == 0
        assert fits_its_width(page)


@needs_extra
@pytest.mark.slow
def test_the_page_is_local_fits_a_phone_and_keeps_names_as_text(explorer):
    browser, address, server = explorer
    with visit(browser, address, PHONE) as page:
        picture(page, "cobweb")
        assert page.title() == page.inner_text(".v-toolbar__title") == MARKUP
        assert page.locator("img:not(figure > img)").count() == 0
        assert fits_its_width(page)
        sockets = [each for each in psutil.net_connections("inet") if each.pid == server.pid]
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
