"""Fixtures that several test files share."""

import importlib
import json
import signal
import sys
from typing import NamedTuple

import pytest
from places import CHECKOUT

from simulator.cli import main


class Printed(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def ewasim(tmp_path, monkeypatch, capsys):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["ewasim", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Printed(stop.value.code or 0, *capsys.readouterr())

    return command


@pytest.fixture
def study(tmp_path, monkeypatch, capsys):
    """Run a script of analysis/ with --quick. Returns what it printed, and its figures."""
    monkeypatch.syspath_prepend(CHECKOUT / "analysis")

    def run(name, *arguments):
        importlib.import_module(name).main(
            ["--quick", "--out", str(tmp_path), *map(str, arguments)]
        )
        return capsys.readouterr().out, sorted(tmp_path.glob("*.png"))

    return run


def pytest_configure():
    """A background job ignores Ctrl-C, and so would the commands that the tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
