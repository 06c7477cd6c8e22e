"""The likelihood of noise s(x)·u, where u is a stationary series and log s is linear in a basis.

All arrays have one column for each distinct time. The rows of `basis` have mean 0 and are
uncorrelated with variance 1, so the scales have geometric mean 1 and add no determinant.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.linalg.least_squares import compute_orthonormal_transform
from kernstop.inference.tolerances import TINY_FLOAT64

# Fisher scoring stops after this many steps, or at a step below the tolerance. A step is the root
# mean square change of log s, and is limited because the likelihood is far from quadratic.
MAX_ITERATIONS = 15
STEP_TOLERANCE = 0.003
MAX_STEP = 0.5
# The bound on |log s|, so that no row with a residual near 0 dominates the test. Heuristic.
MAX_LOG_SCALE = 4.0


class ScaleFit(NamedTuple):
    """The maximum likelihood estimate of a scale function."""

    log_scales: Array  # of mean 0
    innovations: Array  # the residuals, standardised and then whitened

    @property
    def loglikelihood(self) -> float:
        """The log likelihood up to a constant, without the determinant of the whitening filter."""
        rss = max(float(self.innovations @ self.innovations), TINY_FLOAT64)
        return -len(self.innovations) / 2 * float(np.log(rss))


def compute_scoring_step(
    whiten: Callable[[Array], Array], residuals: Array, basis: Array
) -> tuple[Array, Array]:
    """Return the Fisher scoring step for the coefficients of log s, and the score statistic.

    `residuals` are standardised generalised least-squares residuals, of shape (..., n_times). The
    step has shape (..., len(basis)). The statistic is χ² if their scale is constant.
    """
    innovations = whiten(residuals)
    rss = np.vecdot(innovations, innovations) + TINY_FLOAT64
    jacobian = whiten(residuals[..., None, :] * basis)
    score = np.matvec(jacobian, innovations)
    information = jacobian @ jacobian.mT + rss[..., None, None] * np.eye(len(basis))
    step = np.linalg.solve(information, score[..., None])[..., 0]
    return step, np.vecdot(step, score) * basis.shape[1] / rss


def compute_gls_residuals(whiten: Callable[[Array], Array], terms: Array, series: Array) -> Array:
    """Return the unwhitened residuals of `series` (..., n_times) on `terms`, by GLS."""
    if not len(terms):
        return series
    whitened = whiten(terms)
    transform = compute_orthonormal_transform(whitened)
    return series - whiten(series) @ whitened.T @ transform.T @ transform @ terms


def fit_scale_function(
    whiten: Callable[[Array], Array], terms: Array, series: Array, basis: Array
) -> ScaleFit:
    """Fit s to one `series`, whose mean is linear in `terms` and whose u `whiten` decorrelates."""
    coefficients = np.zeros(len(basis))
    for _ in range(MAX_ITERATIONS):
        log_scales = (coefficients @ basis).clip(-MAX_LOG_SCALE, MAX_LOG_SCALE)
        log_scales -= log_scales.mean()
        weights = np.exp(-log_scales)
        residuals = compute_gls_residuals(whiten, terms * weights, series * weights)
        step, _ = compute_scoring_step(whiten, residuals, basis)
        step_length = np.linalg.norm(step)
        if step_length < STEP_TOLERANCE:
            break
        coefficients += step * min(1, MAX_STEP / step_length)
    return ScaleFit(log_scales, whiten(residuals))
