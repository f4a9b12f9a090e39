"""Every file is written whole or not at all, whatever stops the writer and whatever the target."""

import argparse
import contextlib
import errno
import importlib
import os
import resource
import shutil
import signal
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from places import CHECKOUT
from random_scenarios import two_route

import simulator
from simulator import files
from simulator.files import replacing

OLD = b"a week's work"
PANEL = two_route(200, steps=30) | {"record": {"agents": "all"}}
WRITER = """
import pathlib, signal, sys
from simulator.files import replacing
{before}
with replacing(pathlib.Path(sys.argv[1])) as file:
    file.write(b"new")
    print("writing", flush=True)
    sys.stdin.read()
"""


def write(path, data=b"new"):
    with replacing(path) as file:
        file.write(data)


def held(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@contextlib.contextmanager
def files_no_larger_than(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextlib.contextmanager
def writer(path, before=""):
    """Another process, in the middle of writing the file."""
    line = [sys.executable, "-c", WRITER.format(before=before), path]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"writing\n"
        yield process


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    run = simulator.run(PANEL, tmp_path_factory.mktemp("stored") / "run")
    return run.path, simulator.export(run, "panel", run.path.parent / "panel.parquet")


@pytest.fixture
def target(tmp_path):
    (path := tmp_path / "result.csv").write_bytes(OLD)
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        *(f"compare RUN --figure old.{kind}" for kind in ("png", "pdf", "svg")),
        *(f"export RUN --table panel --to old.{k}" for k in ("csv", "parquet", "feather", "dta")),
        "report RUN --to old.html",
        "diagram cobweb --out old.png",
        "estimate PANEL --fix kappa=1 --agents-to old.csv",
        "estimate PANEL --fix kappa=1 --fitted-to old.csv",
    ],
)
def test_a_command_that_runs_out_of_room_keeps_the_old_file_and_names_it(line, stored, ewasim):
    places = dict(zip(("RUN", "PANEL"), stored, strict=True))
    *arguments, name = (places.get(word, word) for word in line.split())
    Path(name).write_bytes(OLD)
    with files_no_larger_than(4096):
        printed = ewasim(*arguments, name)
    assert printed.code == 2
    assert f"{os.strerror(errno.EFBIG)}: '{name}'\nFix: make room" in printed.err
    assert held(Path()) == {name: OLD}


def test_an_example_is_not_copied_in_part(ewasim):
    with files_no_larger_than(20):
        printed = ewasim("examples", "stable", "--copy", "mine")
    assert (printed.code, held(Path("mine"))) == (2, {})
    assert "stable.yaml" in printed.err


def test_a_studys_table_is_not_saved_in_part(target, monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "analysis")
    report = importlib.import_module("_study").report
    with pytest.raises(OSError, match=target.name), files_no_larger_than(20):
        report(pd.DataFrame({"x": range(99)}), target.stem, argparse.Namespace(out=target.parent))
    assert held(target.parent) == {target.name: OLD}


def test_an_error_names_the_target_unless_it_is_about_another_file(target):
    with pytest.raises(FileNotFoundError) as caught:
        write(nowhere := target.parent / "nowhere" / "file")
    assert caught.value.filename == str(nowhere)
    with pytest.raises(IsADirectoryError):
        write(target.parent)
    with pytest.raises(FileNotFoundError, match="an input"), replacing(target):
        (target.parent / "an input").read_bytes()
    assert held(target.parent) == {target.name: OLD}


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_permissions_are_kept_from_the_first_byte(mode, target):
    target.chmod(mode)
    with replacing(target) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
    assert stat.S_IMODE(target.stat().st_mode) == mode


def test_a_new_file_has_the_usual_permissions(target):
    write(new := target.with_name("new"))
    assert new.stat().st_mode == target.stat().st_mode


def test_a_write_protected_file_is_refused(target):
    plain_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if plain_user and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv for this")
    target.chmod(0o444)
    line = [*plain_user, sys.executable, "-c", WRITER.format(before=""), target]
    done = subprocess.run(line, input="", capture_output=True, text=True)
    assert f"Permission denied: '{target}'" in done.stderr
    assert held(target.parent) == {target.name: OLD}


@pytest.mark.parametrize("name", ["result.csv", "not there yet"])
def test_a_link_stays_and_its_file_is_written(name, target):
    (link := target.parent / "links" / "latest.csv").parent.mkdir()
    link.symlink_to(f"../{name}")
    write(link)
    assert link.is_symlink()
    assert (target.parent / name).read_bytes() == b"new"


def test_repairing_a_run_does_not_write_through_a_link(target):
    run = simulator.run(two_route(), target.parent / "run")
    (run.path / "run.json").unlink()
    (run.path / "run.json").symlink_to(target)
    simulator.run(two_route(), run.path)
    assert target.read_bytes() == OLD


@pytest.mark.parametrize("name", ["x" * 251 + ".csv", "é" * 125 + ".csv", "😀" * 63, "[a]\n*"])
def test_any_name_that_the_system_takes(name, tmp_path):
    write(tmp_path / name)
    assert held(tmp_path) == {name: b"new"}


def test_a_named_pipe_gets_a_file_that_needs_seeking(stored, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.dta")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        simulator.export(stored[0], "totals", pipe)
    (tmp_path / "received.dta").write_bytes(received.result())
    assert len(pd.read_stata(tmp_path / "received.dta")) == 30
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_keeps_its_order_in_a_pipe_or_a_file(name, target):
    code = WRITER.format(before="print('before')") + "print('after')"
    line, expected = [sys.executable, "-c", code, name], b"before\nwriting\nnewafter\n"
    assert subprocess.check_output(line, input=b"") == expected
    with target.open("ab") as output:
        subprocess.run(line, input=b"", stdout=output, check=True)
    assert held(target.parent) == {target.name: OLD + expected}


def test_threads_that_write_one_file_leave_one_whole_version(target):
    versions, all_writing = [bytes([n]) * 99_999 for n in range(4)], threading.Barrier(4)

    def write_together(data):
        with replacing(target) as file:
            file.write(data[:50_000])
            all_writing.wait(60)
            file.write(data[50_000:])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_together, versions))
    (found,) = held(target.parent).values()
    assert found in versions


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_ends_the_process_and_leaves_no_draft(name, target):
    with writer(target, "signal.signal(signal.SIGHUP, signal.SIG_DFL)") as process:
        process.send_signal(signal.Signals[name])
        assert process.wait(60) == -signal.Signals[name]
    assert held(target.parent) == {target.name: OLD}


def test_an_ignored_signal_stays_ignored(target):
    with writer(target, "signal.signal(signal.SIGHUP, signal.SIG_IGN)") as process:
        process.send_signal(signal.SIGHUP)
    assert (process.returncode, held(target.parent)) == (0, {target.name: b"new"})


def test_signals_are_as_before_once_the_file_is_written(target):
    before = signal.getsignal(signal.SIGTERM)
    write(target)
    assert signal.getsignal(signal.SIGTERM) is before


def test_a_killed_writers_draft_goes_at_the_next_write_and_a_live_ones_stays(target):
    (target.parent / "mine.123.tmp").write_bytes(OLD)
    with writer(target.with_name("live")):
        with writer(target) as killed:
            killed.kill()
        assert len(list(target.parent.glob("*.tmp"))) == 3
        write(target.with_name("next"))
    expected = {target.name: OLD, "mine.123.tmp": OLD, "live": b"new", "next": b"new"}
    assert held(target.parent) == expected


def test_another_machines_draft_goes_only_once_it_is_old(target, monkeypatch):
    with writer(target) as killed:
        killed.kill()
    (draft,) = target.parent.glob("*.tmp")
    monkeypatch.setattr(files, "_MACHINE", "00000000")
    write(target)
    assert draft.exists()
    os.utime(draft, (0, 0))
    write(target)
    assert not draft.exists()


def test_running_again_clears_every_draft_from_a_runs_folder(tmp_path):
    simulator.run("grid", tmp_path, overrides=(brief := {"run.replicates": 1}))
    for name in ("run.json", "inputs/0-grid_net.tntp", "parts/run.json", "summary/piece.parquet"):
        with writer(tmp_path / name) as killed:
            killed.kill()
    assert len(list(tmp_path.rglob("*.tmp"))) == 4
    simulator.run("grid", tmp_path, overrides=brief)
    assert list(tmp_path.rglob("*.tmp")) == []
