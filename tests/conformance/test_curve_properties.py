"""A curve passes through its data, and its band is comparable to a regression spline's."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.interpolate import BSpline
from scipy.linalg import toeplitz

from kernstop import check, kernel_test
from kernstop.study.generators.series import draw_fractional_gaussian_noise

ROW_COUNT = 360
CLUSTER_SIZE = 12
ROWS_PER_TIME = 3  # in a clustered series
SHARED_NOISE_SD = 0.3
# A band allows for long memory whenever the data do, so that is the noise of the reference.
HURST = 0.85
POINTS = np.linspace(0.1, 0.9, 5)
SPLINE_KNOTS = np.r_[0, 0, 0, np.linspace(0, 1, 5), 1, 1, 1]
FAMILIES = {
    "gaussian": sm.families.Gaussian(),
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
}
INTERCEPTS = {"gaussian": 100, "binomial": 0.3, "poisson": 2}
# The formula term for each covariate. Factor `g` has one level per cluster.
COVARIATE_TERMS = {None: "", "z": " + z", "g": " + C(g)"}


def generate_frame(rng, family, is_weighted, is_clustered, is_series, covariate):
    """Return rows whose `y` is the mean of `w` observations."""
    cluster = np.arange(ROW_COUNT) // CLUSTER_SIZE
    x, z = rng.random((2, ROW_COUNT))
    weights = rng.integers(1, 10, ROW_COUNT) if is_weighted else np.ones(ROW_COUNT, int)
    predictor = INTERCEPTS[family] + 0.7 * np.sin(5 * x) + (covariate == "z") * (z - 0.5)
    if (is_clustered and not is_series) or covariate == "g":
        predictor += rng.normal(0, SHARED_NOISE_SD, cluster.max() + 1)[cluster]
    time = np.arange(ROW_COUNT) // (ROWS_PER_TIME if is_clustered else 1)
    if is_series:
        series = draw_fractional_gaussian_noise(np.unique(time), rng, HURST)
        predictor += SHARED_NOISE_SD * series[time]
    mean = FAMILIES[family].link.inverse(predictor)
    if family == "gaussian":
        y = rng.normal(mean, weights**-0.5)
    elif family == "binomial":
        y = rng.binomial(weights, mean) / weights
    else:
        y = rng.poisson(weights * mean) / weights
    return pd.DataFrame({"x": x, "y": y, "z": z, "w": weights, "g": cluster.astype(str), "t": time})


def compute_serial_covariance(design, weights, time):
    """Return the covariance that the true correlation between rows adds to the coefficients."""
    powers = np.abs(np.arange(-1, time.max() + 2)) ** (2 * HURST)
    correlation = toeplitz(np.diff(powers, 2) / 2)[np.ix_(time, time)] - np.eye(len(time))
    influence = np.linalg.solve(design.T * weights @ design, design.T * weights)
    return SHARED_NOISE_SD**2 * influence @ correlation @ influence.T


def fit_reference_spline(frame, family, is_clustered, is_series, covariate):
    """Return a cubic B-spline's fit and Bonferroni half-widths at POINTS, on the link scale."""
    adjustment = np.empty((ROW_COUNT, 0))
    if covariate:
        adjustment = pd.get_dummies(frame[[covariate]], drop_first=True).to_numpy(float)
    design = np.hstack([BSpline.design_matrix(frame["x"], SPLINE_KNOTS, 3).toarray(), adjustment])
    options = {"cov_type": "HC0"}
    if is_clustered and not is_series:
        options = {"cov_type": "cluster", "cov_kwds": {"groups": pd.factorize(frame["g"])[0]}}
    model = sm.GLM(frame["y"].to_numpy(), design, FAMILIES[family], var_weights=frame["w"])
    fit = model.fit(**options)
    weights = frame["w"].to_numpy() * model.family.weights(fit.mu)
    covariance = fit.cov_params()
    if is_series:
        covariance = covariance + compute_serial_covariance(design, weights, frame["t"].to_numpy())
    basis = BSpline.design_matrix(POINTS, SPLINE_KNOTS, 3).toarray()
    # Covariates are fixed at their means under the IRLS weights.
    means = np.average(adjustment, axis=0, weights=weights)
    rows = np.hstack([basis, np.tile(means, (len(POINTS), 1))])
    standard_errors = np.sqrt(np.vecdot(rows @ covariance, rows))
    return rows @ fit.params, stats.norm.isf(0.025 / basis.shape[1]) * standard_errors


def compute_curve(entry_point, frame, family, is_weighted, is_clustered, is_series, covariate):
    options = {"family": family, "n_resamples": 1, "rng": 0}
    columns = {"weights": "w"} if is_weighted else {}
    if is_series:
        columns["time"] = "t"  # rows that share a time are a cluster, and `groups` is refused
    elif is_clustered:
        columns["groups"] = "g"
    if entry_point == "check":
        result = check("y ~ x" + COVARIATE_TERMS[covariate], frame, **columns, **options)
    else:
        options |= {name: frame[column] for name, column in columns.items()}
        covariates = frame[[covariate]] if covariate else None
        result = kernel_test(frame["x"], frame["y"], covariates=covariates, **options)
    return result.curve("x", at=POINTS)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("entry_point", ["kernel_test", "check"])
@pytest.mark.parametrize(
    ("family", "is_weighted", "is_clustered", "is_series", "covariate"),
    list(product(FAMILIES, [False, True], [False, True], [False, True], COVARIATE_TERMS)),
)
def test_curve_agrees_with_regression_spline(
    entry_point, family, is_weighted, is_clustered, is_series, covariate
):
    scenario = (family, is_weighted, is_clustered, is_series, covariate)
    frame = generate_frame(np.random.default_rng(0), *scenario)
    curve = compute_curve(entry_point, frame, *scenario)
    expected, expected_half_widths = fit_reference_spline(
        frame, family, is_clustered, is_series, covariate
    )
    fit, low, high = FAMILIES[family].link(curve[["fit", "low", "high"]].to_numpy().T)
    np.testing.assert_array_less(np.abs(fit - expected), expected_half_widths)
    np.testing.assert_array_less(np.abs(np.log((high - low) / 2 / expected_half_widths)), np.log(3))
