"""Stored runs: resuming, repairing, and never harming or misreading a folder."""

import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from assertions import assert_same_run
from random_scenarios import random_scenario, two_route

import simulator
from simulator.runs import capacity, job, plan, worker
from simulator.storage import folder_writer, manifest
from simulator.storage.checked_json import with_checksum
from simulator.storage.locking import locked

SWEEP = two_route(50, steps=40, replicates=3) | {
    "sweep": {"game.b": [0.2, 0.3, 0.4]},
    "record": {"agents": 2},
}


@pytest.fixture
def small_pieces(monkeypatch):
    """Every replicate is cut into slices of a few steps, with a checkpoint after each."""
    monkeypatch.setattr(job, "CHUNK_BYTES", 10_000)
    monkeypatch.setattr(plan, "PIECE_BYTES", 1)
    monkeypatch.setattr(worker, "PIECE_BYTES", 1)
    monkeypatch.setattr(folder_writer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(folder_writer, "_CHECKPOINT_PATIENCE", 0)


def contents(path):
    return {
        str(file.relative_to(path)): file.read_bytes()
        for file in path.rglob("*")
        if file.is_file() and file.name != ".lock"
    }


def fill_disk_after(monkeypatch, files):
    written, real = [], Path.replace

    def replace(draft, path):
        if len(written) >= files:
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(path)
        return real(draft, path)

    monkeypatch.setattr(Path, "replace", replace)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("files", [0, 1, 2, 3, 5, 9, 14, 23, 41, 70])
@pytest.mark.parametrize("engine", ["arrays", "counts", "mesa"])
@pytest.mark.slow
def test_a_full_disk_at_any_moment_loses_nothing(files, engine, tmp_path, monkeypatch):
    scenario = (
        random_scenario(2, steps=30)
        if engine != "counts"
        else two_route(steps=900, replicates=3, foregone="observed")
    )
    scenario["run"]["engine"] = engine
    with monkeypatch.context() as patch:
        fill_disk_after(patch, files)
        with pytest.raises(simulator.RunFolderError, match="No space left"):
            simulator.run(scenario, tmp_path, threads=1)
    with pytest.raises(simulator.RunFolderError, match=r"unfinished|not a run folder"):
        simulator.open_run(tmp_path)
    assert_same_run(simulator.run(scenario, tmp_path), simulator.run(scenario))
    assert not [name for name in contents(tmp_path) if name.endswith((".tmp", ".npz"))]


@pytest.mark.usefixtures("small_pieces")
def test_resuming_goes_on_from_inside_a_replicate(tmp_path, monkeypatch):
    scenario = two_route(steps=1000)
    with monkeypatch.context() as patch:
        fill_disk_after(patch, 25)
        with pytest.raises(simulator.RunFolderError):
            simulator.run(scenario, tmp_path)
    played, advance = [], job.Job.advance
    monkeypatch.setattr(
        job.Job, "advance", lambda self, *rest: played.append(self.step) or advance(self, *rest)
    )
    resumed = simulator.run(scenario, tmp_path)
    assert 0 < min(played) < 1000
    assert_same_run(resumed, simulator.run(scenario))


@pytest.mark.slow
def test_kill_minus_nine_and_ctrl_c(tmp_path):
    scenario = two_route(30_000, steps=100_000, replicates=1) | {"record": {"every": 50}}
    expected = simulator.run(scenario)
    (tmp_path / "long.yaml").write_text(json.dumps(scenario | {"name": "scenario"}))
    out = tmp_path / "run"
    for stop, awaited in ((signal.SIGINT, "run.json"), (signal.SIGKILL, "checkpoints/*.npz")):
        command = [
            sys.executable,
            "-m",
            "simulator",
            "run",
            tmp_path / "long.yaml",
            "--out",
            out,
            "--threads",
            "1",
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while not list(out.glob(awaited)):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            process.send_signal(stop)
            assert process.wait(60) == (130 if stop == signal.SIGINT else -stop)
            assert "Traceback" not in process.stderr.read()
        with pytest.raises(simulator.RunFolderError, match=r"unfinished"):
            simulator.open_run(out)
    assert_same_run(simulator.run(scenario, out), expected)


def test_running_again_changes_nothing_and_keeps_a_drawn_seed(tmp_path):
    scenario = two_route()
    del scenario["run"]["seed"]
    first, before = simulator.run(scenario, tmp_path), contents(tmp_path)
    assert simulator.run(scenario, tmp_path).metadata["seed"] == first.metadata["seed"]
    assert_same_run(simulator.run(tmp_path / "scenario.yaml", tmp_path), first)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "change", [{"run.seed": 2}, {"game.b": 0.41}, {"run.replicates": 2}, {"record.every": 2}]
)
def test_another_scenarios_folder_is_left_alone(change, tmp_path):
    simulator.run(two_route(), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(simulator.RunFolderError, match="another scenario"):
        simulator.run(two_route(), tmp_path, overrides=change)
    assert contents(tmp_path) == before


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    for place in (tmp_path, tmp_path / "thesis.tex"):
        with pytest.raises(simulator.RunFolderError, match="neither empty nor a run"):
            simulator.run(two_route(), place)
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.slow
def test_two_processes_cannot_write_one_folder(tmp_path):
    with locked(tmp_path):
        second = subprocess.run(
            [sys.executable, "-m", "simulator", "run", "stable", "--out", tmp_path],
            capture_output=True,
            text=True,
        )
    assert (second.returncode, contents(tmp_path)) == (2, {})
    assert "another process" in second.stderr


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 4] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    "harm", [Path.unlink, flip_a_bit, lambda file: file.write_bytes(file.read_bytes()[:-9])]
)
@pytest.mark.parametrize("pattern", ["trace/*", "summary/*", "parts/0*"])
def test_damage_is_named_and_running_again_repairs_it(harm, pattern, tmp_path):
    expected = simulator.run(SWEEP)
    simulator.run(SWEEP, tmp_path)
    (tmp_path / "trace/notes.txt").write_text("mine")
    harm(file := sorted(tmp_path.glob(pattern))[0])
    lost_marker = harm is Path.unlink and pattern.startswith("parts")
    with pytest.raises(simulator.RunFolderError, match="unfinished" if lost_marker else file.name):
        assert_same_run(simulator.open_run(tmp_path), expected)
    assert_same_run(simulator.run(SWEEP, tmp_path), expected)
    assert (tmp_path / "trace/notes.txt").read_text() == "mine"


def test_damage_is_noticed_when_reading_only_some_columns(tmp_path):
    run = simulator.run(two_route(steps=5000), tmp_path)
    columns = list(run.trace)
    flip_a_bit(next(tmp_path.glob("trace/*")))
    with pytest.raises(simulator.RunFolderError, match="damaged"):
        run.table("trace", columns=columns)


@pytest.mark.parametrize("harm", [Path.unlink, flip_a_bit])
def test_the_manifest_has_a_spare(harm, tmp_path):
    expected, before = simulator.run(SWEEP, tmp_path), contents(tmp_path)
    harm(tmp_path / "run.json")
    with pytest.warns(UserWarning, match=r"run\.json is damaged"):
        assert_same_run(simulator.open_run(tmp_path), expected)
    simulator.run(SWEEP, tmp_path)
    assert contents(tmp_path) == before


def test_an_edited_scenario_file_is_named_and_restored_and_the_edit_is_kept(tmp_path):
    simulator.run(two_route(), tmp_path)
    file = tmp_path / "scenario.yaml"
    true = file.read_text()
    file.write_text(edited := true.replace("b: 0.4", "b: 0.3"))
    with pytest.warns(UserWarning, match=r"scenario\.yaml is damaged"):
        simulator.open_run(tmp_path)
    simulator.run(two_route(), tmp_path)
    assert file.read_text() == true != edited
    assert [each.read_text() for each in tmp_path.glob("scenario-edited-*")] == [edited]


@pytest.fixture
def two_runs(tmp_path, monkeypatch):
    """Two folders of one shape, with a marker for each replicate, and the first one's scenario."""
    monkeypatch.setattr(plan, "PIECE_BYTES", 1)
    for name, b in (("mine", 0.4), ("other", 0.3)):
        simulator.run(two_route(b=b, replicates=4), tmp_path / name)
    return tmp_path / "mine", tmp_path / "other", two_route(replicates=4)


def copy_over(source, target, pattern):
    files = sorted(source.glob(pattern))
    assert files
    for file in files:
        shutil.copy(file, target / file.relative_to(source))


def assert_refused_and_untouched(folder, other, scenario, message):
    """Neither run may be read from the folder, or run into it."""
    before = contents(folder)
    with pytest.raises(simulator.RunFolderError, match=message):
        simulator.open_run(folder)
    for each in (scenario, other / "scenario.yaml"):
        with pytest.raises(simulator.RunFolderError, match=message):
            simulator.run(each, folder)
    assert contents(folder) == before


def test_another_runs_pieces_are_never_read_even_with_their_marker(two_runs):
    mine, other, scenario = two_runs
    before = contents(mine)
    copy_over(other, mine, "*/000000000001*")
    with pytest.raises(simulator.RunFolderError, match=r"000000000001\.json .* another run's"):
        simulator.open_run(mine)
    simulator.run(scenario, mine)
    assert contents(mine) == before


def test_another_runs_piece_is_noticed_in_a_single_column(two_runs):
    mine, other, _ = two_runs
    copy_over(other, mine, "trace/000000000001*")
    with pytest.raises(simulator.RunFolderError, match="trace/000000000001"):
        simulator.open_run(mine).table("trace", columns=["step"])


@pytest.mark.parametrize("name", manifest.MANIFESTS)
def test_another_runs_manifest_does_not_relabel_the_tables(name, two_runs):
    mine, other, scenario = two_runs
    before = contents(mine)
    copy_over(other, mine, name)
    assert_refused_and_untouched(mine, other, scenario, "describe different runs")
    (mine / name).unlink()
    with pytest.warns(UserWarning, match=name):
        assert simulator.open_run(mine).scenario.stated("game.b") == 0.4
    with pytest.raises(simulator.RunFolderError, match="another scenario"):
        simulator.run(other / "scenario.yaml", mine)
    simulator.run(scenario, mine)
    assert contents(mine) == before


@pytest.mark.parametrize("lost", [[], ["run.json"], ["parts/run.json"]])
def test_a_run_under_only_foreign_manifests_is_not_overwritten(lost, two_runs):
    mine, other, scenario = two_runs
    copy_over(other, mine, "**/run.json")
    for name in lost:
        (mine / name).unlink()
    assert_refused_and_untouched(mine, other, scenario, r"run\.json belong to different runs")
    assert simulator.load_scenario(mine / "scenario.yaml").stated("game.b") == 0.4
    (mine / "scenario.yaml").unlink()
    assert_refused_and_untouched(mine, other, scenario, r"run\.json belong to different runs")


@pytest.mark.parametrize("replicates", ["1", "[01]", "[012]"])
def test_a_foreign_manifest_with_foreign_markers_is_refused_until_they_go(replicates, two_runs):
    mine, other, scenario = two_runs
    before = contents(mine)
    for pattern in ("run.json", f"*/00000000000{replicates}*"):
        copy_over(other, mine, pattern)
    assert_refused_and_untouched(mine, other, scenario, "describe different runs")
    (mine / "run.json").unlink()
    for marker in sorted(mine.glob(f"parts/00000000000{replicates}.json")):
        assert_refused_and_untouched(mine, other, scenario, marker.name)
        marker.unlink()
    simulator.run(scenario, mine)
    assert contents(mine) == before


@pytest.mark.parametrize("second", ["parts/000000000002.json", "run.json"])
def test_swapped_files_are_named_and_one_run_repairs_them(second, two_runs):
    mine, _, scenario = two_runs
    before, first = contents(mine), "parts/000000000000.json"
    (mine / first).write_bytes(before[second])
    (mine / second).write_bytes(before[first])
    with pytest.raises(simulator.RunFolderError, match=first):
        simulator.open_run(mine)
    simulator.run(scenario, mine)
    assert contents(mine) == before


@pytest.mark.usefixtures("small_pieces")
def test_another_runs_checkpoint_is_not_resumed(tmp_path, monkeypatch):
    mine, other = (two_route(b=b, steps=1000) | {"record": {"trace": False}} for b in (0.4, 0.3))
    monkeypatch.setattr(worker, "_SECONDS_TO_PAUSE", 0)
    for name, scenario in (("mine", mine), ("other", other)):
        with monkeypatch.context() as patch:
            fill_disk_after(patch, 6)
            with pytest.raises(simulator.RunFolderError):
                simulator.run(scenario, tmp_path / name)
    copy_over(tmp_path / "other", tmp_path / "mine", "checkpoints/*")
    assert_same_run(simulator.run(mine, tmp_path / "mine"), simulator.run(mine))


@pytest.mark.parametrize(
    ("key", "message"), [("format", "later ewasim"), ("results_version", "seeded results differ")]
)
def test_another_releases_unfinished_run_is_not_carried_on(key, message, tmp_path):
    simulator.run(SWEEP, tmp_path)
    changed = with_checksum(manifest.read_manifest(tmp_path) | {key: 99})
    for name in manifest.MANIFESTS:
        (tmp_path / name).write_bytes(changed)
    for marker in tmp_path.glob("parts/0*"):
        marker.unlink()
    with pytest.raises(simulator.RunFolderError, match=message):
        simulator.run(SWEEP, tmp_path)


def test_only_the_cells_and_columns_asked_for_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "PIECE_BYTES", 1)  # a piece for each replicate
    run = simulator.run(SWEEP, tmp_path)
    expected = run.trace.query("cell == 2")[["share", "b"]].reset_index(drop=True)
    for file in tmp_path.glob("trace/00000000000[0-5]-*"):
        file.unlink()
    assert (
        simulator.open_run(tmp_path)
        .table("trace", cells=[2], columns=["share", "b"])
        .equals(expected)
    )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("trase", {}, "'trace'"),
        ("trace", {"columns": ["shar"]}, "'share'"),
        ("trace", {"cells": [3]}, "0 to 2"),
    ],
)
def test_asking_for_what_is_not_there(name, options, message):
    with pytest.raises(simulator.InputError, match=message):
        simulator.run(SWEEP).table(name, **options)


def test_a_table_that_was_not_recorded_says_how_to_get_it():
    with pytest.raises(simulator.InputError, match=r"record\.agents"):
        simulator.run(two_route()).table("panel")


@pytest.mark.parametrize(
    ("overrides", "key", "cause"),
    [
        ({"population.agents": 1e12}, "population.agents", "of memory"),
        ({"run.steps": 1e10}, "run.steps", "of memory"),
        (
            {"population.agents": 1e6, "record.agents": "all", "run.steps": 1e7},
            "record.agents",
            "of disk",
        ),
    ],
)
def test_a_run_too_large_is_refused_before_anything_is_written(
    overrides, key, cause, tmp_path, monkeypatch
):
    monkeypatch.setattr(capacity, "free_memory", lambda: 8e9)
    with pytest.raises(simulator.InputError, match=cause) as caught:
        simulator.run(two_route(), tmp_path / "out", overrides=overrides)
    assert (caught.value.key, list(tmp_path.iterdir())) == (key, [])


def test_a_moved_folder_opens(tmp_path):
    expected = simulator.run(SWEEP)
    simulator.run(SWEEP, tmp_path / "first")
    shutil.move(tmp_path / "first", tmp_path / "études [1] à deux")
    assert_same_run(simulator.open_run(tmp_path / "études [1] à deux"), expected)
