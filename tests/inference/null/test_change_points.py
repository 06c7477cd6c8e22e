"""The piecewise linear posterior mean, against an enumeration of all segmentations."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from kernstop import kernel_test
from kernstop.inference.null.change_points import fit_piecewise_linear
from kernstop.inference.null.splines import Spline


def test_posterior_matches_enumeration_of_segmentations():
    rng = np.random.default_rng(0)
    n = 8
    z = np.sort(rng.normal(size=n))
    z = (z - z.mean()) / z.std()
    target = rng.normal(3.0 * (z > 0))
    target -= target.mean()
    noise = np.eye(n) * np.mean(np.diff(target) ** 2) / 2
    change_probability = 6 / (n + 6)
    log_weights, means = [], []
    for is_change in product([0, 1], repeat=n - 1):
        segments = np.cumsum([0, *is_change])
        is_same = segments[:, None] == segments
        centred = z - is_same @ z / is_same.sum(axis=1)
        covariance = target.var() * is_same * (1 + 0.25 * np.outer(centred, centred))
        log_prior = np.log(np.where(is_change, change_probability, 1 - change_probability)).sum()
        log_weights.append(log_prior + multivariate_normal(cov=covariance + noise).logpdf(target))
        means.append(covariance @ np.linalg.solve(covariance + noise, target))

    fit = fit_piecewise_linear(Spline(z, 3, 3), target, [6])
    np.testing.assert_allclose(fit.fitted, softmax(log_weights) @ means, atol=1e-9)
    expected = logsumexp(log_weights) - multivariate_normal(cov=noise).logpdf(target)
    assert fit.log_bayes_factor == pytest.approx(expected)


@pytest.mark.parametrize("n", [200, 402, 3000])
def test_posterior_is_invariant_to_covariate_sign(n):
    rng = np.random.default_rng(0)
    z = rng.random(n)
    target = rng.normal(2 * (np.floor(8 * z) % 2))
    original, reflected = (fit_piecewise_linear(Spline(k * z, 7, 7), target, [6]) for k in (1, -1))
    np.testing.assert_allclose(reflected.fitted, original.fitted, atol=1e-7)


def test_result_describes_piecewise_term():
    rng = np.random.default_rng(0)
    z = rng.random(200)
    x, y = rng.normal(2 * (np.floor(8 * z) % 2), size=(2, 200))
    assert "1 piecewise linear term" in str(kernel_test(x, y, covariates=z, rng=0).covariates)
