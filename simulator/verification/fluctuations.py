"""The noise theory on two routes, around a stable fixed point."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, special

from simulator.verification.evidence import Evidence, identity, unit_variance
from simulator.verification.trials import Trial, by_step

_A, _B, _SIGMA, _BATCH = 4.0, 0.4, 0.25, 2
_BURN_IN, _GAP = 16, 8  # μ is about -0.23, so steps a gap apart are as good as independent
_SLACK = 2.0  # over N: the theory is only the leading order


def noise_theory(trial: Trial) -> Iterator[Evidence]:
    """Var(share) = v/(NB)·(1 + a²v²/(1 - μ²)), with v = x̄(1 - x̄) and μ = 1 - σ - av."""
    scenario = {
        "game": {"kind": "two_route", "b": _B},
        "population": {
            "agents": trial.agents,
            "learning": {"a": _A, "sigma": _SIGMA},
            "foregone": "observed",
            "batch": _BATCH,
        },
    }
    run = trial.play(scenario, trial.steps, trial.replicates)
    fixed = optimize.brentq(lambda x: _SIGMA * special.logit(x) + _A * (x - _B), 0.01, 0.99)
    sampling = fixed * (1 - fixed) / (trial.agents * _BATCH)
    response = _A * fixed * (1 - fixed)
    multiplier = 1 - _SIGMA - response
    inherited = sampling * response**2 / (1 - multiplier**2)
    variance, covariance = sampling + inherited, multiplier * inherited - response * sampling

    yield identity("predicted variance", run.summary["predicted_variance"] / variance, 1.0)
    deviations = by_step(run.trace, "share")[:, _BURN_IN:, 0] - fixed
    now, after = deviations[:, :-1:_GAP], deviations[:, 1::_GAP]
    slack = _SLACK / trial.agents
    yield unit_variance("noise, variance", now / np.sqrt(variance), slack)
    sums = (now + after) / np.sqrt(2 * (variance + covariance))
    yield unit_variance("noise, autocorrelation", sums, slack)
