"""Lower bounds on the sandwich variance of the observed statistic.

Under skewed noise, a region of x with no observation from the long tail has a shifted mean and an
underestimated variance together, which sign flips cannot reproduce.

`residuals` has shape (n_responses, n). `local_basis` has shape (n_terms, n), with orthonormal rows
that span the constant and a few smooth functions of x.
"""

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.linalg.least_squares import compute_leverages, project_off
from kernstop.inference.tolerances import TINY_FLOAT64

# The sandwich variance is at least this fraction of the homoscedastic one; otherwise a small group
# with no events would have variance zero. Heuristic: sampling error seldom takes the estimate this
# low, so the floor costs power only under strong heteroscedasticity.
VARIANCE_FLOOR = 0.85

# Heuristic: with more rows, every region of x has observations from the long tail.
MAX_SKEW_ROWS = 5000
# `local_basis` spans this many leading eigenvectors. Tuned on heteroscedastic lognormal noise at
# n = 50: more terms fit the long tail, and hide the skewness.
LOCAL_FIT_RANK = 2
# The samples that reject falsely lack the long tail, so they understate the product of skewness
# and scale. This factor compensates. Tuned on the same noise.
SKEWNESS_INFLATION = 2.5

# For standardised t, the skewness is this multiple of E t|t|, to first order in the Edgeworth
# expansion. That estimate is less sensitive to symmetric heavy tails than the third moment.
_SKEWNESS_PER_SIGNED_SQUARE = 3 * np.sqrt(np.pi / 2)
# The standard error of that estimate for Gaussian noise, times √n.
_SKEWNESS_ERROR = _SKEWNESS_PER_SIGNED_SQUARE * np.sqrt(3 - 8 / np.pi)
# Added to the local scale, as a fraction of the residuals' standard deviation. Otherwise the
# rounding errors of an exactly fitted region would be standardised to unit scale.
_SCALE_RIDGE = 1e-4
# Kurtosis minus squared skewness must exceed this. It is 1 for a two-point distribution (Pearson's
# inequality), 1.8 for the uniform and 3 for the Gaussian.
_MIN_KURTOSIS_GAP = 1.4

# The semivariance bound applies above this ratio of variance to the smaller semivariance. The
# ratio is 2 for a symmetric distribution and 3.8 for the exponential.
_MIN_SKEWED_RATIO = 2.5
# The local frequency of the long-tailed side is shrunk to the overall one by this pseudocount,
# because a large effect also leaves regions with residuals of one sign. Tuned for size under
# zero-inflated noise, and for power against a tall bump at n = 50.
_FREQUENCY_PSEUDOCOUNT = 10


def estimate_skewness(residuals: Array, local_basis: Array) -> tuple[Array, Array]:
    """Return the noise's skewness, (n_responses, 1), and its standard deviation at each row.

    The residuals are first centred and scaled locally, so that a smooth effect does not count as
    skewness, and regions of low variance contribute equally. The estimate is soft-thresholded at
    one standard error, and is zero for nearly two-valued residuals.
    """
    n = residuals.shape[1]
    deviations = project_off(local_basis, residuals)
    scales = _compute_local_means(np.abs(deviations), local_basis)
    scales += _SCALE_RIDGE * np.sqrt(np.vecdot(residuals, residuals) / n)[:, None] + TINY_FLOAT64
    standardised = _centre_rows(deviations / scales)
    variance = np.vecdot(standardised, standardised) / n + TINY_FLOAT64
    signed_square = np.vecdot(standardised, np.abs(standardised)) / (n * variance)
    skewness = _SKEWNESS_PER_SIGNED_SQUARE * signed_square
    excess = np.maximum(np.abs(skewness) - _SKEWNESS_ERROR / np.sqrt(n), 0)
    if excess.any():
        excess *= _has_tails(_centre_rows(residuals))
    return np.copysign(excess, skewness)[:, None], np.sqrt(variance)[:, None] * scales


def compute_semivariance_residuals(
    residuals: Array, skewness: Array, local_basis: Array
) -> Array | None:
    """Keep the residuals on the short-tailed side of `skewness`, rescaled to the full variance.

    That side estimates the noise scale even in a region with no observation from the long tail.
    Where the long-tailed side is rarer, a zero mean requires larger values on it. So the squares
    are divided by the square root of its relative local frequency. That exponent is tuned on
    zero-inflated noise; a two-point distribution would have 1.

    Returns the shape of `residuals`, with zeros for a response that is not strongly skewed; or
    None if no response is.
    """
    n = residuals.shape[1]
    centred = _centre_rows(residuals)
    is_short_side = centred * skewness < 0
    short_side_counts = is_short_side.sum(axis=1)
    short_side_squares = np.vecdot(centred * is_short_side, centred)
    is_skewed = 2 * short_side_counts - n > np.sqrt(n)
    squares = np.vecdot(centred, centred)
    is_skewed &= squares > _MIN_SKEWED_RATIO * short_side_squares
    if not is_skewed.any():
        return None
    ratios = squares / np.where(is_skewed, short_side_squares, np.inf)
    overall_counts = (n - short_side_counts)[:, None] + _FREQUENCY_PSEUDOCOUNT
    local_counts = n * _compute_local_means(1.0 - is_short_side, local_basis)
    factors = ratios[:, None] * np.sqrt(overall_counts / (local_counts + _FREQUENCY_PSEUDOCOUNT))
    return np.sqrt(factors) * is_short_side * residuals


def _centre_rows(values: Array) -> Array:
    return values - values.sum(axis=1, keepdims=True) / values.shape[1]


def _compute_local_means(values: Array, local_basis: Array) -> Array:
    """Average `values` with the weights H_ij²/H_ii, where H projects on `local_basis`.

    The weights of each row are nonnegative and sum to 1, so a local scale is never negative.
    """
    products = (local_basis[:, None] * local_basis).reshape(-1, local_basis.shape[1])
    return (values[:, None] @ products.T @ products)[:, 0] / compute_leverages(local_basis)


def _has_tails(centred: Array) -> Array:
    """Exclude nearly two-valued residuals. Testing y instead would depend on the null's terms."""
    squares = centred * centred
    variance = squares.mean(axis=1)
    third_moment = np.vecdot(squares, centred) / centred.shape[1]
    fourth_moment = np.vecdot(squares, squares) / centred.shape[1]
    return fourth_moment * variance - third_moment**2 > _MIN_KURTOSIS_GAP * variance**3
