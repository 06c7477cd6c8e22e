"""Jumps of x along a linear combination of the covariates."""

import numpy as np
import pytest

from kernstop import kernel_test
from kernstop.inference.null.change_planes import find_change_planes


@pytest.mark.parametrize("n", [300, 20_000])
def test_misclassified_row_count_does_not_grow_with_n(n):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(3, n))
    is_above = z[0] - 0.6 * z[1] + 0.2 * z[2] > 0.7
    x = rng.normal(3 * is_above + z[1] - z[2])
    plane, *_ = find_change_planes(x, z, np.empty((0, n)), 7)
    error_count = np.count_nonzero((plane.index_values > 0) != is_above)
    assert min(error_count, n - error_count) <= 10


def test_plane_is_invariant_to_covariate_order_sign_and_unit():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 3))
    x, y = rng.normal(3.0 * (z @ [1, 1, -0.5] > 0.5), size=(2, 300))
    original, recoded = (
        kernel_test(x, y, covariates=covariates, rng=0)
        for covariates in (z, z[:, ::-1] * [-3, 1, 50] + 2)
    )
    assert "steps along their combinations" in str(original.covariates)
    np.testing.assert_allclose(recoded.null_fitted, original.null_fitted, atol=1e-3)


@pytest.mark.parametrize("n", [300, 6000])
def test_treatment_assigned_by_combination_of_covariates_stays_testable(n):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(n, 2))
    x = z.sum(axis=1) > 0.3
    result = kernel_test(x, rng.normal(z[:, 0] + 3 * x), covariates=z, rng=0)
    assert "combinations" not in str(result.covariates)
    assert result.pvalue < 0.01


@pytest.mark.parametrize("variant", ["duplicate", "negated", "outlier", "discrete"])
def test_degenerate_covariates_give_finite_pvalue(variant):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(200, 3))
    x, y = rng.normal(3.0 * (z[:, 0] + z[:, 1] > 0), size=(2, 200))
    if variant == "discrete":
        z = z.round()
    elif variant == "outlier":
        z[0, 2] = 1e200
    else:
        z[:, 2] = z[:, 0] if variant == "duplicate" else -z[:, 0]
    assert 0 < kernel_test(x, y, covariates=z, rng=0).pvalue <= 1
