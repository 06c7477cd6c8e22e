"""The Bayes factor that detects autocorrelated noise on a fractional grid."""

import numpy as np
import pytest
from scipy.linalg import toeplitz

from kernstop import kernel_test
from kernstop.inference.noise.timeseries.correlation_evidence import (
    BinnedSeries,
    compute_spectral_evidence,
    detect_correlated_noise,
)


def simulate_long_memory(n, count, hurst=0.8):
    powers = np.abs(np.arange(-1.0, n + 1)) ** (2 * hurst)
    root = np.linalg.cholesky(toeplitz(np.diff(powers, 2) / 2))
    return np.random.default_rng(0).normal(size=(count, n)) @ root.T


def compute_detection_rate(y):
    n = y.shape[1]
    residuals = y - y.mean(axis=1, keepdims=True)
    return detect_correlated_noise(np.ones((1, n)) / np.sqrt(n), residuals, 0.5).mean()


def test_spectral_evidence_equals_the_dense_restricted_likelihood_ratio():
    n = 12
    rng = np.random.default_rng(0)
    null = np.linalg.qr(rng.normal(size=(n, 2)), mode="complete")[0].T
    null, contrasts = null[:2], null[2:]
    y, precisions = rng.normal(size=n), rng.uniform(0.1, 2, n)
    cosines = np.cos(np.pi / n * np.outer(np.arange(n) + 0.5, np.arange(n)))
    cosines = contrasts @ (cosines / np.linalg.norm(cosines, axis=0))
    covariance = cosines / precisions @ cosines.T
    z = contrasts @ y
    ratio = z @ np.linalg.solve(covariance, z) / (z @ z)
    expected = -(np.linalg.slogdet(covariance)[1] + len(z) * np.log(ratio)) / 2
    actual = compute_spectral_evidence(BinnedSeries.build(null, y[None]), precisions[None])
    assert actual.item() == pytest.approx(expected)


def test_long_memory_is_detected_on_a_binned_grid():
    assert compute_detection_rate(simulate_long_memory(500, 50)) > 0.85


@pytest.mark.parametrize("amplitude", [0, 1, 100])
@pytest.mark.parametrize("n", [100, 500])
def test_smooth_effect_in_white_noise_is_not_detected(n, amplitude):
    y = np.random.default_rng(0).normal(amplitude * np.sin(np.linspace(0, 5, n)), size=(50, n))
    assert compute_detection_rate(y) < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(("n", "max_size"), [(100, 0.25), (500, 0.12)])
def test_long_memory_on_a_fractional_grid_has_bounded_size(n, max_size):
    """Without the Bayes factor, both sizes are above 0.4."""
    results = kernel_test(np.linspace(0, 1, n), simulate_long_memory(n, 200).T, rng=0)
    assert np.mean(results.pvalue <= 0.05) < max_size
