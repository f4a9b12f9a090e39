"""Noise theory for δ < 1, against reference values and runs. Runs are seeded."""

import numpy as np
import pytest
from scipy import signal

import simulator
from simulator.theory.kinetic.grid import GridLimit
from simulator.theory.kinetic.noise import kinetic_noise
from simulator.theory.kinetic.particles import ParticleLimit
from simulator.theory.long_run import long_run
from simulator.verification.trials import by_step


def game(a, b, eta, delta, kappa, endowment, *, agents=10_000, steps=600, **population):
    learning = {"a": a, "eta": eta, "delta": delta, "kappa": kappa}
    return {
        "game": {"kind": "two_route", "b": b, "endowment": endowment},
        "population": {"agents": agents, "learning": learning, "initial_split": [0.3, 0.7]}
        | population,
        "run": {"steps": steps, "seed": 1},
    }


HABITUAL, SWINGING = (6, 0.3, 0.8, 0.4, 0, 1), (12, 0.3, 0.7, 0.3, 1, 0)
CALM, CYCLING = (3, 0.35, 0.6, 0.5, 1, 0.6), (14, 0.4, 0.5, 0.7, 1, 0)


def play(scenario, replicates):
    return simulator.run(scenario, overrides={"run.replicates": replicates}, threads=1)


def ratio(summary, predicted):
    return summary["noise_variance"].mean() / predicted


@pytest.mark.parametrize(
    ("parameters", "variance", "autocorrelation"),
    [(HABITUAL, 0.0984, 0.172), (SWINGING, 1.976, -0.913), (CALM, 0.2066, -0.165)],
)
def test_reference_values(parameters, variance, autocorrelation):
    """They come from a separate code, on an even grid of 2¹⁵ points."""
    noise = simulator.predict_noise(game(*parameters))
    np.testing.assert_allclose(10_000 * noise.variance, variance, rtol=0.005)
    np.testing.assert_allclose(noise.autocorrelation(), autocorrelation, atol=0.001)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parameters", "batch", "period"), [(HABITUAL, 1, 1), (CALM, 3, 1), (CYCLING, 1, 2)]
)
def test_autocovariances_and_spectrum_match_runs(parameters, batch, period):
    """Tolerances are about four standard errors."""
    scenario = game(*parameters, agents=1000, steps=2400, batch=batch)
    noise, shares = simulator.predict_noise(scenario), by_step(play(scenario, 32).trace, "share")
    assert len(noise.phase_means) == period
    turns = shares[:, 352:, 0].reshape(32, -1, period)
    series = (turns - turns.mean(axis=1, keepdims=True)).reshape(32, -1)
    found = [np.mean(series[:, lag:] * series[:, : series.shape[1] - lag]) for lag in range(12)]
    expected = noise.noise_autocovariances(0)
    np.testing.assert_allclose(found, expected[:12], atol=0.03 * expected[0])
    cycles, power = signal.welch(series, nperseg=256, detrend=False)
    inner = slice(4, -5)
    ratios = power.mean(axis=0)[inner] / 2 / noise.spectrum(2 * np.pi * cycles[inner])[:, 0]
    np.testing.assert_allclose(ratios.reshape(8, -1).mean(axis=1), 1, atol=0.07)


@pytest.mark.slow
@pytest.mark.parametrize("parameters", [(8, 0.05, 0.7, 0.8, 1, 0.2), CALM, CYCLING])
def test_particles_give_the_noise_that_the_grid_gives(parameters):
    setup, found = simulator.load_scenario(game(*parameters)).setup(), []
    for limit in (GridLimit(setup, 1), ParticleLimit(setup, 8192)):
        limit.next_shares(300)
        regime = long_run(limit)
        points = regime.arrived.copy().next_shares(regime.period)
        found.append(kinetic_noise(regime, points, setup).noise.noise_variance)
    np.testing.assert_allclose(*found, rtol=0.04)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parameters", "population", "too_few", "obstacle", "enough"),
    [
        (SWINGING, {"foregone": "observed"}, 400, "threshold", 2500),
        ((8, 0.05, 0.7, 0.8, 1, 0.2), {"batch": 8}, 80, "own_weight", 400),
        ((4, 0.3, 0.85, 0.8, 1, 0.6), {"batch": 2}, 80, "own_weight", 500),
    ],
)
def test_it_is_silent_where_a_small_population_departs_from_it(
    parameters, population, too_few, obstacle, enough
):
    small, large = (
        game(*parameters, agents=n, steps=2400, **population) for n in (too_few, enough)
    )
    variance = simulator.predict_noise(large).noise_variance[0]
    summary = play(small, 32).summary
    assert set(summary["prediction"]) == {obstacle}
    assert ratio(summary, variance * enough / too_few) < 0.94
    assert ratio(play(large, 48).summary, variance) == pytest.approx(1, abs=0.055)


def test_it_holds_for_a_few_hundred_agents_with_habits():
    summary = play(game(*HABITUAL, agents=400, steps=2000), 32).summary
    assert ratio(summary, summary["predicted_variance"].mean()) == pytest.approx(1, abs=0.04)


def test_a_window_too_short_for_the_slow_fluctuations_gets_no_prediction():
    scenario = game(*HABITUAL, agents=400, steps=400)
    scenario["run"]["burn_in"] = 370
    summary = play(scenario, 256).summary
    assert set(summary["prediction"]) == {"short"}
    assert ratio(summary, simulator.predict_noise(scenario).variance[0]) < 0.95


def test_a_frozen_population_gets_no_prediction():
    scenario = game(20, 0.4, 0.6, 0.2, 1, 1.5, agents=1000)
    summary = play(scenario, 2).summary
    assert (set(summary["prediction"]), summary["variance"].max()) == ({"frozen"}, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parameters", "regime", "period"),
    [
        (SWINGING, "fixed_point", 1),
        (CYCLING, "cycle", 2),
        ((28.81, 0.29, 0.88, 0.79, 1, 0.23), "cycle", 6),
        ((16.97, 0.28, 0.93, 0.85, 1, 0.14), "chaos", 0),
    ],
)
def test_particles_find_the_regime_that_the_grid_finds(parameters, regime, period):
    setup = simulator.load_scenario(game(*parameters)).setup()
    for limit in (GridLimit(setup, 1), ParticleLimit(setup, 4096)):
        limit.next_shares(300)
        assert long_run(limit)[:2] == (regime, period)
