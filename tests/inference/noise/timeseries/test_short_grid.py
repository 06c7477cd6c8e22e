"""A short fractional grid is tested as a series if its noise is autocorrelated."""

import numpy as np
import pytest
from series_helpers import simulate_ar

from kernstop import kernel_test


def test_result_reports_the_other_assumption_in_any_row_order():
    rng = np.random.default_rng(0)
    order = rng.permutation(40)
    x = np.linspace(0, 1, 40)[order]
    y = np.hstack([simulate_ar(rng, 40, 0.85, 6), rng.normal(size=(40, 2))])[order]
    results, independent, series = (
        kernel_test(x, y, serial=serial, rng=0) for serial in ("auto", False, True)
    )
    is_series = np.array([result.pvalue_if_series is None for result in results])
    assert is_series[:6].sum() >= 3
    assert not is_series[6:].any()
    expected = np.where(is_series, series.pvalue, independent.pvalue)
    np.testing.assert_allclose(results.pvalue, expected)
    for result, pvalue, flag in zip(results, independent.pvalue, is_series, strict=True):
        assert result.pvalue_if_independent == (pvalue if flag else None)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "max_size"), [(20, 0.5), (40, 0.25)])
def test_ar1_noise_has_bounded_size(n, max_size):
    """If the rows are assumed independent, both sizes are above 0.75."""
    y = simulate_ar(np.random.default_rng(0), n, 0.85, 200)
    assert np.mean(kernel_test(np.linspace(0, 1, n), y, rng=0).pvalue <= 0.05) < max_size


@pytest.mark.slow
def test_designed_experiment_keeps_most_of_its_power():
    x = np.linspace(0, 1, 20)
    y = np.random.default_rng(0).normal(1.5 * np.sin(2 * np.pi * x)[:, None], size=(20, 200))
    assert np.mean(kernel_test(x, y, rng=0).pvalue <= 0.05) > 0.72
