import numpy as np
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from series_helpers import (
    UNEVEN_TICKS,
    compute_dense_covariance,
    make_intercept,
    simulate_long_memory,
)

from kernstop.inference.linalg.factors import Features
from kernstop.inference.noise.timeseries.long_series import build_whitened_series
from kernstop.inference.noise.timeseries.processes import LongMemory, Process
from kernstop.inference.noise.timeseries.timeline import Gaps, Timeline, whiten_ar1
from kernstop.inference.noise.timeseries.whitening import Whitener


@pytest.mark.parametrize(
    "parameters",
    [(0.9,), (0.8, 0, 2.0), (0.99, 0, 0.1), (0.95, 0.94), (0.3, -0.4), (0.9, 0.8, 0.1)],
)
def test_whitening_is_exact_across_gaps(parameters):
    process = Process(*parameters)
    whitener = Whitener([process], Gaps(np.diff(UNEVEN_TICKS)))
    matrix = whitener(np.eye(60))
    covariance = matrix.T @ compute_dense_covariance(process, UNEVEN_TICKS) @ matrix
    np.testing.assert_allclose(covariance / covariance[0, 0], np.eye(60), atol=1e-9)
    assert whitener.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])


@pytest.mark.parametrize("d", [0.15, 0.3, 0.45])
def test_long_memory_factors_whiten_arfima_noise(d):
    lags = np.arange(399)
    correlation = toeplitz(np.cumprod([1, *(lags + d) / (lags + 1 - d)]))
    matrix = Whitener(LongMemory(0.5 + d, 400).factors, Gaps(np.ones(399, int)))(np.eye(400))
    # The filter's ripple is under 10%. The quantiles exclude the transient at the start.
    low, high = np.quantile(np.linalg.eigvalsh(matrix.T @ correlation @ matrix), [0.01, 0.99])
    assert high / low < 1.1**2 < np.linalg.cond(correlation)


@pytest.mark.parametrize("binned", [False, True])
def test_tied_times_are_whitened_through_their_means(binned):
    rng = np.random.default_rng(0)
    times = np.repeat(np.arange(12), rng.integers(1, 4, 12))
    membership = np.eye(12)[times]
    change = whiten_ar1(np.eye(12), 0.6).T - np.eye(12)
    matrix = np.eye(len(times)) + membership @ change @ np.linalg.pinv(membership)
    features = Features(rng.normal(size=(4, 3)), times // 3)
    if not binned:
        features = Features(features.take())
    whitened = Timeline(times).whiten_ar1_features(features, 0.6).take()
    np.testing.assert_allclose(whitened, matrix @ features.take(), atol=1e-12)


def test_two_stage_whitening_equalises_low_and_high_frequencies():
    rng = np.random.default_rng(0)
    noise = lfilter([1], [1, -0.5], simulate_long_memory(rng, 4000, 0.85, 30).T)
    series = build_whitened_series(Timeline(np.arange(4000)), make_intercept(4000), capped=True)
    whitened = [model.whiten(row) for model, row in zip(series.fit(noise), noise, strict=True)]
    power = np.abs(np.fft.rfft(whitened)) ** 2
    assert power[:, 5:50].mean() == pytest.approx(power[:, 200:].mean(), rel=0.25)


def test_whitening_off_grid_matches_continuous_time_covariance():
    times = np.random.default_rng(0).exponential(size=80).cumsum()
    gaps = Timeline(times).gaps
    tick = np.quantile(np.diff(times), 0.5, method="lower")
    rates = np.array([0.1, 0.101])
    matrix = Whitener([Process(*np.exp(-rates))], gaps)(np.eye(80))
    rounded = np.append(0, gaps.steps.cumsum()) / gaps.steps_per_tick
    np.testing.assert_allclose(np.diff(rounded), np.diff(times) / tick, atol=1e-4)
    lags = np.abs(rounded[:, None] - rounded)
    covariance = rates[1] * np.exp(-rates[0] * lags) - rates[0] * np.exp(-rates[1] * lags)
    eigenvalues = np.linalg.eigvalsh(matrix.T @ covariance @ matrix)
    assert eigenvalues.max() / eigenvalues.min() < 1.05
