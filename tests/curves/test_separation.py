"""Binomial and Poisson curves whose mean approaches a bound, where the likelihood is monotone."""

import numpy as np
import pytest
from helpers import is_within_error
from scipy.signal import lfilter
from scipy.special import expit, xlogy
from scipy.stats import norm

from kernstop import kernel_test
from kernstop.curves.bands import compute_likelihood_limits
from kernstop.curves.working_response import compute_working_residuals
from kernstop.inference.null.families import FAMILY_BY_NAME

pytestmark = pytest.mark.filterwarnings("error:.*local scoring")

ROW_COUNT = 120
# The intercept and the amplitude of a cosine on the link scale, and the inverse link.
EFFECTS = {"binomial": (0, 5, expit), "poisson": (-2, 4, np.exp)}


def estimate_curve(family, seed, is_series):
    """Return the curve of one sample, with the true mean in the column `truth`."""
    intercept, amplitude, inverse_link = EFFECTS[family]
    rng = np.random.default_rng([0, seed])
    x = rng.random(ROW_COUNT)
    predictor = intercept + amplitude * np.cos(2 * np.pi * x)
    options = {}
    if is_series:
        z = rng.normal(size=ROW_COUNT)
        z -= z.mean()
        predictor += 0.3 * z + lfilter([1], [1, -0.6], rng.normal(0, 0.25, ROW_COUNT))
        options = {"time": np.arange(ROW_COUNT), "covariates": z}
    mean = inverse_link(predictor)
    y = rng.binomial(1, mean) if family == "binomial" else rng.poisson(mean)
    curve = kernel_test(x, y, null="linear", family=family, n_resamples=1, rng=0, **options).curve()
    return curve.assign(truth=inverse_link(intercept + amplitude * np.cos(2 * np.pi * curve["x"])))


@pytest.mark.parametrize(("name", "expected"), [("binomial", 0.5 / 11), ("poisson", 0.5 / 10)])
def test_pseudo_counts_give_firth_estimate_without_events(name, expected):
    # An intercept has leverage 1/10 in each of 10 rows.
    residuals, _ = compute_working_residuals(
        FAMILY_BY_NAME[name], np.zeros(10), np.full(10, expected), np.ones(10), 1 / 20
    )
    np.testing.assert_allclose(residuals, 0, atol=1e-12)


@pytest.mark.parametrize("name", EFFECTS)
def test_limits_equal_likelihood_ratio_interval_of_one_sample(name):
    family = FAMILY_BY_NAME[name]
    size = 40
    events = np.array([1, 7, 20, 39])
    z = norm.ppf(0.975)
    half_widths = z / np.sqrt(size * family.compute_variance(events / size))
    limits = compute_likelihood_limits(family, family.apply_link(events / size), half_widths)

    def compute_loglikelihood(mean):
        remainder = xlogy(size - events, 1 - mean) if name == "binomial" else -size * mean
        return xlogy(events, mean) + remainder

    low, high = means = family.compute_mean(limits)
    assert ((low < events / size) & (events / size < high)).all()
    deviances = 2 * (compute_loglikelihood(events / size) - compute_loglikelihood(means))
    np.testing.assert_allclose(deviances, z**2)


def test_poisson_series_with_runs_of_zeros_does_not_diverge():
    # In this sample, the first iteration overfits the rows where the null mean is tiny.
    curve = estimate_curve("poisson", 13, is_series=True)
    assert curve["fit"].max() < 3 * curve["truth"].max()


@pytest.mark.slow
@pytest.mark.parametrize("is_series", [False, True])
@pytest.mark.parametrize("family", EFFECTS)
def test_band_covers_truth_and_excludes_null_near_separation(family, is_series):
    curves = [estimate_curve(family, seed, is_series) for seed in range(100, 160)]
    truth_coverage, null_coverage = (
        np.mean([curve[name].between(curve["low"], curve["high"]).all() for curve in curves])
        for name in ("truth", "null")
    )
    assert is_within_error(truth_coverage, len(curves), 0.95, 1)
    assert null_coverage < 0.15
