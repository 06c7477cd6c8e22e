"""Large effects in a series: their noise model and effect size, and nulls that resemble them."""

import numpy as np
import pytest
from helpers import is_within_error
from series_helpers import make_intercept, simulate_ar

from kernstop import kernel_test
from kernstop.inference.noise.timeseries.dominant_effect import DominantEffectTest
from kernstop.inference.noise.timeseries.effect_terms import EffectTerms
from kernstop.inference.noise.timeseries.series import STRONG_CORRELATION_NOTE
from kernstop.inference.noise.timeseries.timeline import Timeline


def compute_bounds(x, y):
    timeline = Timeline(np.arange(len(x), dtype=float))
    terms = EffectTerms(timeline, x[None], None, None)
    capped = timeline.is_increasing_in_time(x)
    test = DominantEffectTest(timeline, make_intercept(len(x)), terms, capped=capped)
    return test.run(y, y - y.mean(axis=1, keepdims=True)).pvalue_bounds


def test_large_level_shift_is_not_reported_as_noise():
    time = np.arange(200)
    result = kernel_test(time, np.random.default_rng(0).normal(30.0 * (time >= 100)), rng=0)
    assert result.pvalue <= 0.001
    assert STRONG_CORRELATION_NOTE.text not in str(result.notes)
    assert result.effect_size > 0.8


def test_effect_size_of_trend_is_variance_explained_by_fit():
    rng = np.random.default_rng(0)
    year = np.arange(1880, 2020)
    trend = ((year - 1880) / 140)[:, None] ** 3
    y = rng.normal(trend, 0.09, (140, 10)) + 0.04 * simulate_ar(rng, 140, 0.6, 10)
    for column in y.T:
        result = kernel_test(year, column, n_resamples=99, rng=0)
        explained = 1 - np.var(column - result.fitted) / np.var(column)
        assert result.effect_size == pytest.approx(explained, abs=0.02)
        assert result.effect_size > 0.6


def test_large_shift_that_levels_share_is_not_a_difference():
    rng = np.random.default_rng(0)
    time = np.concatenate([np.arange(100), np.arange(30, 100)])
    level = np.arange(170) >= 100
    y = rng.normal(100.0 * (time[:, None] > 60), size=(170, 10))
    assert not kernel_test(time, y, by=level, n_resamples=99, rng=0).pvalue_is_bound.any()


@pytest.mark.parametrize(("start", "stop"), [(19, 27), (5, 35), (30, 34)])
def test_first_selected_term_is_the_pulse(start, stop):
    time = np.arange(45.0)
    pulse = (time >= start) & (time < stop)
    y = np.random.default_rng(0).normal(30.0 * pulse)
    terms = EffectTerms(Timeline(time), time[None], None, None)
    first, *_ = terms.select_forward(y - y.mean(), make_intercept(45), 4)
    assert abs(np.corrcoef(first.basis[0], pulse)[0, 1]) == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "stop", "min_powers"),
    [(23, 45, {2: 0.55, 3: 0.7, 4: 0.8, 10: 0.97}), (19, 27, {3: 0.3, 6: 0.93, 30: 0.97})],
    ids=["level shift", "pulse"],
)
def test_power_grows_with_effect_in_short_series(start, stop, min_powers):
    time = np.arange(45)
    signal = ((time >= start) & (time < stop))[:, None]
    noise = np.random.default_rng(0).normal(size=(45, 100))
    powers = [
        np.mean(kernel_test(time, size * signal + noise, n_resamples=199, rng=0).pvalue <= 0.05)
        for size in min_powers
    ]
    assert np.all(np.array(powers) >= list(min_powers.values()))
    assert np.diff(powers).min() >= 0


STEPS = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "t3": lambda rng, shape: rng.standard_t(3, shape),
    "mostly zero": lambda rng, shape: rng.normal(size=shape) * (rng.random(shape) < 0.15),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", STEPS)
def test_random_walk_is_rarely_a_dominant_effect(name):
    y = STEPS[name](np.random.default_rng(0), (500, 45)).cumsum(axis=1)
    bounds = compute_bounds(np.arange(45.0), y)
    assert is_within_error(np.mean(bounds <= 0.05), len(bounds), 0, 0.01)


@pytest.mark.slow
def test_volatile_episode_is_rarely_a_dominant_effect():
    time = np.arange(45.0)
    scale = np.where(np.abs(time - 22) < 5, 5, 1)
    bounds = compute_bounds(time, np.random.default_rng(0).normal(0, scale, (600, 45)))
    assert is_within_error(np.mean(bounds <= 0.05), len(bounds), 0, 0.015)


@pytest.mark.slow
def test_noise_proportional_to_x_is_rarely_a_dominant_effect():
    rng = np.random.default_rng(0)
    log_x = simulate_ar(rng, 60, 0.8, 300).T
    noise = simulate_ar(rng, 60, 0.7, 300).T
    x = np.exp(log_x / log_x.std())
    bounds = np.concatenate(list(map(compute_bounds, x, (x * noise)[:, None], strict=True)))
    assert is_within_error(np.mean(bounds <= 0.05), len(bounds), 0, 0.01)
    assert np.count_nonzero(bounds < 1e-4) <= 1


def test_large_level_shift_is_detected_in_noise_whose_scale_grows():
    time = np.arange(100.0)
    y = np.random.default_rng(0).normal(15.0 * (time >= 50), 0.2 + 2 * (time / 99) ** 2, (5, 100))
    assert compute_bounds(time, y).max() < 1e-4


@pytest.mark.slow
def test_random_walk_with_volatile_episode_is_rarely_a_dominant_effect():
    time = np.arange(200.0)
    scale = np.where(np.abs(time - 100) < 20, 5, 1)
    y = np.random.default_rng(0).normal(0, scale, (200, 200)).cumsum(axis=1)
    bounds = compute_bounds(time, y)
    assert is_within_error(np.mean(bounds <= 0.05), len(bounds), 0, 0.01)
    assert bounds.min() > 1e-4
