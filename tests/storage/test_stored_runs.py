"""A run stored in each format opens whole in every later release.

The folders under data/format-<n> are never made again. For a new format, run this file with
PYTHONPATH=tests/support. It stores
the scenarios below in a new folder, and pins what each table held. Those under
data/unfinished-0.3.0 were stopped in the middle of a replicate, and are never made again either.
"""

import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from places import TEST_DATA

import simulator
from simulator.runs.job import Job
from simulator.storage.manifest import FORMAT, MANIFESTS, read_manifest
from simulator.version import RESULTS_VERSION

DATA = TEST_DATA
STORED = sorted(file.parent for file in DATA.glob("format-*/*/run.json"))
SWEEP = {
    "game": {
        "kind": "congestion",
        "demand": "agents",
        "endowment": 40,
        "resources": {
            "main": {"polynomial": [6, 2]},
            "côté": {"table": {0: 12, 8: 30}, "shock": {"add": 9, "probability": 0.2}},
        },
    },
    "population": {
        "agents": 6,
        "batch": 2,
        "learning": {"lambda": 0.2, "eta": {"beta": [8, 2]}, "delta": 0.5, "kappa": 0},
        "groups": [
            {"name": "patient", "learning": {"lambda": {"lognormal": [-2, 0.3]}}},
            {"name": "hasty", "learning": {"eta": {"uniform": [0.2, 0.6]}}},
        ],
    },
    "events": [{"step": 3, "set": {"game.resources.main.toll": 4}}],
    "run": {"steps": 6, "replicates": 2, "seed": 2**63 + 7, "common_random_numbers": False},
    "record": {"agents": 2},
    "sweep": {"population.agents": [6, 8], "cases": {"plain": {}, "rich": {"game.endowment": 50}}},
}
CHAOS = {"run.steps": 400, "run.replicates": 3, "record": {"trace": False}}
NETWORK = {"population.agents": 60, "run.steps": 3, "run.replicates": 1, "record.trace": True}


def figures(table):
    """For each column, a hash of its labels, or sums of its numbers that depend on their order."""
    found = {}
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(float, na_value=np.nan)
            finite, places = np.isfinite(values), 1 + np.arange(len(values))
            sums = places[~finite].sum(), values[finite].sum(), (values * places)[finite].sum()
            found[name] = " ".join(f"{each:.15g}" for each in sums)
        else:
            labels = [None if pd.isna(label) else str(label) for label in column]
            found[name] = "#" + hashlib.sha256(json.dumps(labels).encode()).hexdigest()[:12]
    return found


def every_table(run):
    tables = {name: run.table(name) for name in [*run.table_names, "cells"]}
    tables["pooled"] = simulator.compare(run).table.filter(like="pooled_")
    return {name: figures(table) for name, table in tables.items()}


def test_the_current_format_has_stored_runs():
    assert {path.name for path in STORED if path.parent.name == f"format-{FORMAT}"} == {
        "sweep",
        "network",
    }


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_stored_run_opens_whole(stored, tmp_path):
    run = simulator.open_run(shutil.copytree(stored, tmp_path / "run"))
    found = every_table(run)
    for table, columns in json.loads(stored.with_suffix(".json").read_text("utf-8")).items():
        for name, pinned in columns.items():
            now = found[table][name]
            if pinned.startswith("#"):
                assert now == pinned, (table, name)
            else:
                sums = (np.array(each.split(), float) for each in (now, pinned))
                np.testing.assert_allclose(*sums, 1e-11, 1e-12, err_msg=f"{table}.{name}")
    assert simulator.compare(run).verdict


@pytest.mark.parametrize(
    "stored",
    [pytest.param(p, marks=pytest.mark.slow) if p.name == "sweep" else p for p in STORED],
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_a_stored_run_is_repaired_in_its_own_format(stored, tmp_path):
    run = simulator.open_run(shutil.copytree(stored, tmp_path / "run"))
    before = run.summary
    next(run.path.glob("summary/*")).unlink()
    if read_manifest(run.path)["results_version"] != RESULTS_VERSION:
        with pytest.raises(simulator.RunFolderError, match="seeded results differ"):
            simulator.run(run.scenario, run.path)
        return
    repaired = simulator.run(run.scenario, run.path)
    pd.testing.assert_frame_equal(repaired.summary, before, rtol=1e-9)
    assert repaired.metadata == run.metadata


@pytest.mark.parametrize("engine", ["arrays", "counts"])
def test_a_replicate_carries_on_from_a_checkpoint_of_0_3_0(engine, tmp_path, monkeypatch):
    folder = shutil.copytree(DATA / "unfinished-0.3.0" / engine, tmp_path / "run")
    scenario = simulator.load_scenario(folder / "scenario.yaml")
    if read_manifest(folder)["results_version"] != RESULTS_VERSION:
        with pytest.raises(simulator.RunFolderError, match="seeded results differ"):
            simulator.run(scenario, folder)
        return
    expected, played, advance = simulator.run(scenario), [], Job.advance
    monkeypatch.setattr(
        Job, "advance", lambda self, *rest: played.append(self.step) or advance(self, *rest)
    )
    resumed = simulator.run(scenario, folder)
    assert min(played) > 0
    for name in expected.table_names:
        pd.testing.assert_frame_equal(resumed.table(name), expected.table(name), rtol=1e-9)


@pytest.mark.parametrize(("own", "foreign"), [(1, 3), (2, 1), (3, 1), (3, 2)])
def test_manifests_from_a_run_in_another_format_are_refused(own, foreign, tmp_path):
    folder = shutil.copytree(DATA / f"format-{own}" / "sweep", tmp_path / "run")
    for name in MANIFESTS:
        shutil.copy(DATA / f"format-{foreign}" / "network" / name, folder / name)
    with pytest.raises(simulator.RunFolderError, match="belong to different runs"):
        simulator.open_run(folder)


def test_regimes_that_were_stored_by_a_rule_of_thumb_are_kept_but_not_stated():
    comparison = simulator.compare(DATA / "format-2" / "network")
    assert comparison.summary["observed_regime"].notna().all()
    assert "the run shows" not in comparison.verdict
    assert "run it again into a new folder" in comparison.verdict
    assert comparison.attractors.empty


if __name__ == "__main__":
    for suffix, name, source, overrides in (
        ("", "sweep", SWEEP, {}),
        ("", "network", "grid", NETWORK),
        ("-chaos", "chaos", "chaos", CHAOS),
    ):
        folder = DATA / f"format-{FORMAT}{suffix}" / name
        assert not folder.exists()
        made = simulator.run(source, folder, overrides=overrides, threads=1)
        (folder / ".lock").unlink(missing_ok=True)
        folder.with_suffix(".json").write_text(json.dumps(every_table(made), indent=1) + "\n")
