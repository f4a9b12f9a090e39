"""`ewasim verify` passes, takes the code paths that it names, and catches planted errors."""

import collections
import json

import numpy as np
import plant_errors
import pytest
import typer
from scipy import stats
from tiers import quick_only
from typer.testing import CliRunner

import simulator
from simulator.cli import verifying
from simulator.engine.arrays import ArrayEngine
from simulator.model import population
from simulator.scenario import resolving
from simulator.theory.kinetic import sharing
from simulator.theory.kinetic.grid import GridLimit
from simulator.verification import FALSE_ALARM_RATE, kinetic, sampling, suite, verify
from simulator.verification.evidence import Evidence, identity
from simulator.verification.small_game import SmallGame
from simulator.verification.trials import TRIALS


def command(*arguments):
    app = typer.Typer()
    app.command()(verifying.verify)
    return CliRunner().invoke(app, ["--quick", *arguments], catch_exceptions=False)


@pytest.mark.slow
def test_every_engine_passes_within_one_budget():
    """False alarms: 1e-6."""
    done = command("--json", "--seed", "1")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["passed"], report["seed"]) == (0, True, "1")
    assert {check["engine"] for check in report["checks"]} == {trial.name for trial in TRIALS}
    levels = [check["bound"] for check in report["checks"] if check["p_value"] is not None]
    assert sum(levels) == pytest.approx(FALSE_ALARM_RATE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "packed", "threads"),
    [("arrays", False, 1), ("packed", True, 1), ("threads", False, 2)],
)
def test_each_trial_takes_the_path_that_it_names(engine, packed, threads, monkeypatch):
    taken, advance = set(), ArrayEngine.advance

    def spy(self, stretch, steps, signals):
        taken.add((self.width > 1, self._threads))
        return advance(self, stretch, steps, signals)

    monkeypatch.setattr(ArrayEngine, "advance", spy)
    trial = next(trial for trial in TRIALS if trial.name == engine).shortened(10)
    for law in suite._LAWS:
        taken.clear()
        assert not list(law(trial)) or (packed, threads) in taken, law.__name__


@pytest.mark.slow
def test_the_seed_is_fresh_unless_given():
    first, second = (verify(quick=True, engines=["counts"]) for _ in range(2))
    assert first.findings != second.findings
    assert verify(first.seed, quick=True, engines=["counts"]) == first


def test_p_values_are_uniform_when_nothing_is_wrong():
    """Five tests at 1e-4 each, on 200 seeds. The test of shape is a bound, and so is left out."""
    trial = TRIALS[0]._replace(agents=7, steps=20, replicates=4)
    found = [
        [
            e.p_value
            for e in sampling.multinomial_counts(trial._replace(seed=seed))
            if "shape" not in e.check
        ]
        for seed in range(200)
    ]
    assert min(stats.kstest(each, "uniform").pvalue for each in np.transpose(found)) > 1e-4


def test_the_enumerated_law_sums_to_one():
    law = sampling._law_of_histories(SmallGame(3, alike=False))
    assert (len(law), sum(law.values())) == (10**3, pytest.approx(1))


@pytest.mark.parametrize("evidence", [identity("x", [0, np.nan], 0), Evidence("x", p_value=np.nan)])
def test_a_value_that_is_not_a_number_fails(evidence, monkeypatch):
    monkeypatch.setattr(suite, "_LAWS", [lambda trial: [evidence, Evidence("y", p_value=0.5)]])
    assert {finding.check for finding in verify().failures} == {"x"}


@pytest.mark.parametrize(
    ("options", "message"), [({"seed": -1}, "from 0"), ({"engines": ["mesas"]}, "'mesa'")]
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(simulator.InputError, match=message):
        verify(**options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("error", "check"),
    [
        ("old_divisor", "update, observed costs"),
        ("no_own_weight", "update, counterfactual costs"),
        ("correlated_draws", "counts, variance"),
    ],
)
def test_an_error_in_a_formula_is_caught(error, check):
    assert ("mesa", check) in plant_errors.failed_checks(error, "--engine", "mesa")


@pytest.mark.parametrize("engine", quick_only(["counts"], ["arrays", "counts"]))
def test_an_off_by_one_step_is_caught(engine, monkeypatch):
    assert command("--seed", "1", "--engine", engine).exit_code == 0
    monkeypatch.setattr(resolving, "states", resolving.states)  # so that it is put back
    plant_errors.late_events()
    done = command("--seed", "1", "--engine", engine)
    failed = [line for line in done.stdout.splitlines() if line.endswith("FAILED")]
    assert done.exit_code == 1
    assert any("update, observed costs" in line for line in failed)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("error", "check"),
    [("grid_without_batches", "grid, share"), ("skewed_parameters", "particles, share")],
)
def test_an_error_that_only_the_kinetic_limit_shows_is_caught(error, check, monkeypatch):
    monkeypatch.setattr(GridLimit, "_play", GridLimit._play)  # so that they are put back
    monkeypatch.setattr(population, "parameter_draws", population.parameter_draws)
    monkeypatch.setattr(sharing, "_entries", collections.OrderedDict())
    plant_errors.ERRORS[error]()
    found = kinetic.kinetic_limit(TRIALS[0].shortened(10))
    assert {each.check: each.p_value for each in found}[check] < 1e-9


@pytest.mark.slow
@pytest.mark.parametrize("method", kinetic.METHODS)
def test_noise_theory_holds_in_every_game_that_a_seed_can_pick(method):
    """Or a sound installation would fail whenever it picked that game."""
    for number in range(kinetic.GAMES):
        changes = {"population.agents": kinetic.AGENTS}
        run = simulator.run(kinetic.mild_game(number, method), overrides=changes, threads=1)
        assert set(run.summary["prediction"]) == {"holds"}
