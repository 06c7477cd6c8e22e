"""The smoothing-based competitors as vectorised n × n formulas, with their default settings."""

import numpy as np
from scipy import stats

NULL_COLUMN_COUNTS = {"zero": 0, "constant": 1, "linear": 2, "quadratic": 3}


def standardise_columns(x):
    x = np.reshape(x, (len(x), -1))
    return (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)


def build_null_design(x, null_model, covariates):
    x = standardise_columns(x)
    powers = [np.ones((len(x), 1)), x, x**2][: NULL_COLUMN_COUNTS[null_model]]
    return np.column_stack([x[:, :0], *powers, *([] if covariates is None else [covariates])])


def compute_residuals(design, y):
    """Return the least-squares residuals of `y`, or of each of its rows."""
    return y - (y @ np.linalg.pinv(design).T) @ design.T


def build_kernel_matrix(x, bandwidth):
    """Return exp(−‖xᵢ − xⱼ‖² / 2h²) for standardised x, and h."""
    x = standardise_columns(x)
    n, column_count = x.shape
    bandwidth = bandwidth or 1.06 * n ** (-1 / (4 + column_count))
    squared_distances = sum(np.subtract.outer(column, column) ** 2 for column in x.T / bandwidth)
    return np.exp(-0.5 * squared_distances), bandwidth


def compute_monte_carlo_pvalue(statistic, null_statistics):
    return (1 + np.sum(null_statistics >= statistic)) / (1 + len(null_statistics))


def run_zheng(x, y, rng, null_model, sigma, n_resamples, covariates=None, bandwidth=None):
    residuals = compute_residuals(build_null_design(x, null_model, covariates), y)
    kernel, _ = build_kernel_matrix(x, bandwidth)
    np.fill_diagonal(kernel, 0)
    variance = 2 * residuals**2 @ kernel**2 @ residuals**2
    statistic = residuals @ kernel @ residuals / np.sqrt(variance)
    return {"pvalue": stats.norm.sf(statistic), "statistic": statistic}


def run_hardle_mammen(x, y, rng, null_model, sigma, n_resamples, covariates=None, bandwidth=None):
    design = build_null_design(x, null_model, covariates)
    residuals = compute_residuals(design, y)
    kernel, bandwidth = build_kernel_matrix(x, bandwidth)
    smoother = kernel / kernel.sum(axis=1, keepdims=True)
    factor = bandwidth ** (standardise_columns(x).shape[1] / 2)
    statistic = factor * np.sum((smoother @ residuals) ** 2)
    root = np.sqrt(5)
    is_negative = rng.random((n_resamples, len(y))) < (5 + root) / 10
    multipliers = np.where(is_negative, (1 - root) / 2, (1 + root) / 2)
    resamples = compute_residuals(design, multipliers * residuals)
    null_statistics = factor * np.sum((resamples @ smoother.T) ** 2, axis=1)
    pvalue = compute_monte_carlo_pvalue(statistic, null_statistics)
    return {"pvalue": pvalue, "statistic": statistic}


def run_glrt(x, y, rng, null_model, sigma, n_resamples, covariates=None, bandwidth=None):
    residuals = compute_residuals(build_null_design(x, null_model, covariates), y)
    kernel, bandwidth = build_kernel_matrix(x, bandwidth)
    x = standardise_columns(x)[:, 0]
    differences = x - x[:, None]
    first_order = kernel * differences
    s1 = first_order.sum(axis=1, keepdims=True)
    s2 = (first_order * differences).sum(axis=1, keepdims=True)
    # Where no other value of x has any weight, the fit is the local mean.
    weights = np.where(s2 > 0, kernel * s2 - first_order * s1, kernel)
    fitted = weights @ residuals / weights.sum(axis=1)
    statistic = len(y) / 2 * np.log(np.sum(residuals**2) / np.sum((residuals - fitted) ** 2))
    # K(0) − ½∫K² and ∫(K − ½K∗K)² for the standard normal density K.
    c_k = stats.norm.pdf(0) - stats.norm.pdf(0, scale=np.sqrt(2)) / 2
    r_k = c_k / (stats.norm.pdf(0, scale=np.sqrt([2, 3, 4])) @ [1, -1, 1 / 4])
    pvalue = stats.chi2.sf(r_k * statistic, r_k * c_k * np.ptp(x) / bandwidth)
    return {"pvalue": pvalue, "statistic": statistic}


def build_spline_basis(x, null_model, knots):
    """Return the truncated powers of the null's degree, and a constant for the zero null."""
    x = standardise_columns(x)
    values = np.unique(x)
    knots = min(knots, len(values) - 1)
    # Quantiles by index, so that rounding cannot move a knot that equals a value of x.
    indices = np.arange(1, knots + 1) * (len(values) - 1) / (knots + 1)
    differences = x - np.interp(indices, np.arange(len(values)), values)
    basis = (differences > 0) * differences ** max(NULL_COLUMN_COUNTS[null_model] - 1, 0)
    return np.column_stack([np.ones(len(x)), basis]) if null_model == "zero" else basis


def run_rlrt(x, y, rng, null_model, sigma, n_resamples, covariates=None, knots=20):
    design = build_null_design(x, null_model, covariates)
    residuals = compute_residuals(design, y)
    residual_df = len(y) - np.linalg.matrix_rank(design)
    basis = compute_residuals(design, build_spline_basis(x, null_model, knots).T).T
    # One eigendecomposition of the n × n covariance serves every variance ratio.
    eigenvalues, eigenvectors = np.linalg.eigh(basis @ basis.T)
    eigenvalues, eigenvectors = eigenvalues[::-1] / eigenvalues[-1], eigenvectors[:, ::-1]
    rank = np.sum(eigenvalues > 1e-12)
    ratios = np.append(0, np.exp(np.linspace(-8, 20, 141)))
    variances = 1 + np.outer(eigenvalues[:rank], ratios)

    def maximise_likelihood_ratio(squares, remainder):
        numerator = squares @ (1 - 1 / variances)
        denominator = squares @ (1 / variances) + remainder
        profile = residual_df * np.log1p(numerator / denominator) - np.log(variances).sum(axis=0)
        return profile.max(axis=-1)

    squares = (residuals @ eigenvectors) ** 2
    statistic = maximise_likelihood_ratio(squares[:rank], squares[rank:].sum())
    null_statistics = maximise_likelihood_ratio(
        rng.standard_normal((n_resamples, rank)) ** 2,
        rng.gamma((residual_df - rank) / 2, 2, (n_resamples, 1)),  # χ², allowing 0 degrees
    )
    pvalue = compute_monte_carlo_pvalue(statistic, null_statistics)
    return {"pvalue": pvalue, "statistic": statistic}


LITERAL_TESTS = {
    "zheng": run_zheng,
    "hardle_mammen": run_hardle_mammen,
    "glrt": run_glrt,
    "rlrt": run_rlrt,
}
