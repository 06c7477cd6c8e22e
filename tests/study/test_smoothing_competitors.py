"""Zheng's test, Härdle and Mammen's, the GLRT and the RLRT."""

import tracemalloc

import numpy as np
import pytest
from scipy import optimize, stats

from experiments.literal.smoothing import LITERAL_TESTS
from kernstop import run_study
from kernstop.study.statistics import Statistic, kernel_matrix, smoothing
from kernstop.study.statistics.rlrt import RLRT
from kernstop.study.statistics.smoothing import GLRT, HardleMammen, Zheng

CLASSES = {"zheng": Zheng, "hardle_mammen": HardleMammen, "glrt": GLRT, "rlrt": RLRT}
X_GENERATORS = {
    "uniform": lambda rng, n: rng.random(n),
    "skewed": lambda rng, n: rng.lognormal(size=n),
    "tied": lambda rng, n: rng.integers(6, size=n).astype(float),
    "outlier": lambda rng, n: np.append(rng.random(n - 1), 30),
    "two_columns": lambda rng, n: rng.random((n, 2)),
}


def generate_data(x_name="uniform", n=127):
    rng = np.random.default_rng(1)
    x = X_GENERATORS[x_name](rng, n)
    return x, 0.4 * np.cos(7 * x.reshape(n, -1)[:, 0]) + rng.normal(size=n)


def assert_matches_literal(name, x, y, null_model, covariates=None, **options):
    rng = np.random.default_rng(0)
    expected = LITERAL_TESTS[name](x, y, rng, null_model, None, 999, covariates, **options)
    result = CLASSES[name](**options).test(
        x, y, null_model=null_model, covariates=covariates, rng=np.random.default_rng(0)
    )
    assert result.statistic == pytest.approx(expected["statistic"], rel=1e-5, abs=1e-6)
    # Both implementations make the same draws, so Monte Carlo p-values agree too.
    assert result.pvalue == pytest.approx(expected["pvalue"], rel=1e-4)


@pytest.mark.parametrize("null_model", ["zero", "constant", "linear", "quadratic"])
@pytest.mark.parametrize("x_name", ["uniform", "skewed", "tied", "outlier"])
@pytest.mark.parametrize("name", CLASSES)
def test_matches_literal_implementation(name, x_name, null_model):
    assert_matches_literal(name, *generate_data(x_name), null_model)


@pytest.mark.parametrize("name", CLASSES)
def test_matches_literal_implementation_with_covariates(name):
    x, y = generate_data()
    covariates = x[:, None] + np.random.default_rng(2).normal(size=(len(x), 2))
    assert_matches_literal(name, x, y + covariates @ [3, -1], "linear", covariates)


@pytest.mark.parametrize("name", CLASSES)
def test_matches_literal_implementation_in_small_sample(name):
    assert_matches_literal(name, *generate_data(n=12), "constant")


@pytest.mark.parametrize("bandwidth", [0.03, 2.0])
@pytest.mark.parametrize("name", ["zheng", "hardle_mammen", "glrt"])
def test_matches_literal_implementation_with_bandwidth(name, bandwidth):
    x, y = generate_data()
    assert_matches_literal(name, np.argsort(x) / len(x), y, "linear", bandwidth=bandwidth)


@pytest.mark.parametrize("null_model", ["constant", "linear"])
@pytest.mark.parametrize("name", ["zheng", "hardle_mammen"])
def test_matches_literal_implementation_with_two_columns(name, null_model):
    assert_matches_literal(name, *generate_data("two_columns"), null_model)


@pytest.mark.parametrize("x_name", X_GENERATORS)
def test_kernel_matrix_has_gaussian_entries(x_name):
    points = 4 * kernel_matrix.standardise_columns(generate_data(x_name, 700)[0])
    expected = np.exp(-0.5 * ((points[:, None] - points) ** 2).sum(axis=2))
    matrices = [
        kernel_matrix.build_kernel_matrix(points),
        *kernel_matrix.build_kernel_matrix_and_square(points),
    ]
    for matrix, power in zip(matrices, [1, 1, 2], strict=True):
        # The factor is rounded to single precision, whose epsilon is 1.2e-7.
        np.testing.assert_allclose(matrix.multiply(np.eye(700)), expected**power, rtol=0, atol=5e-7)


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({"multipliers": "rademacher"}, {}),
        ({"rescale_residuals": True}, {}),
        ({"calibration": "permutation"}, {}),
        ({}, {"groups": np.arange(127) // 4}),
        ({}, {"weights": 1.0 + np.arange(127)}),
    ],
)
def test_hardle_mammen_matches_generic_resampling(options, columns):
    class GenericHardleMammen(HardleMammen):
        draw_resampled_statistics = Statistic.draw_resampled_statistics

    x, y = generate_data()
    expected = GenericHardleMammen(**options).test(x, y, null_model="linear", **columns)
    assert HardleMammen(**options).test(x, y, null_model="linear", **columns) == expected


@pytest.mark.parametrize("n", [12, 60])
def test_rlrt_spectral_simulation_matches_simulated_residuals(n):
    rng = np.random.default_rng(0)
    design = RLRT().build_design(rng.random(n), null_model="linear")
    residuals = design.project_off(rng.normal(size=(10_000, n)))
    simulated = RLRT().draw_resampled_statistics(design, 10_000, rng)(residuals[0])
    assert stats.ks_2samp(simulated, RLRT().compute(residuals, design)).pvalue > 0.001


@pytest.mark.slow
def test_size_and_power_in_study():
    summary = run_study(
        method=list(CLASSES),
        null_model="constant",
        n=200,
        c=[0, 3],
        replications=1000,
        n_resamples=99,
        n_jobs=1,
    ).summary.set_index(["c", "method"])
    rates = summary["rate"]
    margin = 3.5 * np.sqrt(0.05 * 0.95 / 1000)
    assert rates[0][["hardle_mammen", "rlrt"]].between(0.05 - margin, 0.05 + margin).all()
    # The two limits are approximate: Zheng's is conservative, and the GLRT's slightly liberal.
    assert 0 < rates[0]["zheng"] < 0.05
    assert 0.05 - margin < rates[0]["glrt"] < 0.1
    assert (rates[3] > 0.9).all()


def test_wilks_constants_have_documented_values():
    np.testing.assert_allclose([smoothing._R_K, smoothing._C_K], [2.5375, 0.2579], atol=5e-5)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_rlrt_maximises_restricted_likelihood(is_weighted):
    x, y = generate_data(n=60)
    y = y + 2 * np.sin(6 * x)
    weights = 1 + 5 * x if is_weighted else np.ones(60)
    fixed = np.column_stack([np.ones(60), x])
    spline = np.maximum(x[:, None] - np.quantile(x, np.arange(1, 9) / 9), 0)

    def compute_deviance(log_ratio):
        precision = np.linalg.inv(np.diag(1 / weights) + np.exp(log_ratio) * spline @ spline.T)
        information = fixed.T @ precision @ fixed
        errors = y - fixed @ np.linalg.solve(information, fixed.T @ precision @ y)
        log_determinant = np.linalg.slogdet(information)[1] - np.linalg.slogdet(precision)[1]
        return log_determinant + 58 * np.log(errors @ precision @ errors)

    minimum = optimize.minimize_scalar(compute_deviance, bounds=(-5, 12)).fun
    expected = compute_deviance(-np.inf) - minimum
    result = RLRT(knots=8).test(x, y, null_model="linear", weights=weights)
    assert expected > 1
    # The grid of variance ratios has a spacing of 0.2 in their logarithm.
    assert expected - 0.02 <= result.statistic <= expected + 1e-6


@pytest.mark.parametrize("name", CLASSES)
def test_pvalue_is_invariant_to_units(name):
    x, y = generate_data()
    expected = CLASSES[name]().test(x, y, null_model="linear").pvalue
    result = CLASSES[name]().test(1e9 + 1e5 * x, 1e-6 * (y + 3 * x), null_model="linear")
    assert result.pvalue == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", CLASSES)
def test_constant_response_is_not_rejected(name):
    result = CLASSES[name]().test(np.arange(100.0), np.ones(100))
    assert result.statistic == 0
    assert result.pvalue >= 0.5


@pytest.mark.parametrize("name", CLASSES)
def test_memory_is_linear_in_sample_size(name):
    n = 20_000
    x, y = generate_data("skewed", n)
    tracemalloc.start()
    try:
        CLASSES[name]().test(x, y, n_resamples=19)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 8 * n**2 / 10  # a tenth of one dense kernel matrix


@pytest.mark.parametrize("cls", [GLRT, RLRT])
def test_several_columns_are_refused(cls):
    with pytest.raises(ValueError, match=f"x must have one column for {cls.__name__}; got 2"):
        cls().build_design(generate_data("two_columns")[0])


def test_rlrt_refuses_saturated_null():
    with pytest.raises(ValueError, match=r"more distinct values than null_model=linear .* got 2"):
        RLRT().build_design(np.arange(40.0) % 2, null_model="linear")


@pytest.mark.parametrize(
    ("cls", "key", "value"),
    [
        (Zheng, "bandwidth", 0),
        (HardleMammen, "bandwidth", "wide"),
        (GLRT, "bandwidth", np.inf),
        (RLRT, "knots", 0),
        (RLRT, "knots", 2.5),
    ],
)
def test_invalid_option_is_refused(cls, key, value):
    with pytest.raises(ValueError, match=f"{key} must be .*; got {value!r}"):
        cls(**{key: value})
