"""A random walk plus white noise is a candidate where it is too rough to be a trend."""

import numpy as np
import pytest

from kernstop import kernel_test
from kernstop.inference.noise.timeseries.process_family import build_rough_drifts


def test_first_drift_crosses_the_white_noise_at_index_32():
    rho, _, white_variance = build_rough_drifts(200)[0]
    density = (1 - rho**2) / abs(1 - rho * np.exp(1j * np.pi * 32 / 200)) ** 2
    assert density == pytest.approx(white_variance)


def test_short_series_has_no_rough_drift():
    assert not build_rough_drifts(50)


@pytest.mark.slow
def test_random_walk_plus_white_noise_is_not_a_trend():
    steps, white = np.random.default_rng(0).normal(size=(2, 200, 250))
    results = kernel_test(np.arange(200), 0.6 * steps.cumsum(axis=0) + white, rng=0)
    assert np.mean(results.pvalue <= 0.05) < 0.1


def test_level_shift_in_a_binary_series_is_not_a_rough_drift():
    time = np.arange(600)
    y = np.random.default_rng(0).random((600, 5)) < np.where(time < 360, 0.1, 0.9)[:, None]
    assert kernel_test(time, y, n_resamples=99, rng=0).pvalue.max() <= 0.05
