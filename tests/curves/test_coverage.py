"""The coverage of bands and the size of group comparisons, on independent replications."""

import numpy as np
import pytest
from helpers import is_within_error
from scipy.signal import lfilter
from scipy.special import expit

from kernstop import kernel_test

pytestmark = pytest.mark.slow

GROUPS = np.arange(200) // 5
# Each entry has a response generator, the inverse link, and options for kernel_test.
SCENARIOS = {
    "heteroscedastic": (lambda rng, x, f: rng.normal(f, 0.2 + x), lambda f: f, {}),
    "groups": (
        lambda rng, x, f: rng.normal(f + rng.normal(size=40)[GROUPS], 0.5),
        lambda f: f,
        {"groups": GROUPS},
    ),
    "binomial": (lambda rng, x, f: rng.random(200) < expit(f), expit, {}),
    "poisson": (
        lambda rng, x, f: rng.poisson(3 * np.exp(f)),
        np.exp,
        {"family": "poisson", "offset": np.full(200, np.log(3))},
    ),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_band_covers_true_curve_and_excludes_null(name):
    generate_response, inverse_link, options = SCENARIOS[name]
    rng = np.random.default_rng(0)
    covers_truth = []
    covers_null = []
    for _ in range(150):
        x = np.sort(rng.random(200))
        y = generate_response(rng, x, 1.5 * np.sin(5 * x))
        curve = kernel_test(x, y, n_resamples=1, rng=rng, **options).curve()
        truth = inverse_link(1.5 * np.sin(5 * curve["x"]))
        covers_truth.append(truth.between(curve["low"], curve["high"]).all())
        covers_null.append(curve["null"].between(curve["low"], curve["high"]).all())
    assert is_within_error(np.mean(covers_truth), 150, 0.93, 1)
    assert np.mean(covers_null) < 0.2


def test_parallel_curves_have_nominal_size_with_unequal_designs_and_variances():
    rng = np.random.default_rng(0)
    arm = np.arange(240) % 2
    pvalues = []
    for _ in range(400):
        x = np.where(arm, rng.beta(3, 2, 240), rng.beta(2, 4, 240))
        y = rng.normal(np.cos(4 * np.pi * x) + 2 * arm, np.where(arm, 1, 0.3))
        pvalues.append(kernel_test(x, y, by=arm, n_resamples=99, rng=rng).pvalue)
    assert is_within_error(np.mean(np.array(pvalues) <= 0.05), 400, 0.04, 0.055)


@pytest.mark.parametrize(
    ("times", "autocorrelation"),
    [(np.arange(80), 1), (np.linspace(0, 1, 100), 0.8)],
    ids=["random walks", "AR(1) on a fractional grid"],
)
def test_independent_series_have_nominal_size(times, autocorrelation):
    rng = np.random.default_rng(0)
    arm = np.repeat([0, 1], len(times))
    results = []
    for _ in range(200):
        y = lfilter([1], [1, -autocorrelation], rng.normal(size=(2, len(times)))).ravel()
        results.append(kernel_test(np.tile(times, 2), y, by=arm, n_resamples=99, rng=rng))
    assert is_within_error(np.mean([result.pvalue <= 0.05 for result in results]), 200, 0, 0.06)
    if autocorrelation == 1:
        assert np.mean([result.pvalue_if_independent <= 0.05 for result in results]) > 0.8


@pytest.mark.parametrize(
    ("generate_x", "compute_mean", "compute_noise_sd"),
    [
        (lambda rng: rng.lognormal(0, 1.2, 200), np.sqrt, lambda x: x),
        (lambda rng: -rng.lognormal(0, 1.2, 2000), lambda x: 0 * x, lambda x: 0.2 - x),
        (lambda rng: rng.exponential(size=2000), np.log, np.ones_like),
        (lambda rng: -rng.random(2000), lambda x: np.log(-x), np.ones_like),
    ],
    ids=["noisy right tail", "noisy left tail", "pole on the left", "pole on the right"],
)
def test_band_covers_curve_at_extreme_rows(generate_x, compute_mean, compute_noise_sd):
    rng = np.random.default_rng(0)
    covers_truth = []
    for _ in range(120):
        x = generate_x(rng)
        y = rng.normal(compute_mean(x), compute_noise_sd(x))
        curve = kernel_test(x, y, n_resamples=1, rng=rng).curve()
        covers_truth.append(compute_mean(curve["x"]).between(curve["low"], curve["high"]).all())
    assert is_within_error(np.mean(covers_truth), 120, 0.92, 1)
