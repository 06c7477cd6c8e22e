"""The terms that are selected for each covariate."""

import numpy as np
import pytest

from kernstop import kernel_test


def test_result_describes_covariate_terms():
    x, y, a, b = np.random.default_rng(0).normal(size=(4, 256))
    covariates = {"a": a, "flag": a > 0, "site": list("uvwx" * 64)}
    descriptions = kernel_test(x, y, covariates=covariates, linear_covariates={"b": b}).covariates
    assert descriptions.pop("a").startswith("spline with 9 df")
    assert descriptions == {"flag": "linear", "site": "4 categories", "b": "linear"}


@pytest.mark.parametrize(
    ("compute_mean", "expected_term"),
    [
        (lambda z: 4 * np.log(z[:, 0]), "log or power term"),
        (lambda z: 8.0 * (z[:, 0] > 0.1), "step"),
        (lambda z: 8 * z[:, 0] * z[:, 1], "pairwise products"),
        (lambda z: 8 * z.sum(axis=1), "a spline of their fit to x"),
    ],
)
def test_selected_terms_fit_confounder(compute_mean, expected_term):
    rng = np.random.default_rng(0)
    z = rng.gamma(0.3, size=(600, 2))
    mean = compute_mean(z)
    result = kernel_test(rng.normal(mean), rng.normal(mean), covariates=z, n_resamples=1, rng=0)
    assert expected_term in str(result.covariates)
    # At most 50 terms on 600 rows give a sampling error below 0.3.
    assert np.std(result.null_fitted - mean) < 0.3


def test_common_curve_of_groups_includes_step():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    arm = rng.random(1000) < np.where(x > 0.4, 0.9, 0.2)
    curve = kernel_test(x, rng.normal(8 * (x > 0.4)), by=arm).curve()
    assert np.diff(curve.query("0.3 < x < 0.5")["null"]).max() > 7


@pytest.mark.parametrize("n", [400, 6000])
def test_terms_selected_on_response_apply_only_to_that_response(n):
    x, z, first_noise, second_noise = np.random.default_rng(0).normal(size=(4, n))
    y = np.c_[first_noise, second_noise + 30 * (z > 0.4)]
    results = kernel_test(x, y, covariates=z, rng=0)
    separate = [kernel_test(x, response, covariates=z, rng=0, screen_size=2) for response in y.T]
    assert [result.pvalue for result in separate] == list(results.pvalue)
    assert results[1].covariates != results[0].covariates
    assert np.std(y[:, 1] - results[1].null_fitted) == pytest.approx(1, abs=0.15)
    widths = [result.curve().eval("high - low").mean() for result in results]
    assert widths[1] < 1.5 * widths[0]


@pytest.mark.parametrize(
    "compute_x", [lambda day: day > 700, lambda day: day % 365], ids=["threshold", "season"]
)
def test_deterministic_x_selects_no_terms(compute_x):
    rng = np.random.default_rng(0)
    day = np.arange(2000.0)
    x = compute_x(day)
    options = {"covariates": day, "serial": False, "rng": 0}
    result = kernel_test(x, rng.normal(x / x.std()), **options)
    assert result.covariates == kernel_test(day % 2, rng.normal(size=2000), **options).covariates
    assert result.pvalue < 0.001


@pytest.mark.parametrize("n", [500, 5000, 30_000])
@pytest.mark.parametrize("variant", ["exceptions", "rounding", "second column"])
def test_imperfect_regression_discontinuity_selects_no_step(variant, n):
    rng = np.random.default_rng(n)
    z = rng.uniform(-1, 1, n)
    x = z > 0
    if variant == "exceptions":
        x[:3] = ~x[:3]
    y = rng.normal(z + 2 * x)
    if variant == "rounding":
        z = z.round(2)
    if variant == "second column":
        x = np.c_[x, rng.normal(2 * x)]
    result = kernel_test(x, y, covariates=z, rng=0)
    assert "step" not in str(result.covariates)
    assert result.pvalue < 0.01


def test_selection_is_invariant_to_order_of_tied_rows():
    rng = np.random.default_rng(0)
    for flip_rate in np.linspace(0.01, 0.08, 30):
        z = rng.integers(40, size=400)
        order = rng.permutation(400)
        x = (z > 17) ^ (rng.random(400) < flip_rate)
        y = rng.normal(size=400)
        original = kernel_test(x, y, covariates=z, n_resamples=1)
        shuffled = kernel_test(x[order], y[order], covariates=z[order], n_resamples=1)
        assert original.covariates == shuffled.covariates


def test_search_terminates_when_discrete_covariate_is_saturated():
    rng = np.random.default_rng(0)
    for _ in range(10):
        z = rng.poisson(5, 300)
        result = kernel_test(rng.normal(2 * (z % 2)), rng.normal(5 * (z % 2)), covariates=z)
        assert np.std(result.null_fitted - 5 * (z % 2)) < 0.5


def test_selection_is_invariant_to_covariate_sign_and_unit():
    rng = np.random.default_rng(0)
    for _ in range(10):
        z = rng.lognormal(0, 2, 200)
        x, y = rng.normal(np.log(z), size=(2, 200))
        original, rescaled = (kernel_test(x, y, covariates=k * z, rng=0) for k in (1, -7))
        assert rescaled.statistic == pytest.approx(original.statistic, abs=1e-3)


def test_outlier_in_x_does_not_mask_step():
    z, noise, y = np.random.default_rng(0).normal(size=(3, 400))
    x = 4 * (z > 0.3) + noise
    x[0] = 9999
    assert "step" in str(kernel_test(x, y, covariates=z).covariates)


def test_x_that_is_almost_collinear_with_steep_log_selects_log_term():
    rng = np.random.default_rng(0)
    for _ in range(10):
        z = rng.beta(0.3, 1, 50)
        mean = 5 * np.log(z)
        result = kernel_test(rng.normal(np.log(z), 0.1), rng.normal(mean), covariates=z, rng=0)
        assert np.std(result.null_fitted - mean) < 1
