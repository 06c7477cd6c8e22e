"""The calibrations of `Statistic`, against literal implementations and closed forms."""

import numpy as np
import pytest
from helpers import is_within_error
from scipy import stats

from kernstop import Statistic
from kernstop.study.statistics.base import run_statistic

X, Z, Y = np.random.default_rng(0).normal(size=(3, 24))


def compute_moment(residuals, design):
    return residuals @ design.x**3


def record_resamples(y=Y, n_resamples=19, keys=None, **options):
    """Return the observed residuals and the resampled ones."""
    calls = []
    statistic = Statistic(lambda residuals, design: calls.append(residuals) or 0, **options)
    statistic.test(X, y, n_resamples=n_resamples, **keys or {})
    return calls[0], np.array(calls[1:])


@pytest.mark.parametrize("calibration", ["wild", "bootstrap", "permutation"])
def test_pvalue_matches_a_literal_refit(calibration):
    columns = np.column_stack([np.ones(24), X, Z])
    hat = columns @ np.linalg.inv(columns.T @ columns) @ columns.T
    fitted = hat @ Y
    rescaled = (Y - fitted) / np.sqrt(1 - hat.diagonal())
    rng = np.random.default_rng(5)
    count = 0
    for _ in range(199):
        if calibration == "wild":
            errors = rescaled * np.where(rng.random(24) < 0.5, -1, 1)
        elif calibration == "bootstrap":
            errors = rng.choice(rescaled - rescaled.mean(), 24)
        else:
            errors = rng.permutation(Y - fitted)
            errors *= np.linalg.norm(errors) / np.linalg.norm(errors - hat @ errors)
        y = fitted + errors
        count += (y - hat @ y) @ X**3 >= (Y - fitted) @ X**3
    result = Statistic(compute_moment, calibration=calibration).test(
        X, Y, null_model="linear", covariates=Z, n_resamples=199, rng=5
    )
    assert result == pytest.approx(((Y - fitted) @ X**3, (1 + count) / 200))


def test_permutation_holds_the_level_of_a_statistic_that_is_not_studentised():
    rng = np.random.default_rng(0)
    statistic = Statistic(
        lambda residuals, design: np.abs(residuals.cumsum(axis=1)).max(axis=1),
        calibration="permutation",
        vectorized=True,
    )
    design = statistic.build_design(X, null_model="linear", covariates=rng.normal(size=(24, 6)))
    pvalues = [
        run_statistic(statistic, design, residuals, np.ones(1), 19, rng)[1][0]
        for residuals in design.project_off(rng.normal(size=(2000, 1, 24)))
    ]
    assert is_within_error(np.mean(np.array(pvalues) <= 0.05), 2000, 0.05, 0.05)


@pytest.mark.parametrize("sigma", [None, 1.5])
def test_gaussian_simulation_matches_the_t_and_z_tests(sigma):
    statistic = Statistic(
        lambda residuals, design: residuals @ design.x,
        calibration="gaussian",
        vectorized=True,
        uses_sigma=True,
    )
    y = Y + 0.3 * X
    expected = stats.linregress(X, y, alternative="greater").pvalue
    if sigma:
        expected = stats.norm.sf((X - X.mean()) @ y / np.linalg.norm(X - X.mean()) / sigma)
    pvalue = statistic.test(X, y, sigma=sigma, n_resamples=40_000).pvalue
    assert is_within_error(pvalue, 40_000, expected, expected)


def test_mammen_multipliers_have_three_moments_and_are_shared_within_clusters():
    keys = {"null_model": "zero", "groups": np.arange(24) // 2}
    observed, resamples = record_resamples(n_resamples=4000, keys=keys, multipliers="mammen")
    multipliers = resamples / observed
    np.testing.assert_allclose(multipliers[:, ::2], multipliers[:, 1::2])
    moments = [np.mean(multipliers**power) for power in (1, 2, 3)]
    # 48,000 independent draws give standard errors of 0.005, 0.005 and 0.009.
    assert moments == pytest.approx([0, 1, 1], abs=0.03)


def test_rounding_does_not_break_ties():
    statistic = Statistic(lambda residuals, design: residuals @ residuals, calibration="gaussian")
    assert statistic.test(X, Y).pvalue == 1


def test_rows_of_leverage_one_are_omitted():
    design = Statistic(compute_moment).build_design(X, covariates=np.arange(24) == 3)
    np.testing.assert_array_equal(design.x, np.delete(X, 3))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda r, d: np.nan, "got NaN"),
        (lambda r, d: r, "one real number per response"),
        (lambda r, d: r[0] > 0, "dtype bool"),
        (lambda r, d: d.sigma, "uses_sigma = True"),
        (lambda r, d: d.signal, "uses_signal = True"),
        (lambda r, d: r.sort(), "read-only"),
        (lambda r, d: d.x.sort(), "read-only"),
    ],
)
def test_invalid_statistic_raises(function, message):
    with pytest.raises((ValueError, AttributeError), match=message):
        Statistic(function).test(X, Y)


def test_subclass_may_supply_the_resampled_statistics():
    class Shortcut(Statistic):
        def draw_resampled_statistics(self, design, size, rng):
            return lambda residuals: np.arange(size)

    assert Shortcut(lambda r, d: 15).test(X, Y, n_resamples=19).pvalue == 5 / 20
