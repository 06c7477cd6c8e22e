"""The F test, Stute's test, order selection and the envelope, with one regression per model."""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import stats

type Array = NDArray[Any]
type Result = dict[str, float]

NULL_DEGREES = {"zero": -1, "constant": 0, "linear": 1, "quadratic": 2}


def build_null_columns(x: Array, null_model: str) -> Array:
    """Return the monomials of the null model as columns."""
    x = x.reshape(len(x), -1)
    columns = [
        x[:, list(indices)].prod(axis=1)
        for degree in range(NULL_DEGREES[null_model] + 1)
        for indices in combinations_with_replacement(range(x.shape[1]), degree)
    ]
    return np.reshape(columns, (-1, len(x))).T


def compute_residuals(columns: Array, y: Array) -> Array:
    return y - columns @ np.linalg.lstsq(columns, y)[0]


def compute_rss(columns: Array, y: Array) -> float:
    return float(np.sum(compute_residuals(columns, y) ** 2))


def run_f_test(
    x: Array,
    y: Array,
    rng: Generator,
    null_model: str,
    sigma: float | None,
    n_resamples: int,
    degree: int = 5,
) -> Result:
    null = build_null_columns(x, null_model)
    full = np.column_stack([null, *(x**power for power in range(degree + 1))])
    rank = np.linalg.matrix_rank(full)
    added_df, error_df = rank - null.shape[1], len(y) - rank
    rss = compute_rss(full, y)
    statistic = (compute_rss(null, y) - rss) / added_df / (rss / error_df)
    return {"statistic": statistic, "pvalue": stats.f.sf(statistic, added_df, error_df)}


def run_stute(
    x: Array, y: Array, rng: Generator, null_model: str, sigma: float | None, n_resamples: int
) -> Result:
    n = len(y)
    null = build_null_columns(x, null_model)
    points = x.reshape(n, -1)
    indicators = np.all(points[None, :] <= points[:, None], axis=2).astype(float)

    def compute_statistic(response: Array) -> float:
        process = indicators @ compute_residuals(null, response) / np.sqrt(n)
        return float(np.mean(process**2))

    statistic = compute_statistic(y)
    residuals = compute_residuals(null, y)
    root = np.sqrt(5)
    exceedance_count = 0
    for _ in range(n_resamples):
        multipliers = np.where(rng.random(n) < (root + 1) / (2 * root), 1 - root, 1 + root) / 2
        exceedance_count += compute_statistic(y - residuals + multipliers * residuals) >= statistic
    return {"statistic": statistic, "pvalue": (1 + exceedance_count) / (1 + n_resamples)}


def run_order_selection(
    x: Array,
    y: Array,
    rng: Generator,
    null_model: str,
    sigma: float | None,
    n_resamples: int,
    max_order: int = 50,
    criterion: str = "mallows",
    scale: str = "rank",
) -> Result:
    n = len(y)
    t = (stats.rankdata(x) - 0.5) / n if scale == "rank" else (x - x.min()) / np.ptp(x)
    columns = build_null_columns(x, null_model)
    null_rss = compute_rss(columns, y)
    differences = np.diff(compute_residuals(columns, y)[np.argsort(x, kind="stable")])
    variance = np.sum(differences**2) / (2 * (n - 1)) if sigma is None else sigma**2
    term_count = min(max_order, n // 2, len(np.unique(x)) - columns.shape[1])
    ratios = []
    for r in range(1, term_count + 1):
        frequency = r - 1 if null_model == "zero" else r
        columns = np.column_stack([columns, np.cos(frequency * np.pi * t)])
        rss = compute_rss(columns, y)
        if criterion == "likelihood_ratio" and sigma is None:
            ratios.append(n * np.log(null_rss / rss) / r)
        else:
            ratios.append((null_rss - rss) / variance / r)
    statistic = max(ratios)
    orders = np.arange(1, 201)
    pvalue = 1 - np.exp(-np.sum(stats.chi2.sf(orders * statistic, orders) / orders))
    return {"statistic": statistic, "pvalue": pvalue}


def run_envelope(
    x: Array,
    y: Array,
    rng: Generator,
    null_model: str,
    sigma: float | None,
    n_resamples: int,
    f: Array,
) -> Result:
    """Test the coefficient of the true mean `f`, which must not lie in the null model."""
    full = np.column_stack([build_null_columns(x, null_model), f])
    inverse = np.linalg.inv(full.T @ full)
    error_df = len(y) - full.shape[1]
    variance = compute_rss(full, y) / error_df if sigma is None else sigma**2
    statistic = (inverse @ full.T @ y)[-1] / np.sqrt(variance * inverse[-1, -1])
    pvalue = stats.t.sf(statistic, error_df) if sigma is None else stats.norm.sf(statistic)
    return {"statistic": statistic, "pvalue": pvalue}


LITERAL_TESTS: dict[str, Callable[..., Result]] = {
    "f_test": run_f_test,
    "stute": run_stute,
    "order_selection": run_order_selection,
    "envelope": run_envelope,
}
