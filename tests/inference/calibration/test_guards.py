"""Size and power under the noise distributions for which the resampling safeguards exist.

A scenario takes a generator, and returns x, a function that draws y, and options of the test.
"""

from functools import partial

import numpy as np
import pytest

from kernstop import kernel_test
from kernstop.inference import choices
from kernstop.inference.calibration import resampling, wild_bootstrap
from kernstop.inference.linalg.least_squares import compute_leverages
from kernstop.study.generators import covariates, noises, signals, x_distributions

N = 200
LEVEL = 0.05


def estimate_rejection_rate(scenario, replications=100, response_count=20, level=LEVEL, **options):
    """Return the rate and its standard error over independent replications.

    The responses of one replication share x and resamples, so they count as one observation.
    """
    rng = np.random.default_rng(0)
    rates = []
    for _ in range(replications):
        x, draw_response, scenario_options = scenario(rng)
        y = np.column_stack([draw_response(x, rng) for _ in range(response_count)])
        results = kernel_test(x, y, rng=rng, **{"n_resamples": 199} | scenario_options | options)
        rates.append(np.mean(results.pvalue <= level))
    return np.mean(rates), np.std(rates, ddof=1) / np.sqrt(replications)


def assert_size(scenario, low=0.045, high=0.055, **options):
    rate, error = estimate_rejection_rate(scenario, **options)
    assert error < 0.008
    assert low - 3 * error <= rate <= high + 3 * error


def make_singleton_category(rng):
    x = rng.random(N)
    return (
        x,
        noises.draw_gaussian_noise,
        {"covariates": covariates.build_singleton_category(x, rng)},
    )


def make_proportional_noise(rng, n=N, log_sd=1.0, null="linear"):
    return rng.lognormal(0, log_sd, n), noises.draw_proportional_noise, {"null": null}


def make_heteroscedastic_noise(rng):
    return rng.random(N), partial(noises.draw_heteroscedastic_noise, skewed=False), {}


def make_skewed_noise(rng):
    return rng.random(N), partial(noises.draw_heteroscedastic_noise, skewed=True), {}


def make_lognormal_noise(rng):
    return rng.random(50), noises.draw_lognormal_heteroscedastic_noise, {}


def make_rare_events(rng, effect=0.0, family="auto"):
    def draw_response(x, rng):
        return (rng.random(N) < 0.05 + effect * x).astype(float)

    return np.arange(N) < 20, draw_response, {"family": family}


def make_rare_counts(rng, effect=0.0):
    return np.arange(1000) < 20, lambda x, rng: rng.poisson(0.05 + effect * x), {}


def make_clusters(rng, n=N, null="constant"):
    x = x_distributions.draw_clustered_x(n, rng, 5)
    options = {"groups": np.arange(n) // 5, "null": null}
    return x, lambda x, rng: noises.draw_clustered_noise(x, rng, 5, 0.5), options


def make_dominant_cluster(rng, cluster_count=60, effect=0.0):
    """The first cluster has half of the rows, and each other cluster has five."""
    half = 5 * (cluster_count - 1)
    groups = np.append(np.zeros(half, int), 1 + np.arange(half) // 5)

    def draw_response(x, rng):
        return rng.normal(rng.normal(size=cluster_count)[groups] + effect * np.cos(3 * np.pi * x))

    return rng.random(cluster_count)[groups], draw_response, {"groups": groups, "null": "linear"}


def make_zero_inflated_noise(rng):
    def draw_response(x, rng):
        probability = 0.05 + 0.6 * x
        return (rng.random(N) < probability) * rng.exponential(size=N) / probability

    return rng.random(N), draw_response, {}


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario",
    [
        make_singleton_category,
        make_proportional_noise,
        make_heteroscedastic_noise,
        make_clusters,
        make_dominant_cluster,
    ],
)
def test_default_method_has_nominal_size(scenario):
    assert_size(scenario)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "effect"),
    [
        (make_rare_events, 0.35),
        (make_rare_counts, 0.75),
        (partial(make_dominant_cluster, cluster_count=600), 0.5),
    ],
    ids=["rare_events", "rare_counts", "dominant_cluster"],
)
def test_conservative_scenarios_keep_size_and_power(scenario, effect):
    assert_size(scenario, 0, LEVEL, replications=60)
    power, _ = estimate_rejection_rate(partial(scenario, effect=effect), 20, 5)
    assert power > 0.5


@pytest.mark.slow
@pytest.mark.parametrize(("level", "max_size"), [(LEVEL, 0.055), (0.01, 0.016)])
@pytest.mark.parametrize(
    "scenario", [make_skewed_noise, make_lognormal_noise, make_zero_inflated_noise]
)
def test_skewed_heteroscedastic_noise_keeps_size(scenario, level, max_size):
    # The variance bounds apply to the data alone, so the test may be conservative.
    assert_size(scenario, level / 2, max_size, level=level)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["es", "cv_ridge", "theory_es"])
@pytest.mark.parametrize("scenario", [make_heteroscedastic_noise, make_clusters])
def test_single_stop_methods_have_nominal_size(scenario, method):
    assert_size(scenario, method=method, n_resamples=19, replications=200, response_count=8)


def compute_least_squares_errors(null_basis, residuals):
    return residuals / (1 - compute_leverages(null_basis))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "module", "safeguard", "replacement"),
    [
        (partial(make_rare_events, family="gaussian"), resampling, "VARIANCE_FLOOR", 0),
        (
            partial(make_proportional_noise, n=600, log_sd=1.5),
            choices,
            "compute_mallows_weights",
            lambda *_: None,
        ),
        (make_zero_inflated_noise, resampling, "compute_semivariance_residuals", lambda *_: None),
        (make_lognormal_noise, resampling, "SKEWNESS_INFLATION", 0),
        (
            partial(make_proportional_noise, n=50, log_sd=3, null="constant"),
            wild_bootstrap,
            "compute_huber_errors",
            compute_least_squares_errors,
        ),
    ],
    ids=[
        "variance_floor",
        "mallows_weights",
        "semivariance_floor",
        "skewness_floor",
        "huber_errors",
    ],
)
def test_size_depends_on_safeguard(scenario, module, safeguard, replacement, monkeypatch):
    assert_size(scenario, 0, 0.06)
    monkeypatch.setattr(module, safeguard, replacement)
    rate, error = estimate_rejection_rate(scenario)
    assert rate > 0.06 + 3 * error


@pytest.mark.slow
def test_gaussian_limit_has_nominal_size_at_its_smallest_n():
    def make_scenario(rng):
        return rng.random(choices.MAX_WILD_BOOTSTRAP_UNITS + 1), noises.draw_gaussian_noise, {}

    assert_size(make_scenario, LEVEL, LEVEL, replications=200)


def test_enumerated_sign_patterns_make_pvalue_independent_of_seed():
    rng = np.random.default_rng(0)
    x = rng.random(60)
    y = rng.normal(2 * x)
    options = {"groups": np.arange(60) // 5, "n_resamples": 9999}
    first, second = (kernel_test(x, y, rng=seed, **options) for seed in (1, 2))
    assert first.pvalue == second.pvalue
    assert "all 2,048 patterns" in first.calibration


def test_four_clusters_cannot_reject():
    rng = np.random.default_rng(0)
    x, draw_noise, options = make_clusters(rng, 20, "linear")
    y = np.column_stack([draw_noise(x, rng) + effect * x**2 for effect in range(200)])
    assert kernel_test(x, y, rng=0, **options).pvalue.min() >= 1 / 8


def test_rank_scale_keeps_power_with_an_outlier_in_x():
    def make_scenario(rng):
        x = x_distributions.draw_x_with_outlier(N, rng, 1e6)
        return x, lambda x, rng: rng.normal(signals.compute_cosine(x, 4) / 2), {}

    assert estimate_rejection_rate(make_scenario, 20, 8)[0] > 0.75
    assert estimate_rejection_rate(make_scenario, 20, 8, scale="range")[0] < 0.1
