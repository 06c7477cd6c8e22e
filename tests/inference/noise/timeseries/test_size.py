"""Monte Carlo size and coverage of the test on series.

A rate pools batches that each have a new x, new noise and new resamples. The 20 responses of a
batch share its 499 resamples, which inflates the binomial variance by about 19/500.
"""

import numpy as np
import pytest
from helpers import is_within_error
from scipy.signal import lfilter
from series_helpers import DATES, simulate_ar, simulate_long_memory

from kernstop import kernel_test

pytestmark = pytest.mark.slow

BATCH_COUNT = 20
WORKING_DAYS = np.is_busday(DATES)


def simulate_groups(rng, n, rho):
    """Simulate two groups of `n` times, each long memory passed through an AR(1) filter."""
    groups = [lfilter([1], [1, -rho], simulate_long_memory(rng, n, 0.8), axis=0) for _ in range(2)]
    return np.tile(np.arange(n), 2), np.vstack(groups), {"by": np.arange(2 * n) // n}


# Each maps a generator to x, y and the keyword arguments.
SCENARIOS = {
    "AR(1) plus white": lambda rng: (DATES, rng.normal(simulate_ar(rng, 150, 0.8), 1.7), {}),
    "AR(2), linear": lambda rng: (DATES, simulate_ar(rng, 150, (0.4, 0.35)), {"null": "linear"}),
    "working days": lambda rng: (DATES[WORKING_DAYS], simulate_ar(rng, 150, 0.9)[WORKING_DAYS], {}),
    "tied times": lambda rng: (np.tile(DATES[:50], 3), simulate_ar(rng, 150, 0.7), {}),
    "30 years": lambda rng: ({"jahr": np.arange(1990, 2020)}, simulate_ar(rng, 30, 1), {}),
    "decimal years": lambda rng: ((1990 + np.r_[:36] / 12).round(2), simulate_ar(rng, 36, 0.7), {}),
    "fractional grid": lambda rng: (np.linspace(0, 1, 150), simulate_ar(rng, 150, 0.6), {}),
    "two random walks": lambda rng: (
        rng.normal(size=150).cumsum(),
        simulate_ar(rng, 150, 1),
        {"time": DATES},
    ),
    "date column": lambda rng: ({"x": rng.random(150), "t": DATES}, simulate_ar(rng, 150, 0.7), {}),
    "moving average": lambda rng: (
        DATES,
        lfilter(np.ones(7), 1, simulate_ar(rng, 160, 0), axis=0)[10:],
        {},
    ),
    "long memory": lambda rng: (np.arange(1000), simulate_long_memory(rng, 1000, 0.9), {}),
    "groups, long memory": lambda rng: simulate_groups(rng, 500, 0),
    "groups, long and short memory": lambda rng: simulate_groups(rng, 1000, 0.5),
    "binary": lambda rng: (DATES, simulate_ar(rng, 150, 0.8) > 0, {}),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_size_holds_where_assuming_independence_fails(name):
    batches = []
    for rng in np.random.default_rng(0).spawn(BATCH_COUNT):
        x, y, options = SCENARIOS[name](rng)
        batches.append(kernel_test(x, y, n_resamples=499, rng=rng, **options))
    pvalues = np.concatenate([batch.pvalue for batch in batches])
    assert is_within_error(np.mean(pvalues <= 0.05), len(pvalues), 0, 0.06)
    # These two need fewer replications, and the first reruns the test.
    assert np.mean([batch.pvalue_if_independent <= 0.05 for batch in batches[:8]]) > 0.3
    # Along time, the effect size is the fit's adjusted R², which is not net of serial noise.
    if "fitted noise" not in batches[0].calibration[0]:
        assert np.median([batch.effect_size for batch in batches[:8]]) < 0.1


@pytest.mark.parametrize(
    ("gaps", "white_sd"),
    [([1, 1, 1, 1, 3], 0), ([1, 2, 3, 2], 0), ([1], 3), ([4, 9, 1, 13, 7, 5, 2], 0)],
    ids=["working days", "half missing", "measurement noise", "no grid"],
)
def test_size_holds_for_two_smooth_series(gaps, white_sd):
    days = np.resize(gaps, 1000).cumsum()
    root = 0.95 ** (1 / np.mean(gaps))
    pvalues = []
    for rng in np.random.default_rng(0).spawn(BATCH_COUNT):
        series = simulate_ar(rng, days[-1] + 1, (2 * root, -(root**2)), 21)[days]
        y = rng.normal(series[:, 1:], white_sd)
        pvalues.extend(kernel_test(series[:, 0], y, time=days, n_resamples=499, rng=rng).pvalue)
    assert is_within_error(np.mean(np.array(pvalues) <= 0.05), len(pvalues), 0.04, 0.05)


def test_short_episode_in_long_series_is_detected_and_covered_by_band():
    day = np.arange(4000)
    x = ((day >= 1007) & (day < 1026)).astype(float)
    results = [
        kernel_test(x, rng.normal(1.5 * x), time=day, rng=rng)
        for rng in np.random.default_rng(0).spawn(100)
    ]
    assert np.mean([result.pvalue <= 0.01 for result in results]) > 0.8
    low, high = np.transpose([result.curve(at=[1]).to_numpy()[0, 2:4] for result in results])
    assert is_within_error(np.mean((low < 1.5) & (high > 1.5)), len(results), 0.95, 1)


def simulate_scaled_noise(rng):
    x = np.exp(simulate_ar(rng, 150, 0.5, 1))
    return x[:, 0], x * simulate_ar(rng, 150, 0.8, 4), DATES


def simulate_weekly_patterns(rng):
    series = rng.normal(rng.normal(size=(7, 5))[np.arange(150) % 7])
    return series[:, 0], series[:, 1:], DATES


def simulate_smooth_series_off_grid(rng):
    times = rng.exponential(size=150).cumsum()
    lags = np.abs(times[:, None] - times) / 10
    eigenvalues, eigenvectors = np.linalg.eigh((1 + lags) * np.exp(-lags))
    series = eigenvectors * np.sqrt(eigenvalues.clip(0)) @ rng.normal(size=(150, 5))
    return series[:, 0], series[:, 1:], times


@pytest.mark.parametrize(
    "simulate", [simulate_scaled_noise, simulate_weekly_patterns, simulate_smooth_series_off_grid]
)
def test_size_holds_for_noise_that_resembles_x(simulate):
    pvalues = []
    for rng in np.random.default_rng(0).spawn(40):
        x, y, time = simulate(rng)
        pvalues.extend(kernel_test(x, y, time=time, n_resamples=99, rng=rng).pvalue)
    assert is_within_error(np.mean(np.array(pvalues) <= 0.05), len(pvalues), 0, 0.07)
