"""Any input gives a result or an EwasimError: never another exception, and never a hang.

For a longer search, run the slow tier with FUZZ_SCALE set (10 takes some minutes). It then draws
fresh examples.
"""

import contextlib
import copy
import functools
import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import HealthCheck, Phase, event, given, settings
from hypothesis import strategies as st
from oversized_inputs import PAST_THE_CAPS, SMALL
from places import CHECKOUT
from random_scenarios import random_scenario, two_route

import simulator
from simulator.games import network
from simulator.runs.plan import Plan
from simulator.scenario.scenario import parse_override

EXAMPLES = CHECKOUT / "scenarios"
SCALE = int(os.environ.get("FUZZ_SCALE", "1"))


def fuzz(examples):
    """Make a test of a check that takes a random generator. The default tier tries a tenth."""
    sizes = [
        pytest.param(examples // 10, id="quick"),
        pytest.param(examples * SCALE, id="full", marks=pytest.mark.slow),
    ]

    def as_test(check):
        @pytest.mark.parametrize("size", sizes)
        def test(size):
            search = settings(
                max_examples=size,
                derandomize=SCALE == 1,
                deadline=None,
                database=None,
                phases=[Phase.generate],  # a seed does not shrink
                print_blob=True,
                suppress_health_check=list(HealthCheck),
            )
            search(given(randoms)(check))()

        return test

    return as_test


@contextlib.contextmanager
def result_or_clear_error():
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield Path(folder)
            event("result")
        except simulator.EwasimError as error:
            assert str(error).strip()
            event("refused")


# Hypothesis supplies seeds, since its own draws favour the first few of many places to edit.
randoms = st.randoms(use_true_random=True)
NUMBERS = [
    0,
    1,
    2,
    3,
    -1,
    0.5,
    -0.5,
    1e-300,
    5e-324,
    1e-30,
    1e-9,
    1 - 1e-16,
    20,
    700,
    1e9,
    1e30,
    -1e30,
]
ODD = [
    None,
    True,
    "",
    " ",
    "rest",
    "all",
    "half",
    "agents",
    "é\n",
    "\0",
    "\ud800",
    "1,000",
    "1/0",
    "a.b",
]
ODD += [
    float("nan"),
    float("inf"),
    10**400,
    2**64,
    1j,
    b"x",
    [],
    {},
    [[]],
    [None],
    {"": None},
    {1: 2},
]
ODD += [
    "mesa",
    "counts",
    "observed",
    "linear_mwu",
    "network",
    "two_route",
    ["adiabatic"],
    "x" * 300,
]
KEYS = re.findall(
    r"\w+",
    """
    lambda a epsilon eta sigma delta kappa rho initial_experience rule batch foregone
    initial_split initial_attractions groups share agents strategies toll closed shock table
    polynomial bpr demand endowment every last trace limits burn_in engine name sweep cases
    events within weights agents_from paths common_random_numbers""",
)
TOKENS = [
    "",
    " ",
    "\n",
    "\r",
    "\t",
    "\0",
    "\ufeff",
    "é",
    "²",
    "٣",
    "nan",
    "inf",
    "1e999",
    "9" * 5000,
]
TOKENS += [
    *":;,|~#<>[]{}\"'-.*&!%?\\",
    "&a ",
    "*a",
    "<<: ",
    "---\n",
    "!!binary ",
    '"\\U99999999"',
    '"\\ud800"',
]
TOKENS += [*map(str, NUMBERS)]


def any_value(rng):
    def numbers(count):
        return sorted(rng.choices(NUMBERS, k=count))

    law = rng.choice(["uniform", "loguniform", "normal", "lognormal", "beta", "choice"])
    span = dict(zip(("from", "to", rng.choice(["count", "step"])), numbers(3), strict=True))
    rare = [rng.choice(ODD), rng.choice(ODD), {law: numbers(2)}, numbers(rng.randint(1, 3)), span]
    return copy.deepcopy(rng.choice(rare)) if rng.random() < 0.5 else rng.choice(NUMBERS)


def places(tree, path=()):
    """Each container, key and dotted path in a tree."""
    for key in list(tree if isinstance(tree, dict) else range(len(tree))):
        yield tree, key, ".".join(map(str, (*path, key)))
        if isinstance(tree[key], dict | list):
            yield from places(tree[key], (*path, key))


def any_scenario(rng):
    if rng.random() < 0.4:
        return random_scenario(rng.randrange(1000), largest_group=4)
    if rng.random() < 0.4:
        return two_route(10, steps=40)
    tree = copy.deepcopy(rng.choice(examples()))
    tree["population"]["agents"] = 60
    tree["run"] = {"steps": 12, "seed": 1}
    tree["events"] = [each | {"step": 3 + i} for i, each in enumerate(tree.get("events", []))]
    return tree


@functools.cache
def examples():
    texts = (file.read_text("utf-8") for file in sorted(EXAMPLES.glob("*.yaml")))
    return [yaml.safe_load(re.sub(r"\w+\.tntp", lambda m: str(EXAMPLES / m[0]), t)) for t in texts]


def any_key(tree, rng):
    keys = [dotted.replace("groups.", "groups.g") for *_, dotted in places(tree)]
    dotted = rng.choice([key for key in keys if not re.search(r"\.\d", key)] * 5 + keys)
    return rng.choice([dotted, dotted, f"{dotted.rpartition('.')[0]}.{rng.choice(KEYS)}"])


def mangled(data, rng):
    """The bytes with a few words, lines or single bytes changed."""
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        pattern = rng.choice([rb"[\d.]+", rb"[\d.]+", rb"\w+", rb".*\n", rb"(?s).", rb"\b"])
        spans = [match.span() for match in re.finditer(pattern, data)] or [(0, 0)]
        (start, stop), other = rng.choice(spans), data[slice(*rng.choice(spans))]
        token, number = rng.choice(TOKENS).encode(), str(rng.choice(NUMBERS)).encode()
        new = rng.choice([token, token, number, other, b"", data[start:stop] * 2, rng.randbytes(1)])
        data = data[:start] + new + (data[stop:] if rng.random() < 0.97 else b"")
    return data


def use_scenario(source, folder, overrides=None):
    scenario = simulator.load_scenario(source, overrides)
    if scenario.sweep.size > 6 or Plan(scenario).seconds > 0.05:
        return
    simulator.run(scenario, folder / "run", threads=1)
    event("ran")
    try:
        run = simulator.open_run(folder / "run")
        assert run.scenario.fingerprint() == scenario.fingerprint()
        assert np.isfinite(run.summary["mean_share"]).all()
        assert simulator.compare(run).verdict
    except simulator.EwasimError as error:
        pytest.fail(f"a stored run does not open: {error}")


@fuzz(200)
def test_a_scenario_as_a_dict(rng):
    tree = any_scenario(rng)
    for _ in range(rng.choice([1, 1, 2, 3])):
        (holder, key, _), action = rng.choice([*places(tree)]), rng.random()
        if action < 0.1:
            del holder[key]
        elif action < 0.2:
            tree["sweep"] = {any_key(tree, rng): rng.choice([any_value(rng), [any_value(rng), 1]])}
        elif action < 0.3:
            tree["events"] = [{"step": 2, "set": {any_key(tree, rng): any_value(rng)}}]
        else:
            holder[rng.choice(KEYS) if action < 0.5 and isinstance(holder, dict) else key] = (
                any_value(rng)
            )
    with result_or_clear_error() as folder:
        use_scenario(tree, folder)


@fuzz(100)
def test_a_scenario_with_extreme_numbers(rng):
    """Only edits that the reader accepts are kept, so that most of these run."""
    tree = any_scenario(rng)
    tree.pop("sweep", None)
    for _ in range(rng.choice([2, 4, 12])):
        holder, key, _ = rng.choice([p for p in places(tree) if type(p[0][p[1]]) in (int, float)])
        before, holder[key] = holder[key], rng.choice(NUMBERS)
        try:
            simulator.load_scenario(tree)
        except simulator.InputError:
            holder[key] = before
    with result_or_clear_error() as folder:
        use_scenario(tree, folder)


@fuzz(100)
def test_a_scenario_as_text(rng):
    text = yaml.safe_dump(any_scenario(rng), default_flow_style=rng.choice([None, False]))
    with result_or_clear_error() as folder:
        (folder / "s.yaml").write_bytes(mangled(text.encode(), rng))
        use_scenario(folder / "s.yaml", folder)


@fuzz(100)
def test_set_options(rng):
    tree = any_scenario(rng)
    option = f"{any_key(tree, rng)}={any_value(rng)}".encode(errors="replace")
    option = mangled(option, rng) if rng.random() < 0.3 else option
    with result_or_clear_error() as folder:
        use_scenario(tree, folder, dict([parse_override(os.fsdecode(option))]))


@fuzz(150)
def test_tntp_files(rng):
    files = {
        kind: (EXAMPLES / f"grid_{kind}.tntp").read_bytes() for kind in ("net", "trips", "node")
    }
    links = re.findall(rb"^\t(\d+\t\d+)", files["net"], re.MULTILINE)
    files["flow"] = b"From To Volume Cost\n" + b"".join(link + b" 5 1\n" for link in links)
    kind = rng.choice([*files, "net", "net", "trips"])
    files[kind] = mangled(files[kind], rng)
    with result_or_clear_error() as folder:
        roads = network.read_net(files["net"], "net")
        network.read_nodes(files["node"], "node", roads)
        network.read_flows(files["flow"], "flow", roads)
        game = {"kind": "network"}
        for kind in ("net", "trips"):
            (folder / kind).write_bytes(files[kind])
            game[kind] = str(folder / kind)
        population = {"agents": 100, "learning": {"lambda": 0.01, "sigma": 0.1}}
        use_scenario({"game": game, "population": population, "run": {"steps": 3}}, folder)


@functools.cache
def clean_panel():
    scenario = two_route(4, steps=8, start=0.5, a=2, sigma=0.2) | {"record": {"agents": "all"}}
    columns = ["replicate", "agent", "step", "round", "choice", "payoff_route1", "payoff_route2"]
    return simulator.run(scenario).panel[columns].astype({"choice": str})


def use_panel(source, rng):
    options = {
        "repeated": "order",
        "gaps": "skip",
        "unknown": "skip",
        "blanks": "closed",
        "by": "agent",
    }
    chosen = {key: value for key, value in options.items() if rng.random() < 0.3}
    assert simulator.estimate(source, {"kappa": 1}, starts=1, **chosen).summary()


@fuzz(100)
def test_panel_files(rng):
    form, buffer = rng.choice(["csv"] * 8 + ["parquet", "feather", "stata", "excel"]), io.BytesIO()
    options = {"sep": rng.choice(",;\t"), "index": False} if form == "csv" else {}
    getattr(clean_panel(), f"to_{form}")(buffer, **options)
    with result_or_clear_error() as folder:
        (folder / "panel").write_bytes(mangled(buffer.getvalue(), rng))
        use_panel(folder / "panel", rng)


@fuzz(100)
def test_panel_frames(rng):
    panel = clean_panel().copy()
    for _ in range(rng.choice([1, 1, 2])):
        column, action = rng.choice(list(panel)), rng.random()
        values = panel[column].tolist()
        if action < 0.15:
            panel = panel.sample(rng.randint(1, 40), replace=True, random_state=rng.randrange(99))
        elif action < 0.3:
            panel[column] = pd.Series([any_value(rng)] * len(panel), panel.index, object)
        elif action < 0.45:
            kind = rng.choice(
                ["category", "string", "bool", "Float32", "timedelta64[s]", "complex"]
            )
            with contextlib.suppress(Exception):
                panel[column] = panel[column].astype(kind)
        else:
            values[rng.randrange(len(values))] = any_value(rng)
            with contextlib.suppress(Exception):
                panel[column] = pd.Series(values, panel.index, rng.choice([object, None]))
    with result_or_clear_error():
        use_panel(panel, rng)


CAPPED = """
import resource
from simulator.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize(("write", "message"), PAST_THE_CAPS.items())
@pytest.mark.slow
def test_input_past_a_cap_is_refused_in_little_time_and_memory(
    write, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    done = subprocess.run([sys.executable, "-c", CAPPED, *write()], capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert message in done.stderr


@pytest.mark.slow
def test_a_header_of_very_many_characters_is_read_whole(tmp_path):
    notes = pd.DataFrame(0, clean_panel().index, [f"{'note' * 50}{i}" for i in range(700)])
    clean_panel().join(notes).to_csv(tmp_path / "panel.csv", index=False)
    found, expected = (
        simulator.estimate(each, {"kappa": 1}) for each in (tmp_path / "panel.csv", clean_panel())
    )
    assert found.log_likelihood == pytest.approx(expected.log_likelihood)


@pytest.mark.parametrize("escape", ["\\U99999999", "\\U00110000", "\\ud800"])
def test_an_escape_that_names_no_character_is_refused(escape, tmp_path):
    (tmp_path / "s.yaml").write_text(SMALL + f'sweep:\n  cases:\n    "{escape}": {{}}')
    with pytest.raises(simulator.InputError, match="character"):
        simulator.load_scenario(tmp_path / "s.yaml")
