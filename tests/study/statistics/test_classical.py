"""The F test, Stute's test, order selection and the power envelope."""

import numpy as np
import pytest
from scipy import stats

from experiments.literal.classical import LITERAL_TESTS
from kernstop.study.statistics.envelope import Envelope
from kernstop.study.statistics.orthogonal_series import FTest, OrderSelection
from kernstop.study.statistics.stute import Stute

CLASSES = {"f_test": FTest, "stute": Stute, "order_selection": OrderSelection, "envelope": Envelope}
NULL_MODELS = ["zero", "constant", "linear", "quadratic"]

# R 4.2.2, lmtest 0.9.40:
#   set.seed(1); x <- round(rexp(20), 2)
#   y <- round(1 + x + 0.5 * sin(2 * x) + rnorm(20, sd = 0.5), 2); z <- round(rnorm(20), 2)
R_X, R_Y, R_Z = (
    np.array(text.split(), float)
    for text in (
        ".76 1.18 .15 .14 .44 2.89 1.23 .54 .96 .15 1.39 .76 1.24 4.42 1.05 1.04 1.88 .65 .34 .59",
        "1.64 2.42 1.49 1.34 2.23 3.62 2.8 2.52 2.08 .66 "
        "2.59 2.14 2.28 5.48 2.16 2.84 3.17 2.63 1.44 2.67",
        "-.28 1.76 .56 -.45 -.83 -1.17 -1.07 -1.56 1.16 .83 "
        "-.23 .27 -.38 2.44 -.8 -.05 .25 .62 -.17 -2.22",
    )
)


def generate_data(design, n=60):
    rng = np.random.default_rng(1)
    x = rng.random((n, 2)) if design == "two columns" else rng.exponential(size=n)
    if design == "tied":
        x = np.minimum(np.floor(4 * x), 7)
    signal = 0.4 * np.sin(4 * x.reshape(n, -1).sum(axis=1))
    return x, signal + rng.standard_normal(n), signal


def assert_matches_literal(name, design, null_model, sigma, **options):
    x, y, signal = generate_data(design)
    arguments = {"null_model": null_model, "sigma": sigma, "n_resamples": 49}
    actual = CLASSES[name](**options).test(x, y, signal=signal, rng=3, **arguments)
    if name == "envelope":
        options["f"] = signal
    expected = LITERAL_TESTS[name](x, y, np.random.default_rng(3), **arguments, **options)
    assert actual._asdict() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("sigma", [None, 1.3])
@pytest.mark.parametrize("null_model", NULL_MODELS)
@pytest.mark.parametrize("design", ["skewed", "tied"])
@pytest.mark.parametrize("name", CLASSES)
def test_matches_literal_implementation(name, design, null_model, sigma):
    assert_matches_literal(name, design, null_model, sigma)


@pytest.mark.parametrize("null_model", NULL_MODELS)
@pytest.mark.parametrize("name", ["f_test", "stute", "envelope"])
def test_matches_literal_implementation_for_two_columns(name, null_model):
    assert_matches_literal(name, "two columns", null_model, None)


@pytest.mark.parametrize("sigma", [None, 1.3])
def test_likelihood_ratio_criterion_matches_literal_implementation(sigma):
    options = {"criterion": "likelihood_ratio", "scale": "range", "max_order": 8}
    assert_matches_literal("order_selection", "skewed", "linear", sigma, **options)


@pytest.mark.parametrize(
    ("x", "degree", "expected"),
    [
        # resettest(y ~ x, power = 2:3)
        (R_X, 3, (1.58922989295, 0.234665935595)),
        # resettest(y ~ x, power = 2:5)
        (R_X, 5, (2.13836368657, 0.129796951116)),
        # resettest(y ~ x + z, power = 2:3, type = "regressor")
        (np.column_stack([R_X, R_Z]), 3, (1.81841492759, 0.185473443738)),
    ],
)
def test_f_test_matches_resettest(x, degree, expected):
    assert FTest(degree).test(x, R_Y, null_model="linear") == pytest.approx(expected, rel=1e-9)


def test_f_test_on_two_values_is_the_t_test():
    x, y = np.arange(20) % 2, R_Y
    assert FTest().test(x, y).pvalue == pytest.approx(stats.ttest_ind(y[::2], y[1::2]).pvalue)


def test_f_test_keeps_every_term_for_heavy_tailed_x():
    x = np.random.default_rng(0).lognormal(sigma=4, size=200)
    assert len(FTest().build_design(x).prepared) == 5


@pytest.mark.parametrize("name", CLASSES)
def test_result_is_invariant_to_the_null_mean_and_the_units_of_x(name):
    x, y, signal = generate_data("skewed")
    rng = np.random.default_rng(2)
    z, weights = rng.standard_normal(len(x)), rng.uniform(0.5, 2, len(x))
    arguments = {"null_model": "linear", "signal": signal, "covariates": z, "weights": weights}
    expected = CLASSES[name]().test(x, y, **arguments)
    actual = CLASSES[name]().test(1e6 + 1e3 * x, y + 5 - 3 * x + 2 * z, **arguments)
    assert actual == pytest.approx(expected, rel=1e-6)


def test_weighted_f_test_matches_weighted_polynomial_fits():
    x, y, _ = generate_data("skewed")
    weights = np.random.default_rng(2).uniform(0.5, 2, len(x))
    null_rss, rss = (np.polyfit(x, y, d, w=np.sqrt(weights), full=True)[1][0] for d in (1, 5))
    actual = FTest().test(x, y, null_model="linear", weights=weights).statistic
    assert actual == pytest.approx((null_rss - rss) / 4 / (rss / (len(x) - 6)))


def test_order_selection_has_the_published_critical_values():
    # Consentino and Claeskens (2010), Table 1, last row.
    pvalues = OrderSelection().compute_pvalues(np.array([6.7442, 4.1793, 3.2208]), None)
    assert pvalues == pytest.approx([0.01, 0.05, 0.1], rel=1e-4)


def test_envelope_is_defined_for_a_signal_in_the_null_model():
    x, y, _ = generate_data("skewed")
    results = [Envelope().test(x, y, null_model="linear", signal=s) for s in (0 * x, 1 + x)]
    assert results[0] == results[1]
    assert results[0].statistic != 0


@pytest.mark.parametrize(
    ("cls", "options", "x", "message"),
    [
        (FTest, {"degree": 2.5}, R_X, "degree must be an integer of at least 0; got 2.5"),
        (FTest, {"degree": 1}, R_X, "degree must add a term to null_model=linear.*got 1"),
        (FTest, {}, R_X[:6], "degree must leave a residual degree of freedom at n = 6; got 5"),
        (OrderSelection, {"max_order": 0}, R_X, "max_order must be an integer .* got 0"),
        (OrderSelection, {"criterion": "aic"}, R_X, "criterion must be .* got 'aic'"),
        (OrderSelection, {"scale": "none"}, R_X, "scale must be .* got 'none'"),
        (OrderSelection, {}, np.column_stack([R_X, R_Z]), "x must have one column .* got 2"),
        (OrderSelection, {}, np.arange(20) % 2, "x must have enough distinct values .* got 2"),
    ],
)
def test_invalid_option_or_design_is_refused(cls, options, x, message):
    with pytest.raises(ValueError, match=message):
        cls(**options).build_design(x, null_model="linear")
