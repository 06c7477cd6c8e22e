"""Inputs that once gave wrong results, and that no property of this suite covers."""

import numpy as np
import pytest
from helpers import is_within_error

from kernstop import check, kernel_test


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": np.ones(2000)}, {"groups": np.arange(2000) // 2}],
    ids=["rows", "weights", "groups"],
)
def test_wrong_glms_of_skewed_x_are_rejected(options):
    rng = np.random.default_rng(1)
    x = rng.lognormal(size=2000)
    counts = rng.poisson(1 + 30 * np.exp(-2 * x))
    events = rng.random(2000) < 0.03 + 0.94 / (1 + x**-4)
    assert kernel_test(x, counts, null="linear", family="poisson", rng=0, **options).pvalue < 1e-6
    assert kernel_test(x, events, null="linear", rng=0, **options).pvalue < 1e-6


def test_large_shift_and_large_difference_in_slope_are_detected_in_series():
    time, noise = np.arange(200), np.random.default_rng(1).normal(size=(200, 1))
    group, phase = np.divmod(time, 100)
    shifts = kernel_test(time, np.outer(group, [3, 30]) + noise, rng=0)
    slopes = kernel_test(phase, np.outer(group * phase / 100, [30, 300]) + noise, by=group, rng=0)
    assert max(*shifts.pvalue, *slopes.pvalue) < 0.05


def test_mortality_by_age_is_detected_in_every_replication():
    age, exposure = np.arange(50, 95), np.linspace(3000, 60, 45)
    deaths = np.random.default_rng(0).poisson(exposure * np.exp(0.11 * age - 11), (20, 45))
    results = kernel_test(age, deaths.T, family="poisson", offset=np.log(exposure), rng=0)
    assert results.pvalue.max() <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    "mean", [lambda x: 4.5 * np.log(x), lambda x: x / 5000], ids=["log", "line"]
)
def test_band_covers_curve_of_skewed_x(mean):
    rng = np.random.default_rng(1)
    is_covered = []
    for x in rng.lognormal(9, 1.2, (100, 1000)):
        curve = kernel_test(x, rng.normal(mean(x), 4), n_resamples=1, rng=rng).curve()
        is_covered.append(mean(curve["x"]).between(curve["low"], curve["high"]).all())
    assert is_within_error(np.mean(is_covered), len(is_covered), 0.95, 1), np.mean(is_covered)


@pytest.mark.slow
def test_check_absorbs_factor_with_20000_levels():
    rng = np.random.default_rng(0)
    g = np.arange(40_000) // 2
    x, z, noise = rng.normal(size=(3, 40_000))
    y = rng.normal(size=20_000)[g] + x + z**2 / 10 + noise
    checked = check("y ~ x + z + C(g)", {"x": x, "z": z, "g": g, "y": y}, n_resamples=199, rng=0)
    assert checked["z"].pvalue < 0.001 < checked["x"].pvalue
    assert checked["z"].covariates["C(g)"] == "20,000 categories"
