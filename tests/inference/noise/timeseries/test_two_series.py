"""The noise models of a series whose x is another series."""

import numpy as np
import pytest
from scipy.optimize import minimize
from series_helpers import simulate_ar

from kernstop.inference.linalg.least_squares import orthonormalise
from kernstop.inference.noise.timeseries.scale_function import fit_scale_function
from kernstop.inference.noise.timeseries.timeline import Timeline, whiten_ar1
from kernstop.inference.noise.timeseries.two_series import (
    AdjustedSeries,
    build_two_series,
    symmetrise,
)

TIMES = np.arange(300)


def fit_noise(x, y, times=TIMES):
    null = orthonormalise(np.ones((1, len(times))))
    noise = build_two_series(Timeline(times), null, x[None], fits_scale=True)
    return noise.fit((y - y.mean())[None])[0]


def test_scale_function_maximises_dense_likelihood():
    rng = np.random.default_rng(0)
    z = rng.normal(size=80)
    basis = ((z - z.mean()) / z.std())[None]
    y = 2 + np.exp(0.7 * z) * simulate_ar(rng, 80, 0.8, 1)[:, 0]
    correlation = 0.8 ** np.abs(TIMES[:80, None] - TIMES[:80])

    def compute_rss(parameters):
        standardised = (y - parameters[0]) / np.exp(parameters[1] * basis[0])
        return standardised @ np.linalg.solve(correlation, standardised)

    expected = minimize(compute_rss, [2, 0.7]).x[1] * basis[0]
    fit = fit_scale_function(lambda rows: whiten_ar1(rows, 0.8), np.ones((1, 80)), y, basis)
    np.testing.assert_allclose(fit.log_scales, expected, atol=0.02)


@pytest.mark.parametrize("sign", [1, -1])
def test_symmetrise_recovers_logarithm_of_shifted_lognormal(sign):
    z = np.linspace(-1, 1, 41)
    np.testing.assert_allclose(symmetrise(5 + sign * 3 * np.exp(2 * z)), sign * z, atol=1e-9)


def test_scale_is_fitted_to_noise_but_not_to_innovations():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=300)
    model = fit_noise(x, x * simulate_ar(rng, 300, 0.8, 1)[:, 0])
    assert np.std(np.log(model.weights * x)) < 0.15
    y = np.zeros(300)
    for index, innovation in enumerate(x * rng.normal(size=300)):
        y[index] = 0.8 * y[index - 1] + innovation
    assert getattr(fit_noise(x, y), "weights", None) is None


@pytest.mark.parametrize("rows_per_time", [1, 2])
def test_shared_cycle_is_filtered_out(rows_per_time):
    rng = np.random.default_rng(0)
    times = TIMES.repeat(rows_per_time)
    cycle = 2 * np.cos(2 * np.pi * times / 7)
    model = fit_noise(rng.normal(cycle), rng.normal(cycle), times)
    white = rng.normal(size=300).repeat(rows_per_time)
    assert model.whiten(cycle).std() < 0.4 * model.whiten(white).std()


def test_effect_of_periodic_x_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    weekday = TIMES % 7
    models = [
        fit_noise(weekday.astype(float), rng.normal(0.5 * rng.normal(size=7)[weekday]))
        for _ in range(20)
    ]
    assert sum(isinstance(model, AdjustedSeries) for model in models) <= 4
