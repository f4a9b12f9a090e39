"""What the product gives can be printed, whatever the encoding of the output."""

import importlib
import io
import json
import pickle
import sys

import pytest
import yaml
from places import CHECKOUT
from random_scenarios import two_route

import simulator
from simulator.estimation.summary import FitSummary
from simulator.printing import Text, printable

SYMBOLS = "δ ≤ 1, λ₂ = 10¹⁰ ± 10⁻³, as 1/√(NB) in Ж and é"


@pytest.fixture
def printed(monkeypatch):
    """What a program's own `print` shows on an output with some encoding."""

    def show(make, encoding="ascii"):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
            print(make(), end="", flush=True)
        return stream.buffer.getvalue().decode(encoding)

    return show


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("utf-8", SYMBOLS),
        ("cp1252", r"delta <= 1, lambda_2 = 10^10 ± 10^-3, as 1/sqrt(NB) in \u0416 and é"),
        ("ascii", r"delta <= 1, lambda_2 = 10^10 +/- 10^-3, as 1/sqrt(NB) in \u0416 and \xe9"),
    ],
)
@pytest.mark.parametrize("kind", [Text, FitSummary, simulator.InputError, simulator.RunFolderError])
def test_only_what_the_output_lacks_is_spelled_out(kind, encoding, expected, printed):
    assert printed(lambda: kind(SYMBOLS), encoding) == expected


def test_text_can_be_printed_in_the_usual_ways_and_keeps_its_value(printed):
    text = Text("λ\nη")
    assert printed(lambda: f"<{text}>") == printed(lambda: "<" + text + ">") == "<lambda\neta>"
    assert printed(lambda: text.splitlines()[1]) == printed(lambda: text.split("\n")[1]) == "eta"
    assert printed(lambda: json.dumps(text)) == json.dumps("λ\nη")
    assert printed(lambda: pickle.loads(pickle.dumps(text)) == "λ\nη") == "True"


def test_a_run_prints_whatever_its_name(printed):
    run = simulator.run(two_route() | {"name": "σ"})
    assert "σ" in yaml.safe_dump([run.title, simulator.compare(run).verdict], allow_unicode=True)
    assert printed(lambda: run).startswith("<Run sigma: 100 agents")
    assert printed(lambda: run.title).startswith("sigma: 100 agents")


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_commands_and_studies_print_utf8_and_readable_errors(encoding, ewasim, monkeypatch):
    def outputs(work, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), encoding))
            patch.setattr(sys, "stderr", err := io.TextIOWrapper(io.BytesIO(), encoding))
            work(*arguments)
        out.flush()
        return out.buffer.getvalue().decode(), err.buffer.getvalue().decode(encoding)

    assert "name: σ\n" in outputs(ewasim, "check", "stable", "--set", "name=σ", "--resolved")[0]
    assert "sigma is not a run folder" in outputs(ewasim, "compare", "σ")[1]
    monkeypatch.syspath_prepend(CHECKOUT / "analysis")
    monkeypatch.setattr(sys, "argv", ["study", "--quick"])
    assert "κ_l = " in outputs(importlib.import_module("paper_figure_3_graph").main)[0]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_every_result_prints(encoding, printed):
    brief = {"name": "σ", "run.replicates": 2}
    run = simulator.run("two-road-experiment", overrides=brief)
    sweep = simulator.run(
        "stable", overrides=brief | {"sweep": {"population.agents": [20, 40, 80]}}
    )
    comparison, fit = simulator.compare(run), simulator.estimate(run.panel, fix={"kappa": 0})
    results = [run.scenario, comparison, comparison.verdict, fit, fit.summary()]
    results += simulator.compare(sweep), simulator.compare(sweep).verdict_for(1)
    results += simulator.scaling(sweep), *simulator.SEWAMap(24, 0.75, 0).attractors
    for result in results:
        expected = printable(
            printed(lambda result=result: result, "utf-8"), io.TextIOWrapper(io.BytesIO(), encoding)
        )
        assert printed(lambda result=result: result, encoding) == expected
