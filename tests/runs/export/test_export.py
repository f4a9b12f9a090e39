"""Each format, read back by other people's readers."""

import csv
import json
import re
import shutil
import struct
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import simulator
from simulator import InputError, RunFolderError, cli
from simulator.runs.export import codebook_path, export, long_panel, shared_schema
from simulator.runs.export.codebook import ColumnDescription
from simulator.runs.export.stata_names import variable_names

FORMATS = ("csv", "parquet", "feather", "dta")
TABLES = ("trace", "totals", "resources", "panel", "agents", "summary", "comparison", "cells")
NAMES = [
    *("=1+1", "'=1+1", "+a", "-a", "@a", " =a", "a;=b", 'say "a", b', "two\nlines"),
    *("a b", "a_b", "A_B", "a_b_2", "北", "南", "Côte", "x" * 199 + "1", "x" * 199 + "2"),
]


def scenario(resources=("main", "side"), **sections):
    costs = {name: {"polynomial": [1 + index / 3, 2]} for index, name in enumerate(resources)}
    return {
        "game": {"kind": "congestion", "demand": 1, "resources": costs},
        "population": {"agents": 6, "learning": {"lambda": 0.7, "eta": 0.8}},
        "run": {"steps": 10, "replicates": 2, "seed": 1},
        "record": {"agents": "all"},
    } | sections


def read(path):
    if path.suffix == ".csv":
        rounds = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
        return pd.read_csv(path, **({"float_precision": "round_trip"} if rounds else {}))
    return {".parquet": pd.read_parquet, ".feather": pd.read_feather, ".dta": pd.read_stata}[
        path.suffix
    ](path)


def assert_same(found, expected):
    assert found.shape == expected.shape
    for name, (original, column) in zip(found, expected.items(), strict=True):
        assert name == original[:32]
        assert found[name].isna().tolist() == column.isna().tolist(), name
        assert found[name].dropna().tolist() == column.dropna().tolist(), name
        if column.dtype.kind in "fi":
            assert found[name].dtype.kind == column.dtype.kind, name


class Pieces:
    """A run's store that holds what the test puts in it, and counts what is read."""

    def __init__(self, pieces):
        self.held, self.reads = pieces, 0

    def pieces(self, table, cells, columns):
        for piece in self.held:
            self.reads += 1
            yield piece.add_column(0, "cell", pa.array(np.zeros(piece.num_rows, int)))

    def run(self):
        return simulator.Run(simulator.load_scenario(scenario()), self, {})


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A sweep whose last cell has other strategies and limits, and a piece of its own."""
    cases = {
        "plain": {},
        "tolled": {"game.resources.main.toll": 1},
        "wider": {
            "game.resources.ring": {"polynomial": [2, 1]},
            "run.limits": ["mean_field"],
        },
    }
    events = [{"step": 5, "set": {"game.resources.side.closed": True}}]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("simulator.runs.plan.PIECE_BYTES", 1)
        folder = tmp_path_factory.mktemp("export") / "run"
        run = simulator.run(scenario(sweep={"cases": cases}, events=events), folder)
    assert len({piece.num_columns for piece in run.pieces("panel")}) == 2
    return run


@pytest.fixture(scope="module")
def awkward():
    groups = [{"name": "=cmd|x"}, {"name": "if"}]
    population = {"agents": 4, "learning": {"lambda": 1, "eta": 0.5}, "groups": groups}
    sweep = {"cases": {"@case": {}}, "game.resources.+a.toll": [0, 1]}
    return simulator.run(scenario(NAMES, population=population, sweep=sweep))


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize("table", TABLES)
def test_every_table_reads_back_exactly(stored, table, ending, tmp_path):
    if table == "comparison":
        expected = simulator.compare(stored).table
    else:
        expected = stored.cells if table == "cells" else stored.table(table)
    assert_same(read(export(stored.path, table, tmp_path / f"table.{ending}")), expected)


@pytest.mark.parametrize("ending", FORMATS)
def test_the_long_layout_reads_back_exactly(stored, ending, tmp_path):
    path = export(stored, "panel", tmp_path / f"long.{ending}", layout="long")
    assert_same(read(path), long_panel(stored))


@pytest.mark.parametrize("ending", FORMATS)
def test_any_double_and_large_integers_survive_many_batches(ending, tmp_path, monkeypatch):
    monkeypatch.setattr(shared_schema, "_BATCH_VALUES", 1)
    bits = np.random.default_rng(1).integers(0, 2**64, 4000, np.uint64).view(float)
    edges = [5e-324, 0.1, -0.0, 1e9, 1e10, 1e15, 1e22, -3.0, np.nan, 8.9e307]
    doubles = np.append(bits[np.isfinite(bits)].clip(-8e307, 8e307), edges)
    expected = pd.DataFrame({"potential": doubles, "revenue": 2.0, "step": 7})
    expected["switch_rate"] = np.resize(edges, len(expected))
    expected["replicate"] = np.r_[np.zeros(len(expected) - 2, int), 2_147_483_621, 2**53 - 1]
    whole = pa.Table.from_pandas(expected)
    run = Pieces([whole[:700], whole[700:3500], whole[3500:]]).run()
    found = read(export(run, "totals", tmp_path / f"totals.{ending}"))
    assert found.pop("replicate").tolist() == expected.pop("replicate").tolist()
    assert_same(found, expected)
    assert np.signbit(found["switch_rate"][2])


@pytest.mark.parametrize("ending", FORMATS)
def test_pieces_are_read_once_and_not_held(ending, tmp_path, monkeypatch):
    monkeypatch.setattr(shared_schema, "_BATCH_VALUES", 2**14)
    before, held = pa.total_allocated_bytes(), []

    def pieces():
        for _ in range(40):
            held.append(pa.total_allocated_bytes() - before)
            yield pa.table({"step": pa.repeat(1, 2**14)})

    source = Pieces(pieces())
    assert len(read(export(source.run(), "totals", tmp_path / f"t.{ending}"))) == 40 * 2**14
    assert source.reads == 40
    assert max(held[20:]) < max(held[:20]) + 10 * 8 * 2**14


@pytest.mark.parametrize("ending", FORMATS)
def test_cells_and_columns_can_be_picked(stored, ending, tmp_path):
    path, panel = tmp_path / f"some.{ending}", stored.panel
    columns = ["payoff_ring", "choice", "case"]
    export(stored, "panel", path, cells=[2, 0], columns=columns)
    assert_same(read(path), panel.loc[panel["cell"] != 1, columns])
    assert_same(read(export(stored, "panel", path, columns="payoff_ring")), panel[["payoff_ring"]])
    table = simulator.compare(stored, "adiabatic").table
    export(stored, "comparison", path, cells=1, limit="adiabatic")
    assert_same(read(path), table[table["cell"] == 1])


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize("seeds", [[2**64 - 1, 2**53 + 1, 1], [2**53 - 1, 1]])
def test_seeds_keep_every_digit(seeds, ending, tmp_path):
    run = simulator.run(scenario(sweep={"run.seed": seeds}))
    found = read(export(run, "cells", tmp_path / f"cells.{ending}"))
    assert [int(seed) for seed in found["seed"]] == seeds


def test_infinity_survives(tmp_path):
    run = simulator.run(scenario(population={"agents": 6, "learning": {"lambda": 0.7}}))
    for ending in ("csv", "parquet", "feather"):
        found = read(export(run, "summary", tmp_path / f"summary.{ending}"))
        assert (found["sorting_threshold"] == np.inf).all()
    run = Pieces([pa.table({"potential": [np.inf, -np.inf, None, 1.0]})]).run()
    found = pd.read_stata(export(run, "totals", tmp_path / "totals.dta"), convert_missing=True)
    assert list(map(str, found["potential"])) == [".i", ".n", ".", "1.0"]


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("table", ["trace", "panel", "resources", "comparison"])
def test_names_never_become_formulas(awkward, table, delimiter, tmp_path):
    with export(awkward, table, tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        fields = {field for row in csv.reader(file, delimiter=delimiter) for field in row}
    suspect = [field for field in fields if re.match(r"\s*[=+\-@]", field)]
    assert [field for field in suspect if not re.fullmatch(r"-[\d.e+-]+", field)] == []


def test_names_stay_distinct_in_csv_and_exact_elsewhere(awkward, tmp_path):
    written = read(export(awkward, "resources", tmp_path / "t.csv"))["resource"].unique()
    assert len(written) == len(NAMES)
    assert [name.replace("'", "") for name in written] == [name.replace("'", "") for name in NAMES]
    for ending in ("parquet", "feather", "dta"):
        found = read(export(awkward, "resources", tmp_path / f"t.{ending}"))
        assert found["resource"].unique().tolist() == NAMES


def test_stata_variables_are_valid_distinct_and_traceable(awkward, tmp_path):
    path = export(awkward, "panel", tmp_path / "panel.dta")
    book = json.loads(codebook_path(path).read_bytes())
    names, found = {each["column"]: each["name"] for each in book["columns"]}, read(path)
    assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,31}", name) for name in found)
    assert len({name.lower() for name in found}) == awkward.panel.shape[1]
    assert_same(found, awkward.panel.rename(columns=names))
    assert (names["payoff_a_b"], names["payoff_a_b_2"]) == ("payoff_a_b", "payoff_a_b_2")
    for strategy in NAMES:
        prefixes = ("payoff_", "attraction_", "probability_")
        assert len({names[p + strategy].removeprefix(p) for p in prefixes}) == 1
    alone = read(export(awkward, "panel", path, columns="payoff_a b"))
    assert list(alone) == [names["payoff_a b"]]


def test_reserved_words_are_not_variables():
    words = ["if", "in", "long", "str12", "strL", "_n", "_N", "10-15_toll", "v_if", "income"]
    names = variable_names(dict.fromkeys(words, ColumnDescription("")), ())
    assert [word for word in words if names[word] == word] == ["v_if", "income"]
    assert len({name.lower() for name in names.values()}) == len(words)


def test_numerals_are_strings_in_stata(tmp_path):
    path = export(simulator.run(scenario(["2", "1"])), "resources", tmp_path / "t.dta")
    assert pd.read_stata(path, convert_categoricals=False)["resource"][:2].tolist() == ["2", "1"]


def test_the_stata_map_points_at_each_section(awkward, tmp_path):
    """Stata finds its way by the map, most of which other readers ignore."""
    data = export(awkward, "panel", tmp_path / "panel.dta").read_bytes()
    *places, end = struct.unpack_from("<14Q", data, data.index(b"<map>") + 5)
    tags = (
        "stata_dta map variable_types varnames sortlist formats value_label_names variable_labels "
        "characteristics data strls value_labels /stata_dta"
    )
    for tag, place in zip(tags.split(), places, strict=True):
        assert data.startswith(f"<{tag}>".encode(), place)
    assert end == len(data)


@pytest.mark.parametrize("ending", FORMATS)
def test_a_failed_export_leaves_the_earlier_one(stored, ending, tmp_path):
    folder = shutil.copytree(stored.path, tmp_path / "run")
    path = export(folder, "trace", tmp_path / "out" / f"trace.{ending}")
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    sorted((folder / "trace").iterdir())[2].write_bytes(b"damaged")
    with pytest.raises(RunFolderError, match="damaged"):
        export(folder, "trace", path)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_no_piece_of_a_run_is_overwritten(stored, tmp_path):
    piece = next((stored.path / "trace").iterdir())
    before = piece.read_bytes()
    (tmp_path / "link").symlink_to(piece.parent)
    roundabout = stored.path / "new" / ".." / "trace" / piece.name
    for path in (piece, tmp_path / "link" / piece.name, roundabout):
        with pytest.raises(InputError, match="a run's own files"):
            export(stored, "totals", path)
    assert piece.read_bytes() == before
    assert export(stored, "totals", stored.path / "totals.parquet").is_file()


@pytest.mark.parametrize(
    ("table", "name", "options", "message"),
    [
        ("trace", "t.xlsx", {}, ".feather"),
        ("comparisons", "t.csv", {}, "did you mean 'comparison'"),
        ("trace", "t.csv", {"columns": ["shares"]}, "did you mean 'share'"),
        ("trace", "t.csv", {"columns": []}, "no columns"),
        ("trace", "t.csv", {"cells": range(10**15)}, "no cell 3"),
        ("cells", "t.csv", {"cells": []}, "no cells"),
        ("trace", "t.csv", {"layout": "long"}, "table panel"),
        ("panel", "t.csv", {"layout": "lang"}, "did you mean 'long'"),
        ("trace", "t.csv", {"limit": "sewa"}, "table comparison"),
    ],
)
def test_bad_requests_are_explained(stored, table, name, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        export(stored, table, tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == []


def test_the_command(stored, tmp_path, monkeypatch, capsys):
    def command(*options):
        path = str(tmp_path / "t.csv")
        monkeypatch.setattr(sys, "argv", ["ewasim", "export", str(stored.path), "--to", path])
        sys.argv += options
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, capsys.readouterr()

    code, printed = command("--layout=long", "--cells=1-2", "--columns=case_id, chosen", "--json")
    assert (code, json.loads(printed.out)["file"]) == (0, str(tmp_path / "t.csv"))
    expected = long_panel(stored, cells=[1, 2], columns=["case_id", "chosen"])
    assert_same(read(tmp_path / "t.csv"), expected)
    for cells in ("2-1", "x", "", "-1", "0-99999999999999"):
        code, printed = command(f"--cells={cells}")
        assert code == 2
        assert "Fix:" in printed.err
