"""An overwhelming effect is always found, and the p-value does not rise as the effect grows."""

from itertools import product

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit

from kernstop import kernel_test

ROW_COUNT = 200
RESAMPLE_COUNT = 199
# About three Monte Carlo errors of a p-value near 0.01, from RESAMPLE_COUNT resamples.
PVALUE_TOLERANCE = 0.02
# Increasing effects on the scale of each family's link.
EFFECTS = {
    "gaussian": (3, 30, 3000),
    "poisson": (1.5, 3, 6),
    "binomial": (3, 5, 7),
    "proportion": (1.5, 4, 8),
}
TRIAL_COUNT = 200
# Clusters and a series exclude each other.
DEPENDENCES = ("independent", "clusters", "trend", "series")
COMBINATIONS = list(product(EFFECTS, (False, True), DEPENDENCES, (False, True)))


def simulate_response(response_type, predictor, rng):
    if response_type == "poisson":
        return rng.poisson(np.exp(3 + predictor))
    if response_type == "binomial":
        return rng.random(ROW_COUNT) < expit(predictor)
    if response_type == "proportion":
        return rng.binomial(TRIAL_COUNT, expit(predictor)) / TRIAL_COUNT
    return rng.normal(predictor)


def assert_monotonic_and_significant(pvalues):
    assert pvalues[-1] <= 0.01
    assert np.diff(pvalues).max() <= PVALUE_TOLERANCE


@pytest.mark.parametrize(
    ("response_type", "has_weights", "dependence", "has_covariate"), COMBINATIONS
)
def test_pvalue_falls_as_level_shift_grows(response_type, has_weights, dependence, has_covariate):
    rng = np.random.default_rng(0)
    time = np.arange(ROW_COUNT)
    x = time if dependence == "trend" else rng.normal(time, 10)
    covariate = rng.normal(size=ROW_COUNT)
    family = "binomial" if response_type == "proportion" else response_type
    options = {"family": family, "n_resamples": RESAMPLE_COUNT, "rng": 0}
    if has_weights:
        options["weights"] = rng.uniform(0.5, 2, ROW_COUNT)
    if has_covariate:
        options["covariates"] = covariate
    if dependence == "clusters":
        options["groups"] = time % 40
    if dependence in ("trend", "series"):
        options["time"] = time
    shift = (x > ROW_COUNT / 2) - 0.5
    predictors = [
        effect * shift + 0.3 * has_covariate * covariate for effect in EFFECTS[response_type]
    ]
    responses = [
        simulate_response(response_type, row, np.random.default_rng(1)) for row in predictors
    ]
    assert_monotonic_and_significant([kernel_test(x, y, **options).pvalue for y in responses])


SHAPES = {
    "level shift": lambda u: u > 0.5,
    "line": lambda u: u,
    "pulse": lambda u: (u > 0.3) & (u < 0.6),
    "narrow pulse": lambda u: (u > 0.42) & (u < 0.5),
    "kink": lambda u: np.abs(u - 0.4),
    "exponential": lambda u: np.exp(4 * (u - 1)),
}


@pytest.mark.parametrize("rho", [0, 0.6])
@pytest.mark.parametrize("design", ["trend", "by", "tied times"])
@pytest.mark.parametrize("shape", SHAPES)
def test_overwhelming_effect_in_series_is_detected(shape, design, rho):
    index = np.arange(ROW_COUNT)
    noise = lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=ROW_COUNT))
    level, time = np.divmod(index, ROW_COUNT if design == "trend" else ROW_COUNT // 2)
    signal = SHAPES[shape](time / time.max()) * (level if design == "by" else 1)
    options = {"by": level} if design == "by" else {"time": time}
    y = np.outer(signal, [100, 1000, 10**6]) + noise[:, None]
    result = kernel_test(time, y, n_resamples=RESAMPLE_COUNT, rng=0, **options)
    assert_monotonic_and_significant(result.pvalue)


def test_large_effect_of_intervention_indicator_is_detected():
    time = np.arange(ROW_COUNT)
    x = (time >= 120).astype(float)
    y = np.outer(x, [3, 30, 3000]) + np.random.default_rng(0).normal(size=(ROW_COUNT, 1))
    result = kernel_test(x, y, time=time, n_resamples=RESAMPLE_COUNT, rng=0)
    assert_monotonic_and_significant(result.pvalue)
