"""Progress goes to standard error, as a bar on a terminal and as lines in a log."""

import sys

import pytest
from random_scenarios import two_route

import simulator
from simulator.runs import progress


@pytest.fixture(autouse=True)
def without_delay(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)


def test_a_log_gets_lines_only_if_they_are_asked_for(capsys):
    simulator.run(two_route())
    assert capsys.readouterr() == ("", "")
    simulator.run(two_route(), progress=True)
    printed = capsys.readouterr()
    assert (printed.out, printed.err.splitlines()[-1]) == ("", "scenario: 100%")


def test_a_terminal_gets_a_bar_with_the_name_as_it_is_written(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    simulator.run(two_route() | {"name": "[bold]mine"})
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "[bold]mine" in printed.err
    assert "100%" in printed.err


def test_a_wait_for_the_limits_is_named(capsys):
    bar = progress.ProgressBar("scenario", total=2.0, shown=True)
    for done, is_busy in ((1.0, True), (2.0, True), (2.0, False)):
        bar.show(done, is_busy)
    lines = ["scenario: 50%", "scenario (working out the limits): 100%", "scenario: 100%"]
    assert capsys.readouterr().err.splitlines() == lines
