"""What `by`, `cluster` and the flags that pair names with values are taken to mean."""

import functools
import shlex

import numpy as np
import pytest
import yaml
from estimation_cases import LIKE, lone_learners, roads
from hypothesis import given, settings
from hypothesis import strategies as st

import simulator
from simulator import InputError, estimate
from simulator.estimation.panel.option_pairs import pairs_option, read_pairs

FIX = {"kappa": 0, "eta": 0.7}
TEXTS = st.text("ab1=,{}\"' \\é", max_size=5)


@functools.cache
def lab():
    """Four sessions of three groups of four. `team` numbers the groups through all sessions."""
    panel = lone_learners(LIKE, 48, 12, 1)
    agent = panel["agent"]
    return panel.assign(session=agent // 12, group=agent // 4 % 3 + 1, team=agent // 4)


def errors(panel, **options):
    fit = estimate(panel, FIX, starts=1, **options)
    return fit.standard_errors.dropna().tolist(), " ".join(fit.notes)


@pytest.mark.parametrize("outer", ["session", "replicate"])
@pytest.mark.parametrize("column", ["group", "Group"])
def test_a_group_is_a_cluster_within_its_session(outer, column):
    found, notes = errors(lab().rename(columns={"session": outer, "group": column}), cluster=column)
    assert found == pytest.approx(errors(lab(), cluster="team")[0])
    assert f"one cluster in all sessions, use columns={{'group': '{column}'}}" in notes


def test_a_group_spans_sessions_if_the_user_says_so():
    found, notes = errors(lab(), cluster="group", columns={"group": "group"})
    assert found == pytest.approx(errors(lab().drop(columns="session"), cluster="group")[0])
    assert "the same cluster" in notes


def test_sessions_with_one_group_each_are_a_cluster_each():
    found = errors(lab().assign(group=1), cluster="group")[0]
    assert found == pytest.approx(errors(lab(), cluster="session")[0])


@pytest.mark.parametrize(("size", "count"), [(4, 12), (24, 2)])
def test_labels_that_no_session_numbers_afresh_stand_as_they_are(size, count):
    fit = estimate(lab().assign(group=lab()["agent"] // size), FIX, cluster="group", starts=1)
    assert f" {count} clusters by group" in fit.summary("wald")
    assert "another session" not in " ".join(fit.notes)


def test_a_note_says_where_a_value_joins_several_sessions():
    assert (
        "cluster='session,table'" in errors(lab().assign(table=lab()["group"]), cluster="table")[1]
    )
    fit = estimate(lab(), FIX, by="group", starts=1)
    assert len(fit.units) == 3
    assert "by='session,group'" in " ".join(fit.notes)


@pytest.mark.parametrize(("flags", "count"), [((), 6), (("--columns", "group=group"), 3)])
def test_the_groups_of_a_bare_log(flags, count, ewasim, tmp_path):
    game = roads(6, 10) | {"population": roads()["population"] | {"agents": 4}}
    log = simulator.run(game).panel[["replicate", "agent", "step", "choice"]]
    within = log.pop("replicate")
    log = log.assign(agent=4 * within + log["agent"], session=within // 3, group=within % 3)
    log.to_csv("log.csv", index=False)
    (tmp_path / "game.yaml").write_text(yaml.safe_dump(game))
    options = "--scenario=game.yaml", "--cluster=group", "--fix=kappa=0,eta=0.8", "--starts=1"
    assert f" {count} clusters by" in ewasim("estimate", "log.csv", *options, *flags).out


@pytest.mark.parametrize("resource", ["payoff", "cost", "payoff_main"])
def test_a_swept_key_is_no_strategy(resource):
    game = roads(2, 8)
    resources = game["game"]["resources"] | {resource: {"polynomial": [1]}}
    strategies = {"main": ["main", resource], "side": ["side"]}
    game["game"] = game["game"] | {"resources": resources, "strategies": strategies}
    sweep = {
        f"game.resources.{resource}.{key}": values
        for key, values in [("toll", [0, 2]), ("polynomial", [[1], [2]])]
    }
    panel = simulator.run(game | {"sweep": sweep}).panel
    fit = estimate(panel, FIX, by=f"{resource}_toll", starts=1)
    plain = panel.drop(columns=f"{resource}_polynomial").rename(
        columns={f"{resource}_toll": "toll"}
    )
    assert fit.histories.strategies == ("main", "side")
    assert fit.log_likelihood == estimate(plain, FIX, by="toll", starts=1).log_likelihood


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.dictionaries(TEXTS, TEXTS, min_size=1, max_size=3), st.sampled_from(["choices", "columns"])
)
def test_a_flag_reads_back_as_the_keyword_beside_it(pairs, flag):
    words = shlex.split(pairs_option(flag, pairs).removeprefix(f"{flag}={pairs!r} (")[:-1])
    assert dict(pair for word in words[1::2] for pair in read_pairs(word, flag)) == pairs


@pytest.mark.parametrize(
    ("text", "flag", "pairs"),
    [
        ("kappa=0, eta=1", "fix", [("kappa", "0"), ("eta", "1")]),
        ("initial_attraction_x=1=2", "fix", [("initial_attraction_x=1", "2")]),
        ("arm=n=2,k", "where", [("arm", "n=2,k")]),
        ('{"n=2": 1.50, "n=2": "a,b=1"}', "where", [("n=2", "1.50"), ("n=2", "a,b=1")]),
        ("{a}=main", "choices", [("{a}", "main")]),
    ],
)
def test_a_name_or_a_value_may_hold_an_equals_sign(text, flag, pairs):
    assert read_pairs(text, flag) == pairs


@pytest.mark.parametrize("text", ["kappa", "kappa=", "kappa=0,eta,delta=1", '{"kappa": [0]}'])
def test_a_flag_that_pairs_nothing_is_refused(text):
    with pytest.raises(InputError):
        read_pairs(text, "fix")


@pytest.mark.parametrize("one", ["1.0", 1.0, np.int64(1)])
def test_costs_need_no_endowment_however_delta_is_fixed_at_one(one):
    costs = lab().assign(cost_a=-lab()["payoff_a"], cost_b=-lab()["payoff_b"])
    fits = (
        estimate(panel, FIX | {"delta": one}, starts=1)
        for panel in (lab(), costs.drop(columns=["payoff_a", "payoff_b"]))
    )
    assert next(fits).log_likelihood == pytest.approx(next(fits).log_likelihood)


@pytest.mark.parametrize("column", ["arm", "parameter", "endowment"])
def test_each_fit_keeps_its_own_name(column):
    costs = lab().rename(columns=lambda name: name.replace("payoff", "cost"))
    fit = estimate(costs.assign(**{column: lab()["group"] - 2}), FIX, by=column, endowment=4)
    assert fit.summary("wald")
    assert fit.by_endowment([0, 9]).index.is_unique
    assert len({group["name"] for group in fit.population()["groups"]}) == 3


def test_where_keeps_labels_apart_that_by_keeps_apart():
    panel = lab().assign(team="1." + (lab()["team"] + 1).astype(str))
    for label in ("1.1", "1.10"):
        assert len(estimate(panel, FIX, where={"team": label}, starts=1).subjects()) == 4


@pytest.mark.parametrize("order", [["step", "session"], ["payoff_a", "payoff_b"]])
def test_blocks_that_a_sort_has_mixed_up_are_not_taken_for_the_order_of_play(order):
    blocks = lab().assign(session=lab()["step"] // 6, step=lab()["step"] % 6)
    options = {"columns": {"block": "session"}, "repeated": "order"}
    mixed = blocks.sort_values(order)
    with pytest.raises(InputError, match="sort the rows by session and then by step"):
        errors(mixed, **options)
    assert "estimates are wrong" in errors(mixed.drop(columns="session"), repeated="order")[1]
    found, notes = errors(mixed.sort_values(["session", "step"]), **options)
    assert found == pytest.approx(errors(lab())[0])
    assert "wrong" not in notes


def test_rematched_groups_are_clustered_by_session():
    rematched = lab().assign(group=(lab()["agent"] + lab()["step"]) % 3)
    with pytest.raises(InputError, match="rematched within a session, use cluster='session'"):
        errors(rematched, cluster="group")


def test_a_note_says_where_a_cluster_spans_a_laboratorys_cells():
    panel = lab().assign(cell=lab()["session"], agent=lab()["agent"] % 12).drop(columns="session")
    assert "cluster='cell,agent'" in errors(panel)[1]
    assert errors(panel, cluster="cell,agent")[0] == pytest.approx(errors(lab())[0])


@pytest.mark.parametrize("steps", [[1, 1, 1, 2, 1, 1, 2, 3, 1, 1, 1, 2], [0, 2, 4, 6] * 3])
def test_short_or_gappy_blocks_in_the_order_of_play_pass(steps):
    blocks = np.cumsum(np.equal(steps, steps[0]))
    panel = lab().assign(step=np.tile(steps, 48), session=np.tile(blocks, 48))
    found, notes = errors(panel, columns={"block": "session"}, repeated="order")
    assert found == pytest.approx(errors(lab())[0])
    assert "wrong" not in notes
