"""Rows with the same x that share noise are clustered on x."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from kernstop import NoteKind, check, kernel_test, run_study
from kernstop.inference.dataset import Dataset
from kernstop.inference.kernel.axis import Axis
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.shared_noise import (
    _compute_group_moments,
    _compute_row_moments,
    find_tied_columns,
)


def draw_schools(rng, school_sd=0.8, school_count=40, n=400):
    school = rng.integers(school_count, size=n)
    y = school_sd * rng.standard_normal(school_count)[school] + rng.standard_normal(n)
    return rng.standard_normal(school_count)[school], y


def draw_panel(rng, year_sd=0.5):
    site, year = np.divmod(np.arange(300), 20)
    y = rng.standard_normal(15)[site] + year_sd * rng.standard_normal(20)[year]
    return 2000 + year, y + rng.standard_normal(300), site


def has_shared_noise_note(result):
    return NoteKind.SHARED_NOISE in [note.kind for note in result.notes]


def rank_values(x):
    return np.unique_inverse(x).inverse_indices


def test_moments_equal_those_of_all_sign_patterns():
    rng = np.random.default_rng(0)
    basis = orthonormalise(rng.standard_normal((2, 6)))
    cells = np.arange(10) % 6
    row_scores = rng.standard_normal(10)
    rows = row_scores[:, None] * np.eye(6)[cells]
    for scores in rng.standard_normal((4, 6)), rng.standard_normal((9, 6)), rows:
        signs = np.array(list(itertools.product([-1, 1], repeat=len(scores))))
        statistics = np.square(project_off(basis, signs @ scores)).sum(axis=1)
        expected = pytest.approx([statistics.mean(), statistics.var()])
        assert list(_compute_group_moments(sparse.csr_array(scores), basis)) == expected
    assert np.ravel(_compute_row_moments(row_scores[None], cells, basis)) == expected


@pytest.mark.parametrize("variant", ["plain", "covariates", "weights", "binomial", "poisson"])
def test_school_level_x_gives_the_test_clustered_on_x(variant):
    rng = np.random.default_rng(0)
    x, y = draw_schools(rng)
    z = rng.uniform(1, 3, len(x))
    y, options = {
        "plain": (y, {}),
        "covariates": (y + z, {"covariates": z}),
        "weights": (y, {"weights": z}),
        "binomial": (y + z > 2, {"linear_covariates": z}),
        "poisson": (rng.poisson(z * np.exp(y)), {"family": "poisson", "offset": np.log(z)}),
    }[variant]
    result = kernel_test(x, y, rng=0, **options)
    groups = rank_values(x)
    expected = kernel_test(x, y, groups=groups, rng=0, **options)
    assert has_shared_noise_note(result)
    assert "clustered at 40 distinct values of x" in str(result)
    # Labels are numbered by first appearance, so the two tests use different signs.
    assert result.statistic == pytest.approx(expected.statistic, rel=1e-3)
    assert result.pvalue == pytest.approx(expected.pvalue, rel=0.5)


def test_band_is_clustered_on_x():
    x, y = draw_schools(np.random.default_rng(0))
    expected = kernel_test(x, y, groups=rank_values(x), rng=0).curve()
    pd.testing.assert_frame_equal(kernel_test(x, y, rng=0).curve(), expected, rtol=0.05)


def test_screen_agrees_with_single_tests():
    rng = np.random.default_rng(0)
    x, y = draw_schools(rng)
    responses = np.column_stack([rng.standard_normal((len(x), 3)), y, np.ones(len(x)), y + x])
    options = {"rng": 0, "n_resamples": 199}
    screen = kernel_test(x, responses, **options)
    assert has_shared_noise_note(screen[3])
    for index in 0, 1, 2, 3, 5:
        single = kernel_test(x, responses[:, index], **options)
        assert screen[index].noise_model == single.noise_model
        assert screen[index].pvalue == pytest.approx(single.pvalue, rel=1e-3)
        assert screen[index].effect_size == pytest.approx(single.effect_size, rel=1e-3)


def test_check_names_the_shared_variable():
    rng = np.random.default_rng(0)
    x, y = draw_schools(rng)
    frame = pd.DataFrame({"budget": x, "age": rng.random(len(x)), "y": y})
    checked = check("y ~ budget + age", frame, rng=0)
    assert has_shared_noise_note(checked.tested["budget"])
    assert not has_shared_noise_note(checked.tested["age"])
    assert "same budget" in str(checked)


def test_study_clusters_on_x():
    def draw_x(n, rng):
        return rng.random(40).repeat(n // 40)

    def draw_noise(x, rng):
        return rng.standard_normal(40).repeat(len(x) // 40) + rng.standard_normal(len(x))

    options = {"n": 400, "c": 0, "replications": 20, "n_jobs": 1, "calibration": "resample"}
    results = run_study(method=["adaptive"], x=draw_x, noise=draw_noise, **options)
    assert results.summary.rate.item() <= 0.25


@pytest.mark.parametrize("null", ["constant", "linear"])
@pytest.mark.parametrize("height", [10, 1000])
def test_large_step_is_detected(null, height):
    rng = np.random.default_rng(0)
    age = rng.integers(20, 40, 300)
    y = height * (age > 31) + rng.standard_normal(300)
    assert kernel_test(age, y, null=null, rng=0).pvalue < 0.001


@pytest.mark.parametrize(
    ("x", "groups"),
    [
        (np.arange(200), None),
        (np.arange(200) % 7, None),
        (np.maximum(np.arange(200), 100), None),
        (np.arange(200) // 5, np.arange(200) // 5),
    ],
    ids=["distinct", "few_values", "one_large_tie", "declared_groups"],
)
def test_column_without_repeats_in_different_units_is_not_examined(x, groups):
    data = Dataset(x[None], None, groups=groups)
    assert not find_tied_columns(data, [Axis(x, "rank")])


@pytest.mark.slow
@pytest.mark.parametrize("design", ["schools", "panel"])
def test_size_under_shared_noise(design):
    rng = np.random.default_rng(1)
    pvalues = []
    for _ in range(400):
        x, y, groups = draw_panel(rng) if design == "panel" else (*draw_schools(rng), None)
        pvalues.append(kernel_test(x, y, groups=groups, n_resamples=199, rng=rng).pvalue)
    assert np.mean(np.array(pvalues) <= 0.05) < 0.05 + 3 * 0.011 + 0.005


@pytest.mark.parametrize("value_count", [8, 12])
@pytest.mark.parametrize("null", ["constant", "linear"])
def test_few_values_with_an_ordinary_effect_are_not_clustered(value_count, null):
    x = np.linspace(0, 1, value_count).repeat(10)
    effects = np.column_stack([x / (x + 0.1), np.sin(6.3 * x), x > 0.7, np.exp(6 * x)])
    y = 1000 * effects + np.random.default_rng(0).normal(size=effects.shape)
    results = kernel_test(x, y, null=null, rng=0)
    assert not any(has_shared_noise_note(results[index]) for index in range(4))
    assert max(results.pvalue) <= 0.01


@pytest.mark.slow
def test_size_under_strong_shared_noise_on_twelve_values():
    rng = np.random.default_rng(2)
    x = np.arange(12).repeat(10)
    y = rng.normal(3 * rng.normal(size=(12, 400))[x])
    pvalues = np.asarray(kernel_test(x, y, n_resamples=199, rng=0).pvalue)
    assert np.mean(pvalues <= 0.05) < 0.075 + 3 * 0.013


def simulate_julys(rng, year_sd):
    days = pd.date_range("2000", "2014-12-31")
    days = days[days.month == 7]
    return days, rng.normal(year_sd * rng.normal(size=15)[days.year - 2000])


def test_seasons_with_separate_levels_are_clusters():
    days, y = simulate_julys(np.random.default_rng(0), 3)
    order = np.random.default_rng(1).permutation(len(y))
    result = kernel_test(days[order], y[order], rng=0)
    assert "15 distinct values of season" in result.noise_model
    expected = kernel_test(days, y, groups=days.year, rng=0)
    assert result.statistic == pytest.approx(expected.statistic, rel=1e-3)


@pytest.mark.slow
def test_size_holds_with_a_random_level_for_each_season():
    generators = np.random.default_rng(0).spawn(200)
    pvalues = [kernel_test(*simulate_julys(rng, 1), rng=rng).pvalue for rng in generators]
    assert np.mean(np.array(pvalues) <= 0.05) <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / 200)
