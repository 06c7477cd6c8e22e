"""A short AR(1) series cannot be distinguished from long memory, whose level is less certain."""

import numpy as np
from scipy.linalg import eigvalsh, null_space, toeplitz

TIME_COUNT = 30
AUTOCORRELATION = 0.5
HURST = 0.95


def test_long_memory_matches_ar1_residuals_with_five_times_the_error_in_level():
    ar1 = toeplitz(AUTOCORRELATION ** np.arange(TIME_COUNT))
    long_memory = toeplitz(np.diff(np.abs(np.arange(-1, TIME_COUNT + 1)) ** (2 * HURST), 2) / 2)
    contrasts = null_space(np.vander(np.linspace(-1, 1, TIME_COUNT), 4).T)  # remove a cubic trend
    ratios = eigvalsh(contrasts.T @ ar1 @ contrasts, contrasts.T @ long_memory @ contrasts)
    variance = ratios.mean()  # of the long-memory noise, which minimises the KL divergence
    kl_divergence = -np.log(ratios / variance).sum() / 2
    assert np.sqrt(kl_divergence / 2) < 0.08  # Pinsker's bound on the total variation distance

    # The standard errors of the generalised least-squares mean, which are the smallest possible.
    ar1_error, long_memory_error = (
        np.linalg.inv(covariance).sum() ** -0.5 for covariance in (ar1, variance * long_memory)
    )
    assert long_memory_error > 5 * ar1_error
