"""The skewness estimate and the semivariance residuals."""

import numpy as np
import pytest

from kernstop.inference.calibration.variance_bounds import (
    compute_semivariance_residuals,
    estimate_skewness,
)
from kernstop.inference.linalg.least_squares import orthonormalise


def build_quadratic_basis(x):
    return orthonormalise(np.vander(x, 3).T)


@pytest.mark.parametrize("sign", [1, -1])
def test_skewness_matches_gamma_noise_despite_a_trend_and_unequal_scales(sign):
    rng = np.random.default_rng(0)
    x = rng.random(200_000)
    scales = 1 + x
    # A gamma distribution of shape 16 has standard deviation 4 and skewness 0.5.
    noise = sign * scales * (rng.gamma(16, size=len(x)) - 16) / 4
    skewness, estimated_scales = estimate_skewness(
        (noise + 20 * x**2)[None], build_quadratic_basis(x)
    )
    assert skewness.item() == pytest.approx(sign * 0.5, abs=0.04)
    np.testing.assert_allclose(estimated_scales[0], scales, rtol=0.2)


def test_skewness_of_gaussian_noise_is_zero_within_one_standard_error():
    rng = np.random.default_rng(0)
    basis = build_quadratic_basis(rng.random(400))
    skewness, _ = estimate_skewness(rng.normal(size=(2000, 400)), basis)
    assert np.mean(skewness == 0) == pytest.approx(0.683, abs=0.035)


def test_skewness_is_zero_for_two_valued_and_zero_residuals():
    rng = np.random.default_rng(0)
    residuals = np.array([(rng.random(200) < 0.1) - 0.1, np.zeros(200)])
    skewness, scales = estimate_skewness(residuals, build_quadratic_basis(rng.random(200)))
    assert not skewness.any()
    assert np.isfinite(scales).all()


def test_semivariance_residuals_keep_the_short_side_of_skewed_noise():
    rng = np.random.default_rng(0)
    residuals = np.array([rng.exponential(size=400), rng.normal(size=400)])
    residuals -= residuals.mean(axis=1, keepdims=True)
    constant_basis = np.full((1, 400), 1 / 20)
    skewness = np.ones((2, 1))
    skewed, symmetric = compute_semivariance_residuals(residuals, skewness, constant_basis)
    np.testing.assert_array_equal(skewed != 0, residuals[0] < 0)
    assert skewed @ skewed == pytest.approx(residuals[0] @ residuals[0])
    assert not symmetric.any()
    assert compute_semivariance_residuals(residuals, -skewness, constant_basis) is None
