"""Exact whitening of ARMA noise at unevenly spaced times, in O(n).

Autoregressive filters reduce the noise to a moving average, whose banded covariance is then
factored by Cholesky's method, as in Ansley (1979).
"""

from itertools import product

import numpy as np
lazy from scipy.linalg.lapack import dpbtrf, dtbtrs

from kernstop.inference.arrays import Array, split_into_blocks
from kernstop.inference.noise.timeseries.processes import Process
from kernstop.inference.noise.timeseries.timeline import Gaps


class Whitener:
    """The linear map from a series to uncorrelated innovations of equal variance.

    It inverts each of `factors` in turn. `log_determinant` is the map's, which is ½ log|precision|.
    """

    def __init__(self, factors: list[Process], gaps: Gaps) -> None:
        self._filters = [_InverseFilter(process, gaps) for process in factors]
        self.log_determinant = sum(inverse.log_determinant for inverse in self._filters)

    def __call__(self, values: Array) -> Array:
        """Return a whitened copy of `values`, which has shape (..., n_times)."""
        whitened = np.array(values, float, order="C")
        rows = whitened.reshape(-1, whitened.shape[-1])
        for block, inverse in product(split_into_blocks(*rows.shape, 2**15), self._filters):
            inverse.whiten_in_place(rows[block])
        return whitened


class _InverseFilter:
    """The whitening filter of one `Process`."""

    def __init__(self, process: Process, gaps: Gaps) -> None:
        outer_rho = process.rho ** (1 / gaps.steps_per_tick)
        inner_rho = process.second_rho ** (1 / gaps.steps_per_tick)
        first, second, band = _compute_ar_filters(outer_rho, inner_rho, *gaps.lookup_table)
        if process.white_variance:
            band += process.white_variance * band[0, 0] * _compute_white_noise_band(first, second)
        self._lag_coefficients = [-weights[1:] for weights in (first, second) if weights.any()]
        bandwidth = 1 + np.count_nonzero(band[1:].any(axis=1))
        cholesky = dpbtrf(band[:bandwidth], lower=1)[0]
        innovation_sd = cholesky[0]
        # Innovations keep their median scale, because deviations within a time are not filtered.
        self._scales = np.median(innovation_sd[1 :: 1 + len(first) // 2000]) / innovation_sd
        # A unit diagonal removes the division from the triangular solver's recursion.
        self._unit_cholesky = cholesky / innovation_sd
        self.log_determinant = float(np.log(self._scales).sum())

    def whiten_in_place(self, rows: Array) -> None:
        for coefficients in self._lag_coefficients:
            rows[:, 1:] += coefficients * rows[:, :-1]
        innovations = rows
        if len(self._unit_cholesky) > 1:
            solution, _ = dtbtrs(self._unit_cholesky, rows.T, uplo="L", diag="U", overwrite_b=True)
            innovations = solution.T
        np.multiply(innovations, self._scales, out=rows)


def _compute_ar_filters(
    outer_rho: float, inner_rho: float, lengths: Array, gaps: Array
) -> tuple[Array, Array, Array]:
    """Return the two filters that reduce an AR(2) process with gaps to a moving average.

    The process is y_t = outer_rho·y_{t−1} + u_t, with u_t = inner_rho·u_{t−1} + ε_t. Over a gap,
    the first filter leaves a loading times the previous u, plus an outer shock. The second filter
    removes that u. `lengths` and `gaps` are `Gaps.lookup_table`: index 0 is the infinite first gap.

    Returns
    -------
    first, second : ndarray of shape (n_times,)
        The multiple of the previous value that each filter subtracts.
    band : ndarray of shape (3, n_times)
        The covariance of the filtered series, in LAPACK's lower band storage.
    """

    def compute_impulse_response(lags: Array) -> Array:
        if not outer_rho:
            return inner_rho**lags
        return (outer_rho ** (lags + 1) - inner_rho ** (lags + 1)) / (outer_rho - inner_rho)

    # Each of these tables has an entry for each of `lengths`.
    outer_decay = outer_rho**lengths
    inner_decay = inner_rho**lengths
    outer_decay[0] = 0
    loadings = inner_rho * np.append(0, compute_impulse_response(lengths[1:] - 1))
    gains = np.divide(inner_decay, loadings, np.zeros(len(lengths)), where=abs(loadings) > 1e-100)

    # Second moments of the shocks that y and u accumulate. Index 0 has the stationary ones.
    widths = np.diff(lengths, prepend=0)
    midpoints = (lengths - (widths + 1) / 2).clip(0)
    outer, inner = compute_impulse_response(midpoints), inner_rho**midpoints
    increments = widths * np.array([outer**2, outer * inner, inner**2])
    outer_variance, covariance, inner_variance = np.cumsum(increments, axis=1)
    inner_variance[0] = 1 / (1 - inner_rho**2)
    covariance[0] = inner_variance[0] / (1 - outer_rho * inner_rho)
    outer_variance[0] = covariance[0] * (1 + outer_rho * inner_rho) / (1 - outer_rho**2)
    # Replace the inner shock by itself less `gains` times the outer shock.
    inner_variance = inner_variance - 2 * gains * covariance + gains**2 * outer_variance
    covariance = covariance - gains * outer_variance

    next_loadings = loadings.take(gaps[1:])
    band = np.zeros((3, len(gaps)))
    band[0] = outer_variance.take(gaps)
    band[0, 1:] += next_loadings**2 * inner_variance.take(gaps[:-1])
    band[1, :-1] = next_loadings * covariance.take(gaps[:-1])
    return outer_decay.take(gaps), np.append(0, next_loadings * gains.take(gaps[:-1])), band


def _compute_white_noise_band(first: Array, second: Array) -> Array:
    """Return the banded covariance of unit white noise after the filters `first` and `second`."""
    lag1 = -(first + second)
    lag2 = second * np.roll(first, 1)
    subdiagonal = np.roll(lag1 + lag2 * np.roll(lag1, 1), -1)
    return np.array([1 + lag1**2 + lag2**2, subdiagonal, np.roll(lag2, -2)])
