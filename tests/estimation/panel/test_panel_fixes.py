"""An error's Fix, followed to the letter, leads to the clean panel's likelihood.

Each case damages a panel, reads the option out of the Fix, and applies it both as a keyword and as
a flag. Where a Fix offers a choice, the case says which words of it describe the truth.
"""

import ast
import functools
import re
import shlex
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
import yaml
from estimation_cases import bare, roads

import simulator
from simulator import InputError, build_panel, estimate
from simulator.readers.option_text import option

FIX = {"kappa": 0, "eta": 0.8}
GAME = roads(6, 12) | {"population": roads()["population"] | {"agents": 4}}
WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'"()])+"""
OPTION = re.compile(rf"\b([a-z_]+)=(\{{.*?\}}|\[.*?\]|'.*?'|\S+) \((--{WORD}(?: {WORD})*)\)")


@functools.cache
def clean():
    """Six groups of four. Rounds count from 1, and each subject has a number of its own."""
    panel = bare(simulator.run(GAME).panel).astype({"choice": str})
    panel = panel.assign(agent=4 * panel["replicate"] + panel["agent"], step=panel["step"] + 1)
    return panel.drop(columns="replicate")


@functools.cache
def rematched():
    """oTree's export of two sessions whose groups are drawn anew each round, and its panel."""
    rng, rows = np.random.default_rng(1), clean().sort_values(["step", "agent"])
    rows = rows.assign(session=rows["agent"] // 12)
    rows["team"] = np.concatenate([rng.permutation(12) // 4 + 1 for _ in range(24)])
    on_main = rows["choice"] == "main"
    others = on_main.groupby([rows["session"], rows["step"], rows["team"]]).transform("sum")
    others -= on_main
    rows["payoff_main"], rows["payoff_side"] = 34 - 2 * (others + 1), 28 - 3 * (4 - others)
    export = {
        "participant.code": "p" + rows["agent"].astype(str),
        "player.id_in_group": rows.groupby(["session", "step", "team"]).cumcount() + 1,
        "player.choice": rows["choice"],
        "player.payoff": own_payoff(rows),
        "group.id_in_subsession": rows["team"],
        "subsession.round_number": rows["step"],
        "session.code": "s" + rows["session"].astype(str),
    }
    return pd.DataFrame(export), rows.drop(columns=["session", "team"])


def own_payoff(panel):
    return panel["payoff_main"].where(panel["choice"] == "main", panel["payoff_side"])


def log_of(panel):
    return panel[["agent", "step", "choice"]].assign(session=panel["agent"] // 4)


def at(panel, agent=1, step=5):
    return (panel["agent"] == agent) & (panel["step"] == step)


def without_a_round(panel):
    later = (panel["agent"] == 1) & (panel["step"] > 5)
    return panel.assign(step=panel["step"] - later)[~at(panel)]


def chose(panel, choice):
    return panel.assign(choice=panel["choice"].mask(at(panel), choice))


def coded(panel, main, side):
    return panel.assign(choice=panel["choice"].map({"main": main, "side": side}))


def renamed(panel, main, side):
    names = {"payoff_main": f"payoff_{main}", "payoff_side": f"payoff_{side}"}
    return coded(panel, main, side).rename(columns=names)


def numbered(panel):
    return renamed(panel, "1", "2")


def as_costs(panel):
    costs = {f"cost_{s}": 37 - panel[f"payoff_{s}"] for s in ("main", "side")}
    return panel[["agent", "step", "choice"]].assign(**costs)


def with_a_blank(panel):
    row = panel.index[(panel["choice"] == "main") & (panel["step"] == 5)][0]
    return panel.assign(payoff_side=panel["payoff_side"].mask(panel.index == row))


def flipped(panel):
    return coded(panel[at(panel)], "side", "main")


def in_blocks(panel, column="session"):
    return panel.assign(**{column: 1 + (panel["step"] > 6)})


def thousands(panel):
    return panel.assign(**{c: panel[c].astype(int) * 101 for c in ("payoff_main", "payoff_side")})


def written(panel, mark, scale):
    texts = {
        column: [f"{value / scale:,.{3 * (scale > 1)}f}" for value in thousands(panel)[column]]
        for column in ("payoff_main", "payoff_side")
    }
    return panel.assign(**{c: [re.sub("[.,]", mark, t) for t in own] for c, own in texts.items()})


class Case(NamedTuple):
    """`truth` has, for each error in turn, words from before the option that applies."""

    damage: Any
    truth: tuple[str, ...] = ("",)
    expected: Any = lambda panel: panel
    game: Any = None
    name: str = ""  # what the user puts for NAME, X or STRATEGY


CASES = {
    "no agent": Case(lambda p: p.rename(columns={"agent": "who"}), name="who"),
    "a column with = in its name": Case(
        lambda p: coded(p, "x=0", "x=1").rename(columns={"agent": "id=code"}),
        ("", ""),
        name="id=code",
    ),
    "choices with = in them": Case(lambda p: coded(p, "m=1", "s=2,x=1")),
    "strategies with = in them": Case(
        lambda p: renamed(p, "a=1,b=2", "=").assign(choice=coded(p, 0, 1)["choice"])
    ),
    "no step": Case(lambda p: p.rename(columns={"step": "when"}), name="when"),
    "no choice": Case(lambda p: p.rename(columns={"choice": "the road"}), name="the road"),
    "payoffs named otherwise": Case(
        lambda p: p.rename(columns={"payoff_main": "main pts", "payoff_side": "side pts"}),
        ("hold the payoffs",),
    ),
    "costs named otherwise": Case(
        lambda p: as_costs(p).rename(columns=lambda c: c.replace("cost", "time")),
        ("if costs", ""),
        name="37",
    ),
    "two columns named otherwise": Case(
        lambda p: p.rename(columns=lambda c: c.replace("payoff", "earn").replace("step", "when")),
        ("", "hold the payoffs"),
        name="when",
    ),
    "a recorded endowment": Case(
        lambda p: as_costs(p).assign(payoff=own_payoff(p), cost=37 - own_payoff(p))
    ),
    "a total": Case(lambda p: p.assign(payoff_total=1, payoff_sum=2), ("could not be chosen",)),
    "a total beside an unchosen strategy": Case(
        lambda p: numbered(p).assign(payoff_3=20, payoff_total=1),
        ("could not be chosen",),
        lambda p: numbered(p).assign(payoff_3=20),
    ),
    "a total beside awkward names": Case(
        lambda p: renamed(p, "a, b", "it's $HOME").assign(payoff_total=1), ("could not",)
    ),
    "an unchosen strategy": Case(
        lambda p: p.assign(payoff_ferry=20),
        ("every column",),
        lambda p: numbered(p).assign(payoff_3=20),
    ),
    "codes from 0": Case(lambda p: coded(p, 0, 1)),
    "codes from 0 for names from 1": Case(
        lambda p: numbered(p).assign(choice=coded(p, 0, 1).choice)
    ),
    "signed codes": Case(lambda p: coded(p, -1, 1)),
    "codes that the payoffs reverse": Case(lambda p: coded(p, 1, 0).assign(payoff=own_payoff(p))),
    "initials": Case(lambda p: coded(p, "M", "S").iloc[:, [0, 1, 2, 4, 3]]),
    "a slip": Case(lambda p: p.assign(choice=p["choice"].mask(at(p), p["choice"] + "e"))),
    "another word": Case(
        lambda p: p.assign(choice=p["choice"].mask((p["choice"] == "side") & (p.step == 5), "B")),
        ("means a strategy",),
        name="side",
    ),
    "a timeout": Case(lambda p: chose(p, "timeout"), ("leave out",), without_a_round),
    "a timeout coded -1": Case(lambda p: chose(numbered(p), "-1"), ("leave out",), without_a_round),
    "a blank choice": Case(lambda p: chose(p, ""), expected=without_a_round),
    "a blank among codes": Case(
        lambda p: chose(coded(p, "0", "1"), "NA"), ("", ""), without_a_round
    ),
    "a missing round": Case(lambda p: p[~at(p)], expected=without_a_round),
    "a closed strategy": Case(
        with_a_blank,
        expected=lambda p: with_a_blank(p).assign(available_side=lambda q: q.payoff_side.notna()),
    ),
    "a late start": Case(lambda p: p.assign(step=p["step"] + 20)),
    "copied rows": Case(lambda p: pd.concat([p, p[30:50]])),
    "a wrong row after": Case(lambda p: pd.concat([p, flipped(p)]), ("only one",)),
    "a wrong row before": Case(lambda p: pd.concat([flipped(p), p]), (" or ",)),
    "steps that restart": Case(lambda p: p.assign(step=(p["step"] - 1) % 6), ("one subject",)),
    "names within tables": Case(
        lambda p: p.assign(agent=p["agent"] % 4, age=p["agent"] % 3, table=p["agent"] // 4),
        ("different subjects",),
    ),
    "names within two columns": Case(
        lambda p: p.assign(agent=p.agent % 4, room=p.agent // 12, table=p.agent // 4 % 3),
        ("different subjects",),
    ),
    "sessions are blocks": Case(in_blocks, ("one subject",)),
    "replicates are blocks": Case(lambda p: in_blocks(p, "replicate"), ("one subject",)),
    "sessions alternate": Case(lambda p: p.assign(session=p["step"] % 2), ("one subject",)),
    "blocks within replicates": Case(
        lambda p: in_blocks(p).assign(agent=p["agent"] % 4, replicate=p["agent"] // 4),
        ("one subject",),
    ),
    "sessions count on": Case(
        lambda p: p.assign(
            agent=p.agent % 12, session=p.agent // 12, step=p.step + p.agent // 12 * 12
        ),
        ("its own subjects",),
    ),
    "a point in thousands": Case(lambda p: written(p, ".", 1), ("if a comma",), thousands),
    "a comma in thousands": Case(lambda p: written(p, ",", 1), ("is a point",), thousands),
    "a decimal comma": Case(lambda p: written(p, ",", 1000), ("if a comma",), thousands),
    "a log with tables": Case(
        lambda p: log_of(p).rename(columns={"session": "table"}), ("same table",), game=GAME
    ),
    "a log with rematched teams": Case(
        lambda _: rematched()[0].rename(columns={"group.id_in_subsession": "team"}),
        ("same team",),
        lambda _: rematched()[1],
        GAME,
    ),
    "a log in blocks": Case(
        lambda p: log_of(p).assign(session=lambda q: q["session"] + 6 * (q["step"] > 6)),
        ("one subject",),
        game=GAME,
    ),
    "a log in other units": Case(
        lambda p: log_of(p).assign(payoff=own_payoff(p) / 100), ("other units",), game=GAME
    ),
    "a log with codes": Case(lambda p: coded(log_of(p), 0, 1), game=GAME),
    "a log with a shock": Case(
        lambda p: log_of(p).assign(rain=0),
        game=simulator.load_scenario(
            GAME, {"game.resources.side.shock": {"add": 9, "probability": 0.2}}
        ).to_yaml(),
        name="rain",
    ),
}


def advised(fix, truth, name=""):
    """The keyword, its value and the flags of the first option after the words `truth`."""
    found = OPTION.search(fix, fix.index(truth))
    assert found, fix
    placeholder = r"\b(NAME|STRATEGY|X)\b"
    flags = [re.sub(placeholder, name, word) for word in shlex.split(found[3])]
    return found[1], ast.literal_eval(re.sub(placeholder, name, found[2])), flags


def fit(source, game, options):
    if game is None:
        return estimate(source, FIX, starts=1, **options)
    return estimate(build_panel(source, game, **options), FIX, starts=1)


def likelihood(panel, **options):
    return pytest.approx(fit(panel, None, options).log_likelihood, abs=1e-6)


@functools.cache
def right_likelihood(expected):
    return likelihood(expected(clean()))


def follow_fixes(case, tmp_path):
    """Write the damaged panel, and return the game, keywords and flags that its errors lead to."""
    case.damage(clean()).to_csv("p.csv", index=False, sep=";")
    if case.game:
        text = case.game if isinstance(case.game, str) else yaml.safe_dump(case.game)
        (tmp_path / "game.yaml").write_text(text)
    game, options, flags = case.game and "game.yaml", {}, []
    for truth in case.truth:
        with pytest.raises(InputError) as caught:
            fit("p.csv", game, options)
        keyword, options[keyword], more = advised(caught.value.fix, truth, case.name)
        flags += more
    return game, options, flags


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_advised_keyword_leads_to_the_right_likelihood(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    game, options, _ = follow_fixes(case, tmp_path)
    assert fit("p.csv", game, options).log_likelihood == right_likelihood(case.expected)


QUICK = ("choices with = in them", "a blank among codes", "a log with tables")


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=name, marks=() if name in QUICK else pytest.mark.slow)
        for name, case in CASES.items()
    ],
)
def test_the_advised_flag_leads_to_the_right_likelihood(case, ewasim, tmp_path):
    game, _, flags = follow_fixes(case, tmp_path)
    command = ["estimate", "p.csv", "--fix=kappa=0,eta=0.8", "--starts=1", "--intervals=wald"]
    if game:
        command += ["--scenario", game]
    printed = ewasim(*command, *flags, "--json")
    assert printed.json["log_likelihood"] == right_likelihood(case.expected)


def test_the_fix_for_several_sheets(ewasim):
    with pd.ExcelWriter("p.xlsx") as book:
        clean()[:48].to_excel(book, sheet_name="pilot")
        clean().to_excel(book, sheet_name="main study")
    with pytest.raises(InputError) as caught:
        estimate("p.xlsx")
    keyword, value, flags = advised(caught.value.fix, " or ")
    assert fit("p.xlsx", None, {keyword: value}).log_likelihood == likelihood(clean())
    printed = ewasim("estimate", "p.xlsx", "--fix=kappa=0,eta=0.8", *flags, "--json")
    assert printed.json["log_likelihood"] == likelihood(clean())


def test_the_fix_for_a_wrong_first_step():
    with pytest.raises(InputError) as caught:
        estimate(clean(), first_step=0)
    keyword, value, _ = advised(caught.value.fix, "")
    assert fit(clean(), None, {keyword: value}).log_likelihood == likelihood(clean())


def test_the_fix_for_copies_within_batches():
    panel = simulator.run(GAME, overrides={"population.batch": 2}).panel
    copied = pd.concat([panel, panel[5:7]])
    for options in ({}, {"repeated": "order"}):
        with pytest.raises(InputError) as caught:
            estimate(copied, **options)
        keyword, value, _ = advised(caught.value.fix, "")
        assert fit(copied, None, {keyword: value}).log_likelihood == likelihood(panel)


def test_the_fix_for_an_absent_player_gives_the_smaller_games_costs():
    log = pd.DataFrame({"agent": [1, 2, 3], "step": 1, "choice": ["main", "main", "side"]})
    with pytest.raises(InputError) as caught:
        build_panel(log, GAME)
    keyword, value, _ = advised(caught.value.fix, "did not play")
    assert build_panel(log, GAME, **{keyword: value})["payoff"].tolist() == [30, 30, 25]


@pytest.mark.parametrize(
    ("source", "game", "harmful"),
    [
        (lambda p: log_of(p).drop(columns="session"), GAME, "no-check"),
        (lambda p: pd.concat([p, p[30:50]]), None, "order"),
        (lambda p: numbered(p).assign(choice=coded(p, 0, 1)["choice"]), None, "skip"),
        (as_costs, None, "endowment=[0-9]"),
    ],
)
def test_no_fix_offers_what_would_give_a_wrong_fit(source, game, harmful):
    with pytest.raises(InputError) as caught:
        fit(source(clean()), game, {})
    assert OPTION.search(caught.value.fix)
    assert not re.search(harmful, caught.value.fix)


def test_a_flag_keeps_a_users_text_as_text():
    value = {"a b": "$(x); `y`", "it's": "*"}
    flags = option("choices", value).removeprefix(f"choices={value!r} (")[:-1]
    assert shlex.split(flags) == ["--choices", "a b=$(x); `y`", "--choices", "it's=*"]


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_otrees_groups_play_together_and_its_participants_stay_whole(layout):
    export, panel = rematched()
    if layout == "wide":
        export = export.pivot(
            index=["participant.code", "session.code"], columns="subsession.round_number"
        )
        export.columns = [f"roads.{number}.{name}" for name, number in export.columns]
    for check in (True, False):
        found = fit(export, GAME, {"check": check})
        assert (len(found.subjects()), found.log_likelihood) == (24, likelihood(panel))


def test_otrees_groups_may_mix_the_scenarios_groups():
    export, panel = rematched()
    kinds = [{"name": "old"}, {"name": "new"}]
    game = GAME | {"population": GAME["population"] | {"groups": kinds}}
    assert fit(export, game, {}).log_likelihood == likelihood(panel)


def test_otrees_groups_are_numbered_within_sessions():
    names = {"session.code": clean().agent // 12, "group.id_in_subsession": clean().agent // 4 % 3}
    assert len(fit(clean().assign(**names), None, {"by": "group"}).units) == 6


def test_a_changing_group_is_no_part_of_a_subjects_name():
    columns = {"session": "session.code,group.id_in_subsession"}
    with pytest.raises(InputError, match="one subject or two") as caught:
        build_panel(rematched()[0], GAME, columns=columns)
    keyword, value, _ = advised(caught.value.fix, "one subject")
    assert fit(rematched()[0], GAME, {keyword: value}).log_likelihood == likelihood(rematched()[1])


def test_sessions_that_reuse_names_hold_other_subjects_and_a_note_says_so():
    panel = clean().assign(agent=clean()["agent"] % 4, session=clean()["agent"] // 4)
    late = panel[~((panel["session"] == 1) & (panel["step"] < 3))]
    found = fit(late, None, {})
    assert len(found.subjects()) == 24
    assert "The same name under another session is taken to be another subject." in found.notes


@pytest.mark.parametrize(
    "wanted",
    [
        *([0, 1], (0, 1), {0, 1}, np.array([0, 1]), range(2), pd.Series([0.0, 1.0])),
        *(["0", "1"], np.array(["0", "1.0"]), [False, True]),
    ],
    ids=repr,
)
def test_where_takes_several_values(wanted):
    panel = clean().assign(arm=clean()["agent"] % 3)
    expected = likelihood(panel[panel["arm"] < 2])
    assert fit(panel, None, {"where": {"arm": wanted}}).log_likelihood == expected


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["0,50", "1"], 0.5),
        (["-1", "+1"], "-1"),
        (["TRUE", "FALSE"], True),
        (["Low", "High"], "low"),
        (["a", "A"], "a"),
        (["", "x"], None),
        (["1e-05", "1"], 0.00001),
    ],
)
def test_where_finds_a_value_however_it_is_written(cells, wanted):
    panel = clean().assign(arm=np.array(cells)[clean()["agent"] % 2])
    expected = likelihood(panel[panel["agent"] % 2 == 0])
    assert fit(panel, None, {"where": {"arm": wanted}}).log_likelihood == expected


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"arm": [0, 7]}, "no row has arm = 7"),
        ({"arm": []}, "no value"),
        ({"arm": "0,1"}, "give a list"),
        ({"arm": 0, "agent": 1}, "at once"),
    ],
)
def test_where_refuses_what_selects_nothing(where, words):
    with pytest.raises(InputError, match=words):
        estimate(clean().assign(arm=clean()["agent"] % 3), where=where)
