"""Measured spectra against the closed form, whatever the relaxation time."""

import numpy as np
import pytest
from random_scenarios import two_route

import simulator
from simulator.views.finite import spectrum

COUNTS = {"run.engine": "counts", "population.foregone": "observed"}


def measured(a, steps, replicates=32, b=0.4, start=0.41):
    scenario = two_route(10**8, b, steps, replicates=replicates, start=start, a=a, sigma=0.25)
    return spectrum(simulator.compare(simulator.run(scenario, overrides=COUNTS)))


@pytest.mark.parametrize(
    ("a", "window"),
    [
        pytest.param(5, 64, marks=pytest.mark.slow),
        (6.8, 512),
        pytest.param(7.15, 4096, marks=pytest.mark.slow),
    ],
)
def test_the_window_resolves_the_peak(a, window):
    table, sewa = measured(a, 40_000), simulator.SEWAMap(a=a, b=0.4, sigma=0.25)
    wave, v = np.exp(1j * table["frequency"]), sewa.fixed_point * (1 - sewa.fixed_point)
    closed_form = v / 1e8 * np.abs(wave - 0.75) ** 2 / np.abs(wave - sewa.multiplier) ** 2
    np.testing.assert_allclose(table["predicted"], closed_form, rtol=1e-3)
    peak = table.iloc[-1]
    assert window <= 2 * len(table) <= 2 * window
    assert peak["expected"] == pytest.approx(peak["predicted"], rel=0.01)
    assert abs(peak["power"] - peak["predicted"]) < 4 * peak["power_se"] < 0.5 * peak["power"]


def test_a_short_run_is_told_how_its_window_blurs_the_prediction():
    table = measured(7.15, 1000, replicates=400)
    assert table["expected"].iloc[-1] < 0.6 * table["predicted"].iloc[-1]
    # The first frequency loses a little with the mean.
    assert (abs(table["power"] - table["expected"]) < 4.5 * table["power_se"])[1:].all()


def test_replicates_on_another_attractor_are_left_out():
    table = measured(31, 4000, b=0.35, start=0.5)
    assert (table["power"] / table["expected"]).mean() == pytest.approx(1, abs=0.03)
