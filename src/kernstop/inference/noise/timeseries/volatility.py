"""A noise scale that varies with x, for the likelihood ratio test of a sparse effect in a series.

The scale multiplies either a stationary process or its innovations. For persistent noise the two
differ, and the likelihood selects one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from kernstop.inference.arrays import Array
from kernstop.inference.linalg.least_squares import orthonormalise
from kernstop.inference.noise.timeseries.scale_function import (
    compute_gls_residuals,
    compute_scoring_step,
    fit_scale_function,
)
from kernstop.inference.noise.timeseries.two_series import symmetrise
from kernstop.inference.noise.timeseries.whitening import Whitener

# The degrees of the polynomials for the log scale, and the penalty on the log likelihood for each
# coefficient. Tuned on ramps, steps and episodes of variance at n = 45, and on power for pulses.
DEGREES = (1, 2, 4, 6)
COEFFICIENT_PENALTY = 1.0
# A polynomial must leave this many residual degrees of freedom for each coefficient. Heuristic.
MIN_DOF_PER_COEFFICIENT = 5


class Volatility(NamedTuple):
    """Reciprocal scales, of shape (n_times,) and geometric mean 1, or 1.0 if they are constant."""

    series_weights: Array | float = 1.0
    innovation_weights: Array | float = 1.0


def select_scale_basis(
    whiten: Whitener, design: Array, series: Array, columns: Array
) -> Array | None:
    """Return a basis for the log scale of the residuals on `design`, or None if it is constant.

    The basis holds polynomials in one row of `columns`, and maximises a penalised score statistic.
    """
    residuals = compute_gls_residuals(whiten, design, series)
    innovations = whiten(residuals)
    best_basis, best_score = None, 0.0
    for basis in _generate_bases(columns, len(series) - len(design)):
        statistic = max(
            compute_scoring_step(whiten, residuals, basis)[1],
            compute_scoring_step(np.copy, innovations, basis)[1],
        )
        score = statistic / 2 - COEFFICIENT_PENALTY * len(basis)
        if score > best_score:
            best_basis, best_score = basis, score
    return best_basis


def fit_volatility(whiten: Whitener, design: Array, series: Array, basis: Array) -> Volatility:
    """Fit the scale of the residuals of `series` on `design`. Its log is linear in `basis`."""
    series_fit = fit_scale_function(whiten, design, series, basis)
    innovation_fit = fit_scale_function(np.copy, whiten(design), whiten(series), basis)
    if series_fit.loglikelihood >= innovation_fit.loglikelihood:
        return Volatility(series_weights=np.exp(-series_fit.log_scales))
    return Volatility(innovation_weights=np.exp(-innovation_fit.log_scales))


def _generate_bases(columns: Array, dof: int) -> Iterator[Array]:
    """Yield a basis of the log scale, for `fit_scale_function`, for each column and degree."""
    for column in columns[np.ptp(columns, axis=1) > 0]:
        polynomials = legvander(symmetrise(column), DEGREES[-1]).T[1:]
        polynomials -= polynomials.mean(axis=1, keepdims=True)
        for degree in DEGREES:
            if degree * MIN_DOF_PER_COEFFICIENT <= dof:
                yield np.sqrt(len(column)) * orthonormalise(polynomials[:degree])
