"""Size and power with covariates, families and weights, on independent replications."""

from functools import partial

import numpy as np
import pytest
from helpers import is_within_error
from scipy import stats
from scipy.special import expit

from kernstop import kernel_test
from kernstop.study.generators.models import draw_confounded_design

pytestmark = pytest.mark.slow


def estimate_rate(generators, replications, **options):
    """Return the rejection rate at level 0.05, cycling through one or more data generators."""
    rng = np.random.default_rng(0)
    generators = generators if isinstance(generators, list) else [generators]
    pvalues = []
    for index in range(replications):
        x, y, arguments = generators[index % len(generators)](rng)
        pvalues.append(kernel_test(x, y, rng=rng, n_resamples=99, **arguments | options).pvalue)
    return np.mean(np.array(pvalues) <= 0.05)


def assert_rate(generators, low=0.04, high=0.05, replications=300):
    assert is_within_error(estimate_rate(generators, replications), replications, low, high)


CONFOUNDERS = {
    "curved": lambda z: (z[:, 0], np.cos(1.5 * z[:, 0])),
    "single index": lambda z: (z.sum(axis=1), np.tanh(2 * z.sum(axis=1))),
    "product": lambda z: (z[:, 0] * z[:, 1],) * 2,
}


@pytest.mark.parametrize("name", CONFOUNDERS)
def test_smooth_adjustment_removes_nonlinear_confounding(name):
    def generate(rng, argument="covariates"):
        z = rng.normal(size=(600, 3))
        mean_x, mean_y = CONFOUNDERS[name](z)
        return rng.normal(mean_x, 0.7), rng.normal(2 * mean_y), {argument: z}

    assert_rate(generate, high=0.055)
    assert estimate_rate(partial(generate, argument="linear_covariates"), 30) > 0.5


def generate_logistic(rng):
    x = rng.normal(size=300)
    return x, rng.random(300) < expit(1.5 * x - 1), {"null": "linear"}


def generate_overdispersed_counts(rng):
    x = rng.normal(size=300)
    exposure = rng.uniform(0.2, 3, 300)
    y = rng.poisson(rng.gamma(1.5, exposure * np.exp(0.6 * x) / 1.5))
    return x, y, {"null": "linear", "family": "poisson", "offset": np.log(exposure)}


def generate_proportions(rng):
    x = rng.normal(size=300)
    trials = rng.integers(1, 30, 300)
    y = rng.binomial(trials, expit(1.5 * x)) / trials
    return x, y, {"null": "linear", "family": "binomial", "weights": trials}


@pytest.mark.parametrize(
    "generate", [generate_logistic, generate_overdispersed_counts, generate_proportions]
)
def test_correct_glm_has_nominal_size(generate):
    assert_rate(generate)
    assert not is_within_error(estimate_rate(generate, 100, family="gaussian"), 100, 0, 0.05)


def test_matched_pairs_have_nominal_size():
    def generate(rng):
        pair = np.arange(120) // 2
        risk = expit(rng.normal(size=60))[pair]
        return rng.random(120), rng.random(120) < risk, {"covariates": pair.astype(str)}

    assert_rate(generate, low=0.03)


def test_category_without_events_has_nominal_size():
    def generate(rng):
        site = np.array(list("abc" * 100))
        return rng.normal(size=300), (rng.random(300) < 0.3) & (site != "a"), {"covariates": site}

    assert_rate(generate)


def test_small_exposed_group_matches_exact_binomial_test():
    def generate(rng, risk):
        x = np.arange(3000) < 25
        return x, rng.random(3000) < np.where(x, risk, 0.04), {}

    exact_power = stats.binom.sf(3, 25, 0.2)
    assert_rate(partial(generate, risk=0.2), exact_power - 0.03, exact_power + 0.03)
    assert_rate(partial(generate, risk=0.04), low=0.015)


def test_precision_weights_increase_power():
    def generate(rng):
        x = rng.random(200)
        sd = rng.choice([0.3, 3], 200)
        return x, rng.normal(0.5 * x, sd), {"weights": sd**-2}

    assert estimate_rate(generate, 90) > 0.8
    assert estimate_rate(generate, 90, weights=None) < 0.3


def test_within_bin_slope_does_not_confound():
    def generate(rng):
        z = rng.lognormal(size=6000)
        return rng.normal(z, 0.5), rng.normal(1000 * z**2), {"covariates": z}

    assert_rate(generate, replications=200)


def generate_log_confounding(draw_covariate, shape, rng):
    z = draw_covariate(rng, shape)
    mean = np.log(z).reshape(len(z), -1).sum(axis=1)
    return rng.normal(mean, 0.5), rng.normal(mean), {"covariates": z}


def test_confounding_by_log_is_removed_in_tails():
    distributions = [
        lambda rng, n: rng.random(n),
        lambda rng, n: rng.gamma(1, size=n),
        lambda rng, n: 1 + rng.poisson(rng.lognormal(2, 2, n)),
    ]
    assert_rate([partial(generate_log_confounding, draw, 3000) for draw in distributions])


def test_three_skewed_covariates_get_log_terms():
    generate = partial(generate_log_confounding, lambda rng, n: rng.gamma(0.3, size=n), (200, 3))
    assert_rate(generate, 0.02, 0.07)


# Each entry draws a covariate, and maps it to the mean of both x and y.
WIDE_RANGES = [
    (lambda rng, n: rng.gamma(0.3, size=n), np.log),
    (lambda rng, n: rng.random(n) ** 12, lambda z: np.log(z) ** 2 / 50),
    (lambda rng, n: 10 ** -rng.uniform(0, 320, n), lambda z: -np.log10(z) / 100),
    (lambda rng, n: expit(rng.normal(0, 6, n)), lambda z: np.log(z / (1 - z))),
    (lambda rng, n: rng.random(n), np.reciprocal),
]


@pytest.mark.parametrize(("n", "replications"), [(150, 500), (6000, 200)])
def test_covariate_may_span_many_orders_of_magnitude(n, replications):
    def generate(draw_covariate, compute_mean, rng):
        z = draw_covariate(rng, n)
        mean = compute_mean(z)
        return rng.normal(mean, 0.5), rng.normal(mean), {"covariates": z}

    assert_rate([partial(generate, *pair) for pair in WIDE_RANGES], 0.02, 0.05, replications)


def test_step_that_is_weak_in_x_is_selected_on_y():
    def generate(rng):
        z = rng.normal(size=300)
        return rng.normal(z > 0.4), rng.normal(20 * (z > 0.4)), {"covariates": z}

    assert_rate(generate)


def test_common_step_is_not_a_group_difference():
    def generate(rng):
        x = rng.normal(size=1000)
        arm = rng.random(1000) < np.where(x > 0.4, 0.9, 0.2)
        return x, rng.normal(8 * (x > 0.4)), {"by": arm}

    assert_rate(generate, low=0.02, replications=200)


@pytest.mark.parametrize(("n", "replications"), [(600, 300), (6000, 200)])
def test_confounding_beyond_base_spline_is_removed(n, replications):
    def generate(compute_mean, rng):
        z = rng.uniform(0, 100, n).round(1)
        other = rng.normal(size=n)
        mean = compute_mean(z) + other
        return rng.normal(mean), rng.normal(mean), {"covariates": np.c_[other, z]}

    means = [
        lambda z: 3.0 * (z > 70),
        lambda z: 3.0 * (np.abs(z - 40) < 9),
        lambda z: 1.5 * np.cos(z / 2.8),
    ]
    assert_rate([partial(generate, mean) for mean in means], replications=replications)


@pytest.mark.parametrize(
    ("case", "n"), [("many_jumps", 200), ("oblique_jump", 200), ("collinear_log", 50)]
)
def test_rough_confounder_has_nominal_size(case, n):
    def generate(rng):
        columns = draw_confounded_design(n, rng, case)
        return columns["x"], rng.normal(columns["baseline"]), {"covariates": columns["covariates"]}

    assert_rate(generate, high=0.06)


def test_cluster_effects_are_rarely_selected_as_steps():
    rng = np.random.default_rng(0)
    groups = np.arange(900) // 30
    has_step = []
    for _ in range(100):
        z, x = rng.normal(size=(2, 30))[:, groups]
        result = kernel_test(
            rng.normal(x, 0.2), rng.normal(z), covariates=z, groups=groups, n_resamples=1, rng=0
        )
        has_step.append("step" in str(result.covariates))
    assert is_within_error(np.mean(has_step), 100, 0, 0.2)


def test_many_small_fixed_effects_have_nominal_size():
    def generate(rng):
        level = np.arange(450) // 3
        x = rng.normal(size=150)[level] + rng.random(450)
        y = rng.normal(rng.normal(size=150)[level] + level, 0.3 + x**2)
        return x, y, {"covariates": level.astype(str)}

    assert_rate(generate)


def test_fixed_effects_retain_power_for_linear_effect():
    def generate(rng):
        state = np.arange(1000) // 20
        x = rng.lognormal(size=50)[state] + 0.05 * rng.normal(size=1000)
        # Least squares has t = 4, and so 98% power.
        return x, rng.normal(2.6 * x), {"covariates": state.astype(str)}

    assert estimate_rate(generate, 100) > 0.85
