"""Reading panels from the files that users have, and the errors and notes that they get."""

import json

import numpy as np
import pandas as pd
import pytest
from estimation_cases import TOWN, bare, road_panel, roads

import simulator
from simulator import estimate
from simulator.errors import InputError

FIX = {"kappa": 0}


@pytest.fixture(scope="module")
def clean():
    panel = bare(road_panel(1, 20)).drop(columns="replicate").astype({"choice": str})
    return panel.assign(payoff_main=panel["payoff_main"] / 8, payoff_side=panel["payoff_side"] / 8)


def same_fit(source, clean, **options):
    got, expected = estimate(source, FIX, **options), estimate(clean, FIX)
    assert got.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-7)


def test_a_spreadsheets_csv(clean, tmp_path):
    rows = clean.sample(frac=1, random_state=1).rename(columns=str.upper)
    rows["CHOICE"] = rows["CHOICE"].str.title()
    text = rows.to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "p.csv").write_text("Route choice;;\n\n" + text + ";;;;\n", "utf-8-sig")
    same_fit(tmp_path / "p.csv", clean)


@pytest.mark.parametrize("code", [9999, -999, -99, 500])
def test_a_stray_code_among_the_payoffs_is_named(clean, code):
    coded = clean.reset_index(drop=True)
    assert not any("missing value" in note for note in estimate(coded, FIX).notes)
    coded.loc[100, "payoff_side"] = code
    wanted = f"{code} stands in 1 cell(s), such as payoff_side in row 101"
    assert any(note.startswith(wanted) for note in estimate(coded, FIX).notes)


def test_the_file_of_agents_says_which_values_are_arbitrary(clean, tmp_path):
    equal = clean["payoff_side"].mask(clean["agent"] == 0, clean["payoff_main"])
    fit = estimate(clean.assign(payoff_side=equal), {"kappa": 0, "delta": 1}, by="agent")
    written = pd.read_csv(fit.write_agents(tmp_path / "agents.csv"))
    assert written["not_identified"][0] == "lambda eta"
    assert written["not_identified"].isna().sum() > len(written) / 2
    population = {"agents_from": tmp_path / "agents.csv", "agents": len(written)}
    assert simulator.load_scenario("two-road-experiment", {"population": population})


def test_an_otree_export(clean, tmp_path):
    names = {"step": "subsession.round_number", "agent": "participant.code"}
    rows = clean.assign(step=clean["step"] + 1, agent="x" + clean["agent"].astype(str), payoff=0)
    rows = rows.rename(columns=lambda name: names.get(name, f"player.{name}"))
    rows.assign(**{"session.code": "abc", "player.id_in_group": 1}).to_excel(tmp_path / "p.xlsx")
    same_fit(tmp_path / "p.xlsx", clean)


def test_otrees_wide_export(clean, tmp_path):
    wide = clean.pivot(index="agent", columns="step").rename_axis("participant.code")
    wide.columns = [f"roads.{step + 1}.player.{name}" for name, step in wide.columns]
    wide.assign(**{"survey.1.player.age": 30}).to_csv(tmp_path / "p.csv")
    same_fit(tmp_path / "p.csv", clean)


@pytest.mark.parametrize("names", [("main", "side"), ("0", "1")])
def test_statas_value_labels_or_their_codes(clean, tmp_path, names):
    rows = clean.astype({"choice": "category"})
    rows.set_axis([*rows.columns[:3], *(f"payoff_{n}" for n in names)], axis=1).to_stata(
        tmp_path / "p.dta"
    )
    same_fit(tmp_path / "p.dta", clean)


@pytest.mark.parametrize("ending", ["csv", "dta", "parquet", "feather"])
def test_an_exported_panel_gives_the_same_fit(tmp_path, ending):
    run = simulator.run(json.loads(json.dumps(TOWN).replace('"old"', '"=Old road é"')))
    simulator.export(run, "panel", tmp_path / f"p.{ending}")
    same_fit(tmp_path / f"p.{ending}", run.panel)


def test_numeric_choices_and_other_names(clean):
    rows = clean.set_axis(["who", "when", "road", "earn_route1", "earn_route2"], axis=1)
    columns = {"agent": "who", "step": "when", "choice": "road", "payoff_*": "earn_*"}
    same_fit(rows.assign(road=1.0 + (rows["road"] == "side")), clean, columns=columns)
    from_zero = rows.assign(road=0 + (rows["road"] == "side"))
    with pytest.raises(InputError, match="'0' has no payoff column"):
        estimate(from_zero, columns=columns)
    same_fit(from_zero, clean, columns=columns, choices={0: "route1", 1: "route2"})


def test_a_column_that_nobody_chose_must_be_a_strategy(clean):
    with pytest.raises(InputError, match="--strategies main,side"):
        estimate(clean.assign(payoff_total=1))
    same_fit(clean.assign(payoff_total=1), clean, strategies=["main", "side"])
    numbered = clean.replace({"main": "1", "side": "2"}).assign(payoff_3=0)
    fit = estimate(numbered.rename(columns={"payoff_main": "payoff_1", "payoff_side": "payoff_2"}))
    assert fit.notes[0].startswith("Nobody chose 3")


def edited(panel, column, value):
    return panel.assign(**{column: panel[column].mask(panel.index == 40, value)})


def unchosen(panel):
    return "payoff_side" if panel["choice"][40] == "main" else "payoff_main"


@pytest.mark.parametrize(
    ("damage", "line", "option"),
    [
        (lambda p: edited(p, "step", 1), 42, {"repeated": "order"}),
        (lambda p: pd.concat([p, p[40:41]]), 362, {"repeated": "first"}),
        (lambda p: p.drop(index=40), 59, {"gaps": "skip"}),
        (lambda p: edited(p, "choice", "ferry"), 42, {"unknown": "skip"}),
        (lambda p: edited(p, "choice", ""), 42, {"unknown": "skip"}),
        (lambda p: edited(p, unchosen(p), np.nan), 42, {"blanks": "closed"}),
        (lambda p: p.assign(step=p["step"] + 21), 2, {"first_step": 21}),
    ],
)
def test_errors_name_the_row_and_the_option_that_handles_them(
    clean, tmp_path, damage, line, option
):
    damage(clean).to_csv(tmp_path / "p.csv", index=False)
    with pytest.raises(InputError) as caught:
        estimate(tmp_path / "p.csv")
    ((name, value),) = option.items()
    assert (caught.value.line, name in caught.value.fix, repr(value) in caught.value.fix) == (
        line,
        True,
        True,
    )
    if name in ("repeated", "first_step"):
        same_fit(tmp_path / "p.csv", clean, **option)
    else:
        assert estimate(tmp_path / "p.csv", FIX, **option).converged


@pytest.mark.parametrize("record", [{"every": 2}, {"last": 5}, {"last": 19}])
def test_a_thinned_panel_is_refused(record):
    scenario = roads(1, 20)
    with pytest.raises(InputError, match=r"record\.(every|last)"):
        estimate(simulator.run(scenario | {"record": {"agents": "all", **record}}).panel)


def test_a_batch_that_lacks_a_round_is_refused():
    panel = simulator.run(TOWN).panel
    with pytest.raises(InputError, match="missing rounds of step 0"):
        estimate(panel.drop(index=14))


def test_cells_are_subjects_of_their_own_but_share_clusters():
    scenario = roads(4, 60) | {"sweep": {"population.learning.lambda": [0.1, 0.6]}}
    panel = simulator.run(scenario).panel
    assert "pools 2 cells" in estimate(panel, FIX).summary()
    assert "72 clusters" in estimate(panel, FIX).summary()
    table = estimate(panel, FIX, by="cell").intervals(level=0.999).xs("lambda", level=1)
    assert ((table["low"] < [0.1, 0.6]) & (table["high"] > [0.1, 0.6])).all()


def test_swapped_payoff_columns_are_pointed_out():
    panel = simulator.run("two-road-experiment", overrides={"run.replicates": 1}).panel
    swapped = panel.rename(columns={"payoff_main": "payoff_side", "payoff_side": "payoff_main"})
    for rows, noted in ((panel, False), (swapped, True)):
        notes = simulator.estimate(rows, fix={"kappa": 0}).notes
        assert any("not the chosen strategy's payoff" in note for note in notes) == noted
