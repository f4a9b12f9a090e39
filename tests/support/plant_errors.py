"""Plant each error in turn, and show that `ewasim verify --quick` catches it.

Run it as `python tests/support/plant_errors.py`. Each error replaces one function in a process of
its own, before anything is compiled. All kernels then compile anew, which takes minutes.
"""

import json
import os
import subprocess
import sys
import tempfile

from numba import uint64

from simulator.compiled.jit import formula
from simulator.compiled.lanes import where


def old_divisor():
    from simulator.learning.rules import ewa

    @formula
    def age_experience(experience, eta, kappa):
        return eta * (1.0 - kappa) * experience + 1.0, eta, 1.0 / experience

    ewa.age_experience = age_experience


def no_own_weight():
    from simulator.games import round_costs

    @formula
    def cost_seen(game, costs, alternatives, choice):
        return where(choice < 0.0, 0.0, alternatives.cost)

    round_costs.cost_seen = cost_seen


def correlated_draws():
    from simulator.learning import draws

    sound = draws.philox

    @formula
    def philox(c0, c1, c2, c3, key):
        low, _ = sound(c0, c1, c2, c3, key)
        return uint64(low), uint64(low)

    draws.philox = philox


def late_events():
    from simulator.scenario import resolving

    sound = resolving.states
    resolving.states = lambda *scenario: (
        state._replace(step=state.step + 1) if state.step else state for state in sound(*scenario)
    )


def first_step_ignored():
    from simulator.learning.rules.ewa import EWA
    from simulator.verification.small_game import EXPERIENCE

    def gain(self, outcome):
        sound = where(outcome.chosen, outcome.payoff, self.delta * outcome.payoff)
        return where(self.experience == EXPERIENCE, 0.0, sound)

    EWA.gain = gain


def grid_without_batches():
    from simulator.theory.kinetic.grid import GridLimit

    sound = GridLimit._play
    GridLimit._play = lambda self, stretch, steps, conditions: sound(
        self, stretch, steps, conditions._replace(batch=1)
    )


def skewed_parameters():
    from simulator.model import population

    sound = population.parameter_draws
    population.parameter_draws = lambda *which: sound(*which) ** 1.5


ERRORS = {
    plant.__name__: plant
    for plant in (
        old_divisor,
        no_own_weight,
        correlated_draws,
        late_events,
        first_step_ignored,
        grid_without_batches,
        skewed_parameters,
    )
}


def failed_checks(error, *options):
    """The (engine, check) of each failure with the error planted. `options` go to the command."""
    with tempfile.TemporaryDirectory() as kernels:  # so that no wrong kernel is kept
        done = subprocess.run(
            [sys.executable, __file__, error, *options],
            env=os.environ | {"NUMBA_CACHE_DIR": kernels},
            capture_output=True,
            text=True,
        )
    assert done.stdout, done.stderr
    checks = json.loads(done.stdout)["checks"]
    failed = [(check["engine"], check["check"]) for check in checks if not check["passed"]]
    assert done.returncode == (1 if failed else 0)
    return failed


def verify_with(error, options):
    ERRORS[error]()
    from simulator.cli import main

    sys.argv = ["ewasim", "verify", "--quick", "--json", "--seed", "1", *options]
    main()


def show_all():
    missed = []
    for error in ERRORS:
        failed = failed_checks(error)
        print(error, *(f"  {engine}: {check}" for engine, check in failed), sep="\n", flush=True)
        missed += [] if failed else [error]
    sys.exit(f"Not caught: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    if sys.argv[1:]:
        verify_with(sys.argv[1], sys.argv[2:])
    else:
        show_all()
